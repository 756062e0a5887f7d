//! Works out which real path a command means, as the kernel would for it.
//!
//! Every step opens a path beneath the sandbox's root with symlinks forbidden. Symlinks, and the magic
//! links of `/proc`, are read as text, so none can lead the broker out of that root.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::operation::Name;
use super::pinned::{Pinned, magic_link, open_beneath};
use super::process::{Process, access_mode};
use crate::backend::linux::kernel::processes;

/// The kernel's own limit.
const MAX_SYMLINKS: usize = 40;
/// Stands among a path's names for a slash at its end, which asks for a directory.
const SLASH: &str = "/";

pub(super) struct Resolver<'a> {
    pub root: BorrowedFd<'a>,
    /// `None` for a request of the caller's own, which gets nothing of `/proc`.
    pub process: Option<&'a Process>,
    /// The init, if `/proc` also shows processes that do not descend from it.
    pub among_others: Option<Pid>,
}

pub(super) struct Found {
    /// Inside the sandbox, with no symlink before the last name.
    pub path: PathBuf,
    /// What the command has there.
    pub file: Result<Pinned>,
    /// False for a descriptor's file that is not at `path`: a pipe, one that was removed or never had a
    /// name, or one that the sandbox does not show.
    pub is_at_path: bool,
    /// Whether it is such a file, named in `/proc` by a descriptor that is open for writing.
    pub is_open_to_write: bool,
}

impl Found {
    fn at(path: PathBuf, file: Result<Pinned>) -> Self {
        Self { path, file, is_at_path: true, is_open_to_write: false }
    }
}

/// The kernel answers otherwise for a final slash where a file is to be created.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Find,
    Create,
}

impl Resolver<'_> {
    /// The file that `name` leads to, or where it would be made.
    pub fn file(&self, name: &Name) -> Result<Found> {
        self.file_to(Purpose::Find, name)
    }

    pub fn file_to(&self, purpose: Purpose, name: &Name) -> Result<Found> {
        match &name.path {
            Some(path) => self.walk(name, path.as_os_str().as_bytes(), purpose),
            None => self.descriptor(self.process.ok_or(Errno::BADF)?.pin(name.directory)?),
        }
    }

    /// The directory entry that `name` is, and whether a slash follows it.
    pub fn entry(&self, name: &Name) -> Result<(Found, bool)> {
        let whole = name.path.as_ref().ok_or(Errno::NOENT)?.as_os_str().as_bytes();
        let text = &whole[..whole.iter().rposition(|byte| *byte != b'/').map_or(0, |at| at + 1)];
        if matches!(text.rsplit(|byte| *byte == b'/').next(), Some(b"" | b"." | b"..")) {
            return Err(Errno::INVAL);
        }
        Ok((self.walk(name, text, Purpose::Find)?, text.len() < whole.len()))
    }

    pub fn pin(&self, path: &Path) -> Result<Pinned> {
        self.pin_with(path, OFlags::NOFOLLOW)
    }

    fn pin_with(&self, path: &Path, flags: OFlags) -> Result<Pinned> {
        let relative = path.strip_prefix("/").map_err(|_| Errno::NOENT)?;
        let file = open_beneath(self.root, relative, flags)?;
        // Only now: if the id has passed to another process since, what was opened is dead.
        self.check_proc(path)?;
        Pinned::new(file)
    }

    /// The caller's own entries hold the real keys, and the broker could open every one of them.
    pub fn check_proc(&self, path: &Path) -> Result<()> {
        let Ok(rest) = path.strip_prefix("/proc") else { return Ok(()) };
        self.process.ok_or(Errno::ACCESS)?;
        let id = rest.iter().next().and_then(|name| name.to_str()?.parse().ok());
        match (id.and_then(Pid::from_raw), self.among_others) {
            (Some(id), Some(init)) if !processes::descends_from(id, init) => Err(Errno::ACCESS),
            _ => Ok(()),
        }
    }

    fn walk(&self, name: &Name, text: &[u8], purpose: Purpose) -> Result<Found> {
        let mut real = match text {
            [b'/', ..] => PathBuf::from("/"),
            _ => self.process.ok_or(Errno::INVAL)?.directory(name.directory)?,
        };
        let mut pending = names_last_first(text);
        for _ in 0..=MAX_SYMLINKS {
            // Most paths have no symlink, and one call shows that.
            let asks_for_a_directory =
                pending.first().is_some_and(|last| last == "." || last == SLASH);
            if !asks_for_a_directory && !pending.iter().any(|name| name == "..") {
                let mut path = real.clone();
                path.extend(pending.iter().rev().filter(|name| *name != "." && *name != SLASH));
                let flags = if name.follows { OFlags::empty() } else { OFlags::NOFOLLOW };
                match self.pin_with(&path, flags) {
                    Err(Errno::LOOP) => {}
                    file => return Ok(Found::at(path, file)),
                }
            }
            if let Some(found) =
                self.walk_to_a_symlink(&mut real, &mut pending, name.follows, purpose)?
            {
                return Ok(found);
            }
        }
        Err(Errno::LOOP)
    }

    /// `None` if it met a symlink, whose names are then pending.
    fn walk_to_a_symlink(
        &self,
        real: &mut PathBuf,
        pending: &mut Vec<OsString>,
        follows: bool,
        purpose: Purpose,
    ) -> Result<Option<Found>> {
        while let Some(name) = pending.pop() {
            if name == "." || name == ".." || name == SLASH {
                self.pin_with(real, OFlags::DIRECTORY)?;
                if name == ".." {
                    real.pop();
                }
                continue;
            }
            let is_last = pending.is_empty();
            if purpose == Purpose::Create && !is_last && pending.iter().all(|name| name == SLASH) {
                return self.pin_with(real, OFlags::DIRECTORY).and(Err(Errno::ISDIR));
            }
            let file = self.pin(&real.join(&name));
            let is_symlink = file.as_ref().is_ok_and(|file| file.kind() == FileType::Symlink);
            if is_last && !(is_symlink && follows) {
                return Ok(Some(Found::at(real.join(name), file)));
            }
            let file = file?;
            if !is_symlink {
                real.push(name);
                continue;
            }
            if is_last && real.starts_with("/proc") && real.ends_with("fd") {
                return self.descriptor_in(real, &name).map(Some);
            }
            let text = self.symlink_text(real, &name, &file)?;
            if text.starts_with(b"/") {
                *real = "/".into();
            }
            pending.extend(names_last_first(&text));
            return Ok(None);
        }
        Ok(Some(Found::at(real.clone(), self.pin(real))))
    }

    fn symlink_text(&self, directory: &Path, name: &OsStr, symlink: &Pinned) -> Result<Vec<u8>> {
        if directory != Path::new("/proc") || (name != "self" && name != "thread-self") {
            return Ok(fs::readlinkat(symlink, c"", Vec::new())?.into_bytes());
        }
        // The kernel would answer for the broker.
        let (process, thread) = self.process.ok_or(Errno::ACCESS)?.status()?.ids_inside;
        let text =
            if name == "self" { process.to_string() } else { format!("{process}/task/{thread}") };
        Ok(text.into_bytes())
    }

    /// `directory` is a process's `fd`.
    fn descriptor_in(&self, directory: &Path, name: &OsStr) -> Result<Found> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let mut found =
            self.descriptor(fs::openat(self.pin(directory)?, name, flags, Mode::empty())?)?;
        // Any file can be pinned with `O_PATH`, a hidden one too. Once it is not at its path there is
        // no name to judge it by, so it counts only if a command has really opened it.
        if let (false, true, Ok(file)) = (found.is_at_path, found.path.is_absolute(), &found.file) {
            let info = self.pin(&directory.with_file_name("fdinfo").join(name))?;
            let info = io::read_to_string(File::from(info.open(OFlags::RDONLY)?));
            match access_mode(&info.unwrap_or_default(), file) {
                Some(mode) => {
                    found.is_open_to_write = matches!(mode, libc::O_WRONLY | libc::O_RDWR)
                }
                None => found.file = Err(Errno::ACCESS),
            }
        }
        Ok(found)
    }

    fn descriptor(&self, file: OwnedFd) -> Result<Found> {
        let text = fs::readlink(magic_link(file.as_fd()), Vec::new())?.into_bytes();
        let file = Pinned::new(file)?;
        let path = PathBuf::from(OsString::from_vec(text));
        if let Ok(there) = self.pin(&path)
            && there.identity() == file.identity()
        {
            return Ok(Found::at(path, Ok(there)));
        }
        let text = path.as_os_str().as_bytes();
        let path = OsStr::from_bytes(text.strip_suffix(b" (deleted)").unwrap_or(text)).into();
        Ok(Found { is_at_path: false, ..Found::at(path, Ok(file)) })
    }
}

fn names_last_first(text: &[u8]) -> Vec<OsString> {
    let names = text.rsplit(|byte| *byte == b'/').filter(|name| !name.is_empty());
    let slash = text.ends_with(b"/").then_some(SLASH.as_bytes());
    slash.into_iter().chain(names).map(|name| OsStr::from_bytes(name).to_owned()).collect()
}
