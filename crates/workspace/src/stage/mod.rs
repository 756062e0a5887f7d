//! Keeps commands' changes to a workspace in an overlay, to be reviewed before they are applied.

mod apply;
mod change;
mod compare;
mod dependent;
mod diff;
mod error;
mod guards;
mod in_use;
mod repositories;
mod scan;
mod store;
mod stored_path;
mod tree;

use std::io::Write;
use std::path::Path;

pub use self::change::{Action, Change, Status};
use self::compare::Comparison;
pub use self::error::Error;
pub use self::in_use::{Grants, InUse};
use self::store::{Manifest, Store};

/// The changes that are kept in a stage's directory. No hood can use the directory while this exists.
#[derive(Debug)]
pub struct Stage {
    store: Store,
    manifest: Manifest,
}

/// What [`Stage::apply`] does when the host has changed a path that the stage changes too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conflicts {
    /// Apply nothing.
    Refuse,
    /// Leave those paths as the host has them, and apply the rest.
    Skip,
}

impl Stage {
    /// Opens a stage. The hood that used it must have been dropped, with its commands and files.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let store = Store::open(directory.as_ref())?;
        let manifest = store.manifest()?.ok_or_else(|| store.not_a_stage())?;
        Ok(Self { store, manifest })
    }

    /// The real path of the workspace that it changes.
    pub fn workspace(&self) -> &Path {
        &self.manifest.workspace
    }

    /// How the stage differs from the workspace, by path. A rename is a removal and an addition.
    pub fn changes(&self) -> Result<Vec<Change>, Error> {
        match Comparison::new(self)? {
            Some(comparison) => Ok(comparison.changes),
            None => Ok(Vec::new()),
        }
    }

    /// Writes each change, with a unified diff of its text. Control characters, invisible
    /// characters and bytes that are not UTF-8 are spelled out, so it is safe for a terminal.
    pub fn write_diff(&self, mut to: impl Write) -> Result<(), Error> {
        match Comparison::new(self)? {
            Some(comparison) => diff::write(&comparison, &mut to),
            None => Ok(()),
        }
    }

    /// Applies the changes to the workspace, and returns them all, each with its [`Status`]. The
    /// stage is then removed, unless it holds a change that was not applied.
    ///
    /// # Security
    ///
    /// It touches only paths that commands changed, never one that is hidden or protected, and
    /// follows no symlink. Each file appears whole. After a crash or an error it can be called again.
    pub fn apply(mut self, conflicts: Conflicts) -> Result<Vec<Change>, Error> {
        let Some(comparison) = Comparison::new(&self)? else {
            return self.discard().map(|()| Vec::new());
        };
        let in_conflict = || {
            comparison.changes.iter().filter(|change| matches!(change.status, Status::Conflict(_)))
        };
        if conflicts == Conflicts::Refuse && in_conflict().next().is_some() {
            return Err(Error::Conflicts(in_conflict().cloned().collect()));
        }
        self.manifest.applying = true;
        self.manifest.guards = comparison.guards.clone();
        self.store.save_manifest(&self.manifest)?;
        apply::apply(&comparison, self.manifest.id)?;
        if comparison.changes.iter().all(Change::is_applicable) {
            self.store.remove()?;
        } else {
            self.note_applied(&comparison)?;
        }
        Ok(comparison.changes)
    }

    /// Removes the stage's directory. What has been applied stays.
    pub fn discard(self) -> Result<(), Error> {
        // A stage must be discardable even when it cannot be read.
        if self.manifest.applying
            && let Ok(Some(comparison)) = Comparison::new(&self)
        {
            apply::remove_drafts(&comparison, self.manifest.id);
        }
        self.store.remove()
    }

    /// So that a later apply does not bring back a file that the user has removed since.
    fn note_applied(&self, Comparison { host, changes, .. }: &Comparison) -> Result<(), Error> {
        let mut baseline = self.store.baseline()?;
        for change in changes.iter().filter(|change| change.status == Status::Ready) {
            baseline.extend(host.stamp(&change.path)?.map(|stamp| (change.path.clone(), stamp)));
        }
        self.store.save_baseline(baseline)
    }
}
