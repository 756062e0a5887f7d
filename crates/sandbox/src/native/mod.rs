//! The native backend: namespaces, a new root, Landlock and seccomp. It enforces; it decides nothing.

mod kept_changes;
mod launch;
mod perform;
mod read_grant;
mod report;
mod root;
mod step;
mod watch;

use std::fs::File;

pub(crate) use self::launch::Launch;
use self::root::Root;
use self::step::Step;
pub(crate) use self::watch::Watch;
use crate::landlock::Abi;
use crate::sys::Process;
use crate::{Enforcement, Plan, StartError};

const INIT_PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/init"));

/// A confined init that is running.
pub(crate) struct Started {
    pub init: Process,
    pub enforcement: Enforcement,
    pub locks: Vec<File>,
}

pub(crate) fn start(launch: Launch, plan: &Plan) -> Result<Started, StartError> {
    let abi = Abi::detect(plan.landlock_cap)?;
    let Root { mut steps, locks, .. } = Root::compile(plan, abi)?;
    steps.extend([
        Step::EnterRoot,
        Step::DropPrivileges,
        Step::Landlock,
        Step::Seccomp,
        Step::ExecuteInit,
    ]);
    let (init, lacks_overlays) = launch.finish(steps)?;
    Ok(Started { init, enforcement: report::enforcement(plan, abi, lacks_overlays), locks })
}
