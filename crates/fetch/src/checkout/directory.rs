//! The private directory, which goes when it is dropped or, after a crash, when the next one is made.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fumehood_contain::{RelPath, Root};

use super::CommitId;

const PREFIX: &str = ".fumehood-checkout-";

/// The files of one commit, with no `.git`, in a directory that no other user can enter. Dropping it
/// removes them; to keep them, rename [`path`](Self::path) first.
#[derive(Debug)]
pub struct Checkout {
    pub(super) commit: CommitId,
    pub(super) files: PathBuf,
    pub(super) _directory: Directory,
}

#[derive(Debug)]
pub(super) struct Directory {
    pub path: PathBuf,
    /// Says that its owner is alive.
    _lock: File,
}

impl Checkout {
    /// The real path of the top directory.
    pub fn path(&self) -> &Path {
        &self.files
    }

    /// The commit that the files are from.
    pub fn commit(&self) -> &CommitId {
        &self.commit
    }
}

impl Directory {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let parent = parent.canonicalize()?;
        for entry in fs::read_dir(&parent)?.flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
                let _ = remove_if_abandoned(&entry.path());
            }
        }
        let mut builder = tempfile::Builder::new();
        let made = builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        let made = made.tempdir_in(parent)?;
        let lock = File::open(&made)?;
        lock.lock()?;
        Ok(Self { path: made.keep(), _lock: lock })
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // A git that has just been killed can still finish making a file.
        for _ in 0..10 {
            match remove(&self.path) {
                Err(error) if !error.is_not_found() => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                _ => return,
            }
        }
    }
}

pub(super) fn remove(path: &Path) -> Result<(), fumehood_contain::Error> {
    let name = RelPath::new(path.file_name().unwrap_or_default())?;
    Root::open(path.parent().unwrap_or(path))?.remove_tree(&name)
}

/// An empty one may be so new that it is not locked yet.
fn remove_if_abandoned(path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    if !path.symlink_metadata()?.is_dir() || fs::read_dir(path)?.next().is_none() {
        return Ok(());
    }
    Root::private(path)?;
    let lock = File::open(path)?;
    lock.try_lock()?;
    Ok(remove(path)?)
}
