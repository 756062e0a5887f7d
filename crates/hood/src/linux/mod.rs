//! All that a hood needs of the operating system. `unsupported` has the same names for the others.

mod env_files;
mod foreground;
mod guards;
mod inner_workspace;
mod kept_home;
mod keyboard;
mod late_keys;
mod live;
mod master;
mod network;
mod optional;
mod own_state;
mod preset;
mod relay;
mod rescue;
mod secrets;
mod signals;
mod spawn;
mod start;
mod undo;
mod user_directories;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use fumehood_redact::Redactor;
pub use fumehood_workspace::settings::caches::{CacheStore, KeptCaches};

pub(crate) use self::foreground::foreground;
pub(crate) use self::guards::{Guards, explain, find_workspace};
pub(crate) use self::inner_workspace::stands_alone;
pub(crate) use self::live::Live;
pub(crate) use self::master::Master;
pub(crate) use self::optional::with_optional_paths;
pub(crate) use self::rescue::ToolFiles;
pub(crate) use self::secrets::Masks;
pub use self::signals::EndingSignals;
pub(crate) use self::spawn::Connections;
pub(crate) use self::start::start;
pub(crate) use self::undo::Undo;
pub use self::user_directories::UserDirectories;

/// Swaps each secret in an argument or a variable for its placeholder.
fn withhold(swap: &Redactor, text: &OsStr) -> OsString {
    OsString::from_vec(swap.redact_bytes(text.as_bytes()).into_owned())
}
