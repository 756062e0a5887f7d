//! The caller's side of a sandbox that runs the init: the native and Landlock backends, and Docker.

mod channel;
mod deadline;
mod guards;
mod init;
mod monitor;
mod process;
mod spawn;
mod streams;
mod supervised;
mod suspend;

pub(crate) use self::channel::Channel;
pub(crate) use self::guards::Namespaces;
pub(crate) use self::init::Init;
pub(crate) use self::supervised::{Parts, Supervised, Terminals};
#[cfg(feature = "docker")]
pub(crate) use self::{process::RunningCommand, streams::Streams};
