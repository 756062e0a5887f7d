//! The ways to confine a sandbox, behind one trait, [`Confinement`]. Every test of the platform is in
//! this directory: `linux` and `unsupported` give the rest of the crate the same names.

pub(crate) mod accounts;
mod confinement;
#[cfg(all(supported, feature = "docker"))]
mod docker;
mod job;
#[cfg(supported)]
mod linux;
#[cfg(not(supported))]
mod unsupported;

pub(crate) use self::confinement::{Confinement, Edit, Started};
pub use self::confinement::{OpenFor, StrandedPaths};
pub use self::job::{Descriptor, Stdio};
pub(crate) use self::job::{Job, Process, Signal, Spawned, State};
#[cfg(supported)]
use self::linux as platform;
#[cfg(feature = "tokio")]
pub(crate) use self::platform::pipes_async;
#[cfg(feature = "tokio")]
pub use self::platform::pipes_async::{AsyncReader, AsyncWriter};
pub use self::platform::{Terminal, apparmor_profile, delegate_own_cgroup};
pub(crate) use self::platform::{blocks_namespaces, host, may_fall_back, pipes, user_and_group};
#[cfg(not(supported))]
use self::unsupported as platform;
use crate::error::StartError;
use crate::event::Reporter;
use crate::plan::Plan;
use crate::spec::Backend;

#[cfg(supported)]
pub(crate) fn start(plan: &Plan, report: Reporter) -> Result<Started, StartError> {
    match plan.backend {
        Backend::Native => linux::native::start(plan, report),
        Backend::Landlock => linux::landlock::start(plan, report),
        #[cfg(feature = "docker")]
        Backend::Docker => docker::start(plan, report),
        #[cfg(not(feature = "docker"))]
        Backend::Docker => Err(StartError::Docker {
            cause: "it is not built in".into(),
            fix: "Enable the Cargo feature `docker`.".into(),
        }),
        Backend::Auto => Err(crate::error::PlanError::UnresolvedBackend.into()),
    }
}

#[cfg(not(supported))]
pub(crate) fn start(_: &Plan, _: Reporter) -> Result<Started, StartError> {
    Err(StartError::Unsupported)
}
