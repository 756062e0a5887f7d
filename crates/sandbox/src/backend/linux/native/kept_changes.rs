//! The host's folders that keep a copy-on-write mount's changes between sandboxes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use super::step::HostFile;
use crate::files::make_without_links;
use crate::plan::Identity;
use crate::{Origin, StartError};

/// Keeps other sandboxes out of a work folder.
pub(super) struct Lock(File);

/// The upper and work folders, and a lock on them. Two overlays cannot share a work folder, so
/// while another sandbox has them a user's rule is refused, and a preset's gets `None`.
pub(super) fn open_layers(
    folder: &Path,
    origin: Origin,
) -> Result<Option<([HostFile; 2], Lock)>, StartError> {
    let layer = |name| -> io::Result<_> {
        let path = folder.join(name);
        let opened = make_without_links(&path)?;
        Ok((HostFile::new(&path, Identity::of(&path)?), File::from(opened)))
    };
    let both = || {
        let ((upper, _), (work, lock)) = (layer("upper")?, layer("work")?);
        match lock.try_lock() {
            Ok(()) => Ok(Some(([upper, work], Lock(lock)))),
            Err(TryLockError::WouldBlock) if origin == Origin::User => {
                Err(io::Error::new(io::ErrorKind::ResourceBusy, "another sandbox is using it"))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    };
    both().map_err(|cause| StartError::Setup { step: format!("keep changes in {folder:?}"), cause })
}

impl Drop for Lock {
    /// Closing is not enough while a child that another thread has just made shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
