//! The host's directories that keep a copy-on-write mount's changes between sandboxes.

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use crate::backend::linux::pre_exec::{HostFile, identify, make_without_symlinks};
use crate::backend::linux::scratch;
use crate::error::StartError;
use crate::spec::Origin;

/// Keeps other sandboxes out of a work directory.
pub(super) struct Lock(File);

/// The upper and work directories, and a lock on them. Two overlays cannot share a work directory, so
/// while another sandbox has them a user's rule is refused, and a preset's gets `None`.
pub(super) fn open_layers(
    directory: &Path,
    origin: Origin,
) -> Result<Option<([HostFile; 2], Lock)>, StartError> {
    let layer = |name| -> io::Result<_> {
        let path = directory.join(name);
        let opened = make_without_symlinks(&path)?;
        Ok((HostFile::new(&path, identify(&path)?), File::from(opened)))
    };
    let both = || {
        let ((upper, _), (work, lock)) = (layer("upper")?, layer("work")?);
        match lock.try_lock() {
            Ok(()) => {
                if origin != Origin::User {
                    forget_last_mount(&lock);
                }
                Ok(Some(([upper, work], Lock(lock))))
            }
            Err(TryLockError::WouldBlock) if origin == Origin::User => {
                Err(io::Error::new(io::ErrorKind::ResourceBusy, "another sandbox is using it"))
            }
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    };
    both().map_err(|cause| StartError::Setup {
        step: format!("keep changes in {directory:?}"),
        cause,
    })
}

/// A preset's overlay is volatile. That leaves a mark in the work directory, which refuses the next.
fn forget_last_mount(work: &File) {
    scratch::remove_tree(format!("/proc/self/fd/{}/work", work.as_raw_fd()).as_ref());
}

impl Drop for Lock {
    /// Closing is not enough while a child that another thread has just made shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
