//! The host's files, as they are and as they would be after a change.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use fumehood_sandbox::Contents;
use rustix::fs::{Mode, OFlags};

use crate::classify::{Kind, fold_path, is_named};
use crate::history::Version;
use crate::nofollow;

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

pub(crate) fn kind(path: &Path) -> Option<Kind> {
    Some(kind_of(path.symlink_metadata().ok()?.file_type()))
}

pub(super) fn kind_of(file_type: fs::FileType) -> Kind {
    match file_type {
        _ if file_type.is_dir() => Kind::Directory,
        _ if file_type.is_symlink() => Kind::Symlink,
        _ => Kind::File,
    }
}

/// `None` unless it is a regular file that can be read whole. No symlink is followed.
pub(super) fn read(path: &Path) -> Option<Contents> {
    let directory = nofollow::open_directory(path.parent()?).ok()?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
    let opened =
        rustix::fs::openat(directory, path.file_name()?, flags | OFlags::CLOEXEC, Mode::empty());
    let file = File::from(opened.ok()?);
    let metadata = file.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > Contents::MOST_BYTES {
        return None;
    }
    let mut bytes = Vec::new();
    file.take(metadata.len()).read_to_end(&mut bytes).ok()?;
    Some(Contents::new(bytes, metadata.mode()))
}

pub(crate) fn version(path: &Path, kind: Kind) -> Option<Version> {
    match kind {
        Kind::Directory => Some(Version::Directory),
        Kind::Symlink => path.read_link().ok().map(Version::Symlink),
        Kind::File => read(path).map(Version::File),
    }
}

/// `top` and all that is beneath it. It fails if any of that is not known.
pub(crate) fn tree(top: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
    let mut found = vec![(top.to_owned(), kind_of(top.symlink_metadata()?.file_type()))];
    let mut next = 0;
    while let Some((path, kind)) = found.get(next) {
        next += 1;
        if *kind == Kind::Directory {
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                found.push((entry.path(), kind_of(entry.file_type()?)));
            }
        }
    }
    Ok(found)
}

/// Whether the directory that holds `path` holds nothing else.
pub(super) fn is_alone(path: &Path) -> bool {
    let entries = path.parent().and_then(|parent| fs::read_dir(parent).ok());
    entries.is_some_and(|mut all| all.all(|entry| entry.is_ok_and(|entry| entry.path() == path)))
}

/// Unlike `Path::join`, this adds no slash for the empty path.
pub(super) fn join(top: &Path, rest: &Path) -> PathBuf {
    if rest.as_os_str().is_empty() { top.to_owned() } else { top.join(rest) }
}
