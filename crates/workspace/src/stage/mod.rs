//! Keeps commands' changes to a workspace in an overlay, to be reviewed before they are applied.

mod apply;
mod change;
mod compare;
mod dependent;
mod draft;
mod error;
mod git_index;
mod guards;
mod in_use;
mod moves;
mod prune;
mod repositories;
mod scan;
mod selection;
pub(crate) mod show;
mod store;
pub(crate) mod stored_path;
mod tree;

use std::io::Write;
use std::path::Path;

pub use self::change::{Action, Change, Status};
use self::compare::Comparison;
pub use self::error::Error;
pub use self::in_use::{Grants, InUse};
use self::selection::Selection;
use self::show::{Contents, Listing};
use self::store::{Manifest, Store, unless_full};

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
        Ok(self.compare()?.map(|comparison| comparison.changes).unwrap_or_default())
    }

    /// Writes each change, with a unified diff of its text. Git's own files, and those that the
    /// workspace ignores, are summarised. Control characters, invisible characters and bytes that
    /// are not UTF-8 are spelled out, so it is safe for a terminal.
    pub fn write_diff(&self, to: impl Write) -> Result<(), Error> {
        self.show(Listing::Summarised, Contents::Shown, to)
    }

    /// As [`write_diff`](Self::write_diff), but summarises nothing.
    pub fn write_full_diff(&self, to: impl Write) -> Result<(), Error> {
        self.show(Listing::Full, Contents::Shown, to)
    }

    /// As [`write_diff`](Self::write_diff), but without the files' contents.
    pub fn write_summary(&self, to: impl Write) -> Result<(), Error> {
        self.show(Listing::Summarised, Contents::Omitted, to)
    }

    /// Writes a patch for `git apply`, and returns the changes that it leaves out: those that cannot
    /// be applied, git's own files and ignored files. It too is safe for a terminal.
    pub fn write_patch(&self, mut to: impl Write) -> Result<Vec<Change>, Error> {
        match self.compare()? {
            Some(comparison) => show::write_patch(&comparison, &mut to),
            None => Ok(Vec::new()),
        }
    }

    /// Applies the changes to the workspace, and returns them all, each with its [`Status`]. The
    /// stage then holds only those that were not applied, and is removed if there are none.
    ///
    /// # Security
    ///
    /// It touches only paths that commands changed, never one that is hidden or protected, and
    /// follows no symlink. Each file appears whole. After a crash or an error it can be called again.
    pub fn apply(self, conflicts: Conflicts) -> Result<Vec<Change>, Error> {
        self.apply_selection(&Selection::everything(), conflicts)
    }

    /// As [`apply`](Self::apply), but only at and beneath `paths`, which are relative to the
    /// workspace. It applies nothing if one of them has no change.
    pub fn apply_paths(
        self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        conflicts: Conflicts,
    ) -> Result<Vec<Change>, Error> {
        let selection = Selection::of(paths, self.workspace());
        self.apply_selection(&selection, conflicts)
    }

    /// Removes the stage's directory. What has been applied stays. It refuses if an apply was
    /// interrupted while it replaced or removed files, since some may now be in the stage alone.
    pub fn discard(self) -> Result<(), Error> {
        if self.manifest.applying
            && !self.manifest.only_added
            && let Ok(Some(Comparison { changes, .. })) = self.compare()
            && changes.iter().any(|change| change.is_applicable() && change.staged.is_some())
        {
            return Err(Error::Interrupted { directory: self.store.directory.clone() });
        }
        self.force_discard()
    }

    /// As [`discard`](Self::discard), even after an interrupted apply.
    pub fn force_discard(self) -> Result<(), Error> {
        // A stage must be discardable even when it cannot be read.
        if self.manifest.applying
            && let Ok(Some(comparison)) = self.compare()
        {
            draft::remove_all(&comparison, self.manifest.id);
        }
        self.store.remove()
    }

    fn compare(&self) -> Result<Option<Comparison>, Error> {
        Comparison::new(self, &Selection::everything())
    }

    fn show(&self, listing: Listing, contents: Contents, mut to: impl Write) -> Result<(), Error> {
        match self.compare()? {
            Some(comparison) => show::write_diff(&comparison, listing, contents, &mut to),
            None => Ok(()),
        }
    }

    fn apply_selection(
        mut self,
        selection: &Selection,
        conflicts: Conflicts,
    ) -> Result<Vec<Change>, Error> {
        let Some(comparison) = Comparison::new(&self, selection)? else {
            return self.discard().map(|()| Vec::new());
        };
        let in_conflict = || {
            comparison.changes.iter().filter(|change| matches!(change.status, Status::Conflict(_)))
        };
        if conflicts == Conflicts::Refuse && in_conflict().next().is_some() {
            return Err(Error::Conflicts(in_conflict().cloned().collect()));
        }
        self.manifest.only_added |= !self.manifest.applying;
        self.manifest.applying = true;
        self.manifest.guards = comparison.guards.clone();
        unless_full(self.store.save_manifest(&self.manifest))?;
        apply::apply(&comparison, self.manifest.id, || {
            self.manifest.only_added = false;
            unless_full(self.store.save_manifest(&self.manifest))
        })?;
        if comparison.changes.iter().all(Change::is_applicable) {
            self.store.remove()?;
        } else {
            self.keep_the_rest(&comparison)?;
        }
        Ok(comparison.changes)
    }

    /// Leaves a stage that takes more runs.
    fn keep_the_rest(&mut self, comparison: &Comparison) -> Result<(), Error> {
        prune::prune(comparison)?;
        // For what could not be pruned: a later apply must not bring back what the user removes.
        let mut baseline = self.store.baseline()?;
        for change in comparison.changes.iter().filter(|change| change.status == Status::Ready) {
            let stamp = comparison.host.stamp(&change.path)?;
            baseline.extend(stamp.map(|stamp| (change.path.clone(), stamp)));
        }
        unless_full(self.store.save_baseline(baseline))?;
        self.manifest.applying = false;
        unless_full(self.store.save_manifest(&self.manifest))
    }
}
