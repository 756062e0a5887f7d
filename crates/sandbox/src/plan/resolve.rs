//! Following a path on the host one name at a time, to learn which symlinks it passes through.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::host::{FileKind, Host, Identity};

/// The kernel's own limit.
pub(super) const MAX_SYMLINKS: usize = 40;

pub(super) struct Resolved {
    /// Holds no symlink, `.` or `..`, though it may not exist.
    pub path: PathBuf,
    pub identity: io::Result<Identity>,
    /// Where each symlink on the way is, and its text.
    pub symlinks: Vec<(PathBuf, PathBuf)>,
}

pub(super) struct Resolver<'a> {
    host: &'a dyn Host,
    /// What has been found so far. Most paths of a plan share their directories.
    found: HashMap<OsString, Identity>,
}

impl<'a> Resolver<'a> {
    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, found: HashMap::new() }
    }

    pub fn resolve(&mut self, path: &Path) -> Resolved {
        let mut real = PathBuf::from("/");
        let mut symlinks = Vec::new();
        // After a failure the rest of the path is still normalised, for rules on absent names.
        let (mut rest, mut failure) = match std::path::absolute(path) {
            Ok(absolute) => (absolute, None),
            Err(error) => (path.to_owned(), Some(error)),
        };
        'restart: loop {
            let mut components = rest.components();
            while let Some(component) = components.next() {
                match component {
                    Component::RootDir => real = PathBuf::from("/"),
                    Component::ParentDir => drop(real.pop()),
                    Component::CurDir | Component::Prefix(_) => {}
                    Component::Normal(name) if failure.is_some() => real.push(name),
                    Component::Normal(name) => {
                        real.push(name);
                        match self.symlink_text(&real) {
                            Ok(None) => {}
                            Ok(Some(_)) if symlinks.len() == MAX_SYMLINKS => {
                                failure =
                                    Some(io::Error::other("too many levels of symbolic links"));
                            }
                            Ok(Some(target)) => {
                                symlinks.push((real.clone(), target.clone()));
                                real.pop();
                                rest = target.join(components.as_path());
                                continue 'restart;
                            }
                            Err(error) => failure = Some(error),
                        }
                    }
                }
            }
            let identity = match failure {
                Some(error) => Err(error),
                None => self.identify(&real),
            };
            return Resolved { path: real, identity, symlinks };
        }
    }

    /// `None` if something other than a symlink is at `path`.
    fn symlink_text(&mut self, path: &Path) -> io::Result<Option<PathBuf>> {
        match self.identify(path)?.kind {
            FileKind::Symlink => fs::read_link(path).map(Some),
            _ => Ok(None),
        }
    }

    fn identify(&mut self, path: &Path) -> io::Result<Identity> {
        if let Some(identity) = self.found.get(path.as_os_str()) {
            return Ok(*identity);
        }
        let identity = self.host.identify(path)?;
        self.found.insert(path.into(), identity);
        Ok(identity)
    }
}
