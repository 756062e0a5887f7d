//! Moving names aside. A command may still be running, so nothing here follows a link.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use fumehood_contain::{Existing, RelPath, Root};
use rustix::fs::{self, CWD, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;

use super::Event;
use super::Sweep;

/// No program reads a name that ends so.
pub(super) const SUFFIX: &str = ".fumehood-blocked";

impl Sweep<'_> {
    /// `path` was real and absent at the start, so a link on the way to it is new as well.
    pub(super) fn keep_absent(&mut self, path: &Path) {
        let mut reached = open(path);
        if reached.as_ref().err() == Some(&Errno::ACCESS)
            && self.open_up(path.parent().unwrap_or(path))
        {
            reached = open(path);
        }
        match reached {
            Ok(_) => self.move_aside(path),
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            Err(errno) => match path.ancestors().filter(|above| above.is_symlink()).last() {
                Some(link) => self.move_aside(link),
                None => self.fail(path, &errno.into()),
            },
        }
    }

    /// Puts a link back, if something else is in its place.
    pub(super) fn keep_link(&mut self, link: &Path, text: &Path) {
        let (Some(folder), Some(name)) = (link.parent(), link.file_name()) else { return };
        if link.read_link().is_ok_and(|found| found == text) {
            return;
        }
        self.move_aside(link);
        if let Err(errno) = open(folder).and_then(|folder| fs::symlinkat(text, folder, name)) {
            self.fail(link, &errno.into());
        }
    }

    pub(super) fn move_aside(&mut self, path: &Path) {
        match self.rename(path) {
            Ok(Some(to)) => self.events.push(Event::Moved { from: path.to_owned(), to }),
            Ok(None) => {}
            Err(cause) => self.fail(path, &cause),
        }
    }

    /// Moves a file aside and puts `contents` in its place. Returns where the file went.
    pub(super) fn replace(&mut self, path: &Path, contents: &[u8]) -> Option<PathBuf> {
        let mut replace = || {
            let (Some(kept), Some(folder), Some(name)) =
                (self.rename(path)?, path.parent(), path.file_name())
            else {
                return Ok(None);
            };
            let folder =
                fs::openat(open(folder)?, ".", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
            let write =
                || Root::from_dir(folder)?.write(&RelPath::new(name)?, contents, Existing::Keep);
            write().map_err(io::Error::other).map(|()| Some(kept))
        };
        replace().unwrap_or_else(|cause: io::Error| {
            self.fail(path, &cause);
            None
        })
    }

    /// Gives the owner back its rights on `folder` and the folders above it, which a command can
    /// take away to shield what is in them. Returns whether it changed any.
    pub(super) fn open_up(&mut self, folder: &Path) -> bool {
        let writable: Vec<_> =
            folder.ancestors().take_while(|above| self.plan.writes_through(above)).collect();
        let open_one = |folder: &&Path| {
            let (opened, us) = (open(folder).ok()?, rustix::process::geteuid().as_raw());
            let stat = fs::fstat(&opened).ok()?;
            let is_shut = fs::FileType::from_raw_mode(stat.st_mode).is_dir()
                && stat.st_uid == us
                && stat.st_mode & 0o700 != 0o700;
            let mode = is_shut.then(|| Mode::from_raw_mode(stat.st_mode | 0o700))?;
            fs::chmod(format!("/proc/self/fd/{}", opened.as_raw_fd()), mode).ok()
        };
        writable.iter().rev().filter_map(open_one).count() > 0
    }

    fn rename(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        let (Some(folder), Some(name), true) =
            (path.parent(), path.file_name(), self.plan.writes_through(path))
        else {
            return Ok(None);
        };
        self.open_up(folder);
        let opened = match open(folder) {
            // It was inside a folder that has just been moved aside.
            Err(Errno::NOENT) => return Ok(None),
            opened => opened?,
        };
        // A command can take the plain name, but cannot guess the others.
        let unique = || {
            format!(
                "-{:x}",
                std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), path) as u32
            )
        };
        let mut aside = OsString::new();
        for tag in [String::new(), unique(), unique()] {
            aside = [name, SUFFIX.as_ref(), tag.as_ref()].into_iter().collect();
            let renamed =
                match fs::renameat_with(&opened, name, &opened, &aside, RenameFlags::NOREPLACE) {
                    // Some network file systems lack the flag.
                    Err(Errno::INVAL) if !tag.is_empty() => {
                        fs::renameat(&opened, name, &opened, &aside)
                    }
                    renamed => renamed,
                };
            match renamed {
                Ok(()) => return Ok(Some(folder.join(aside))),
                Err(Errno::NOENT) => return Ok(None),
                Err(Errno::EXIST | Errno::INVAL) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
        Err(io::Error::other(format!("{aside:?} is taken")))
    }

    fn fail(&mut self, path: &Path, cause: &io::Error) {
        self.events.push(Event::NotMoved { path: path.to_owned(), cause: cause.to_string() });
    }
}

/// Opens a link that is the last name itself, and refuses one anywhere else.
fn open(path: &Path) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}
