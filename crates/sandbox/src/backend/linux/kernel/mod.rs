//! The kernel's interfaces, one to a module.

pub(crate) mod cgroup;
pub(crate) mod diagnosis;
pub(crate) mod landlock;
pub(crate) mod memory;
pub(crate) mod mountinfo;
pub(crate) mod processes;
pub(crate) mod seccomp;
#[allow(unsafe_code)]
pub(crate) mod sys;
