//! Following a path on the host one name at a time, to learn which links it passes through.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rustix::fs::FileType;

/// The kernel's own limit.
pub(super) const MAX_LINKS: usize = 40;

/// Which file a path named when the plan was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub device: u64,
    pub inode: u64,
    pub kind: FileType,
}

pub(super) struct Resolved {
    /// Holds no link, `.` or `..`, though it may not exist.
    pub path: PathBuf,
    pub identity: io::Result<Identity>,
    /// Where each link on the way is, and its text.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Remembers folders, since most paths of a plan share them.
#[derive(Default)]
pub(super) struct Resolver {
    folders: HashMap<OsString, Identity>,
}

impl Identity {
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::symlink_metadata(path)?;
        let kind = FileType::from_raw_mode(metadata.mode());
        Ok(Self { device: metadata.dev(), inode: metadata.ino(), kind })
    }

    pub fn is_folder(self) -> bool {
        self.kind == FileType::Directory
    }
}

impl Resolver {
    pub fn resolve(&mut self, path: &Path) -> Resolved {
        let (mut real, mut links, mut failure) = (PathBuf::from("/"), Vec::new(), None);
        let mut identity = None;
        let mut pending = std::path::absolute(path).unwrap_or_else(|error| {
            failure = Some(error);
            path.to_owned()
        });
        'restart: loop {
            let mut components = pending.components();
            while let Some(component) = components.next() {
                identity = None;
                match component {
                    Component::RootDir => real = PathBuf::from("/"),
                    Component::ParentDir => drop(real.pop()),
                    Component::CurDir | Component::Prefix(_) => {}
                    Component::Normal(name) if failure.is_some() => real.push(name),
                    Component::Normal(name) => {
                        real.push(name);
                        match self.look_at(&real, links.len()) {
                            Ok(Ok(found)) => identity = Some(found),
                            Ok(Err(target)) => {
                                links.push((real.clone(), target.clone()));
                                real.pop();
                                pending = target.join(components.as_path());
                                continue 'restart;
                            }
                            Err(error) => failure = Some(error),
                        }
                    }
                }
            }
            let identity = match failure {
                Some(error) => Err(error),
                None => identity.map_or_else(|| Identity::of(&real), Ok),
            };
            return Resolved { path: real, identity, links };
        }
    }

    /// What is at `path`, or the text of the link that is.
    fn look_at(
        &mut self,
        path: &Path,
        links_so_far: usize,
    ) -> io::Result<Result<Identity, PathBuf>> {
        if let Some(folder) = self.folders.get(path.as_os_str()) {
            return Ok(Ok(*folder));
        }
        let identity = Identity::of(path)?;
        match identity.kind {
            FileType::Symlink if links_so_far == MAX_LINKS => Err(rustix::io::Errno::LOOP.into()),
            FileType::Symlink => fs::read_link(path).map(Err),
            FileType::Directory => {
                self.folders.insert(path.into(), identity);
                Ok(Ok(identity))
            }
            _ => Ok(Ok(identity)),
        }
    }
}
