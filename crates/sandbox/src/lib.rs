#![doc = include_str!("../README.md")]
// Where no backend exists, nothing reads a plan or a job.
#![cfg_attr(not(supported), allow(dead_code, unused_imports))]

mod backend;
mod capture;
mod command;
mod enforcement;
mod error;
mod event;
mod guard;
mod host;
mod outcome;
mod plan;
mod sandbox;
mod spec;
mod system;
mod view;

pub use backend::{
    Descriptor, OpenFor, Stdio, StrandedPaths, Terminal, apparmor_profile, delegate_own_cgroup,
};
pub use capture::{Captured, Output};
pub use command::{Child, Command, ProcessTree, Signaller, Stream};
pub use enforcement::{Enforcement, Gap, Mechanism};
pub use error::{PlanError, SpawnError, StartError};
pub use event::Event;
pub use guard::{Brokering, Change, Contents, Denial, Guard, Node, Ruling};
pub use outcome::Outcome;
pub use plan::{Intent, LateGrant, LateGrantError, Plan, Verdict};
pub use sandbox::Sandbox;
pub use spec::{Access, Backend, Capabilities, Container, Limits, Origin, Rule, Spec};
pub use view::View;
#[cfg(feature = "tokio")]
pub use {
    backend::{AsyncReader, AsyncWriter},
    command::AsyncChild,
};
