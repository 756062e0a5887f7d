//! Lets a container that does not run as root write root's files, without changing who owns them.
//!
//! Docker cannot make an id-mapped mount. So when the caller is root, it enters the container and
//! covers each bind with a copy in which root and its stand-in have traded places.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{MoveMountFlags, OpenTreeFlags, move_mount, open_tree};
use rustix::thread::{ThreadNameSpaceType, move_into_thread_name_spaces};

use super::User;
use super::layout::{Layout, Source};
use crate::StartError;
use crate::files::open_without_links;
use crate::sys::{self, Process};

/// One mount to copy, prepared so that copying it allocates nothing.
struct Copy<'a> {
    path: &'a Path,
    at: CString,
    /// The path from the bind that it lies in, which an earlier copy has covered.
    within: Option<CString>,
    source: &'a Source,
}

pub(super) fn show_roots_files_as(
    user: User,
    layout: &Layout,
    init: BorrowedFd<'_>,
) -> Result<(), StartError> {
    let (mut copies, mut top) = (Vec::new(), None::<&Path>);
    let c_string = |path: &Path| CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
    for (path, source) in &layout.mounts {
        let within = top.and_then(|top| path.strip_prefix(top).ok()).map(c_string);
        if within.is_none() && matches!(source, Source::Host { .. }) {
            top = Some(path);
        } else if within.is_none() {
            continue;
        }
        copies.push(Copy { path, at: c_string(path), within, source });
    }
    if copies.is_empty() {
        return Ok(());
    }
    let ids = swapped_ids(user).map_err(StartError::during("map root to another user"))?;
    let (mut reached, mut result) = (Path::new("/"), Err(Errno::INTR));
    let mut cover_all = || {
        move_into_thread_name_spaces(init, ThreadNameSpaceType::MOUNT)?;
        let mut top = rustix::fs::open(c"/", OFlags::PATH, Mode::empty())?;
        for copy in &copies {
            reached = copy.path;
            copy.cover(&mut top, ids.as_fd())?;
        }
        Ok(())
    };
    let spawned = Process::spawn(0, &mut || result = cover_all());
    spawned.and(result).map_err(|errno| StartError::Docker {
        cause: format!(
            "commands do not run as root, and root's {reached:?} cannot be mapped to them: {errno}"
        ),
        fix: "Run fumehood as another user, or keep that folder on ext4, XFS or Btrfs.".to_owned(),
    })
}

impl Copy<'_> {
    fn cover(&self, top: &mut OwnedFd, ids: BorrowedFd<'_>) -> Result<(), Errno> {
        let place = open_without_links(CWD, self.at.as_c_str())?;
        let within =
            self.within.as_deref().map(|rest| open_without_links(top.as_fd(), rest)).transpose()?;
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_EMPTY_PATH;
        let copy = open_tree(within.as_ref().unwrap_or(&place), c"", flags)?;
        if let Source::Host { writable, .. } = self.source {
            // Unmapped, a read grant still shows all that anyone may read.
            sys::map_mount_owners(copy.as_fd(), ids)
                .or_else(|errno| if *writable { Err(errno) } else { Ok(()) })?;
        }
        let flags =
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        move_mount(&copy, c"", &place, c"", flags)?;
        if within.is_none() {
            *top = place;
        }
        Ok(())
    }
}

/// A user namespace that swaps root with `user`, and leaves every other id as it is.
fn swapped_ids(user: User) -> io::Result<File> {
    // It exits at once, and keeps its namespace until it is reaped.
    let holder = Process::spawn(libc::CLONE_NEWUSER, &mut || ())?;
    let folder = Path::new("/proc").join(holder.id.as_raw_nonzero().to_string());
    for (file, id) in [("uid_map", user.uid), ("gid_map", user.gid)] {
        let (below, next, above) = (id - 1, id + 1, u32::MAX - id - 1);
        fs::write(
            folder.join(file),
            format!("0 {id} 1\n1 1 {below}\n{id} 0 1\n{next} {next} {above}\n"),
        )?;
    }
    File::open(folder.join("ns/user"))
}
