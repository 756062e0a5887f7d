//! A directory of the host's that holds a sandbox's own files, where no namespace does.

use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, FileType, Mode, OFlags};

const PREFIX: &str = "fumehood-run-";
/// A directory this young may not be locked yet.
const YOUNGEST_ABANDONED_SECONDS: u64 = 10;
/// Bounds the descriptors and the stack that a hostile tree can use up.
const DEEPEST_RESTORED: usize = 256;

/// Only the caller's user can enter it. It is locked, so that one left by a killed caller is known.
pub(crate) struct Scratch {
    path: PathBuf,
    lock: File,
}

impl Scratch {
    /// For the same `project` it has the same path each time, unless another sandbox or user has that.
    /// Tools record where they found their home, and Cargo rebuilds every dependency if it moves.
    pub fn create(project: Option<&Path>) -> io::Result<Self> {
        let parent = std::env::temp_dir().canonicalize()?;
        remove_abandoned(&parent);
        let usual = project.map(|project| parent.join(usual_name(project)));
        // It fails for any name that is taken, so nobody gains by knowing this one.
        let path = match usual.filter(|it| DirBuilder::new().mode(0o700).create(it).is_ok()) {
            Some(path) => path,
            None => {
                let (mut random, private) =
                    (tempfile::Builder::new(), Permissions::from_mode(0o700));
                random.prefix(PREFIX).permissions(private).tempdir_in(parent)?.keep()
            }
        };
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Self { path, lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path, &self.lock);
    }
}

/// It is short, since the path of a socket in it must be.
fn usual_name(project: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    (rustix::process::geteuid().as_raw(), project).hash(&mut hasher);
    format!("{PREFIX}{:08x}", hasher.finish() as u32)
}

fn remove_abandoned(parent: &Path) {
    let abandoned = |path: &Path| {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let directory = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
        let metadata = directory.metadata().ok()?;
        let is_ours = metadata.uid() == rustix::process::geteuid().as_raw();
        let is_old =
            metadata.modified().ok()?.elapsed().ok()?.as_secs() >= YOUNGEST_ABANDONED_SECONDS;
        // Its sandbox may have ended since it was opened, and the next one taken the name.
        let is_still_there = || path.symlink_metadata().is_ok_and(|it| it.ino() == metadata.ino());
        (is_ours && is_old && directory.try_lock().is_ok() && is_still_there()).then_some(directory)
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && let Some(directory) = abandoned(&entry.path())
        {
            remove(&entry.path(), &directory);
        }
    }
}

/// Removes a file or a directory that commands have made.
pub(crate) fn remove_tree(path: &Path) {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match rustix::fs::open(path, flags, Mode::empty()) {
        Ok(directory) => remove(path, &directory.into()),
        Err(_) => drop(fs::remove_file(path)),
    }
}

fn remove(path: &Path, opened: &File) {
    // Some tools, such as Go, leave read-only directories.
    if fs::remove_dir_all(path).is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
        let _ = restore_permissions(opened.as_fd(), DEEPEST_RESTORED);
        let _ = fs::remove_dir_all(path);
    }
}

/// Gives the owner back its rights on every directory in a tree, following no symlink.
fn restore_permissions(directory: BorrowedFd<'_>, levels: usize) -> rustix::io::Result<()> {
    rustix::fs::chmod(format!("/proc/self/fd/{}", directory.as_raw_fd()), Mode::RWXU)?;
    let open = |name: &std::ffi::CStr, flags| -> rustix::io::Result<OwnedFd> {
        let flags = flags | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        rustix::fs::openat(directory, name, flags, Mode::empty())
    };
    for entry in Dir::new(open(c".", OFlags::RDONLY)?)?.flatten().filter(|_| levels > 0) {
        if matches!(entry.file_type(), FileType::Directory | FileType::Unknown)
            && ![c".", c".."].contains(&entry.file_name())
            && let Ok(inner) = open(entry.file_name(), OFlags::PATH)
        {
            let _ = restore_permissions(inner.as_fd(), levels - 1);
        }
    }
    Ok(())
}

#[cfg(test)]
#[test]
fn only_an_old_unlocked_directory_is_removed_and_no_symlink_is_followed() {
    use std::time::{Duration, SystemTime};
    let parent = tempfile::tempdir().unwrap();
    let [left, in_use, young, other] =
        ["fumehood-run-left", "fumehood-run-in-use", "fumehood-run-young", "other"]
            .map(|name| parent.path().join(name));
    for directory in [&left, &in_use, &young, &other] {
        fs::create_dir_all(directory.join("shut/inner")).unwrap();
    }
    std::os::unix::fs::symlink(&other, left.join("shut/link")).unwrap();
    std::os::unix::fs::symlink(&other, parent.path().join("fumehood-run-link")).unwrap();
    fs::set_permissions(left.join("shut"), fs::Permissions::from_mode(0o0)).unwrap();
    let long_ago = SystemTime::now() - Duration::from_secs(3600);
    for directory in [&left, &in_use, &other] {
        File::open(directory).unwrap().set_modified(long_ago).unwrap();
    }
    let lock = File::open(&in_use).unwrap();
    lock.lock().unwrap();
    remove_abandoned(parent.path());
    assert!(!left.exists());
    assert!([in_use, young, other].iter().all(|directory| directory.join("shut/inner").exists()));
}
