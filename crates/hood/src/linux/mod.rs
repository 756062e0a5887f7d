//! All that a hood needs of the operating system. `unsupported` has the same names for the others.

mod foreground;
mod guards;
mod keyboard;
mod late_keys;
mod network;
mod preset;
mod relay;
mod secrets;
mod signals;
mod spawn;
mod start;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use fumehood_redact::Redactor;

pub(crate) use self::foreground::foreground;
pub(crate) use self::guards::{Guards, explain, find_workspace};
pub use self::signals::EndingSignals;
pub(crate) use self::spawn::Connections;
pub(crate) use self::start::start;

/// Swaps each secret in an argument or a variable for its placeholder.
pub(crate) fn withhold(swap: &Redactor, text: &OsStr) -> OsString {
    OsString::from_vec(swap.redact_bytes(text.as_bytes()).into_owned())
}
