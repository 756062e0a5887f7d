//! Lets a container that does not run as root write root's files, without changing who owns them.
//!
//! Docker cannot make an id-mapped mount. So when the caller is root, it enters the container and
//! mounts over each bind a copy in which root and its stand-in have traded places.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::thread::ThreadNameSpaceType;

use super::layout::{Layout, Source};
use super::user::User;
use crate::backend::linux::pre_exec::{self, Place, Remap, Step, c_string};
use crate::error::StartError;

pub(super) fn show_roots_files_as(
    user: User,
    layout: &Layout,
    init: BorrowedFd<'_>,
) -> Result<(), StartError> {
    let ids = swapped_ids(user).map_err(StartError::during("map root to another user"))?;
    let mut steps = vec![Step::Join(init, ThreadNameSpaceType::MOUNT)];
    let mut outermost = None::<&Path>;
    for (path, source) in &layout.mounts {
        let within = outermost.and_then(|outer| path.strip_prefix(outer).ok()).map(c_string);
        let (ids, may_fall_back) = match source {
            // Unmapped, a read grant still shows all that anyone may read.
            Source::Host { writable, .. } => (Some(ids.as_fd()), !writable),
            // It lies under a copy by now, and must be mounted over that.
            _ if within.is_some() => (None, false),
            _ => continue,
        };
        if within.is_none() {
            outermost = Some(path);
        }
        steps.push(Step::Remap(Remap { at: Place::new(path), within, ids, may_fall_back }));
    }
    pre_exec::run(0, &steps).map(drop).map_err(|failure| StartError::Docker {
        cause: format!(
            "commands do not run as root, and the sandbox could not {} to them: {}",
            failure.step(),
            failure.errno()
        ),
        fix: "Run fumehood as another user, or keep that directory on ext4, XFS or Btrfs."
            .to_owned(),
    })
}

/// A user namespace that swaps root with `user`, and leaves every other id as it is.
fn swapped_ids(user: User) -> io::Result<File> {
    // It exits at once, and keeps its namespace until it is reaped.
    let (holder, _) = pre_exec::run(libc::CLONE_NEWUSER, &[]).map_err(|failure| failure.errno())?;
    let directory = Path::new("/proc").join(holder.id.as_raw_nonzero().to_string());
    for (file, id) in [("uid_map", user.uid), ("gid_map", user.gid)] {
        let (below, next, above) = (id - 1, id + 1, u32::MAX - id - 1);
        fs::write(
            directory.join(file),
            format!("0 {id} 1\n1 1 {below}\n{id} 0 1\n{next} {next} {above}\n"),
        )?;
    }
    File::open(directory.join("ns/user"))
}
