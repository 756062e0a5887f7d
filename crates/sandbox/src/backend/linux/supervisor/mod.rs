//! The caller's side of a sandbox that runs the init: the native and Landlock backends, and Docker.

mod channel;
mod deadline;
mod init;
mod monitor;
mod process;
mod spawn;
mod streams;
mod supervised;
mod suspend;
mod watched;

pub(crate) use self::channel::Channel;
pub(crate) use self::init::Init;
pub(crate) use self::supervised::{Parts, Supervised, Terminals};
pub(crate) use self::watched::Namespaces;
#[cfg(feature = "docker")]
pub(crate) use self::{process::RunningCommand, streams::Streams};
