//! Where each project's caches are kept between runs: `v1/PROJECT/KIND OF RUN/CACHE`.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use fumehood_contain::{RelPath, Root};
use sha2::{Digest, Sha256};

use super::table::CACHES;
use super::{CONTENTS, UNPACKED};
use crate::settings::caller::Caller;

/// The file that holds a project's path.
const LABEL: &str = "project";
const MAX_NAME_CHARS: usize = 32;

/// The kept caches of all of a user's projects.
#[derive(Clone, Debug)]
pub struct CacheStore {
    root: PathBuf,
}

/// One project's kept caches.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeptCaches {
    /// The project's real path.
    pub project: PathBuf,
    directory: PathBuf,
}

impl CacheStore {
    /// The one in this process's XDG cache directory.
    pub fn current() -> Self {
        Self::of(&Caller::current())
    }

    /// The one in a caller's.
    pub fn of(caller: &Caller) -> Self {
        Self { root: caller.directory("XDG_CACHE_HOME", ".cache").join("fumehood/projects/v1") }
    }

    /// The directory that holds them all.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The caches of the project at the real path `workspace`, for runs that hold the same `powers`.
    ///
    /// # Security
    ///
    /// What one run leaves in a cache, the next one executes. So a project that takes the place of
    /// another starts afresh, and a run with no secrets shares nothing with one that has some.
    pub fn directory(&self, workspace: &Path, powers: &[String]) -> PathBuf {
        let made = workspace.metadata().and_then(|it| it.created()).ok();
        let made = made.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        let project = format!("{}-{}", project_name(workspace), made.as_nanos());
        let kind =
            if powers.is_empty() { "plain".into() } else { digest(powers.join("\0").as_bytes()) };
        self.root.join(project).join(kind)
    }

    /// Makes a [`Self::directory`], with an empty one for each cache.
    pub fn make(directory: &Path, workspace: &Path) -> io::Result<()> {
        for cache in CACHES {
            let parts = [CONTENTS].into_iter().chain(cache.unpacked.map(|_| UNPACKED));
            let parts = parts.map(|part| directory.join(cache.name).join(part));
            for missing in parts.filter(|part| !part.is_dir()) {
                DirBuilder::new().recursive(true).mode(0o700).create(missing)?;
            }
        }
        let label = directory.with_file_name(LABEL);
        if label.exists() { Ok(()) } else { fs::write(label, workspace.as_os_str().as_bytes()) }
    }

    /// Every project that has any, by path.
    pub fn list(&self) -> io::Result<Vec<KeptCaches>> {
        let entries = match fs::read_dir(&self.root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut all = Vec::new();
        for entry in entries {
            let directory = entry?.path();
            let label = fs::read(directory.join(LABEL)).unwrap_or_default();
            all.push(KeptCaches { project: OsString::from_vec(label).into(), directory });
        }
        all.sort_by(|a, b| a.project.cmp(&b.project));
        Ok(all)
    }
}

impl KeptCaches {
    /// The space that they take on disk.
    pub fn bytes(&self) -> u64 {
        let (mut bytes, mut pending) = (0, vec![self.directory.clone()]);
        while let Some(directory) = pending.pop() {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                let Ok(metadata) = entry.metadata() else { continue };
                bytes += metadata.blocks() * 512;
                pending.extend(metadata.is_dir().then(|| entry.path()));
            }
        }
        bytes
    }

    /// Removes them, following no symlink.
    pub fn remove(self) -> io::Result<()> {
        let remove = || {
            let root = Root::open(self.directory.with_file_name(""))?;
            root.remove_tree(&RelPath::new(self.directory.file_name().unwrap_or_default())?)
        };
        remove().map_err(io::Error::other)
    }
}

/// A file name for the project at this real path, which a person can recognise and no other has.
pub fn project_name(workspace: &Path) -> String {
    let name = workspace.file_name().unwrap_or_default().to_string_lossy();
    let plain =
        name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(MAX_NAME_CHARS);
    format!("{}-{}", plain.collect::<String>(), digest(workspace.as_os_str().as_bytes()))
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}
