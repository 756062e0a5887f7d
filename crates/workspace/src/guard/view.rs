//! The host's files as they would be after a change.

use std::path::{Component, Path, PathBuf};

use crate::classify::{Kind, fold_path, is_named};
use crate::disk::{join, kind};

/// By default, the files as they are.
#[derive(Clone, Copy, Default)]
pub(super) struct View<'a> {
    /// The name that the change makes.
    pub new: Option<(&'a Path, Kind)>,
    /// Where that is now, if the change moves it.
    pub from: Option<&'a Path>,
}

impl View<'_> {
    /// Where the file that would be at `path` is now.
    pub fn source(&self, path: &Path) -> PathBuf {
        let rest = self.new.and_then(|(new, _)| path.strip_prefix(new).ok());
        self.from.zip(rest).map_or_else(|| path.to_owned(), |(from, rest)| join(from, rest))
    }

    pub fn is_moved(&self, path: &Path) -> bool {
        self.from.is_some() && self.new.is_some_and(|(new, _)| path.starts_with(new))
    }

    pub fn kind(&self, path: &Path) -> Option<Kind> {
        match self.new {
            Some((new, kind)) if fold_path(new) == fold_path(path) => Some(kind),
            _ => kind(&self.source(path)),
        }
    }

    /// For the classifier. Git's `HEAD` is never a directory.
    pub fn exists(&self, path: &Path) -> bool {
        self.kind(path).is_some_and(|kind| kind != Kind::Directory || !is_named(path, &["HEAD"]))
    }

    /// Where `named` leads from the directory `start`, if only directories lead there. They need
    /// not exist yet.
    pub fn directory_named(&self, start: &Path, named: &Path) -> Option<PathBuf> {
        let mut reached = start.to_owned();
        let mut has_descended = false;
        for component in named.components() {
            match component {
                // The directory that it leaves could be replaced by a symlink later.
                Component::ParentDir if has_descended => return None,
                Component::ParentDir => drop(reached.pop()),
                Component::CurDir => {}
                _ => {
                    reached.push(component);
                    has_descended = true;
                }
            }
            if self.kind(&reached).is_some_and(|kind| kind != Kind::Directory) {
                return None;
            }
        }
        Some(reached)
    }
}
