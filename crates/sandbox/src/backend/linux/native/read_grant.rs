//! Read grants on kernels whose Landlock cannot refuse a connection to a unix socket.
//!
//! A read-only mount does not stop `connect`. An overlay does, since it shows each file under an
//! inode of its own. The kernel refuses to overlay a folder that has mounts in it, so such a folder
//! is rebuilt from its names.

use std::path::Path;
use std::{fs, io};

use rustix::fs::FileType;

use super::root::{INERT, Root, mount_point};
use super::step::{HostFile, Node, READ_ONLY, Source, c_string};
use crate::plan::Identity;
use crate::{StartError, mounts};

/// These cannot hold a socket that anyone listens on, and overlays refuse several of them.
const WITHOUT_SOCKETS: &[&str] = &[
    "autofs",
    "binfmt_misc",
    "bpf",
    "cgroup",
    "cgroup2",
    "configfs",
    "debugfs",
    "devpts",
    "efivarfs",
    "exfat",
    "fusectl",
    "iso9660",
    "mqueue",
    "msdos",
    "nsfs",
    "proc",
    "pstore",
    "securityfs",
    "squashfs",
    "sysfs",
    "tracefs",
    "vfat",
];

pub(super) fn without_sockets(
    root: &mut Root,
    path: &Path,
    identity: Identity,
) -> Result<(), StartError> {
    let mounts = mounts::list().map_err(StartError::during("list the host's mounts"))?;
    mount_folder(root, &mounts, path, identity)
        .map_err(|cause| StartError::Setup { step: format!("list {path:?}"), cause })
}

fn mount_folder(
    root: &mut Root,
    mounts: &[mounts::Mount],
    path: &Path,
    identity: Identity,
) -> io::Result<()> {
    let folder = HostFile::new(path, identity);
    let holder = mounts.iter().filter(|mount| path.starts_with(&mount.at));
    let holder = holder.max_by_key(|mount| mount.at.as_os_str().len());
    let mut within = mounts.iter().filter(|mount| mount.at.starts_with(path) && mount.at != path);
    if within.clone().chain(holder).all(|mount| WITHOUT_SOCKETS.contains(&mount.kind.as_str())) {
        root.mount(Source::Host(folder), path, INERT | READ_ONLY, 0);
        return Ok(());
    }
    if within.next().is_none() {
        let overlay = Source::Overlay { lower: folder, changes: None, may_fall_back: false };
        root.mount(overlay, path, INERT | READ_ONLY, 0);
        return Ok(());
    }
    root.empty_frame(path);
    // A folder that the caller cannot list shows a command nothing either.
    for name in fs::read_dir(path).into_iter().flatten() {
        let inner = name?.path();
        let Ok(identity) = Identity::of(&inner) else { continue };
        if identity.kind == FileType::Symlink {
            root.make(&inner, Node::Link(c_string(fs::read_link(&inner)?)));
            continue;
        }
        root.make(&inner, mount_point(identity.is_folder()));
        match identity.kind {
            FileType::Directory => mount_folder(root, mounts, &inner, identity)?,
            FileType::RegularFile => {
                root.mount(
                    Source::Host(HostFile::new(&inner, identity)),
                    &inner,
                    INERT | READ_ONLY,
                    0,
                );
            }
            _ => {}
        }
    }
    Ok(())
}
