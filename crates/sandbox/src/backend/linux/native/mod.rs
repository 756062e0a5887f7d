//! The native backend: namespaces, a new root, Landlock and seccomp. It enforces; it decides nothing.

mod builder;
mod diagnose;
mod kept_changes;
mod late_grant;
mod read_grant;
mod report;
mod root;
mod start;

pub(crate) use start::{blocks_namespaces, may_fall_back, start};
