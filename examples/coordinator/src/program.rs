//! How a shell names this program.

use std::env;

use crate::error::{Error, Result};

pub const NAME: &str = "coordinator";

/// The full path, quoted for a shell.
pub fn full_path() -> Result<String> {
    let path = env::current_exe()?;
    let quoted = path.to_str().and_then(|path| shlex::try_quote(path).ok());
    quoted.map(Into::into).ok_or_else(|| Error::Data("this program's path is not UTF-8".into()))
}

/// The bare name if `PATH` leads to this very program, else the full path.
pub fn shortest() -> Result<String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let first = env::split_paths(&path).map(|dir| dir.join(NAME)).find(|file| file.exists());
    // A relative entry would mean another program in another directory.
    let first = first.filter(|file| file.is_absolute()).and_then(|file| file.canonicalize().ok());
    if first == Some(env::current_exe()?) { Ok(NAME.into()) } else { full_path() }
}
