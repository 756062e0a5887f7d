//! One thing to do between `clone` and `exec`, prepared so that doing it allocates nothing.

use std::ffi::{CStr, CString, OsStr};
use std::fmt;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::mount::MountAttrFlags;
use rustix::net::SocketAddrUnix;
use rustix::thread::ThreadNameSpaceType;
use seccompiler::BpfProgram;

use crate::plan::Identity;

pub(crate) const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;
pub(crate) const NO_SET_ID: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID;
pub(crate) const NO_EXECUTING: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOEXEC;
/// No set-user-id programs and no devices.
pub(crate) const INERT: MountAttrFlags = NO_SET_ID.union(MountAttrFlags::MOUNT_ATTR_NODEV);

#[derive(Debug)]
pub(crate) enum Step<'a> {
    /// Writes one of the child's id maps.
    MapIds {
        file: &'static CStr,
        text: String,
    },
    SetHostName(&'static str),
    BringUpLoopback,
    /// Makes the sandbox's processes the first that the kernel kills when memory runs out.
    RaiseOomScore,
    /// Sets `RLIMIT_NPROC`.
    LimitProcesses(u64),
    /// Sets `pid_max`, if the child's PID namespace has one apart from the caller's, which is this file.
    LimitPidNamespace {
        callers: Identity,
        text: String,
    },

    /// Mounts the tmpfs that becomes the root, with these options. Every [`Place`] is beneath it.
    NewRoot(CString),
    /// Joins namespaces of the process that this pidfd names. Every [`Place`] is beneath their root.
    Join(BorrowedFd<'a>, ThreadNameSpaceType),
    /// Joins only the user namespace of that process, with a copy of the host's mounts.
    JoinWithHostMounts(BorrowedFd<'a>),
    /// Detaches a copy of the mounts at a place, and joins the mount namespace of that process.
    CarryInto(BorrowedFd<'a>, Place),
    /// Attaches that copy, read-only.
    AttachCarried(Place),
    /// Makes something, unless its name is taken.
    Make(Place, Node),
    /// The same in a running sandbox, where its own tmpfs may be mounted read-only.
    MakeInSealed(Place, Node),
    Mount(Mount<'a>),
    MountIfPresent(Mount<'a>),
    /// Mounts an id-mapped copy of a container's bind over that bind.
    #[cfg_attr(not(feature = "docker"), allow(dead_code))]
    Remap(Remap<'a>),
    /// Makes a mount read-only, once the mount points in it exist.
    Seal(Place),
    /// Adds a Landlock rule for the whole root.
    AllowRoot(Rule<'a>),
    PivotRoot,

    Umask(u32),
    Chdir(BorrowedFd<'a>),
    Bind(BorrowedFd<'a>, SocketAddrUnix),

    ChdirToRoot,
    /// With an empty bounding set, not even root regains a capability at `exec`.
    EmptyBoundingSet,
    /// Drops every capability, and sets `no_new_privs`.
    DropPrivileges,
    Landlock(BorrowedFd<'a>),
    Seccomp(BpfProgram),
    /// A signal that the caller ignores would stay ignored across `exec`.
    ResetSignals,
    /// Makes this descriptor 0, and the only one that survives `exec`.
    KeepOnly(BorrowedFd<'a>),
    /// Runs a program with no arguments and an empty environment.
    Execute(Program<'a>),
}

#[derive(Debug)]
pub(crate) struct Mount<'a> {
    pub source: Source,
    pub at: Place,
    /// These are added to those of the source, so the host's `noexec` stays.
    pub flags: MountAttrFlags,
    pub rule: Option<Rule<'a>>,
}

/// Landlock rights, and the ruleset to add them to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule<'a> {
    pub ruleset: BorrowedFd<'a>,
    pub rights: u64,
}

#[derive(Debug)]
pub(crate) struct Remap<'a> {
    pub at: Place,
    /// Its path from the last bind that has none. The copy of that one is by now mounted over it.
    pub within: Option<CString>,
    /// The user namespace that maps the owners, unless they stay as they are.
    pub ids: Option<BorrowedFd<'a>>,
    /// Whether an unmapped copy will do on a file system that cannot be mapped.
    pub may_fall_back: bool,
}

#[derive(Debug)]
pub(crate) enum Program<'a> {
    Path(CString),
    File(BorrowedFd<'a>),
}

/// A path in the sandbox, relative to its root.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub path: CString,
    pub parent: CString,
    pub name: CString,
}

#[derive(Debug)]
pub(crate) enum Node {
    Directory { mode: u32 },
    EmptyFile,
    File { contents: Arc<[u8]>, mode: u32 },
    Symlink(CString),
}

#[derive(Debug)]
pub(crate) enum Source {
    /// A tree of the host's, with the mounts in it.
    Host(HostFile),
    /// Something that the sandbox already has, which must be this file if one is given.
    Inside(Place, Option<Identity>),
    /// An overlay of a directory of the host's. The host's unix sockets do not answer through one.
    Overlay {
        lower: HostFile,
        layers: Layers,
        /// Whether the directory itself, read-only, will do on a host that refuses the overlay.
        may_fall_back: bool,
    },
    /// A new tmpfs that no command can look into.
    Memory,
    Proc,
    Terminals,
}

/// An overlay's other layers.
#[derive(Debug)]
pub(crate) enum Layers {
    /// With no upper layer, an overlay needs a second lower one.
    ReadOnly { empty: Place },
    /// The upper and the work directory.
    Writable(Box<[Layer; 2]>),
}

#[derive(Debug)]
pub(crate) enum Layer {
    Host(HostFile),
    Inside(Place),
}

#[derive(Debug)]
pub(crate) struct HostFile {
    pub path: CString,
    pub identity: Identity,
}

impl Mount<'_> {
    pub fn new(source: Source, at: &Path, flags: MountAttrFlags) -> Self {
        Self { source, at: Place::new(at), flags, rule: None }
    }
}

impl Place {
    /// `path` is absolute and normal.
    pub fn new(path: &Path) -> Self {
        let relative = |path: &Path| match path.strip_prefix("/") {
            Ok(relative) if !relative.as_os_str().is_empty() => c_string(relative),
            _ => c".".to_owned(),
        };
        let name = path.file_name().map_or_else(|| c".".to_owned(), c_string);
        Self { path: relative(path), parent: relative(path.parent().unwrap_or(path)), name }
    }
}

impl HostFile {
    pub fn new(path: &Path, identity: Identity) -> Self {
        Self { path: c_string(path), identity }
    }
}

/// A path that holds a NUL becomes the empty one, which every call refuses.
pub(crate) fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).unwrap_or_default()
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", Path::new("/").join(OsStr::from_bytes(self.path.as_bytes())))
    }
}

impl fmt::Display for Step<'_> {
    /// Completes "the sandbox could not …".
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Make(at, _) | Self::MakeInSealed(at, _) => return write!(formatter, "make {at}"),
            Self::AttachCarried(at) => return write!(formatter, "mount {at}"),
            Self::Mount(Mount { source: Source::Overlay { .. }, at, .. }) => {
                return write!(formatter, "mount an overlay of {at}");
            }
            Self::Mount(Mount { at, .. }) | Self::MountIfPresent(Mount { at, .. }) => {
                return write!(formatter, "mount {at}");
            }
            Self::Remap(Remap { at, .. }) => return write!(formatter, "map the owners of {at}"),
            Self::Seal(at) => return write!(formatter, "make {at} read-only"),
            Self::MapIds { .. } => "map its user and group ids",
            Self::SetHostName(_) => "set its host name",
            Self::BringUpLoopback => "bring up its loopback",
            Self::RaiseOomScore => "raise its OOM score",
            Self::LimitProcesses(_) | Self::LimitPidNamespace { .. } => "cap its processes",
            Self::NewRoot(_) => "mount its root",
            Self::Join(..) | Self::JoinWithHostMounts(_) | Self::CarryInto(..) => {
                "enter its namespaces"
            }
            Self::PivotRoot | Self::ChdirToRoot => "enter its root",
            Self::Umask(_) | Self::Chdir(_) | Self::Bind(..) => "bind a socket",
            Self::EmptyBoundingSet | Self::DropPrivileges => "drop its capabilities",
            Self::AllowRoot(_) | Self::Landlock(_) => "apply its Landlock rules",
            Self::Seccomp(_) => "load its seccomp filter",
            Self::ResetSignals => "reset its signals",
            Self::KeepOnly(_) => "close the caller's descriptors",
            Self::Execute(_) => "start its init",
        })
    }
}
