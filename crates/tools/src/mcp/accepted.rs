//! The tool definitions that the user has accepted from a server.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use fumehood_contain::{Existing, RelPath, Root};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

const VERSION: u64 = 1;
/// More than any client takes from one server.
pub(super) const MAX_TOOLS: usize = 2000;

/// What one server's tools looked like when the user accepted them. Its first listing counts as
/// accepted. After that, a tool that is new or has changed waits for [`Self::accept_changes`].
///
/// ```
/// use fumehood_tools::mcp::Accepted;
///
/// let state = tempfile::tempdir()?;
/// let accepted = Accepted::open(&state.path().join("mcp"), &["tracker-server".into()])?;
/// assert!(accepted.accept_changes()?.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Security
///
/// Keep the directory where the server cannot write.
#[derive(Debug)]
pub struct Accepted {
    file: PathBuf,
    /// Whether this is the server's first listing, which may have several pages.
    is_first: bool,
}

/// A definition that was refused, and has now been accepted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// The tool's name.
    pub name: String,
    /// Its definition before, unless it is new.
    pub old: Option<Value>,
    /// Its definition now, as the client will get it.
    pub new: Value,
}

/// The record of accepted tools cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {file:?}, the record of this server's accepted tools: {cause}")]
#[non_exhaustive]
pub struct AcceptedError {
    file: PathBuf,
    cause: Cause,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    version: u64,
    accepted: BTreeMap<String, Tool>,
    /// Those of the latest listing that were refused.
    refused: BTreeMap<String, Tool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Tool {
    /// Of the definition as the server sent it, so that cleaning can hide no change.
    sha256: String,
    pub cleaned: Value,
}

impl Accepted {
    /// The record for the server that `command` starts, in a private `directory` that is made if absent.
    pub fn open(directory: &Path, command: &[OsString]) -> Result<Self, AcceptedError> {
        let words: Vec<_> = command.iter().map(|word| word.as_encoded_bytes()).collect();
        let file = directory.join(format!("{}.json", &sha256(&words.join(&0))[..32]));
        let mut accepted = Self { file, is_first: false };
        let open = || {
            fs::create_dir_all(directory.parent().unwrap_or(directory))?;
            accepted.directory()?;
            accepted.read()
        };
        accepted.is_first = open().map_err(|cause| accepted.error(cause))?.is_none();
        Ok(accepted)
    }

    /// Accepts the definitions that were last refused, and returns them.
    pub fn accept_changes(&self) -> Result<Vec<Change>, AcceptedError> {
        self.update(|record| {
            let refused = std::mem::take(&mut record.refused).into_iter();
            let changes = refused.map(|(name, tool)| {
                let old = record.accepted.insert(name.clone(), tool.clone());
                Change { name, old: old.map(|old| old.cleaned), new: tool.cleaned }
            });
            changes.collect()
        })
    }

    /// Says for each tool on one page of a listing whether it is accepted.
    pub(super) fn judge(&self, page: &[(String, Tool)]) -> Result<Vec<bool>, AcceptedError> {
        self.update(|Record { accepted, refused, .. }| {
            let verdicts = page.iter().map(|(name, tool)| {
                if self.is_first && accepted.len() < MAX_TOOLS {
                    accepted.entry(name.clone()).or_insert_with(|| tool.clone());
                }
                let is_accepted = accepted.get(name).is_some_and(|it| it.sha256 == tool.sha256);
                refused.remove(name);
                if !is_accepted && refused.len() < MAX_TOOLS {
                    refused.insert(name.clone(), tool.clone());
                }
                is_accepted
            });
            verdicts.collect()
        })
    }

    pub(super) fn end_listing(&mut self) {
        self.is_first = false;
    }

    /// Reads the file each time, so that a running server sees what the user accepts.
    fn update<T>(&self, change: impl FnOnce(&mut Record) -> T) -> Result<T, AcceptedError> {
        let update = || {
            let before = self.read()?;
            let mut record =
                before.clone().unwrap_or(Record { version: VERSION, ..Record::default() });
            let result = change(&mut record);
            // With no tools yet, the first listing is still to come.
            if before.as_ref() != Some(&record) && !record.accepted.is_empty() {
                let name = RelPath::new(self.file.file_name().unwrap_or_default())?;
                self.directory()?.write(
                    &name,
                    serde_json::to_vec_pretty(&record)?,
                    Existing::Replace,
                )?;
            }
            Ok(result)
        };
        update().map_err(|cause| self.error(cause))
    }

    fn directory(&self) -> Result<Root, Cause> {
        let directory = self.file.parent().ok_or("it has no directory")?;
        let (above, name) =
            directory.parent().zip(directory.file_name()).ok_or("it has no name")?;
        Ok(Root::open(above)?.private_dir(&RelPath::new(name)?)?)
    }

    fn read(&self) -> Result<Option<Record>, Cause> {
        let text = match fs::read_to_string(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let record: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        if record["version"] != VERSION {
            return Err(
                format!("this fumehood reads version {VERSION}; a newer one may read it").into()
            );
        }
        Ok(Some(serde_json::from_value(record)?))
    }

    fn error(&self, cause: Cause) -> AcceptedError {
        AcceptedError { file: self.file.clone(), cause }
    }
}

impl Tool {
    pub fn new(mut sent: Value, cleaned: Value) -> Self {
        sent.sort_all_objects();
        Self { sha256: sha256(sent.to_string().as_bytes()), cleaned }
    }
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
