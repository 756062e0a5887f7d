//! Why there is no checkout.

use std::io;
use std::time::Duration;

/// A fetch or a checkout that failed. It holds no token, and is safe to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckoutError {
    /// The URL is left out, because it may hold a password.
    #[error("the repository's URL {0}")]
    Url(&'static str),
    /// The text is not a whole commit id.
    #[error("a commit id is 40 hexadecimal digits")]
    CommitId,
    /// The id names a tag or another object.
    #[error("{0} is not a commit")]
    NotACommit(super::CommitId),
    /// A local repository has no such revision, or two have no common ancestor.
    #[error("{0}")]
    Revision(String),
    /// Git failed, in these words, which a server may have chosen.
    #[error("git failed: {0:?}")]
    Git(String),
    /// This is over its limit.
    #[error("{what} is over the limit of {limit} bytes")]
    #[non_exhaustive]
    TooLarge {
        /// The download, the checkout, a diff or a file.
        what: &'static str,
        /// The limit.
        limit: u64,
    },
    /// The commit has more files and directories than this.
    #[error("the commit has more than {0} files and directories")]
    TooManyFiles(usize),
    /// A git command took longer than this.
    #[error("git did not finish within {0:?}")]
    TimedOut(Duration),
    /// Git could not be started.
    #[error("cannot run git: {0}; is it installed?")]
    NoGit(io::Error),
    /// The private directory could not be made or used.
    #[error("cannot use the checkout's directory: {0}")]
    Directory(#[from] io::Error),
}
