//! What the broker asks before it changes a file for a command.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

/// Decides which changes to the host's files are made. With one, commands see every writable directory
/// of the host's as read-only, and a broker in the caller makes each change for them.
///
/// ```
/// use fumehood_sandbox::{Change, Denial, Guard, Ruling};
///
/// struct KeepsEverything;
///
/// impl Guard for KeepsEverything {
///     fn judge(&self, change: Change<'_>) -> Ruling {
///         match change {
///             Change::Remove(path) => Ruling::Refuse(Denial::new(path, path, "nothing is removed")),
///             _ => Ruling::Allow,
///         }
///     }
/// }
///
/// assert_eq!(KeepsEverything.judge(Change::Write("/a".as_ref())), Ruling::Allow);
/// ```
///
/// # Security
///
/// Paths are the host's: absolute, with no symlink before the last name. The broker asks about one
/// change at a time, and no command of this sandbox can rename, create or remove anything until that
/// change is made. A command can still write through a descriptor that it has, so contents that were
/// judged must be passed back in [`Ruling::AllowCopying`].
pub trait Guard: Send + Sync {
    /// It must change nothing, since `access` and [`Plan::explain`](crate::Plan::explain) ask too.
    fn judge(&self, change: Change<'_>) -> Ruling;

    /// What commands read in place of this file, if it is hidden. A hidden directory cannot be listed.
    /// Where reads are not brokered, only [`Access::Hide`](crate::Access::Hide) and
    /// [`Sandbox::hide`](crate::Sandbox::hide) hide anything.
    fn mask(&self, _path: &Path) -> Option<Vec<u8>> {
        None
    }

    /// A change has been allowed. This is the last chance to refuse it, for a guard that must first
    /// do something that can fail. The broker may still find that the change cannot be tried.
    fn prepare(&self, _change: Change<'_>) -> Result<(), Denial> {
        Ok(())
    }

    /// The broker is about to try a change that was allowed.
    fn before(&self, _change: Change<'_>) {}

    /// The broker has tried it.
    fn after(&self, _change: Change<'_>, _worked: bool) {}

    /// The file to put back at this path, now that [`Change::Publish`] of it was refused.
    fn previous(&self, _path: &Path) -> Option<Contents> {
        None
    }
}

/// A change that a command asks for. What it creates does not exist, and all else does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a guard must not allow a new kind unawares")]
pub enum Change<'a> {
    /// Makes a name.
    Create(&'a Path, Node<'a>),
    /// Gives a file that was held back by [`Ruling::Inspect`] its name, with these contents.
    Publish(&'a Path, &'a Contents),
    /// Opens a file for writing, or truncates it.
    Write(&'a Path),
    /// Changes a mode, an owner, times or extended attributes.
    Metadata(&'a Path),
    /// Removes a file, a symlink, or a directory if it is empty.
    Remove(&'a Path),
    /// Moves the first to the second, which is replaced if it exists.
    Rename(&'a Path, &'a Path),
    /// Swaps two names.
    Exchange(&'a Path, &'a Path),
    /// Makes the second a hard link to the first.
    Link(&'a Path, &'a Path),
}

/// What [`Change::Create`] makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a guard must not allow a new kind unawares")]
pub enum Node<'a> {
    /// A file, whose contents are not known.
    File,
    /// The same with `O_EXCL`, which is how git checks a file out.
    ExclusiveFile,
    /// An empty directory.
    Directory,
    /// A symlink with this text.
    Symlink(&'a Path),
    /// A named pipe or a socket.
    Special,
}

/// A guard's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ruling {
    /// Make the change.
    Allow,
    /// First replace each of these files with a new one, to which no command has a descriptor or a link.
    AllowCopying(Vec<(PathBuf, Contents)>),
    /// For a file that is new, empty or truncated: hand out one with no name, and ask
    /// [`Change::Publish`] once it is closed. If that is refused, the process can rename nothing more, and its command fails.
    Inspect,
    /// Fail the call with `EACCES`, and report it.
    Refuse(Denial),
}

/// A whole regular file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// What it holds.
    pub bytes: Vec<u8>,
    /// Its permissions.
    pub mode: u32,
}

/// A change that was refused. It prints as one sentence, without the fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Denial {
    /// What the command tried to change.
    #[serde(serialize_with = "as_text")]
    pub path: PathBuf,
    /// The path that the rule is for. A grant of this very path lifts a preset's rule.
    #[serde(serialize_with = "as_text")]
    pub rule: PathBuf,
    /// The reason for the rule, or `None` for a rule of the user's own.
    pub because: Option<&'static str>,
    /// What was wrong with this change, if others to the path are allowed.
    pub detail: Option<String>,
}

/// Which of its commands' file calls a sandbox's broker performs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Brokering {
    /// None, for this reason. A [`Guard`] is then refused.
    Unavailable(&'static str),
    /// Changes. Mounts hide files.
    Changes,
    /// Changes, and every open for reading, so [`Guard::mask`] is enough to hide a file.
    ChangesAndReads,
}

impl Contents {
    /// The largest file that [`Ruling::Inspect`] can publish.
    pub const MOST_BYTES: u64 = 16 << 20;

    /// Only the permission bits of `mode` are kept.
    pub fn new(bytes: Vec<u8>, mode: u32) -> Self {
        Self { bytes, mode: mode & 0o777 }
    }
}

impl Denial {
    /// The reason for a file that only the sandbox has, which no grant can make writable.
    pub const SANDBOXES_OWN: &str = "it is the sandbox's own";

    /// A refusal to change `path`, by the rule for `rule`.
    pub fn new(path: impl Into<PathBuf>, rule: impl Into<PathBuf>, because: &'static str) -> Self {
        Self { path: path.into(), rule: rule.into(), because: Some(because), detail: None }
    }

    /// Adds what was wrong with this change.
    #[must_use]
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}

/// A path's own serialization fails if it is not UTF-8.
pub(crate) fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// [`View`](crate::View) gives it as the cause of an [`std::io::Error`].
impl std::error::Error for Denial {}

impl fmt::Display for Denial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "refused a change to {:?}: ", self.path)?;
        if let Some(detail) = &self.detail {
            write!(formatter, "{detail}, and ")?;
        }
        match self.because {
            Some(because) => formatter.write_str(because),
            None => write!(formatter, "your rule for {:?} forbids it", self.rule),
        }
    }
}
