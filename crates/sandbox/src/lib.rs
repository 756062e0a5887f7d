#![doc = include_str!("../README.md")]

mod backend;
mod capture;
mod contents;
mod enforcement;
mod error;
#[path = "spec/limits.rs"]
mod limits;
mod outcome;
mod spec;

pub use backend::{Backend, Container};
pub use capture::{Captured, Output};
pub use contents::Contents;
pub use enforcement::{Enforcement, Event, Gap, Mechanism};
pub use error::{PlanError, SpawnError, StartError};
pub use limits::Limits;
pub use outcome::Outcome;
pub use spec::{Access, Origin, Rule, Spec};

#[cfg(supported)]
#[path = "backend/linux/kernel/cgroup/mod.rs"]
mod cgroup;
#[cfg(supported)]
mod command;
#[cfg(supported)]
#[path = "backend/linux/supervisor/channel.rs"]
mod control;
#[cfg(all(supported, feature = "docker"))]
#[path = "backend/docker/mod.rs"]
mod docker;
#[cfg(supported)]
#[path = "backend/linux/kernel/open.rs"]
mod files;
#[cfg(supported)]
#[path = "backend/linux/kernel/diagnosis.rs"]
mod host;
#[cfg(supported)]
#[path = "backend/linux/monitor/mod.rs"]
mod keeper;
#[cfg(supported)]
#[path = "backend/linux/kernel/landlock.rs"]
mod landlock;
#[cfg(supported)]
#[path = "backend/linux/landlock/mod.rs"]
mod landlock_only;
#[cfg(supported)]
#[path = "backend/linux/kernel/mountinfo.rs"]
mod mounts;
#[cfg(supported)]
#[path = "backend/linux/native/mod.rs"]
mod native;
#[cfg(supported)]
mod plan;
#[cfg(supported)]
#[path = "backend/linux/pre_exec/privileges.rs"]
mod privileges;
#[cfg(all(supported, test))]
mod properties;
#[cfg(supported)]
mod sandbox;
#[cfg(supported)]
#[allow(unsafe_code)]
mod saved_terminal;
#[cfg(supported)]
#[path = "backend/linux/kernel/seccomp/mod.rs"]
mod seccomp;
#[cfg(supported)]
#[allow(unsafe_code)]
#[path = "backend/linux/pre_exec/sys.rs"]
mod sys;
#[cfg(supported)]
mod system;
#[cfg(supported)]
mod terminal;
#[cfg(supported)]
mod view;
#[cfg(supported)]
#[allow(dead_code, reason = "the init uses the other half")]
#[path = "../init/wire.rs"]
mod wire;
#[cfg(supported)]
mod worker;

#[cfg(all(supported, feature = "tokio"))]
pub use command::AsyncChild;
#[cfg(supported)]
pub use {
    cgroup::delegate_own_cgroup,
    command::{Child, Command, Signaller, Stdio, Stream},
    host::apparmor_profile,
    plan::{Intent, Plan, Verdict},
    sandbox::{Prepared, Sandbox},
    saved_terminal::SavedTerminal,
    terminal::Terminal,
    view::{OpenFor, View},
};

#[cfg(not(supported))]
mod unsupported;
#[cfg(not(supported))]
pub use unsupported::Sandbox;
