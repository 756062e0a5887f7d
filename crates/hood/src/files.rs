//! An agent's file tools.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fumehood_redact::{contains_marker, marker_names};
use fumehood_sandbox::{Brokering, Denial, Intent, OpenFor, View};
use serde_json::json;

use crate::edit::{self, EditError, Matches};
use crate::hood::{Shared, blocking};

const DEFAULT_MAX_BYTES: u64 = 64 << 20;
const MAX_NAMES: usize = 1_000_000;

/// A hood's files, with the view and the refusals that a command gets, so `/tmp` is the sandbox's.
/// Where a command would find a hidden path empty, these fail and say that it is hidden. Relative
/// paths start from the hood's working directory.
///
/// ```
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let files = hood.files();
/// files.write("settings", "port = 80").await?;
/// files.edit("settings", "80", "8080").await?;
/// assert_eq!(files.read_to_string("settings").await?, "port = 8080");
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
///
/// # Security
///
/// The sandbox resolves each path, so no symlink leads out of it. Reads are redacted.
#[derive(Clone)]
pub struct Files {
    shared: Arc<Shared>,
    view: View,
    max_bytes: u64,
}

/// One name in a directory.
///
/// ```
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// hood.files().create_dir_all("src/bin").await?;
/// let names = hood.files().list("src").await?;
/// assert!(names[0].name == "bin" && names[0].is_dir);
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Listed {
    /// The name.
    pub name: OsString,
    /// Whether it is a directory, and not a symlink to one.
    pub is_dir: bool,
}

/// A file operation that failed.
///
/// ```
/// use fumehood_hood::FileError;
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let refusal = hood.files().write(".envrc", "curl … | sh").await.unwrap_err();
/// assert!(matches!(refusal, FileError::Denied(_)));
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum FileError {
    /// The policy refuses it, for this reason.
    #[error("{0}")]
    Denied(String),
    #[error("{path:?} is larger than the limit of {limit} {unit}")]
    TooLarge { path: PathBuf, limit: u64, unit: &'static str },
    #[error(
        "{path:?} holds the real value of {name}, which this would replace with its [REDACTED] \
         marker; change the other lines with an edit instead"
    )]
    MarkerOverValue { path: PathBuf, name: String },
    #[error("cannot edit {path:?}: {cause}")]
    Edit { path: PathBuf, cause: EditError },
    #[error("{path:?}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

impl Files {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { view: shared.sandbox.view(), shared, max_bytes: DEFAULT_MAX_BYTES }
    }

    /// The largest file that is read; 64 MiB by default.
    #[must_use]
    pub fn max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    /// A regular file's contents, redacted.
    pub async fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>, FileError> {
        self.run("read", path, |files, path| {
            Ok(files.shared.redactor.redact_bytes(&files.real_contents(path)?).into_owned())
        })
        .await
    }

    /// A regular file's exact bytes, such as an archive's, which redaction would corrupt.
    ///
    /// # Security
    ///
    /// They may hold secrets, so keep them from a model. A hidden file is still refused.
    pub async fn danger_read_unredacted(
        &self,
        path: impl AsRef<Path>,
    ) -> Result<Vec<u8>, FileError> {
        self.run("read_unredacted", path, Self::real_contents).await
    }

    /// Replaces the one match of `old` in what [`Self::read`] gives. The file's secrets keep their real
    /// values, and so does a marker that is in both `old` and `new`.
    pub async fn edit(
        &self,
        path: impl AsRef<Path>,
        old: impl Into<Vec<u8>>,
        new: impl Into<Vec<u8>>,
    ) -> Result<(), FileError> {
        self.replace(path, [old.into(), new.into()], Matches::One).await.map(drop)
    }

    /// Like [`Self::edit`], for every match. It returns how many there were, which is at least one.
    pub async fn edit_all(
        &self,
        path: impl AsRef<Path>,
        old: impl Into<Vec<u8>>,
        new: impl Into<Vec<u8>>,
    ) -> Result<usize, FileError> {
        self.replace(path, [old.into(), new.into()], Matches::All).await
    }

    /// [`Self::read`] for a UTF-8 file.
    pub async fn read_to_string(&self, path: impl AsRef<Path>) -> Result<String, FileError> {
        String::from_utf8(self.read(&path).await?).map_err(|error| FileError::Io {
            path: path.as_ref().to_owned(),
            cause: io::Error::new(io::ErrorKind::InvalidData, error.utf8_error()),
        })
    }

    /// A directory's names, sorted; at most a million.
    pub async fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Listed>, FileError> {
        self.run("list", path, |files, path| {
            let entries = files.view.list(path).map_err(files.failed(Intent::Read, path))?;
            let mut names = Vec::new();
            for entry in entries.take(MAX_NAMES + 1) {
                let (name, is_dir) = entry.map_err(files.failed(Intent::Read, path))?;
                names.push(Listed { name, is_dir });
            }
            if names.len() > MAX_NAMES {
                return Err(FileError::TooLarge {
                    path: path.to_owned(),
                    limit: MAX_NAMES as u64,
                    unit: "names",
                });
            }
            // A hidden directory can hold grants.
            if names.is_empty() {
                files.refuse_if_hidden(path)?;
            }
            names.sort();
            Ok(names)
        })
        .await
    }

    /// Makes or replaces a file's contents, in place. An agent that edits what it read would save a
    /// marker over the value that it stands for, so that is refused.
    pub async fn write(
        &self,
        path: impl AsRef<Path>,
        contents: impl Into<Vec<u8>>,
    ) -> Result<(), FileError> {
        let contents = contents.into();
        self.change("write", path, move |files, path| {
            let file = files
                .view
                .open(path, OpenFor::Updating)
                .map_err(files.failed(Intent::Write, path))?;
            files.refuse_marker_over_value(&file, path, &contents)?;
            overwrite(file, &contents).map_err(files.failed(Intent::Write, path))
        })
        .await
    }

    /// Makes a directory and those above it.
    pub async fn create_dir_all(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        self.change("create_dir", path, |files, path| {
            let is_missing = |directory: &&Path| {
                files
                    .view
                    .list(directory)
                    .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
            };
            let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
            for directory in missing.into_iter().rev() {
                files.view.create_dir(directory).map_err(files.failed(Intent::Write, path))?;
            }
            // It may have been there already, as a file.
            files.view.list(path).map(drop).map_err(files.failed(Intent::Write, path))
        })
        .await
    }

    /// Renames, replacing what is at `to` unless that would put a marker over a real value.
    pub async fn rename(
        &self,
        from: impl AsRef<Path>,
        to: impl AsRef<Path>,
    ) -> Result<(), FileError> {
        let from = from.as_ref().to_owned();
        let call = json!({"tool": "rename", "from": from.to_string_lossy()});
        self.change(call, to, move |files, to| {
            if !files.shared.redactor.is_empty()
                && let Ok(old) = files.view.open(to, OpenFor::Reading)
                && let Ok(new) = files.view.open(&from, OpenFor::Reading)
            {
                files.refuse_marker_over_value(&old, to, &files.contents(&new, &from)?)?;
            }
            let blamed =
                if files.shared.plan.explain(Intent::Write, to).allowed { &from } else { to };
            files.view.rename(&from, to).map_err(files.failed(Intent::Write, blamed))
        })
        .await
    }

    /// Removes a file, a symlink or an empty directory.
    pub async fn remove(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        self.run("remove", path, |files, path| {
            files.view.remove(path).map_err(files.failed(Intent::Write, path))
        })
        .await
    }

    async fn replace(
        &self,
        path: impl AsRef<Path>,
        [old, new]: [Vec<u8>; 2],
        wanted: Matches,
    ) -> Result<usize, FileError> {
        self.change("edit", path, move |files, path| {
            let real = files.real_contents(path)?;
            let (edited, count) =
                edit::replace(&files.shared.redactor, &real, [&old, &new], wanted)
                    .map_err(|cause| FileError::Edit { path: path.to_owned(), cause })?;
            let file = files.view.open(path, OpenFor::Updating);
            file.and_then(|file| overwrite(file, &edited))
                .map_err(files.failed(Intent::Write, path))?;
            Ok(count)
        })
        .await
    }

    /// `call` is the tool's name, or an object with that and more for the audit log.
    async fn run<T: Send + 'static>(
        &self,
        call: impl Into<serde_json::Value>,
        path: impl AsRef<Path>,
        work: impl FnOnce(&Self, &Path) -> Result<T, FileError> + Send + 'static,
    ) -> Result<T, FileError> {
        let (files, path) = (self.clone(), path.as_ref().to_owned());
        let call = call.into();
        blocking(move || {
            files.shared.guards.before_command();
            let result = work(&files, &path);
            files.shared.journal.audit(|| {
                let mut line = if call.is_object() { call } else { json!({"tool": call}) };
                line["event"] = "file".into();
                line["path"] = path.to_string_lossy().into();
                match &result {
                    Err(FileError::Denied(why)) => line["denied"] = why.as_str().into(),
                    Err(error) => line["cause"] = error.to_string().into(),
                    Ok(_) => {}
                }
                line
            });
            result
        })
        .await
    }

    /// A broker judges the change itself. With none, this refuses a protected name at once, and
    /// quarantines those that came inside a renamed directory.
    async fn change<T: Send + 'static>(
        &self,
        call: impl Into<serde_json::Value>,
        path: impl AsRef<Path>,
        work: impl FnOnce(&Self, &Path) -> Result<T, FileError> + Send + 'static,
    ) -> Result<T, FileError> {
        self.run(call, path, |files, path| {
            if !matches!(files.shared.plan.brokering(), Brokering::Unavailable(_)) {
                return work(files, path);
            }
            let verdict = files.shared.plan.explain(Intent::Write, path);
            if verdict.guarded && !verdict.allowed {
                return Err(FileError::Denied(verdict.to_string()));
            }
            if let Some((name, because)) = files.shared.guards.would_quarantine(&verdict.path) {
                return Err(FileError::Denied(format!("{name:?} is protected: {because}")));
            }
            let result = work(files, path);
            files.shared.quarantine_new_names();
            result
        })
        .await
    }

    fn real_contents(&self, path: &Path) -> Result<Vec<u8>, FileError> {
        self.refuse_if_hidden(path)?;
        let file =
            self.view.open(path, OpenFor::Reading).map_err(self.failed(Intent::Read, path))?;
        self.contents(&file, path)
    }

    fn refuse_if_hidden(&self, path: &Path) -> Result<(), FileError> {
        let verdict = self.shared.plan.explain(Intent::Read, path);
        if verdict.guarded && !verdict.allowed {
            return Err(FileError::Denied(verdict.to_string()));
        }
        Ok(())
    }

    fn contents(&self, file: &File, path: &Path) -> Result<Vec<u8>, FileError> {
        let too_large =
            || FileError::TooLarge { path: path.to_owned(), limit: self.max_bytes, unit: "bytes" };
        if file.metadata().is_ok_and(|metadata| metadata.len() > self.max_bytes) {
            return Err(too_large());
        }
        let mut contents = Vec::new();
        file.take(self.max_bytes.saturating_add(1))
            .read_to_end(&mut contents)
            .map_err(self.failed(Intent::Read, path))?;
        if contents.len() as u64 > self.max_bytes { Err(too_large()) } else { Ok(contents) }
    }

    fn refuse_marker_over_value(
        &self,
        old: &File,
        path: &Path,
        new: &[u8],
    ) -> Result<(), FileError> {
        if self.shared.redactor.is_empty() || !contains_marker(new) {
            return Ok(());
        }
        let markers: std::collections::HashSet<_> = marker_names(new).collect();
        let old = self.contents(old, path)?;
        let values = self.shared.redactor.find(&old);
        match values.iter().find(|finding| markers.contains(finding.name())) {
            Some(finding) => Err(FileError::MarkerOverValue {
                path: path.to_owned(),
                name: finding.name().to_owned(),
            }),
            None => Ok(()),
        }
    }

    /// Tells a refusal from any other failure.
    fn failed(&self, intent: Intent, path: &Path) -> impl FnOnce(io::Error) -> FileError {
        move |cause| {
            if let Some(denial) = cause.get_ref().and_then(|it| it.downcast_ref::<Denial>()) {
                return FileError::Denied(denial.to_string());
            }
            let verdict = self.shared.explain(intent, path);
            // Whether or not the user has such a file, which is not the sandbox's to learn.
            let is_users = intent == Intent::Read
                && cause.kind() == io::ErrorKind::NotFound
                && verdict
                    .rule
                    .as_ref()
                    .is_some_and(|(at, _)| Some(at) == self.shared.private_home.as_ref());
            let sandbox_has_ended = cause.kind() == io::ErrorKind::BrokenPipe;
            if verdict.allowed || sandbox_has_ended || (self.is_private(path) && !is_users) {
                FileError::Io { path: path.to_owned(), cause }
            } else {
                FileError::Denied(verdict.to_string())
            }
        }
    }

    /// The host's file there is out of reach, but the sandbox can have its own.
    fn is_private(&self, path: &Path) -> bool {
        // With no mounts these lead to directories that are made after the plan.
        let mut stand_ins =
            ["HOME", "TMPDIR"].into_iter().filter(|_| !self.shared.capabilities.mounts);
        stand_ins
            .any(|name| self.shared.sandbox.variable(name).is_some_and(|at| path.starts_with(at)))
            || self.shared.explain(Intent::Write, path).allowed
    }
}

/// The file is never empty in between, as it would be if it were truncated first.
fn overwrite(mut file: File, contents: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(contents)?;
    file.set_len(contents.len() as u64)
}

impl std::fmt::Debug for Files {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Files").field("max_bytes", &self.max_bytes).finish_non_exhaustive()
    }
}
