//! Where the store lives.

use std::env;
use std::path::{Path, PathBuf};

use etcetera::base_strategy::{BaseStrategy, Xdg};

use crate::error::{Error, Result};

/// `$COORDINATOR_HOME`, else `coordinator` in the user's state directory.
pub fn directory() -> Result<PathBuf> {
    let directory = match variable("COORDINATOR_HOME") {
        Some(directory) => directory,
        None => state_directory()?.join("coordinator"),
    };
    if !directory.is_absolute() {
        return Err(Error::Usage("COORDINATOR_HOME must be an absolute path".into()));
    }
    Ok(directory)
}

fn state_directory() -> Result<PathBuf> {
    let xdg = Xdg::new().map_err(|_| no_home())?;
    let state = xdg.state_dir().ok_or_else(no_home)?;
    match state.strip_prefix(xdg.home_dir()) {
        Ok(in_home) => Ok(home()?.join(in_home)),
        Err(_) => Ok(state),
    }
}

/// The real home directory: some systems reach it through a symlink of their own.
pub fn home() -> Result<PathBuf> {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    home.ok_or_else(no_home)
}

fn no_home() -> Error {
    Error::Usage("there is no home directory; set HOME".into())
}

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The git checkout that holds `path`, if any.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| directory.join(".git").symlink_metadata().is_ok())
}
