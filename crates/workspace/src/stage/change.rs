//! One difference between a stage and its workspace.

use std::fmt;
use std::path::PathBuf;

use super::show::quoted;
use super::tree::{Kind, Stamp};

/// One difference between a stage and its workspace. It prints as one line that is safe for a
/// terminal. Where a directory takes a file's place, or a file a directory's, there are two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Relative to the workspace. A command chose it.
    pub path: PathBuf,
    /// What applying it would do.
    pub action: Action,
    /// Whether it can be applied.
    pub status: Status,
    pub(super) host: Option<Stamp>,
    pub(super) staged: Option<Stamp>,
    /// What is written in place of the staged file's contents.
    pub(super) cleaned: Option<Vec<u8>>,
}

/// What a [`Change`] does to its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Makes a file, directory or symlink.
    Add,
    /// Changes contents, a symlink's target or a mode.
    Modify,
    /// Removes a file, directory or symlink.
    Remove,
}

/// Whether a [`Change`] can be applied.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It is applied as it is.
    Ready,
    /// It is a new repository's config, which is applied without these keys.
    Cleaned(Vec<String>),
    /// It is never applied, for this reason.
    Withheld(&'static str),
    /// The host has changed the same path, in this way.
    Conflict(&'static str),
    /// Only other paths were to be applied.
    NotNamed,
}

impl Change {
    /// Whether applying the stage makes this change.
    pub fn is_applicable(&self) -> bool {
        matches!(self.status, Status::Ready | Status::Cleaned(_))
    }

    pub(super) fn new(path: PathBuf, host: Option<Stamp>, staged: Option<Stamp>) -> Self {
        let action = match (host, staged) {
            (None, _) => Action::Add,
            (_, None) => Action::Remove,
            _ => Action::Modify,
        };
        Self { path, action, status: Status::Ready, host, staged, cleaned: None }
    }

    /// The kind of file that it leaves, or else the kind that it removes.
    pub(super) fn kind(&self) -> Kind {
        self.staged.or(self.host).map_or(Kind::Special, |stamp| stamp.kind)
    }
}

impl Action {
    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Modify => "modify",
            Self::Remove => "remove",
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = self.action.verb();
        let slash = if self.kind() == Kind::Directory { "/" } else { "" };
        write!(formatter, "{verb:<7}{}{slash}", quoted(&self.path))?;
        match (self.host, self.staged) {
            (_, Some(new)) if new.kind == Kind::Symlink => write!(formatter, " (symlink)")?,
            (Some(old), Some(new)) if old.kind == Kind::Symlink => {
                write!(formatter, " (was a symlink; mode {:o})", new.mode)?;
            }
            (Some(old), Some(new)) if old.mode != new.mode => {
                write!(formatter, " (mode {:o} to {:o})", old.mode, new.mode)?;
            }
            (None, Some(new)) if new.is_unusual() => write!(formatter, " (mode {:o})", new.mode)?,
            _ => {}
        }
        match &self.status {
            Status::Ready => Ok(()),
            Status::Cleaned(keys) => {
                let keys: Vec<_> = keys.iter().map(quoted).collect();
                write!(formatter, " [without {}]", keys.join(", "))
            }
            Status::NotNamed => write!(formatter, " [not named]"),
            Status::Withheld(why) => write!(formatter, " [withheld: {why}]"),
            Status::Conflict(how) => write!(formatter, " [conflict: {how}]"),
        }
    }
}
