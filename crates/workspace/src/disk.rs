//! Small reads of the host's files, for the guard and the history.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::Contents;
use rustix::fs::{Mode, OFlags};

use crate::classify::Kind;
use crate::nofollow;

pub(crate) fn kind(path: &Path) -> Option<Kind> {
    Some(kind_of(path.symlink_metadata().ok()?.file_type()))
}

pub(crate) fn kind_of(file_type: fs::FileType) -> Kind {
    match file_type {
        _ if file_type.is_dir() => Kind::Directory,
        _ if file_type.is_symlink() => Kind::Symlink,
        _ => Kind::File,
    }
}

/// `None` unless it is a regular file that can be read whole. No symlink is followed.
pub(crate) fn read(path: &Path) -> Option<Contents> {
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
pub(crate) fn is_alone(path: &Path) -> bool {
    let entries = path.parent().and_then(|parent| fs::read_dir(parent).ok());
    entries.is_some_and(|mut all| all.all(|entry| entry.is_ok_and(|entry| entry.path() == path)))
}

/// Unlike `Path::join`, this adds no slash for the empty path.
pub(crate) fn join(top: &Path, rest: &Path) -> PathBuf {
    if rest.as_os_str().is_empty() { top.to_owned() } else { top.join(rest) }
}
