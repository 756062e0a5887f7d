//! Gives what was quarantined its name back, once the user has read it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::rename::SUFFIX;
use crate::classify::is_named;

/// Why a path was not restored. Nothing has changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum RestoreError {
    #[error("{0:?} was not quarantined: name a path that ends in .fumehood-blocked")]
    NotQuarantined(PathBuf),
    #[error("{0:?} exists; move it away first")]
    Taken(PathBuf),
    #[error("cannot restore {path:?}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

/// All that is quarantined beneath `top`, sorted.
pub fn list(top: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![top.to_owned()]);
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            if original(&entry.path()).is_some() {
                found.push(entry.path());
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
    }
    found.sort();
    found
}

/// Renames a quarantined path back, and returns its old name. A git config takes the place of the
/// cleaned copy that was left for it. Nothing else is replaced.
pub fn restore(quarantined: &Path) -> Result<PathBuf, RestoreError> {
    let to =
        original(quarantined).ok_or_else(|| RestoreError::NotQuarantined(quarantined.into()))?;
    let is_config =
        is_named(&to, &["config", "config.worktree"]) && to.with_file_name("HEAD").exists();
    if !is_config && to.symlink_metadata().is_ok() {
        return Err(RestoreError::Taken(to));
    }
    match fs::rename(quarantined, &to) {
        Ok(()) => Ok(to),
        Err(cause) => Err(RestoreError::Io { path: quarantined.to_owned(), cause }),
    }
}

fn original(quarantined: &Path) -> Option<PathBuf> {
    let name = quarantined.file_name()?.as_bytes();
    let at = memchr::memmem::rfind(name, SUFFIX.as_bytes()).filter(|at| *at > 0)?;
    let is_last = match &name[at + SUFFIX.len()..] {
        [b'-', random @ ..] => random.iter().all(u8::is_ascii_hexdigit),
        rest => rest.is_empty(),
    };
    is_last.then(|| quarantined.with_file_name(OsStr::from_bytes(&name[..at])))
}
