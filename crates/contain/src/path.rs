//! Paths and names that cannot point above the directory they are used in.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use crate::error::Escaped;
use crate::{Error, Refusal};

const MAX_NAME_BYTES: usize = 255;
pub(crate) const MAX_PATH_BYTES: usize = 4096;

/// A relative path with no `..`, held without `.` components or spare separators.
///
/// It displays with control characters escaped; [`as_path`](Self::as_path) is exact.
///
/// ```
/// use fumehood_contain::{Refusal, RelPath};
///
/// assert_eq!(RelPath::new("./src//lib.rs")?, RelPath::new("src/lib.rs")?);
/// assert_eq!(RelPath::new("src/../..").unwrap_err().refusal(), Some(Refusal::ParentDir));
/// # Ok::<(), fumehood_contain::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelPath(PathBuf);

/// One component of a path: no separator, and neither `.` nor `..`.
///
/// ```
/// use fumehood_contain::{Name, RelPath};
///
/// assert_eq!(RelPath::new("plugins")?.join(Name::new("clock")?), RelPath::new("plugins/clock")?);
/// assert!(Name::new("a/b").is_err());
/// # Ok::<(), fumehood_contain::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(pub(crate) OsString);

impl RelPath {
    /// Checks and normalises `path`. `.` is the root; the empty path is refused.
    pub fn new(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        normalise(path).map(Self).map_err(|reason| refuse_input(path.as_os_str(), reason))
    }

    /// The root itself, written `.`.
    pub fn root() -> Self {
        Self(PathBuf::new())
    }

    /// Whether this is the root itself.
    pub fn is_root(&self) -> bool {
        self.0.as_os_str().is_empty()
    }

    /// The exact path; `.` for the root.
    pub fn as_path(&self) -> &Path {
        if self.is_root() { Path::new(".") } else { &self.0 }
    }

    /// This path followed by a [`Name`] or another `RelPath`.
    #[must_use]
    pub fn join(&self, tail: impl Into<RelPath>) -> Self {
        Self(self.0.iter().chain(&tail.into().0).collect())
    }

    /// The directory that holds this path; `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        self.0.parent().map(|parent| Self(parent.to_owned()))
    }

    /// The last component; `None` for the root.
    pub fn name(&self) -> Option<Name> {
        self.0.file_name().map(|name| Name(name.to_owned()))
    }

    /// The components, outermost first.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = Name> + '_ {
        self.0.iter().map(|name| Name(name.to_owned()))
    }

    /// Whether this is `base` or lies beneath it, by whole components.
    pub fn starts_with(&self, base: &RelPath) -> bool {
        self.0.starts_with(&base.0)
    }
}

impl Name {
    /// Checks that `name` is exactly one component.
    pub fn new(name: impl AsRef<OsStr>) -> Result<Self, Error> {
        let name = name.as_ref();
        if Path::new(name).file_name() != Some(name) {
            let reason = if name.is_empty() { Refusal::Empty } else { Refusal::NotAName };
            return Err(refuse_input(name, reason));
        }
        check_name(name).map_err(|reason| refuse_input(name, reason))?;
        Ok(Self(name.to_owned()))
    }

    /// The exact name.
    pub fn as_os_str(&self) -> &OsStr {
        &self.0
    }

    /// The exact name, if it is UTF-8.
    pub fn to_str(&self) -> Option<&str> {
        self.0.to_str()
    }
}

fn normalise(path: &Path) -> Result<PathBuf, Refusal> {
    match path.as_os_str().len() {
        0 => return Err(Refusal::Empty),
        1..=MAX_PATH_BYTES => {}
        _ => return Err(Refusal::TooLong),
    }
    path.components()
        .filter_map(|component| match component {
            Component::CurDir => None,
            Component::Normal(name) => Some(check_name(name).map(|()| name)),
            Component::ParentDir => Some(Err(Refusal::ParentDir)),
            Component::RootDir | Component::Prefix(_) => Some(Err(Refusal::Absolute)),
        })
        .collect()
}

fn check_name(name: &OsStr) -> Result<(), Refusal> {
    let bytes = name.as_encoded_bytes();
    // Windows reads `a:b` as a drive or a stream, and `a.` and `a ` as `a`.
    let alias =
        cfg!(windows) && (bytes.contains(&b':') || matches!(bytes.last(), Some(b'.' | b' ')));
    if bytes.len() > MAX_NAME_BYTES {
        Err(Refusal::TooLong)
    } else if alias || bytes.contains(&0) {
        Err(Refusal::BadCharacter)
    } else {
        Ok(())
    }
}

/// Keeps only the start of an oversized input, so that it cannot flood a log.
pub(crate) fn refuse_input(text: &OsStr, reason: Refusal) -> Error {
    if text.len() <= MAX_PATH_BYTES {
        return Error::refused(text, reason);
    }
    let start = String::from_utf8_lossy(&text.as_encoded_bytes()[..MAX_NAME_BYTES]);
    Error::refused(format!("{start}..."), Refusal::TooLong)
}

impl From<Name> for RelPath {
    fn from(name: Name) -> Self {
        Self(name.0.into())
    }
}

impl From<&Name> for RelPath {
    fn from(name: &Name) -> Self {
        name.clone().into()
    }
}

impl From<&RelPath> for RelPath {
    fn from(path: &RelPath) -> Self {
        path.clone()
    }
}

impl AsRef<Path> for RelPath {
    fn as_ref(&self) -> &Path {
        self.as_path()
    }
}

impl AsRef<Path> for Name {
    fn as_ref(&self) -> &Path {
        self.0.as_ref()
    }
}

impl FromStr for RelPath {
    type Err = Error;

    fn from_str(path: &str) -> Result<Self, Error> {
        Self::new(path)
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::new(name)
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.as_ref()).fmt(f)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.as_ref()).fmt(f)
    }
}
