//! The backend for hosts that block namespaces: Landlock, seccomp, and the init as a subreaper.

mod refusals;
mod report;
mod ruleset;
mod stand_ins;
mod start;

pub(crate) use start::start;
