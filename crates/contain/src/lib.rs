#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod error;
mod metadata;
mod path;
mod private;
#[cfg(target_os = "linux")]
mod process;
mod publish;
mod read;
mod remove;
mod rename;
mod resolve;
mod root;
#[cfg(target_os = "linux")]
mod socket;

pub use error::{Error, Refusal};
pub use metadata::{Entry, FileId, Kind, Metadata};
pub use path::{Name, RelPath};
#[cfg(target_os = "linux")]
pub use process::{Liveness, ProcessPin};
pub use publish::{DraftDir, DraftFile};
pub use rename::Existing;
pub use root::Root;
#[cfg(target_os = "linux")]
pub use socket::SocketPin;
