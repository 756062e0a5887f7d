//! Copies files from a directory of the sandbox's to one of the host's.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{OpenFor, View};
use fumehood_workspace::{copy_with_holes, first_few};
use rustix::io::Errno;

const MAX_BYTES: u64 = 16 << 30;
const MAX_NAMES: usize = 1_000_000;
const MAX_LOST_NAMED: usize = 5;
const BYTES_PER_BLOCK: u64 = 512;

/// What to do with a name.
#[derive(PartialEq)]
pub(super) enum Choice {
    Save,
    SaveUnlessEmpty,
    Leave,
}

/// Each name is the path of the copy, from `to`.
pub(super) struct Rescue<'a> {
    view: &'a View,
    to: &'a Path,
    saved: Vec<PathBuf>,
    pub lost: Vec<(PathBuf, io::Error)>,
    bytes_left: u64,
    names_seen: usize,
}

impl<'a> Rescue<'a> {
    pub fn new(view: &'a View, to: &'a Path) -> Self {
        let (saved, lost) = Default::default();
        Self { view, to, saved, lost, bytes_left: MAX_BYTES, names_seen: 0 }
    }

    /// Saves the directory `from` as `top`. `choose` is given each path from there.
    pub fn save_tree(
        &mut self,
        from: &Path,
        top: &Path,
        choose: impl Fn(&Path) -> Choice,
    ) -> io::Result<()> {
        let mut pending = vec![(PathBuf::new(), choose("".as_ref()))];
        while let Some((parent, choice)) = pending.pop() {
            let copy: PathBuf = top.iter().chain(&parent).collect();
            let entries = match self.view.list(from.join(&parent)) {
                Ok(entries) => entries,
                Err(cause) => {
                    self.lost.push((copy, cause));
                    continue;
                }
            };
            let seen_before = self.names_seen;
            for entry in entries {
                let (name, is_directory) = entry?;
                let name = parent.join(name);
                self.names_seen += 1;
                if self.names_seen > MAX_NAMES {
                    return Err(io::Error::other("there are over a million names"));
                }
                match choose(&name) {
                    Choice::Leave => {}
                    choice if is_directory => pending.push((name, choice)),
                    _ => self.save_file(&from.join(&name), top.join(name)),
                }
            }
            if self.names_seen == seen_before && choice == Choice::Save {
                make_directory(&self.to.join(&copy))?;
                self.saved.push(copy);
            }
        }
        Ok(())
    }

    pub fn save_file(&mut self, from: &Path, name: PathBuf) {
        match self.copy(from, &self.to.join(&name)) {
            Ok(is_saved) => self.saved.extend(is_saved.then_some(name)),
            Err(cause) => self.lost.push((name, cause)),
        }
    }

    pub fn finish(self) -> io::Result<Vec<PathBuf>> {
        let Self { mut saved, lost, .. } = self;
        saved.sort();
        let Some((_, first)) = lost.first() else { return Ok(saved) };
        let named = lost.iter().map(|(name, cause)| format!("{name:?}: {cause}"));
        Err(io::Error::new(first.kind(), first_few(named, MAX_LOST_NAMED, "; ")))
    }

    /// Returns whether it was a file or a symlink.
    fn copy(&mut self, from: &Path, to: &Path) -> io::Result<bool> {
        let parent = to.parent().unwrap_or(to);
        if let Ok(text) = self.view.read_link(from) {
            return make_directory(parent).and_then(|()| symlink(text, to)).map(|()| true);
        }
        let source = match self.view.open(from, OpenFor::Reading) {
            Ok(source) => source,
            Err(error) if has_no_contents(&error) => return Ok(false),
            Err(error) => return Err(error),
        };
        let metadata = source.metadata()?;
        let size = metadata.len().min(metadata.blocks() * BYTES_PER_BLOCK);
        let too_much = || io::Error::new(ErrorKind::StorageFull, "there are over 16 GiB");
        self.bytes_left = self.bytes_left.checked_sub(size).ok_or_else(too_much)?;
        make_directory(parent)?;
        let mode = 0o600 | metadata.mode() & 0o755;
        let mut target = File::options().write(true).create_new(true).mode(mode).open(to)?;
        copy_with_holes(&source, &mut target).map(|()| true)
    }
}

/// A pipe, a socket, or a name that has gone.
fn has_no_contents(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound)
        || Errno::from_io_error(error) == Some(Errno::NXIO)
}

fn make_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
