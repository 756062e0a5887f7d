//! The Linux backends, and what they share with Docker's.
//!
//! From the bottom up:
//!
//! - `pre_exec`: all code that runs between `clone` and `exec`
//! - `kernel`: seccomp, Landlock, cgroups, `/proc`, and why a host refuses them
//! - `broker`: makes commands' file calls for them
//! - `limits`: a cgroup where the host delegates one, and otherwise a thread that samples
//! - `supervisor`: the caller's side of the init, and the mount monitor
//! - `native` and `landlock`: each starts the init under a plan

pub(super) mod broker;
mod confine;
mod host;
pub(super) mod kernel;
pub(super) mod landlock;
mod limits;
pub(super) mod native;
pub(super) mod own_files;
pub(crate) mod pipes;
#[cfg(feature = "tokio")]
pub(crate) mod pipes_async;
#[allow(unsafe_code)]
pub(super) mod pre_exec;
pub(super) mod report;
pub(super) mod scratch;
pub(super) mod supervisor;
mod terminal;
#[allow(dead_code, reason = "the init uses the other half")]
#[path = "../../../init/wire.rs"]
pub(super) mod wire;
#[cfg(test)]
mod wire_tests;

pub(crate) use self::host::{host, user_and_group};
pub use self::kernel::cgroup::delegate_own_cgroup;
pub use self::kernel::diagnosis::apparmor_profile;
pub(crate) use self::native::{blocks_namespaces, may_fall_back};
pub use self::terminal::Terminal;
