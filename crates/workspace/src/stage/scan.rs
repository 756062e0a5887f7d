//! Lists a workspace, and the overlay's upper layer that holds the changes to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{self, AtFlags, FileType, Stat};
use rustix::io::Errno;

use super::Error;
use super::tree::{self, Kind, Stamp, Tree};
use crate::overlay::is_opaque;

const MAX_NAMES: usize = 10_000_000;

/// The workspace as commands first saw it.
pub(super) type Baseline = BTreeMap<PathBuf, Stamp>;

#[derive(Default)]
pub(super) struct Layer(pub BTreeMap<PathBuf, Staged>);

#[derive(Clone, Copy)]
pub(super) enum Staged {
    /// A whiteout: the name was removed.
    Gone,
    /// A directory through which the workspace's own names show.
    Merged(Stamp),
    /// A file, a symlink, or an opaque directory: one made where another had been removed.
    Own(Stamp),
}

impl Layer {
    /// Makes whatever a command made unreadable readable to its owner again.
    pub fn scan(upper: &Tree) -> Result<Self, Error> {
        let mut layer = Self::default();
        let top = Path::new("");
        if let Some(stamp) = upper.stamp(top)?.filter(|stamp| stamp.mode != stamp.readable_mode()) {
            upper.set_mode(top, stamp.readable_mode()).map_err(upper.failed("open", top))?;
        }
        walk(upper, &[], |path, stat| {
            let mut stamp = Stamp::of(stat);
            if stamp.kind != Kind::Special && stamp.mode != stamp.readable_mode() {
                stamp.mode = stamp.readable_mode();
                upper.set_mode(path, stamp.mode)?;
            }
            let is_device = FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice;
            let staged = match stamp.kind {
                Kind::Special if is_device && stat.st_rdev == 0 => Staged::Gone,
                Kind::Directory if !is_opaque(&upper.directory(path)?)? => Staged::Merged(stamp),
                _ => Staged::Own(stamp),
            };
            layer.0.insert(path.to_owned(), staged);
            Ok(())
        })?;
        Ok(layer)
    }

    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        match self.0.get(path)? {
            Staged::Gone => None,
            Staged::Merged(stamp) | Staged::Own(stamp) => Some(*stamp),
        }
    }

    /// Whether commands get the layer's answer at this path, and not the workspace's.
    pub fn overrides(&self, path: &Path) -> bool {
        let blocks = |above| matches!(self.0.get(above), Some(Staged::Gone | Staged::Own(_)));
        self.0.contains_key(path) || path.ancestors().skip(1).any(blocks)
    }

    /// Whether commands find nothing, or another kind of file, where the workspace has one of this kind.
    pub fn displaces(&self, path: &Path, kind: Kind) -> bool {
        self.overrides(path) && self.stamp(path).is_none_or(|staged| staged.kind != kind)
    }
}

/// Returns only when a further change to any of the files would show in its stamp.
pub(super) fn baseline(workspace: &Tree) -> Result<Baseline, Error> {
    let mut baseline = Baseline::new();
    // Commands cannot change what is in such a directory unnoticed: it would be a conflict.
    let ignored_errors =
        [Errno::ACCESS, Errno::NOENT, Errno::NOTDIR, Errno::LOOP, Errno::NAMETOOLONG];
    walk(workspace, &ignored_errors, |path, stat| {
        baseline.insert(path.to_owned(), Stamp::of(stat));
        Ok(())
    })?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let rest_of_tick = |stamp: &Stamp| {
        let (seconds, nanoseconds) = stamp.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 20 });
        let changed = Duration::new(seconds.try_into().unwrap_or(0), nanoseconds);
        tick.saturating_sub(now.saturating_sub(changed))
    };
    std::thread::sleep(baseline.values().map(rest_of_tick).max().unwrap_or_default());
    Ok(baseline)
}

/// Visits each directory before what is in it.
fn walk(
    tree: &Tree,
    ignored_errors: &[Errno],
    mut visit: impl FnMut(&Path, &Stat) -> Result<(), Errno>,
) -> Result<(), Error> {
    let (mut pending, mut count) = (vec![PathBuf::new()], 0);
    while let Some(directory) = pending.pop() {
        let listed =
            tree.directory(&directory).and_then(|opened| Ok((tree::names(&opened)?, opened)));
        let (names, opened) = match listed {
            Err(errno) if ignored_errors.contains(&errno) => continue,
            listed => listed.map_err(tree.failed("list", &directory))?,
        };
        count += names.len();
        if count > MAX_NAMES {
            let cause = std::io::Error::other("it has more than ten million names");
            return Err(Error::io("list", tree.path())(cause));
        }
        for name in names {
            let path = directory.join(&name);
            let stat = match fs::statat(&opened, &name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(errno) if ignored_errors.contains(&errno) => continue,
                stat => stat.map_err(tree.failed("inspect", &path))?,
            };
            visit(&path, &stat).map_err(tree.failed("inspect", &path))?;
            if FileType::from_raw_mode(stat.st_mode).is_dir() {
                pending.push(path);
            }
        }
    }
    Ok(())
}
