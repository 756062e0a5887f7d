//! Reaching a real path while a command may be replacing parts of it with symlinks.

use std::os::fd::AsRawFd;
use std::path::{Component, Path, PathBuf};

use fumehood_contain::{Error, Refusal, RelPath, Root};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// The kernel's own limit.
const MAX_SYMLINKS: usize = 40;

/// Opens the directory at an absolute path, following no symlink.
pub(crate) fn open_directory(path: &Path) -> Result<Root, Errno> {
    let from_root = path.strip_prefix("/").map_err(|_| Errno::INVAL)?;
    open_beneath(&Root::open("/").map_err(errno)?, from_root)
}

/// Opens a directory beneath `root`, following no symlink. The empty path is `root` itself.
pub(crate) fn open_beneath(root: &Root, path: &Path) -> Result<Root, Errno> {
    root.open_dir(&relative(path)?).map_err(errno)
}

/// `lstat` of an absolute path that refuses a symlink before the last name, with `ELOOP`.
pub(crate) fn lstat(path: &Path) -> Result<Stat, Errno> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    fs::statat(open_directory(parent)?, name, AtFlags::SYMLINK_NOFOLLOW)
}

/// Changes the mode of the entry `name`, even one that cannot be opened for reading. `choose` is
/// given the very file that is changed, and returns its new mode or `None` to leave it.
pub(crate) fn chmod(
    parent: &Root,
    name: &Path,
    choose: impl FnOnce(&Stat) -> Option<u32>,
) -> Result<bool, Errno> {
    let opened =
        fs::openat(parent, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    let stat = fs::fstat(&opened)?;
    if FileType::from_raw_mode(stat.st_mode).is_symlink() {
        return Err(Errno::LOOP);
    }
    let Some(mode) = choose(&stat) else { return Ok(false) };
    // `fchmod` refuses an `O_PATH` descriptor.
    fs::chmod(format!("/proc/self/fd/{}", opened.as_raw_fd()), Mode::from_raw_mode(mode))?;
    Ok(true)
}

pub(crate) fn relative(path: &Path) -> Result<RelPath, Errno> {
    if path.as_os_str().is_empty() {
        Ok(RelPath::root())
    } else {
        RelPath::new(path).map_err(errno)
    }
}

/// The number that the kernel gives for the same refusal.
pub(crate) fn errno(error: Error) -> Errno {
    match error {
        Error::Io { cause, .. } => Errno::from_io_error(&cause).unwrap_or(Errno::IO),
        Error::Refused { reason: Refusal::Symlink, .. } => Errno::LOOP,
        Error::Refused { reason: Refusal::TooLong, .. } => Errno::NAMETOOLONG,
        _ => Errno::INVAL,
    }
}

/// Where an absolute path leads, whether or not it exists. The symlinks on the way go into `symlinks`.
pub(crate) fn real_path(path: &Path, symlinks: &mut Vec<PathBuf>) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            Component::CurDir => {}
            _ => real.push(component),
        }
        if symlinks.len() < MAX_SYMLINKS
            && let Ok(target) = real.read_link()
        {
            symlinks.push(real.clone());
            real.pop();
            real = real_path(&real.join(target), symlinks);
        }
    }
    real
}
