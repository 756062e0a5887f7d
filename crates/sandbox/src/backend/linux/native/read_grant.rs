//! Read grants on kernels whose Landlock cannot refuse a connection to a unix socket.
//!
//! A read-only mount does not stop `connect`. An overlay does, since it shows each file under an
//! inode of its own. The kernel refuses to overlay a directory that has mounts in it, so such a directory
//! is rebuilt from its names.

use std::path::Path;
use std::{fs, io};

use super::builder::{Builder, mount_point};
use crate::backend::linux::kernel::mountinfo;
use crate::backend::linux::own_files::EMPTY_DIRECTORY;
use crate::backend::linux::pre_exec::{
    HostFile, INERT, Layers, Node, Place, READ_ONLY, Source, c_string, identify,
};
use crate::error::StartError;
use crate::plan::{FileKind, Identity};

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
    root: &mut Builder<'_>,
    path: &Path,
    identity: Identity,
) -> Result<(), StartError> {
    let mounts = mountinfo::list().map_err(StartError::during("list the host's mounts"))?;
    mount_directory(root, &mounts, path, identity)
        .map_err(|cause| StartError::Setup { step: format!("list {path:?}"), cause })
}

fn mount_directory(
    root: &mut Builder<'_>,
    mounts: &[mountinfo::Mount],
    path: &Path,
    identity: Identity,
) -> io::Result<()> {
    let directory = HostFile::new(path, identity);
    let holder = mounts.iter().filter(|mount| path.starts_with(&mount.at));
    let holder = holder.max_by_key(|mount| mount.at.as_os_str().len());
    let mut within = mounts.iter().filter(|mount| mount.at.starts_with(path) && mount.at != path);
    if within.clone().chain(holder).all(|mount| WITHOUT_SOCKETS.contains(&mount.kind.as_str())) {
        root.mount(Source::Host(directory), path, INERT | READ_ONLY);
        return Ok(());
    }
    if within.next().is_none() {
        let layers = Layers::ReadOnly { empty: Place::new(EMPTY_DIRECTORY.as_ref()) };
        let overlay = Source::Overlay { lower: directory, layers, may_fall_back: false };
        root.mount(overlay, path, INERT | READ_ONLY);
        return Ok(());
    }
    root.mount_empty_directory(path);
    // A directory that the caller cannot list shows a command nothing either.
    for name in fs::read_dir(path).into_iter().flatten() {
        let inner = name?.path();
        let Ok(identity) = identify(&inner) else { continue };
        if identity.kind == FileKind::Symlink {
            root.make(&inner, Node::Symlink(c_string(fs::read_link(&inner)?)));
            continue;
        }
        root.make(&inner, mount_point(identity.is_directory()));
        match identity.kind {
            FileKind::Directory => mount_directory(root, mounts, &inner, identity)?,
            FileKind::Regular => {
                root.mount(
                    Source::Host(HostFile::new(&inner, identity)),
                    &inner,
                    INERT | READ_ONLY,
                );
            }
            _ => {}
        }
    }
    Ok(())
}
