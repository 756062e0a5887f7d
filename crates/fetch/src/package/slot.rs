//! The directory in which one package replaces another.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{self, Path, PathBuf};

use fumehood_contain::{Existing, RelPath, Root};

use super::{Npm, Package, PackageError, Release};

const VERSIONS: &str = "versions";
const CURRENT: &str = "current";
const PREVIOUS: &str = "previous";
const LOCK: &str = "lock";

/// A private directory that holds the current version of a package.
///
/// | Path | Holds |
/// |---|---|
/// | `versions/VERSION-RANDOM/` | A package, in `node_modules`. It never moves or changes |
/// | `versions/VERSION-RANDOM.json` | `{"version": 1, "release", "integrity", "fingerprint"}` |
/// | `current` | A symlink to one of those directories. Replacing it is the switch |
/// | `previous` | The same for the one before, which is kept for processes that still use it |
#[derive(Debug)]
pub struct Slot {
    path: PathBuf,
    root: Root,
}

/// A verified package that is not current yet. Dropping it removes it.
#[derive(Debug)]
#[must_use]
pub struct Staged<'a> {
    package: Package,
    turn: Turn<'a>,
}

/// The right to change a slot. It starts and ends by removing what no symlink leads to.
#[derive(Debug)]
struct Turn<'a> {
    slot: &'a Slot,
    lock: File,
}

impl Slot {
    /// Makes the directory if it is absent, and refuses one that others can enter.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self, PackageError> {
        let directory = path::absolute(directory)?;
        // A home is often behind a symlink.
        let path = match directory.parent().map(Path::canonicalize).zip(directory.file_name()) {
            Some((Ok(parent), name)) => parent.join(name),
            _ => directory,
        };
        let root = Root::private(&path)?;
        root.create_dir_all(&RelPath::new(VERSIONS)?)?;
        Ok(Self { path, root })
    }

    /// The package that was last switched in.
    pub fn current(&self) -> Result<Option<Package>, PackageError> {
        self.target(CURRENT)?.map(|target| Package::open(self.path.join(target))).transpose()
    }

    /// A path that always leads to the current package's [`path`](Package::path).
    pub fn current_path(&self) -> PathBuf {
        self.path.join(CURRENT)
    }

    /// Downloads and verifies `release`, beside the current package. One install runs at a time: another
    /// gets [`PackageError::Busy`].
    pub async fn stage(&self, npm: &Npm, release: &Release) -> Result<Staged<'_>, PackageError> {
        let turn = Turn::take(self)?;
        let prefix = format!("{}-", release.version());
        let path = tempfile::TempDir::with_prefix_in(prefix, self.path.join(VERSIONS))?.keep();
        Ok(Staged { package: Package::install(npm, release, path).await?, turn })
    }

    fn target(&self, symlink: &str) -> Result<Option<RelPath>, PackageError> {
        match self.root.read_link(&RelPath::new(symlink)?) {
            Err(error) if error.is_not_found() => Ok(None),
            target => Ok(Some(RelPath::new(target?)?)),
        }
    }

    fn remove_unused(&self) -> Result<(), PackageError> {
        let kept = [self.target(CURRENT)?, self.target(PREVIOUS)?];
        let versions = RelPath::new(VERSIONS)?;
        for entry in self.root.list(&versions)? {
            let path = versions.join(entry.name);
            let is_part_of = |package: &RelPath| {
                path == *package || path.as_path() == package.as_path().with_added_extension("json")
            };
            if !kept.iter().flatten().any(is_part_of) {
                self.root.remove_tree(&path)?;
            }
        }
        Ok(())
    }
}

impl Staged<'_> {
    /// The package, for a [trial](Npm::trial). It keeps its path when it is switched in.
    pub fn package(&self) -> &Package {
        &self.package
    }

    /// Makes it the current package, in one step.
    pub fn switch(self) -> Result<Package, PackageError> {
        let slot = self.turn.slot;
        // npm flushes nothing, and the symlink must not reach the disk before the files.
        rustix::fs::syncfs(File::open(self.package.path())?).map_err(io::Error::from)?;
        if let Some(old) = slot.target(CURRENT)? {
            slot.root.symlink(old, &RelPath::new(PREVIOUS)?, Existing::Replace)?;
        }
        let new = Path::new(VERSIONS).join(self.package.path().file_name().unwrap_or_default());
        slot.root.symlink(new, &RelPath::new(CURRENT)?, Existing::Replace)?;
        Ok(self.package)
    }
}

impl<'a> Turn<'a> {
    fn take(slot: &'a Slot) -> Result<Self, PackageError> {
        slot.root.private_file(&RelPath::new(LOCK)?)?;
        let lock = slot.root.open_file(&RelPath::new(LOCK)?)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(PackageError::Busy(slot.path.clone())),
            locked => locked.map_err(io::Error::from)?,
        }
        // What cannot be removed now takes room, and harms nothing.
        let _ = slot.remove_unused();
        Ok(Self { slot, lock })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.slot.remove_unused();
        // A child that another thread is starting holds a copy of the descriptor until it executes.
        let _ = self.lock.unlock();
    }
}
