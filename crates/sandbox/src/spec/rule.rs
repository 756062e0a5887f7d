//! What a sandbox has at one path.

use std::path::PathBuf;

/// What the sandbox has at one path, and who asked for it.
///
/// The rule for the longest matching path applies, except that a user's [`Access::Hide`] or
/// [`Access::Protect`] applies to everything beneath it. At one path a user's rule beats a preset's,
/// and then hiding beats protecting, which beats writing, which beats reading.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// Relative paths start from the caller's working directory.
    pub path: PathBuf,
    /// What is there.
    pub access: Access,
    /// Who asked for it.
    pub origin: Origin,
}

/// What a [`Rule`] puts at its path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// The host's file or directory, to read and execute.
    Read,
    /// The host's file or directory, to read, execute and change.
    Write,
    /// The host's unix socket, to connect to.
    Socket,
    /// An empty, writable directory that ends with the sandbox.
    Private,
    /// A read-only directory that holds only the grants beneath it. In a private directory, it makes
    /// a write beside those grants fail, where that would be lost. Anywhere else it changes nothing.
    Empty,
    /// This other directory of the host's, writable.
    Mapped(PathBuf),
    /// The host's directory, which the sandbox can change without changing the host's.
    ///
    /// A user's rule is refused while another sandbox has `keep_in`, or if the host refuses an
    /// overlay, and an [`Access::Write`] directly beneath it is copy-on-write too. A preset's rule
    /// falls back: to changes that are not kept, or to a read-only directory.
    CopyOnWrite {
        /// A directory of the host's that keeps the changes for a later sandbox. It is made if absent.
        keep_in: Option<PathBuf>,
    },
    /// A read-only file with these contents.
    Generated(Vec<u8>),
    /// Read-only, and neither it nor a directory above it can be renamed or replaced. It grants
    /// nothing. Only a broker can protect a name that does not exist: with none, that is a reported gap.
    Protect,
    /// An empty, read-only file or directory in its place. It grants nothing.
    Hide,
    /// Like [`Access::Hide`], but a file shows these contents.
    Mask(Vec<u8>),
}

/// Who wrote a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The user. A grant that cannot be enforced is an error.
    User,
    /// A preset, for this reason. A grant of something that this host lacks is left out.
    Preset(&'static str),
}

impl Rule {
    /// A rule that the user wrote.
    pub fn user(access: Access, path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), access, origin: Origin::User }
    }

    /// A rule that a preset wrote, with its reason.
    pub fn preset(access: Access, path: impl Into<PathBuf>, because: &'static str) -> Self {
        Self { path: path.into(), access, origin: Origin::Preset(because) }
    }
}
