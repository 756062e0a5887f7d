//! A stage's directory, in version 1 of its format: `stage.json`, `baseline.json`, and the overlay's
//! `upper` and `work` directories. `upper` is made last and taken away first, so a crash at any point
//! leaves a stage that is whole or has no changes.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fumehood_contain::{Existing, RelPath, Root};
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Error;
use super::git_index::Recorded;
use super::guards::Guards;
use super::scan::Baseline;
use super::stored_path::StoredPath;
use super::tree::{Stamp, Tree};
use crate::overlay;

const VERSION: u64 = 1;
const MANIFEST: &str = "stage.json";
const BASELINE: &str = "baseline.json";
const UPPER: &str = "upper";
const WORK: &str = "work";
const DISCARDED: &str = "discarded";
const MAX_FILE_BYTES: u64 = 4 << 30;

/// A stage's directory, locked.
#[derive(Debug)]
pub(super) struct Store {
    /// A real path.
    pub directory: PathBuf,
    root: Root,
    lock: File,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u64,
    /// Random. It names the drafts that applying makes, so that a second attempt finds them.
    pub id: u32,
    pub workspace: StoredPath,
    pub workspace_inode: u64,
    /// Whether an apply has begun and not ended.
    pub applying: bool,
    /// Whether that apply has so far replaced and removed nothing.
    #[serde(default)]
    pub only_added: bool,
    pub guards: Guards,
    #[serde(default)]
    pub indexes: Vec<Recorded>,
}

impl Manifest {
    pub fn new(workspace: &Path, workspace_inode: u64) -> Self {
        let id = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), workspace) as u32;
        let (workspace, guards) = (StoredPath(workspace.to_owned()), Guards::default());
        Self {
            version: VERSION,
            id,
            workspace,
            workspace_inode,
            applying: false,
            only_added: false,
            guards,
            indexes: Vec::new(),
        }
    }

    /// Fails if another directory has taken the workspace's name.
    pub fn open_workspace(&self, stage: &Path) -> Result<Tree, Error> {
        let tree = Tree::open(&self.workspace).map_err(Error::io("open", &self.workspace))?;
        if tree.stamp("".as_ref())?.is_some_and(|top| top.inode == self.workspace_inode) {
            return Ok(tree);
        }
        let why =
            format!("{:?} is not the directory that it was made for; discard it", tree.path());
        Err(Error::unusable(stage, why))
    }
}

impl Store {
    /// Opens a stage, or makes an absent or empty directory ready to be one.
    pub fn create(directory: &Path) -> Result<Self, Error> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(directory);
        made.map_err(Error::io("make", directory))?;
        let store = Self::open(directory)?;
        if store.manifest()?.is_none() {
            if !store.names()?.iter().all(|name| is_draft(name)) {
                let why = "it holds other files; name a directory that is new or empty";
                return Err(Error::unusable(directory, why));
            }
            let restricted = store.lock.set_permissions(Permissions::from_mode(0o700));
            restricted.map_err(Error::io("change the mode of", directory))?;
        }
        Ok(store)
    }

    pub fn open(directory: &Path) -> Result<Self, Error> {
        let open = || {
            let real = directory.join(".").canonicalize()?;
            let lock = File::open(&real)?;
            let root = Root::from_dir(File::open(&real)?).map_err(io::Error::other)?;
            Ok::<_, io::Error>((lock.metadata()?, Self { directory: real, root, lock }))
        };
        let (metadata, store) = open().map_err(Error::io("open the stage", directory))?;
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(Error::unusable(directory, "it is another user's"));
        }
        // A stage says where its changes go, so one that came in a clone or archive is not trusted.
        if metadata.mode() & 0o077 != 0 && store.has(MANIFEST) {
            return Err(Error::unusable(directory, "it is open to other users, which no stage is"));
        }
        match store.lock.try_lock() {
            Ok(()) => Ok(store),
            Err(TryLockError::WouldBlock) => {
                Err(Error::InUse { directory: store.directory.clone() })
            }
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", directory)(cause)),
        }
    }

    pub fn not_a_stage(&self) -> Error {
        Error::NotAStage { directory: self.directory.clone() }
    }

    pub fn manifest(&self) -> Result<Option<Manifest>, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        if !self.has(MANIFEST) {
            return Ok(None);
        }
        match self.load::<Versioned>(MANIFEST)?.version {
            VERSION => self.load(MANIFEST).map(Some),
            other => {
                let why =
                    format!("this fumehood reads version {VERSION}, not {other}; a newer one may");
                Err(Error::unusable(&self.directory, why))
            }
        }
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<(), Error> {
        self.save(MANIFEST, manifest)
    }

    pub fn baseline(&self) -> Result<Baseline, Error> {
        let pairs: Vec<(StoredPath, Stamp)> = self.load(BASELINE)?;
        Ok(pairs.into_iter().map(|(path, stamp)| (path.0, stamp)).collect())
    }

    pub fn save_baseline(&self, baseline: Baseline) -> Result<(), Error> {
        let pairs = baseline.into_iter().map(|(path, stamp)| (StoredPath(path), stamp));
        self.save(BASELINE, &pairs.collect::<Vec<_>>())
    }

    /// `None` if no run has begun, or the stage is half removed.
    pub fn upper(&self) -> Result<Option<Tree>, Error> {
        let path = self.directory.join(UPPER);
        match Tree::open(&path) {
            Err(Errno::NOENT) => Ok(None),
            opened => opened.map(Some).map_err(Error::io("open", &path)),
        }
    }

    /// Commands see `mode` as the workspace's own.
    pub fn make_upper(&self, mode: u32) -> Result<(), Error> {
        let path = self.directory.join(UPPER);
        let make = || {
            fs::create_dir(&path)?;
            fs::set_permissions(&path, Permissions::from_mode(mode))
        };
        make().map_err(Error::io("make", &path))
    }

    pub fn check_file_system(&self) -> Result<(), Error> {
        let directory = self.lock.try_clone().map_err(Error::io("open", &self.directory))?;
        overlay::check_xattrs(&directory.into()).map_err(|errno| {
            let why = format!(
                "its file system keeps no extended attributes ({errno}), as tmpfs before Linux 6.6; \
                 name a directory on a local disk"
            );
            Error::unusable(&self.directory, why)
        })
    }

    /// Removes only the stage's own names, and the directory if that leaves it empty.
    pub fn remove(&self) -> Result<(), Error> {
        let drafts = self.names()?.into_iter().filter(|name| is_draft(name));
        let remove = |name: &str| match self.root.remove_tree(&RelPath::new(name)?) {
            Err(error) if error.is_not_found() => Ok(()),
            removed => removed,
        };
        let remove_all = || {
            remove(DISCARDED)?;
            // Half of an opaque directory would read as the removal of the other half.
            if self.has(UPPER) {
                let (from, to) = (RelPath::new(UPPER)?, RelPath::new(DISCARDED)?);
                self.root.rename(&from, &to, Existing::Replace)?;
            }
            let own = [DISCARDED, WORK, BASELINE, MANIFEST].map(String::from);
            drafts.chain(own).try_for_each(|name| remove(&name))
        };
        remove_all().map_err(io::Error::other).map_err(Error::io("remove", &self.directory))?;
        let _ = fs::remove_dir(&self.directory);
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        RelPath::new(name).and_then(|name| self.root.metadata(&name)).is_ok()
    }

    fn names(&self) -> Result<Vec<String>, Error> {
        let listed = self.root.list(&RelPath::root()).map_err(io::Error::other);
        let entries = listed.map_err(Error::io("list", &self.directory))?;
        Ok(entries.iter().map(|entry| entry.name.as_os_str().to_string_lossy().into()).collect())
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        let damaged = |cause: String| {
            let cause = fumehood_sanitize::terminal(&cause);
            Error::unusable(&self.directory, format!("its {name} is damaged: {cause}"))
        };
        let bytes = RelPath::new(name).and_then(|name| self.root.read(&name, MAX_FILE_BYTES));
        serde_json::from_slice(&bytes.map_err(|error| damaged(error.to_string()))?)
            .map_err(|error| damaged(error.to_string()))
    }

    fn save(&self, name: &str, value: &impl Serialize) -> Result<(), Error> {
        let save = || {
            let bytes = serde_json::to_vec(value)?;
            let write = |name| self.root.write(&name, bytes, Existing::Replace);
            RelPath::new(name).and_then(write)?;
            self.lock.sync_all()
        };
        save().map_err(Error::io("write", &self.directory.join(name)))
    }
}

impl Drop for Store {
    /// Closing is not enough while a child that another thread has just forked shares the lock.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

/// A command can fill the stage's disk, and applying is the way out. Without its notes, an apply
/// that is repeated only withholds more.
pub(super) fn unless_full(saved: Result<(), Error>) -> Result<(), Error> {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    match saved {
        Err(Error::Io { cause, .. }) if matches!(cause.kind(), StorageFull | QuotaExceeded) => {
            Ok(())
        }
        saved => saved,
    }
}

/// What a process that was killed while it saved a file leaves behind.
fn is_draft(name: &str) -> bool {
    name.starts_with(".fumehood-") && name.ends_with(".tmp")
}
