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
use std::io;
use std::time::Duration;

use rustix::thread::ThreadNameSpaceType;

pub(crate) use self::launch::Launch;
use self::root::Root;
#[cfg(feature = "docker")]
pub(crate) use self::root::{EMPTY_FILE, EMPTY_FOLDER, SCRATCH};
use self::step::Step;
pub(crate) use self::watch::Watch;
use crate::backend::{Started, Supervisor};
use crate::cgroup::{Cgroup, Strikes};
use crate::control::Channel;
use crate::landlock::Abi;
use crate::sys::Process;
use crate::{Plan, StartError};

/// How long the init gets to end every process by itself, before it is killed with them.
const ENDING_PATIENCE: Duration = Duration::from_secs(2);

/// The first process of a PID namespace, which takes the others with it when it ends.
struct Namespaced {
    control: Channel,
    init: Process,
    cgroup: Cgroup,
    _locks: Vec<File>,
}

pub(crate) fn start(launch: Launch, plan: &Plan) -> Result<Started, StartError> {
    let cgroup = Cgroup::create(&plan.limits)?;
    let abi = Abi::detect(plan.landlock_cap)?;
    let Root { mut steps, locks, .. } = Root::compile(plan, abi)?;
    steps.extend([
        Step::EnterRoot,
        Step::DropPrivileges,
        Step::Landlock,
        Step::Seccomp,
        Step::ExecuteInit,
    ]);
    let (control, init, lacks_overlays) = launch.finish(steps)?;
    cgroup.admit(init.id)?;
    let mut enforcement = report::enforcement(plan, abi, lacks_overlays);
    enforcement.mechanisms.extend(cgroup.mechanisms.iter().cloned());
    let handle = init.handle.try_clone().map_err(StartError::during("watch its mounts"))?;
    let namespaces = ThreadNameSpaceType::USER | ThreadNameSpaceType::MOUNT;
    let watch = Watch::new(plan, Some((handle, namespaces)));
    let supervisor = Namespaced { control, init, cgroup, _locks: locks };
    Ok(Started { watch, ..Started::new(supervisor, enforcement, plan) })
}

impl Supervisor for Namespaced {
    fn control(&self) -> io::Result<&Channel> {
        Ok(&self.control)
    }

    fn strikes(&self) -> Strikes {
        self.cgroup.strikes()
    }

    fn kill(&self) {
        self.init.kill();
    }

    /// This does not wait for the kernel to take the namespaces apart.
    fn end(&self) {
        if !self.control.end_everything(ENDING_PATIENCE) || self.cgroup.is_used() {
            self.destroy();
        }
    }

    fn destroy(&self) {
        self.init.kill();
        self.init.wait();
        self.cgroup.remove();
    }
}
