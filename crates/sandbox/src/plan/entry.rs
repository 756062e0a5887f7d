//! What a sandbox holds at each path, once overlapping rules are settled.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::host::{FileKind, Identity};
use crate::spec::Origin;

/// By real path. The order puts a directory before what is in it.
#[derive(Clone, Default)]
pub(crate) struct Entries(BTreeMap<PathBuf, Entry>);

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Read(Identity),
    Write(Identity),
    Socket(Identity),
    Private,
    Empty,
    Mapped { from: PathBuf, identity: Identity },
    CopyOnWrite { identity: Identity, keep_in: Option<PathBuf> },
    Generated(Arc<[u8]>),
    Protect(Identity),
    Hide(Identity),
    Symlink(PathBuf),
    Proc,
    Terminals,
}

impl Entries {
    /// The entry at `path`, or nearest above it. The broker asks several times for each call.
    pub fn matching(&self, path: &Path) -> Option<(&Path, &Entry)> {
        // That entry is the last one up to `path`, or is above that one.
        let (last, _) = self.0.range::<Path, _>((Unbounded, Included(path))).next_back()?;
        let mut above_both = last.ancestors().skip_while(|at| !path.starts_with(at));
        let (path, entry) = above_both.find_map(|at| self.0.get_key_value(at))?;
        Some((path, entry))
    }

    /// The entry nearest above `path`.
    pub fn above(&self, path: &Path) -> Option<(&Path, &Entry)> {
        self.matching(path.parent()?)
    }

    pub fn has_any_beneath(&self, path: &Path) -> bool {
        self.beneath(path).next().is_some()
    }

    pub fn beneath(&self, path: &Path) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        let after = self.0.range::<Path, _>((Excluded(path), Unbounded));
        after.take_while(move |(next, _)| next.starts_with(path))
    }
}

impl Deref for Entries {
    type Target = BTreeMap<PathBuf, Entry>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Entries {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Entry {
    /// Whether it grants a device node, or a directory of them. `path` is its own.
    pub fn is_device(&self, path: &Path) -> bool {
        let (Kind::Read(identity) | Kind::Write(identity)) = self.kind else { return false };
        let in_dev = path.starts_with("/dev") && !path.starts_with("/dev/shm");
        in_dev || identity.kind == FileKind::Device
    }
}

impl Kind {
    pub fn is_directory(&self) -> bool {
        match self {
            Self::Read(identity)
            | Self::Write(identity)
            | Self::Socket(identity)
            | Self::Protect(identity)
            | Self::Hide(identity) => identity.is_directory(),
            Self::Generated(_) | Self::Symlink(_) => false,
            _ => true,
        }
    }

    /// Whether the names beneath this entry are the host's own at the same paths.
    pub fn shows_host(&self) -> bool {
        matches!(self, Self::Read(_) | Self::Write(_) | Self::Protect(_) | Self::CopyOnWrite { .. })
    }
}

#[cfg(test)]
#[test]
fn matching_entry_is_the_nearest_ancestor_in_every_set_of_entries() {
    let paths = ["/", "/a", "/a/b", "/a/b/c", "/a/c", "/a.b", "/a-b/c", "/b"].map(Path::new);
    for chosen in 0..1_u32 << paths.len() {
        let mut entries = Entries::default();
        for (_, path) in paths.iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1) {
            entries.insert(path.into(), Entry { kind: Kind::Private, origin: Origin::User });
        }
        for path in paths.iter().flat_map(|path| [path.to_path_buf(), path.join("bb")]) {
            let nearest = path.ancestors().find(|at| entries.contains_key(*at));
            assert_eq!(entries.matching(&path).map(|(at, _)| at), nearest);
        }
    }
}
