//! One thing to do between `clone` and `exec`, prepared so that doing it allocates nothing.

use std::ffi::{CStr, CString, OsStr};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::contents::Made;
use crate::landlock::Abi;
use crate::plan::Identity;
use crate::seccomp::Instruction;

/// Where the new root is put together. Every kernel has this folder, and no grant can lie under it.
pub(super) const STAGE: &CStr = c"/proc/fs";

pub(super) const READ_ONLY: u64 = 1;
pub(super) const NO_SET_ID: u64 = 2;
pub(super) const NO_DEVICES: u64 = 4;
pub(super) const NO_EXECUTING: u64 = 8;

#[derive(Debug)]
pub(super) enum Step {
    /// Writes one of the child's id maps.
    MapIds {
        file: CString,
        text: String,
    },
    /// Mounts the tmpfs that becomes the root. Every [`Place`] is beneath it.
    NewRoot,
    Make {
        at: Place,
        node: Node,
    },
    Mount {
        source: Source,
        at: Place,
        flags: u64,
        rights: u64,
    },
    /// Makes the Landlock ruleset that the mounts add their rights to.
    Ruleset(Abi),
    /// A bind by name, in a fraction of the time of a `Mount`. It checks nothing and sets no flags,
    /// so it is for paths that no command can replace, and a `SealAll` must follow.
    Bind {
        from: CString,
        to: CString,
        if_present: bool,
    },
    /// Makes a mount read-only, once the mount points in it exist.
    Seal(Place),
    /// Makes the mounts at and beneath a [`staged`] path read-only and inert.
    SealAll(CString),
    EmptyBoundingSet,
    ResetSignals,
    UseProcessors(Box<rustix::thread::CpuSet>),
    EnterRoot,
    NameHost,
    Loopback,
    DropPrivileges,
    Landlock,
    Seccomp(Vec<Instruction>),
    ExecuteInit,
}

/// A path in the sandbox, relative to its root.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub path: CString,
    pub parent: CString,
    pub name: CString,
}

/// Something to make, unless its name is taken.
#[derive(Debug)]
pub(super) enum Node {
    Folder { mode: u32 },
    EmptyFile,
    File(Made),
    Program(&'static [u8]),
    Link(CString),
}

#[derive(Debug)]
pub(super) enum Source {
    /// A tree of the host's, with the mounts in it.
    Host(HostFile),
    /// Something that the sandbox already has, which must be this file if one is given.
    Inside(Place, Option<Identity>),
    /// An overlay of a folder of the host's, with `upper` and `work` folders if it is writable. The
    /// host's unix sockets do not answer through one.
    Overlay {
        lower: HostFile,
        changes: Option<Box<[Layer; 2]>>,
        /// Whether the folder itself, read-only, will do on a host that refuses the overlay.
        may_fall_back: bool,
    },
    Proc,
    Terminals,
}

#[derive(Debug)]
pub(super) enum Layer {
    Host(HostFile),
    Inside(Place),
}

#[derive(Debug)]
pub(super) struct HostFile {
    pub path: CString,
    pub identity: Identity,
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

/// A path of the sandbox's, as it is reached before the root is entered.
pub(super) fn staged(path: &Path) -> CString {
    c_string(OsStr::from_bytes(&[STAGE.to_bytes(), path.as_os_str().as_bytes()].concat()))
}

impl HostFile {
    pub fn new(path: &Path, identity: Identity) -> Self {
        Self { path: c_string(path), identity }
    }
}

/// A path that holds a NUL becomes the empty one, which every call refuses.
pub(super) fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).unwrap_or_default()
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}", Path::new("/").join(OsStr::from_bytes(self.path.as_bytes())))
    }
}

impl fmt::Display for Step {
    /// Completes "the sandbox could not …".
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Make { at, .. } => return write!(formatter, "make {at}"),
            Self::Mount { source: Source::Overlay { .. }, at, .. } => {
                return write!(formatter, "mount an overlay of {at}");
            }
            Self::Mount { at, .. } => return write!(formatter, "mount {at}"),
            Self::Bind { from, .. } => return write!(formatter, "mount {from:?}"),
            Self::Seal(at) => return write!(formatter, "make {at} read-only"),
            Self::SealAll(at) => {
                let at = OsStr::from_bytes(&at.to_bytes()[STAGE.count_bytes()..]);
                return write!(formatter, "make {at:?} read-only");
            }
            Self::MapIds { .. } => "map its user and group ids",
            Self::NewRoot => "mount its root",
            Self::Ruleset(_) => "make its Landlock ruleset",
            Self::EnterRoot => "enter its root",
            Self::ResetSignals => "reset its signals",
            Self::UseProcessors(_) => "use the caller's processors",
            Self::NameHost => "set its host name",
            Self::Loopback => "bring up its loopback",
            Self::EmptyBoundingSet | Self::DropPrivileges => "drop its capabilities",
            Self::Landlock => "apply its Landlock rules",
            Self::Seccomp(_) => "load its seccomp filter",
            Self::ExecuteInit => "start its init",
        })
    }
}
