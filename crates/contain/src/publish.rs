//! Files and directories that are created or replaced atomically.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, File, OpenOptions};

use crate::error::IoContext;
use crate::remove::remove_tree;
use crate::rename::{exchange, rename};
use crate::root::make_dir;
use crate::{Error, Existing, Metadata, Name, RelPath, Root};

/// A file being written under a temporary name beside its destination. Dropping it discards it.
#[derive(Debug)]
pub struct DraftFile {
    file: File,
    draft: Draft,
}

/// A directory being filled under a temporary name beside its destination. Dropping it discards it.
#[derive(Debug)]
pub struct DraftDir {
    root: Root,
    draft: Draft,
}

impl Root {
    /// Publishes `contents` as the file at `path`, whose directory must exist.
    pub fn write(
        &self,
        path: &RelPath,
        contents: impl AsRef<[u8]>,
        existing: Existing,
    ) -> Result<(), Error> {
        let mut draft = self.draft_file(path)?;
        draft.write_all(contents.as_ref()).context("write", path)?;
        draft.publish(existing)
    }

    /// Starts a file for `path`. It takes the permissions of a regular file that is there now, less
    /// any set-id bits; otherwise the umask decides.
    pub fn draft_file(&self, path: &RelPath) -> Result<DraftFile, Error> {
        let draft = Draft::beside(self, path)?;
        let present = draft.parent.symlink_metadata(&draft.name).ok().filter(|m| m.is_file());
        let inherited = present.map(|found| Metadata::of(&found).mode & 0o777);
        let file = create_new(&draft.parent, &draft.temporary, inherited.unwrap_or(0o666));
        let mut file = DraftFile { file: file.context("create", path)?, draft };
        if let Some(mode) = inherited {
            file.set_mode(mode)?;
        }
        Ok(file)
    }

    /// Starts a directory for `path`.
    pub fn draft_dir(&self, path: &RelPath) -> Result<DraftDir, Error> {
        let draft = Draft::beside(self, path)?;
        make_dir(&draft.parent, &draft.temporary, 0o777).context("create", path)?;
        let dir = draft.parent.open_dir_nofollow(&draft.temporary).context("open", path)?;
        Ok(DraftDir { root: Root { dir }, draft })
    }
}

impl DraftFile {
    /// Sets the Unix permission bits (`0o777`; others are dropped). It does nothing on Windows.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub fn set_mode(&mut self, mode: u32) -> Result<(), Error> {
        #[cfg(unix)]
        self.file
            .set_permissions(cap_std::fs::PermissionsExt::from_mode(mode & 0o777))
            .context("set the mode of", &self.draft.path)?;
        Ok(())
    }

    /// Flushes the file to disk and gives it its name.
    pub fn publish(self, existing: Existing) -> Result<(), Error> {
        self.file.sync_all().context("write", &self.draft.path)?;
        drop(self.file);
        self.draft.publish(existing)
    }
}

impl Write for DraftFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl DraftDir {
    /// The directory to fill.
    pub fn root(&self) -> &Root {
        &self.root
    }

    /// Where the directory is for now, relative to the root that made it: for a program that needs a path.
    pub fn temporary_path(&self) -> RelPath {
        self.draft.path.parent().unwrap_or_else(RelPath::root).join(&self.draft.temporary)
    }

    /// Gives the directory its name. [`Existing::Replace`] swaps it with whatever is there, full or
    /// not, and then removes that.
    pub fn publish(self, existing: Existing) -> Result<(), Error> {
        let Self { root, draft } = self;
        drop(root);
        if existing == Existing::Replace && draft.parent.symlink_metadata(&draft.name).is_ok() {
            // Dropping the draft then removes the old tree, which has taken the temporary name.
            exchange(&draft.parent, &draft.temporary, &draft.parent, &draft.name)
                .context("publish", &draft.path)
        } else {
            draft.publish(existing)
        }
    }
}

/// A temporary name, and the duty to remove whatever still has it.
#[derive(Debug)]
pub(crate) struct Draft {
    pub(crate) parent: Dir,
    pub(crate) temporary: Name,
    name: Name,
    path: RelPath,
}

impl Draft {
    pub(crate) fn beside(root: &Root, path: &RelPath) -> Result<Self, Error> {
        let (parent, name) = root.parent_of(path)?;
        Ok(Self { parent, temporary: temporary_name(), name, path: path.clone() })
    }

    pub(crate) fn publish(self, existing: Existing) -> Result<(), Error> {
        rename(&self.parent, &self.temporary, &self.parent, &self.name, existing)
            .context("publish", &self.path)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = remove_tree(&self.parent, &self.temporary);
    }
}

pub(crate) fn temporary_name() -> Name {
    // The standard library keys each `RandomState` from the system's random source.
    Name(format!(".fumehood-{:016x}.tmp", RandomState::new().hash_one(std::process::id())).into())
}

/// Fails if anything has the name, a dangling symlink included.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(crate) fn create_new(parent: &Dir, name: &Name, mode: u32) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, mode);
    parent.open_with(name, &options)
}
