//! Turns a plan into Landlock rules on the host's own files.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::{fs, io};

use rustix::fs::{CWD, FileType, fstat};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};

use crate::landlock::{self, Abi};
use crate::plan::{Entry, Identity, Kind};
use crate::{Plan, StartError, files, sys};

pub(super) struct Ruleset {
    fd: OwnedFd,
    abi: Abi,
}

impl Ruleset {
    pub fn of(plan: &Plan, abi: Abi) -> Result<Self, StartError> {
        let fd = abi
            .ruleset(&[stdin(), stdout(), stderr()])
            .map_err(StartError::during("make its Landlock ruleset"))?;
        let ruleset = Self { fd, abi };
        for (path, Entry { kind, .. }) in plan.entries.iter() {
            match kind {
                Kind::Read(identity) => ruleset.allow_reading(plan, path, *identity)?,
                Kind::Write(identity) => {
                    let rights = landlock::READ | landlock::WRITE_TREE;
                    ruleset.allow_path(path, Some(*identity), rights)?;
                }
                Kind::Socket(identity) => {
                    ruleset.allow_path(path, Some(*identity), landlock::CONNECT)?;
                }
                // Landlock keeps the memory, environment and files of outside processes shut.
                Kind::Proc => ruleset.allow_path(path, None, landlock::READ)?,
                _ => {}
            }
        }
        Ok(ruleset)
    }

    /// Follows no link, and fails unless `path` still names `identity`, if one is given.
    pub fn allow_path(
        &self,
        path: &Path,
        identity: Option<Identity>,
        rights: u64,
    ) -> Result<(), StartError> {
        let opened = files::open_without_links(CWD, path).and_then(|file| match identity {
            Some(identity) => files::same_file(file, identity),
            None => Ok(file),
        });
        opened.and_then(|file| self.allow(file.as_fd(), rights)).map_err(|errno| {
            let cause = match errno {
                Errno::STALE | Errno::LOOP => io::Error::other(files::REPLACED),
                _ => errno.into(),
            };
            StartError::Setup { step: format!("grant {path:?}"), cause }
        })
    }

    pub fn allow(&self, file: BorrowedFd<'_>, rights: u64) -> Result<(), Errno> {
        let is_folder = FileType::from_raw_mode(fstat(file)?.st_mode).is_dir();
        let possible = if is_folder { u64::MAX } else { landlock::OF_A_FILE };
        sys::landlock_allow(self.fd.as_fd(), file, rights & possible & self.abi.rights())
    }

    /// A rule covers its whole tree, so a folder with something hidden in it gets one for each of
    /// its other names.
    fn allow_reading(
        &self,
        plan: &Plan,
        path: &Path,
        identity: Identity,
    ) -> Result<(), StartError> {
        let holes = plan.entries.beneath(path).filter_map(|(_, entry)| match entry.kind {
            Kind::Hide(identity) => Some(identity),
            _ => None,
        });
        let holes: Vec<_> = holes.collect();
        if holes.is_empty() {
            let rights = if path.starts_with("/dev") { landlock::READ_DEVICE } else { 0 };
            return self.allow_path(path, Some(identity), landlock::READ | rights);
        }
        // The right to list would reach into a hidden folder too.
        if !holes.iter().any(|hole| hole.is_folder()) {
            self.allow_path(path, Some(identity), landlock::READ_FOLDER)?;
        }
        // A folder that the caller cannot list shows a command nothing either.
        for inner in fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()) {
            match Identity::of(&inner) {
                Ok(identity)
                    if !identity.kind.is_symlink() && !plan.entries.contains_key(&inner) =>
                {
                    match self.allow_reading(plan, &inner, identity) {
                        Err(_) if Identity::of(&inner).ok() != Some(identity) => {}
                        allowed => allowed?,
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl AsFd for Ruleset {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
