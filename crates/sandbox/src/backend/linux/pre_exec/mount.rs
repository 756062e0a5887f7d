//! Making and attaching mounts, by descriptor alone: what was checked is what is mounted.

use std::ffi::CStr;
use std::io::Write;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, Result};
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags,
};

use super::open::{open_on_host, open_same_file, open_without_symlinks};
use super::step::{Layer, Layers, Source};

const CLONE: OpenTreeFlags = OpenTreeFlags::OPEN_TREE_CLONE
    .union(OpenTreeFlags::OPEN_TREE_CLOEXEC)
    .union(OpenTreeFlags::AT_EMPTY_PATH);

/// A mount that is not attached anywhere yet.
pub(super) struct Detached {
    pub tree: OwnedFd,
    /// Whether it is the directory itself, in place of an overlay that the host refused.
    pub fell_back: bool,
}

/// `root` is the sandbox's.
pub(super) fn detached(root: BorrowedFd<'_>, source: &Source) -> Result<Detached> {
    let tree = match source {
        Source::Host(file) => clone_tree(&open_on_host(file)?)?,
        Source::Inside(place, None) => {
            clone_tree(&open_without_symlinks(root, place.path.as_c_str())?)?
        }
        Source::Inside(place, Some(identity)) => {
            clone_tree(&open_same_file(root, place.path.as_c_str(), *identity)?)?
        }
        Source::Overlay { lower, layers, may_fall_back } => {
            let lower = open_on_host(lower)?;
            match overlay(root, &lower, layers, *may_fall_back) {
                Err(_) if *may_fall_back => {
                    return Ok(Detached { tree: clone_tree(&lower)?, fell_back: true });
                }
                overlay => overlay?,
            }
        }
        Source::Memory => {
            new_file_system(c"tmpfs", |options| mount::fsconfig_set_string(options, c"mode", c"0"))?
        }
        Source::Proc => new_file_system(c"proc", |_| Ok(()))?,
        Source::Terminals => new_file_system(c"devpts", |options| {
            mount::fsconfig_set_string(options, c"ptmxmode", c"0666")?;
            // Terminals come from one pool for the whole machine.
            mount::fsconfig_set_string(options, c"max", c"512")
        })?,
    };
    Ok(Detached { tree, fell_back: false })
}

/// A bind of `top`, without the mounts in it.
pub(super) fn clone_one(top: &OwnedFd) -> Result<OwnedFd> {
    mount::open_tree(top, c"", CLONE)
}

pub(super) fn attach(tree: &OwnedFd, at: &OwnedFd) -> Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    mount::move_mount(tree, c"", at, c"", flags)
}

pub(super) fn clone_tree(top: &OwnedFd) -> Result<OwnedFd> {
    mount::open_tree(top, c"", CLONE | OpenTreeFlags::AT_RECURSIVE)
}

/// Unless its changes are `expendable`, unmounting it syncs the whole file system that holds them.
fn overlay(
    root: BorrowedFd<'_>,
    lower: &OwnedFd,
    layers: &Layers,
    expendable: bool,
) -> Result<OwnedFd> {
    let open = |layer: &Layer| match layer {
        Layer::Host(file) => open_on_host(file),
        Layer::Inside(place) => open_without_symlinks(root, place.path.as_c_str()),
    };
    // Older kernels look the layers up only at the end, so they stay open until then.
    match layers {
        Layers::ReadOnly { empty } => {
            let empty = open_without_symlinks(root, empty.path.as_c_str())?;
            new_file_system(c"overlay", |options| {
                mount::fsconfig_set_flag(options, c"userxattr")?;
                set_layers(options, c"lowerdir", &[lower, &empty])
            })
        }
        Layers::Writable(both) => {
            let [upper, work] = &**both;
            let (upper, work) = (open(upper)?, open(work)?);
            new_file_system(c"overlay", |options| {
                mount::fsconfig_set_flag(options, c"userxattr")?;
                if expendable {
                    mount::fsconfig_set_flag(options, c"volatile")?;
                }
                set_layers(options, c"lowerdir", &[lower])?;
                set_layers(options, c"upperdir", &[&upper])?;
                set_layers(options, c"workdir", &[&work])
            })
        }
    }
}

fn new_file_system(kind: &CStr, configure: impl FnOnce(&OwnedFd) -> Result<()>) -> Result<OwnedFd> {
    let options = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    configure(&options)?;
    mount::fsconfig_create(&options)?;
    mount::fsmount(&options, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())
}

/// Names each layer by its descriptor. Formatting into an array allocates nothing.
fn set_layers(options: &OwnedFd, key: &CStr, layers: &[&OwnedFd]) -> Result<()> {
    let mut text = [0; 64];
    let mut unused = &mut text[..];
    let mut separator = "";
    for layer in layers {
        write!(unused, "{separator}/proc/self/fd/{}", layer.as_raw_fd())
            .map_err(|_| Errno::NAMETOOLONG)?;
        separator = ":";
    }
    let text = CStr::from_bytes_until_nul(&text).map_err(|_| Errno::NAMETOOLONG)?;
    mount::fsconfig_set_string(options, key, text)
}
