//! Safe wrappers for the system calls that the init makes.

mod call;
mod confine;
mod descriptor;
mod memory;
mod numbers;
mod process;
mod socket;

pub use call::{EACCES, EAGAIN, ECHILD, EINVAL, ENOENT, ENOTDIR, Errno, Result};
pub use confine::*;
pub use descriptor::*;
pub use memory::*;
pub use process::*;
pub use socket::*;
