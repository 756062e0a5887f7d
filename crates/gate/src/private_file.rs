//! Small files that only the current user can read.

use std::io::{self, Write};
use std::path::PathBuf;

use fumehood_contain::{Existing, RelPath, Root};

/// Why a file of tokens or a key file could not be used. The file is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The file is open to other users, is a symlink, or cannot be reached.
    #[error(transparent)]
    File(#[from] fumehood_contain::Error),
    /// The new contents could not be written.
    #[error("cannot write {path:?}: {cause}")]
    #[non_exhaustive]
    Write {
        /// The file, beneath its root.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The contents are not in the file's format.
    #[error("{path:?} is damaged ({cause}); restore it, or remove it to start afresh")]
    #[non_exhaustive]
    Damaged {
        /// The file, beneath its root.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The file is in a format that this release does not know.
    #[error("{path:?} has format version {version}, and this release reads version 1; upgrade")]
    #[non_exhaustive]
    Version {
        /// The file, beneath its root.
        path: PathBuf,
        /// The version that it states.
        version: u64,
    },
}

#[derive(serde::Deserialize)]
struct Versioned {
    version: u64,
}

/// Room for about 90,000 sites.
const MAX_BYTES: u64 = 16 << 20;

/// Reads a version 1 JSON file, or gives `None` if there is no file.
pub(crate) fn load<T: serde::de::DeserializeOwned>(
    root: &Root,
    path: &RelPath,
) -> Result<Option<T>, StoreError> {
    match root.check_private_file(path) {
        Err(error) if error.is_not_found() => return Ok(None),
        checked => checked?,
    };
    let text = root.read_to_string(path, MAX_BYTES)?;
    let text = text.trim_start_matches('\u{feff}');
    let path = path.as_path().to_owned();
    let damaged = |cause: serde_json::Error| StoreError::Damaged {
        path: path.clone(),
        // serde's own message can quote a value, and a value can be a key.
        cause: format!("unexpected content at line {}, column {}", cause.line(), cause.column()),
    };
    match serde_json::from_str::<Versioned>(text).map_err(damaged)?.version {
        1 => serde_json::from_str(text).map(Some).map_err(damaged),
        version => Err(StoreError::Version { path, version }),
    }
}

/// Publishes `contents` as JSON in one step, with mode 0600.
pub(crate) fn save(
    root: &Root,
    path: &RelPath,
    contents: &impl serde::Serialize,
    existing: Existing,
) -> Result<(), StoreError> {
    let mut draft = root.draft_file(path)?;
    draft.set_mode(0o600)?;
    serde_json::to_string_pretty(contents)
        .map_err(io::Error::from)
        .and_then(|json| writeln!(draft, "{json}"))
        .map_err(|cause| StoreError::Write { path: path.as_path().to_owned(), cause })?;
    Ok(draft.publish(existing)?)
}
