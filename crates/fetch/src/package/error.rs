//! Why a package was not installed.

use std::io;
use std::path::PathBuf;

use fumehood_hood::{Outcome, SpawnError};

/// An install that failed, and changed nothing that was in use. It is safe to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum PackageError {
    #[error("{0:?} is not a package's name, such as `tool` or `@scope/tool`")]
    Name(String),
    #[error("{0:?} names no exact version; write it as `tool@1.2.3`, with no range or tag")]
    Version(String),
    /// The URL is left out, because it may hold a password.
    #[error("the registry's URL {0}")]
    Registry(&'static str),
    #[error("cannot run {program}: {cause}; install Node and npm, and put them on PATH")]
    Tool { program: &'static str, cause: io::Error },
    #[error(transparent)]
    Sandbox(#[from] fumehood_hood::Error),
    #[error("{doing} could not start: {cause}")]
    NotStarted { doing: String, cause: SpawnError },
    /// `printed` has the sandbox's denials, and then the command's output.
    #[error("{doing} {outcome}\n  | {}", printed.replace('\n', "\n  | "))]
    Failed { doing: String, outcome: Outcome, printed: String },
    #[error("the registry gives no {hash} for {package:?}, so its download cannot be verified")]
    Unverified { package: String, hash: &'static str },
    #[error(
        "{package:?}, the part for this platform, did not download whole or match its hash, or needs another Node"
    )]
    Incomplete { package: String },
    #[error("the registry's archive for {wanted} holds {found:?}")]
    Mismatch { wanted: String, found: String },
    #[error("{package} has no such program, or more than one; it has {programs:?}")]
    Program { package: String, programs: Vec<String> },
    #[error("cannot read {file}: {cause:?}")]
    Malformed { file: String, cause: String },
    #[error("another install is under way in {0:?}")]
    Busy(PathBuf),
    #[error(transparent)]
    Files(#[from] fumehood_contain::Error),
    #[error("cannot use the package's files: {0}")]
    Io(#[from] io::Error),
}
