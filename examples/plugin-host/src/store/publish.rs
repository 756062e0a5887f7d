//! Plugins are added, replaced and removed by one rename, so no reader sees half of one.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use fumehood::contain::{DraftDir, Existing, FileId, RelPath, Root};

use super::{DirName, Manifest, NotUsable, Plugin, Source, Store, settings};

/// A place for a plugin's directory outside the list of plugins. Dropping it deletes what is there.
pub struct Draft {
    holder: DraftDir,
    /// Where the plugin's directory goes. No sandbox can write the directory above it.
    pub path: PathBuf,
    _in_use: File,
}

/// What `update` replaces. Its manifest may be broken: an update can be the repair.
pub struct Installation {
    pub source: Option<Source>,
    dir_name: DirName,
    id: FileId,
}

const PLUGIN: &str = "plugin";

impl Draft {
    pub fn files(&self) -> Result<Root> {
        Ok(self.holder.root().open_dir(&RelPath::new(PLUGIN)?)?)
    }

    /// For a plugin that was moved here: waits for its server, which stops on seeing that.
    fn wait_until_unused(&self) -> Result<()> {
        if self.files().is_ok() {
            File::open(&self.path)?.lock()?;
        }
        Ok(())
    }
}

impl Store {
    pub fn draft(&self) -> Result<Draft> {
        let in_use = self.lock_file("drafts.lock")?;
        if in_use.try_lock().is_ok() {
            // Nobody else has a draft, so these are from a process that was killed.
            for left in self.drafts.list(&RelPath::root())? {
                self.drafts.remove_tree(&left.name.into())?;
            }
        }
        in_use.lock_shared()?;
        let holder = self.drafts.draft_dir(&RelPath::new(PLUGIN)?)?;
        let path = self.path.join("drafts").join(holder.temporary_path()).join(PLUGIN);
        Ok(Draft { holder, path, _in_use: in_use })
    }

    pub fn require_unused_name(&self, Manifest { name, .. }: &Manifest) -> Result<()> {
        let is_free = matches!(self.find(name.as_str()), Err(NotUsable::Missing))
            && self.plugins.metadata(&name.dir_name().path()).is_err();
        ensure!(
            is_free,
            "a plugin or a directory is already named {name}; `update` replaces it, and keeps its data and secrets"
        );
        Ok(())
    }

    pub fn publish(&self, draft: &Draft, manifest: &Manifest, source: Source) -> Result<Plugin> {
        let (_lock, dir_name) = (self.lock_for_change()?, manifest.name.dir_name());
        self.require_unused_name(manifest)?;
        // A directory that was deleted by hand must not pass its secrets to the next of that name.
        self.delete_data_and_settings(&dir_name)?;
        self.record_source(&dir_name, source)?;
        let from = RelPath::new(PLUGIN)?;
        draft.holder.root().rename_into(&from, &self.plugins, &dir_name.path(), Existing::Keep)?;
        Ok(self.find(manifest.name.as_str())?)
    }

    pub fn installation(&self, name: &str) -> Result<Installation> {
        let dir_name = self.dir_name_of(name)?;
        let id = self.plugins.metadata(&dir_name.path())?.id;
        Ok(Installation { source: self.read_settings(&dir_name)?.source, dir_name, id })
    }

    /// Swaps in new files, and leaves the data and settings. Blocks until the old server has stopped.
    pub fn replace(&self, old: &Installation, draft: &Draft, source: Source) -> Result<()> {
        let (_lock, path) = (self.lock_for_change()?, old.dir_name.path());
        let is_unchanged = self.plugins.metadata(&path).is_ok_and(|now| now.id == old.id);
        ensure!(is_unchanged, "the plugin was removed or replaced meanwhile");
        draft.holder.root().exchange(&RelPath::new(PLUGIN)?, &self.plugins, &path)?;
        self.record_source(&old.dir_name, source)?;
        draft.wait_until_unused()
    }

    /// A running server holds this, so that `remove` and `update` can wait for it to stop.
    pub fn hold_while_running(&self, plugin: &Plugin) -> Result<File> {
        let directory = File::open(self.plugin_path(&plugin.dir_name))?;
        directory.try_lock_shared()?;
        self.reload(plugin).context("it was removed")?;
        Ok(directory)
    }

    /// Blocks until its server has stopped.
    pub fn remove(&self, dir_name: &DirName) -> Result<()> {
        let (_lock, draft, to) = (self.lock_for_change()?, self.draft()?, RelPath::new(PLUGIN)?);
        self.plugins.rename_into(&dir_name.path(), draft.holder.root(), &to, Existing::Keep)?;
        draft.wait_until_unused()?;
        self.delete_data_and_settings(dir_name)
    }

    fn delete_data_and_settings(&self, dir_name: &DirName) -> Result<()> {
        let file = settings::file_of(dir_name)?;
        for (root, path) in
            [(&self.settings, file.clone()), (&self.storage, file), (&self.data, dir_name.path())]
        {
            match root.remove_tree(&path) {
                Err(error) if error.is_not_found() => {}
                removed => removed?,
            }
        }
        Ok(())
    }
}
