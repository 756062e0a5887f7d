//! Where the store lives.

use std::env;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// `$COORDINATOR_HOME`, else `coordinator` in the user's state directory.
pub fn directory() -> Result<PathBuf> {
    let directory = match (variable("COORDINATOR_HOME"), variable("XDG_STATE_HOME")) {
        (Some(directory), _) => directory,
        (None, Some(state)) if state.is_absolute() => state.join("coordinator"),
        _ => home()?.join(".local/state/coordinator"),
    };
    if !directory.is_absolute() {
        return Err(Error::Usage("COORDINATOR_HOME must be an absolute path".into()));
    }
    Ok(directory)
}

/// The real home directory: some systems reach it through a symlink of their own.
pub fn home() -> Result<PathBuf> {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    home.ok_or_else(|| Error::Usage("there is no home directory; set HOME".into()))
}

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The git checkout that holds `path`, if any.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| directory.join(".git").symlink_metadata().is_ok())
}
