#![doc = include_str!("../README.md")]

mod backend;
mod capture;
mod contents;
mod enforcement;
mod error;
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
mod cgroup;
#[cfg(supported)]
mod command;
#[cfg(supported)]
mod control;
#[cfg(all(supported, feature = "docker"))]
mod docker;
#[cfg(supported)]
mod files;
#[cfg(supported)]
mod host;
#[cfg(supported)]
mod keeper;
#[cfg(supported)]
mod landlock;
#[cfg(supported)]
mod landlock_only;
#[cfg(supported)]
mod mounts;
#[cfg(supported)]
mod native;
#[cfg(supported)]
mod plan;
#[cfg(supported)]
mod privileges;
#[cfg(all(supported, test))]
mod properties;
#[cfg(supported)]
mod sandbox;
#[cfg(supported)]
#[allow(unsafe_code)]
mod saved_terminal;
#[cfg(supported)]
mod seccomp;
#[cfg(supported)]
#[allow(unsafe_code)]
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
