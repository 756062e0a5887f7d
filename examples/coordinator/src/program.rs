//! How a shell names this program.

use std::env;

use crate::error::{Error, Result};

pub const NAME: &str = "coordinator";

pub fn unquoted_path() -> Result<String> {
    let path = env::current_exe()?.into_os_string().into_string();
    path.map_err(|_| Error::Data("this program's path is not UTF-8".into()))
}

/// The full path, quoted for a shell.
pub fn full_path() -> Result<String> {
    let path = unquoted_path()?;
    Ok(shlex::try_quote(&path).map_err(|error| Error::Data(error.to_string()))?.into())
}

/// The bare name if `PATH` leads to this very program, else the full path.
pub fn shortest() -> Result<String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let first = env::split_paths(&path).map(|dir| dir.join(NAME)).find(|file| file.exists());
    // A relative entry would mean another program in another directory.
    let first = first.filter(|file| file.is_absolute()).and_then(|file| file.canonicalize().ok());
    if first == Some(env::current_exe()?) { Ok(NAME.into()) } else { full_path() }
}
