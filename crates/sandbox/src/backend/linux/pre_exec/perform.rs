//! Carries out [`Step`]s in the child.

use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process::{self, Resource, Rlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets, ThreadNameSpaceType};
use rustix::{net, system};

use super::open::open_without_symlinks;
use super::step::{Mount, Node, Place, Program, READ_ONLY, Remap, Rule, Step};
use super::{mount, sys};
use crate::plan::Identity;

/// Where the new root is put together. Every kernel has this directory, and no grant can lie under it.
const NEW_ROOT: &CStr = c"/proc/fs";

/// What the host refused, and the sandbox can do without.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shortfalls {
    /// A copy-on-write directory had to be mounted read-only.
    pub overlay: bool,
    pub oom_score: bool,
    pub pid_max: bool,
}

pub(super) struct Child<'a> {
    /// The sandbox's root, once there is one.
    root: Option<OwnedFd>,
    /// The last outermost bind that was remapped, as it was before.
    remapped: Option<OwnedFd>,
    /// A mount on its way into a running sandbox.
    carried: Option<OwnedFd>,
    shortfalls: &'a mut Shortfalls,
}

impl<'a> Child<'a> {
    pub fn new(shortfalls: &'a mut Shortfalls) -> Self {
        Self { root: None, remapped: None, carried: None, shortfalls }
    }

    /// # Safety
    ///
    /// Only a child of `clone_vfork` may call this. A step can replace descriptors and signal handlers
    /// that the caller's own code relies on.
    pub unsafe fn perform(&mut self, step: &Step<'_>) -> Result<()> {
        match step {
            Step::MapIds { file, text } => write_all(&open_for_writing(file)?, text.as_bytes()),
            Step::SetHostName(name) => system::sethostname(name.as_bytes()),
            Step::BringUpLoopback => {
                let socket = net::socket(net::AddressFamily::INET, net::SocketType::DGRAM, None)?;
                sys::bring_up_loopback(socket.as_fd())
            }
            Step::RaiseOomScore => {
                let score = open_for_writing(c"/proc/self/oom_score_adj");
                self.shortfalls.oom_score =
                    score.and_then(|file| write_all(&file, b"1000")).is_err();
                Ok(())
            }
            Step::LimitProcesses(most) => {
                let Rlimit { current, maximum } = process::getrlimit(Resource::Nproc);
                let capped = |limit: Option<u64>| Some(limit.unwrap_or(u64::MAX).min(*most));
                let limit = Rlimit { current: capped(current), maximum: capped(maximum) };
                process::setrlimit(Resource::Nproc, limit)
            }
            Step::LimitPidNamespace { callers, text } => {
                self.shortfalls.pid_max = set_own_pid_max(*callers, text).is_err();
                Ok(())
            }

            Step::NewRoot(options) => {
                let private = MountPropagationFlags::REC | MountPropagationFlags::PRIVATE;
                rustix::mount::mount_change(c"/", private)?;
                let flags = MountFlags::NOSUID | MountFlags::NODEV;
                rustix::mount::mount(c"tmpfs", NEW_ROOT, c"tmpfs", flags, options.as_c_str())?;
                self.open_root(NEW_ROOT)
            }
            Step::Join(process, namespaces) => {
                thread::move_into_thread_name_spaces(*process, *namespaces)?;
                self.open_root(c"/")
            }
            Step::JoinWithHostMounts(process) => {
                thread::move_into_thread_name_spaces(*process, ThreadNameSpaceType::USER)?;
                sys::unshare_mounts()
            }
            Step::CarryInto(process, at) => {
                self.carried = Some(mount::clone_tree(&self.open(&at.path)?)?);
                thread::move_into_thread_name_spaces(*process, ThreadNameSpaceType::MOUNT)?;
                self.open_root(c"/")
            }
            Step::AttachCarried(at) => {
                let tree = self.carried.as_ref().ok_or(Errno::BADF)?;
                sys::restrict_mount_tree(tree.as_fd(), READ_ONLY)?;
                mount::attach(tree, &self.open(&at.path)?)
            }
            Step::Make(at, node) => make_unless_taken(&self.open(&at.parent)?, &at.name, node),
            Step::MakeInSealed(at, node) => self.make_in_sealed(at, node),
            Step::Mount(mount) => self.mount(mount),
            Step::MountIfPresent(mount) => match self.open(&mount.at.path) {
                Err(Errno::NOENT) => Ok(()),
                _ => self.mount(mount),
            },
            Step::Remap(remap) => self.remap(remap),
            Step::Seal(at) => sys::restrict_one_mount(self.open(&at.path)?.as_fd(), READ_ONLY),
            Step::AllowRoot(rule) => allow(self.root()?, *rule),
            Step::PivotRoot => {
                process::fchdir(self.root()?)?;
                process::pivot_root(c".", c".")?;
                rustix::mount::unmount(c".", UnmountFlags::DETACH)
            }

            Step::Umask(mask) => {
                process::umask(Mode::from_raw_mode(*mask));
                Ok(())
            }
            Step::Chdir(directory) => process::fchdir(directory),
            Step::Bind(socket, address) => net::bind(socket, address),

            Step::ChdirToRoot => process::chdir(c"/"),
            Step::EmptyBoundingSet => empty_bounding_set(),
            Step::DropPrivileges => {
                let none = CapabilitySet::empty();
                let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
                thread::set_capabilities(None, sets)?;
                thread::set_no_new_privs(true)
            }
            Step::Landlock(ruleset) => sys::landlock_restrict_self(*ruleset),
            Step::Seccomp(filter) => sys::load_seccomp_filter(filter),
            Step::ResetSignals => {
                // SAFETY: this is the child, as our caller promises.
                unsafe { sys::reset_signal_actions() };
                Ok(())
            }
            // SAFETY: as above.
            Step::KeepOnly(control) => unsafe { sys::keep_only(*control) },
            Step::Execute(Program::Path(path)) => Err(sys::execveat(fs::CWD, path)),
            Step::Execute(Program::File(file)) => Err(sys::execveat(*file, c"")),
        }
    }

    fn make_in_sealed(&self, at: &Place, node: &Node) -> Result<()> {
        let parent = self.open(&at.parent)?;
        match make_unless_taken(&parent, &at.name, node) {
            // Never a read-only mount of the host's.
            Err(Errno::ROFS) if fs::fstat(&parent)?.st_dev == fs::fstat(self.root()?)?.st_dev => {
                let copy = mount::clone_tree(&parent)?;
                sys::make_writable(copy.as_fd())?;
                make_unless_taken(&copy, &at.name, node)
            }
            made => made,
        }
    }

    /// The flags are set while the mount is detached, so it is never there without them.
    fn mount(&mut self, Mount { source, at, flags, rule }: &Mount<'_>) -> Result<()> {
        let detached = mount::detached(self.root()?, source)?;
        let mut flags = *flags;
        if detached.fell_back {
            self.shortfalls.overlay = true;
            flags |= READ_ONLY;
        }
        sys::restrict_mount_tree(detached.tree.as_fd(), flags)?;
        mount::attach(&detached.tree, &self.open(&at.path)?)?;
        match rule {
            Some(rule) => allow(detached.tree.as_fd(), *rule),
            None => Ok(()),
        }
    }

    fn remap(&mut self, Remap { at, within, ids, may_fall_back }: &Remap<'_>) -> Result<()> {
        let place = self.open(&at.path)?;
        let copy = match within {
            Some(rest) => {
                let outer = self.remapped.as_ref().ok_or(Errno::BADF)?;
                mount::clone_one(&open_without_symlinks(outer.as_fd(), rest.as_c_str())?)?
            }
            None => mount::clone_one(&place)?,
        };
        if let Some(ids) = ids
            && let Err(errno) = sys::map_mount_owners(copy.as_fd(), *ids)
            && !may_fall_back
        {
            return Err(errno);
        }
        mount::attach(&copy, &place)?;
        if within.is_none() {
            self.remapped = Some(place);
        }
        Ok(())
    }

    fn open_root(&mut self, path: &CStr) -> Result<()> {
        self.root = Some(fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
        Ok(())
    }

    fn root(&self) -> Result<BorrowedFd<'_>> {
        self.root.as_ref().map(AsFd::as_fd).ok_or(Errno::BADF)
    }

    fn open(&self, path: &CStr) -> Result<OwnedFd> {
        open_without_symlinks(self.root()?, path)
    }
}

fn make_unless_taken(parent: &OwnedFd, name: &CStr, node: &Node) -> Result<()> {
    let made = match node {
        Node::Directory { mode } => fs::mkdirat(parent, name, Mode::from_raw_mode(*mode)),
        Node::Symlink(target) => fs::symlinkat(target.as_c_str(), parent, name),
        Node::EmptyFile => {
            fs::mknodat(parent, name, fs::FileType::RegularFile, Mode::from_raw_mode(0o444), 0)
        }
        Node::File { contents, mode } => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let file = fs::openat(parent, name, flags, Mode::from_raw_mode(*mode));
            file.and_then(|file| write_all(&file, contents))
        }
    };
    if made == Err(Errno::EXIST) { Ok(()) } else { made }
}

fn allow(tree: BorrowedFd<'_>, Rule { ruleset, rights }: Rule<'_>) -> Result<()> {
    sys::landlock_add_rule(ruleset, tree, rights)
}

/// Where the setting is one for the whole machine, this is the caller's file, and root could write it.
fn set_own_pid_max(callers: Identity, text: &str) -> Result<()> {
    let file = open_for_writing(c"/proc/sys/kernel/pid_max")?;
    let stat = fs::fstat(&file)?;
    if stat.st_dev != callers.device || stat.st_ino == callers.inode {
        return Err(Errno::NOTSUP);
    }
    write_all(&file, text.as_bytes())
}

fn empty_bounding_set() -> Result<()> {
    for capability in 0.. {
        match sys::drop_from_bounding_set(capability) {
            Err(Errno::INVAL) if capability > 0 => break,
            dropped => dropped?,
        }
    }
    Ok(())
}

fn open_for_writing(path: &CStr) -> Result<OwnedFd> {
    fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())
}

fn write_all(file: &OwnedFd, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        bytes = bytes.get(rustix::io::write(file, bytes)?..).unwrap_or_default();
    }
    Ok(())
}
