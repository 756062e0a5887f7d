//! Why a stage cannot be used. Paths are printed with `{:?}`, which escapes control characters.

use std::io;
use std::path::{Path, PathBuf};

use super::Change;

/// A stage that cannot be made, read, applied or discarded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot use {directory:?} as a stage: {why}")]
    Unusable { directory: PathBuf, why: String },
    #[error("cannot use {directory:?} as a stage: it has no stage.json")]
    NotAStage { directory: PathBuf },
    #[error(transparent)]
    Survey(#[from] crate::survey::SurveyError),
    #[error("the stage {directory:?} is in use; try again when that run has ended")]
    InUse { directory: PathBuf },
    #[error("nothing was applied, because the host has changed {} of the same paths", .0.len())]
    Conflicts(Vec<Change>),
    #[error(
        "nothing was applied, because the stage has no change at {path:?}; name it as the diff does"
    )]
    NoChange { path: PathBuf },
    #[error(
        "applying {directory:?} was interrupted, so it may hold the only copy of a file; apply it again"
    )]
    Interrupted { directory: PathBuf },
    #[error("cannot make a patch: {path:?} is over 256 MiB")]
    TooLargeForPatch { path: PathBuf },
    #[error("cannot {doing} {path:?}: {cause}")]
    Io { doing: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot write the diff: {0}")]
    Output(io::Error),
}

impl Error {
    pub(super) fn unusable(directory: &Path, why: impl Into<String>) -> Self {
        Self::Unusable { directory: directory.to_owned(), why: why.into() }
    }

    /// For `map_err`.
    pub(super) fn io<E: Into<io::Error>>(
        doing: &'static str,
        path: &Path,
    ) -> impl FnOnce(E) -> Self {
        move |cause| Self::Io { doing, path: path.to_owned(), cause: cause.into() }
    }
}
