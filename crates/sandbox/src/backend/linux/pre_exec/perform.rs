//! Carries out [`Step`]s in the child. Nothing here may allocate, lock or panic: the child shares
//! the caller's memory while the caller's other threads run.

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs::{self, CWD, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags,
};
use rustix::mount::{MountPropagationFlags, UnmountFlags};
use rustix::path::DecInt;
use rustix::{net, process, thread};

use super::step::{
    HostFile, Layer, NO_DEVICES, NO_SET_ID, Node, Place, READ_ONLY, STAGE, Source, Step,
};
use crate::files::{open_without_links, same_file};
use crate::{landlock, privileges, sys, system};

const INIT: &CStr = c"/.fumehood/init";
/// An overlay with no upper layer needs two lower ones.
const EMPTY_LOWER_LAYER: &[u8] = b":/proc/fs/.fumehood/void";

#[derive(Default)]
pub(super) struct Child<'a> {
    /// The caller's standard streams.
    pub streams: &'a [BorrowedFd<'a>],
    /// The sandbox's root, once there is one.
    pub root: Option<OwnedFd>,
    /// The Landlock ruleset, and every right that it handles.
    pub ruleset: Option<(OwnedFd, u64)>,
    /// Set when a copy-on-write folder had to be mounted read-only.
    pub lacks_overlays: bool,
}

impl Child<'_> {
    pub fn perform(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::MapIds { file, text } => {
                let file =
                    fs::open(file.as_c_str(), OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
                write_all(&file, text.as_bytes())
            }
            Step::NewRoot => self.new_root(),
            Step::Make { at, node } => match self.make(at, node) {
                Err(Errno::EXIST) => Ok(()),
                made => made,
            },
            Step::Mount { source, at, flags, rights } => {
                let (tree, flags) = self.tree(source, *flags)?;
                sys::restrict_mount(tree.as_fd(), flags, true)?;
                attach(&tree, self.open(&at.path)?.as_fd())?;
                self.allow(tree.as_fd(), *rights)
            }
            Step::Seal(at) => sys::restrict_mount(self.open(&at.path)?.as_fd(), READ_ONLY, false),
            Step::SealAll(at) => sys::restrict_mounts_at(at, READ_ONLY | NO_SET_ID | NO_DEVICES),
            Step::Bind { from, to, if_present } => {
                match mount::mount_bind_recursive(from.as_c_str(), to.as_c_str()) {
                    Err(Errno::NOENT) if *if_present => Ok(()),
                    bound => bound,
                }
            }
            Step::Ruleset(abi) => {
                self.ruleset = Some((abi.ruleset(self.streams)?, abi.rights()));
                // The root holds nothing but grants, so one rule lets all of it be read.
                self.allow(self.root()?, landlock::READ)
            }
            Step::ResetSignals => {
                sys::reset_signal_actions();
                Ok(())
            }
            Step::UseProcessors(allowed) => thread::sched_setaffinity(None, allowed),
            Step::EmptyBoundingSet => privileges::empty_bounding_set(),
            Step::EnterRoot => {
                process::fchdir(self.root()?)?;
                process::pivot_root(c".", c".")?;
                mount::unmount(c".", UnmountFlags::DETACH)?;
                process::chdir(c"/")
            }
            Step::NameHost => rustix::system::sethostname(system::HOST_NAME.as_bytes()),
            Step::Loopback => {
                let socket = net::socket(net::AddressFamily::INET, net::SocketType::DGRAM, None)?;
                sys::bring_up_loopback(socket.as_fd())
            }
            Step::DropPrivileges => privileges::drop_all(),
            Step::Landlock => {
                sys::landlock_restrict(self.ruleset.as_ref().ok_or(Errno::BADF)?.0.as_fd())
            }
            Step::Seccomp(filter) => sys::load_seccomp_filter(filter),
            Step::ExecuteInit => Err(sys::execute(INIT)),
        }
    }

    fn new_root(&mut self) -> Result<()> {
        mount::mount_change(c"/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?;
        let flags = mount::MountFlags::NOSUID | mount::MountFlags::NODEV;
        mount::mount(c"tmpfs", STAGE, c"tmpfs", flags, c"mode=0755")?;
        let root = fs::open(STAGE, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        self.root = Some(root);
        Ok(())
    }

    fn make(&self, at: &Place, node: &Node) -> Result<()> {
        let opened = (at.parent.as_c_str() != c".").then(|| self.open(&at.parent)).transpose()?;
        let (parent, name) =
            (opened.as_ref().map_or(self.root()?, AsFd::as_fd), at.name.as_c_str());
        let write = |mode, contents| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            write_all(&fs::openat(parent, name, flags, Mode::from_raw_mode(mode))?, contents)
        };
        match node {
            Node::Folder { mode } => fs::mkdirat(parent, name, Mode::from_raw_mode(*mode)),
            Node::Link(target) => fs::symlinkat(target.as_c_str(), parent, name),
            Node::EmptyFile => {
                fs::mknodat(parent, name, fs::FileType::RegularFile, Mode::from_raw_mode(0o444), 0)
            }
            Node::File(contents) => write(0o444, contents.bytes()),
            Node::Program(code) => write(0o555, code),
        }
    }

    /// A detached mount of `source`, and the flags that it is to have.
    fn tree(&mut self, source: &Source, flags: u64) -> Result<(OwnedFd, u64)> {
        let tree = match source {
            Source::Host(file) => clone_tree(&open_on_host(file)?)?,
            Source::Inside(place, None) => clone_tree(&self.open(&place.path)?)?,
            Source::Inside(place, Some(identity)) => {
                clone_tree(&same_file(self.open(&place.path)?, *identity)?)?
            }
            Source::Overlay { lower, changes, may_fall_back } => {
                let lower = open_on_host(lower)?;
                match self.overlay(&lower, changes.as_deref()) {
                    Err(_) if *may_fall_back => {
                        self.lacks_overlays = true;
                        return Ok((clone_tree(&lower)?, flags | READ_ONLY));
                    }
                    overlay => overlay?,
                }
            }
            Source::Proc => new_filesystem(c"proc", |_| Ok(()))?,
            Source::Terminals => new_filesystem(c"devpts", |options| {
                mount::fsconfig_set_string(options, c"ptmxmode", c"0666")?;
                // Terminals come from one pool for the whole machine.
                mount::fsconfig_set_string(options, c"max", c"512")
            })?,
        };
        Ok((tree, flags))
    }

    fn overlay(&self, lower: &OwnedFd, changes: Option<&[Layer; 2]>) -> Result<OwnedFd> {
        let open = |layer: &Layer| match layer {
            Layer::Host(file) => open_on_host(file),
            Layer::Inside(place) => self.open(&place.path),
        };
        let changes = changes.map(|[upper, work]| Ok((open(upper)?, open(work)?))).transpose()?;
        new_filesystem(c"overlay", |options| {
            mount::fsconfig_set_flag(options, c"userxattr")?;
            let Some((upper, work)) = &changes else {
                return set_layer(options, c"lowerdir", lower, EMPTY_LOWER_LAYER);
            };
            set_layer(options, c"lowerdir", lower, b"")?;
            set_layer(options, c"upperdir", upper, b"")?;
            set_layer(options, c"workdir", work, b"")
        })
    }

    fn allow(&self, tree: BorrowedFd<'_>, rights: u64) -> Result<()> {
        match &self.ruleset {
            Some((ruleset, handled)) if rights & handled != 0 => {
                sys::landlock_allow(ruleset.as_fd(), tree, rights & handled)
            }
            _ => Ok(()),
        }
    }

    fn root(&self) -> Result<BorrowedFd<'_>> {
        self.root.as_ref().map(AsFd::as_fd).ok_or(Errno::BADF)
    }

    fn open(&self, path: &CStr) -> Result<OwnedFd> {
        open_without_links(self.root()?, path)
    }
}

fn open_on_host(file: &HostFile) -> Result<OwnedFd> {
    same_file(open_without_links(CWD, file.path.as_c_str())?, file.identity)
}

fn clone_tree(top: &OwnedFd) -> Result<OwnedFd> {
    use OpenTreeFlags as Flag;
    let flags =
        Flag::OPEN_TREE_CLONE | Flag::OPEN_TREE_CLOEXEC | Flag::AT_EMPTY_PATH | Flag::AT_RECURSIVE;
    mount::open_tree(top, c"", flags)
}

fn attach(tree: &OwnedFd, at: BorrowedFd<'_>) -> Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    mount::move_mount(tree, c"", at, c"", flags)
}

fn new_filesystem(kind: &CStr, configure: impl FnOnce(&OwnedFd) -> Result<()>) -> Result<OwnedFd> {
    let options = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    configure(&options)?;
    mount::fsconfig_create(&options)?;
    mount::fsmount(&options, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())
}

/// Names a layer by its descriptor, so that the folder that was checked is the one that is used.
fn set_layer(options: &OwnedFd, key: &CStr, folder: &OwnedFd, suffix: &[u8]) -> Result<()> {
    let number = DecInt::new(folder.as_raw_fd());
    let mut text = [0; 64];
    let bytes = b"/proc/self/fd/".iter().chain(number.as_bytes()).chain(suffix);
    text.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = *byte);
    let text = CStr::from_bytes_until_nul(&text).map_err(|_| Errno::NAMETOOLONG)?;
    mount::fsconfig_set_string(options, key, text)
}

fn write_all(file: &OwnedFd, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        bytes = bytes.get(rustix::io::write(file, bytes)?..).unwrap_or_default();
    }
    Ok(())
}
