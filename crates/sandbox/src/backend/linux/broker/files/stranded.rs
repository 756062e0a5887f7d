//! The paths at which the user's work may be, in the sandbox's own directories.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rustix::io::Errno;

use crate::backend::linux::broker::resolve::Resolver;
use crate::guard::Denial;

/// Room for about 200,000 ordinary paths. When it is used up, those that have gone are forgotten.
const MOST_BYTES: usize = 32 << 20;
/// What a path takes besides its text.
const BYTES_PER_PATH: usize = 64;
/// While that frees little, it takes at most this share of the broker's time.
const IDLE_TIME_PER_PRUNING_TIME: u32 = 10;

#[derive(Default)]
pub(in crate::backend::linux::broker) struct Stranded(Mutex<Paths>);

#[derive(Default)]
struct Paths {
    all: BTreeSet<PathBuf>,
    bytes: usize,
    next_pruning: Option<Instant>,
}

impl Stranded {
    /// Those that may still be there, with no symlink on the way.
    pub fn remaining(&self, resolver: &Resolver<'_>) -> Vec<PathBuf> {
        self.paths().all.iter().filter(|path| may_remain(resolver, path)).cloned().collect()
    }

    /// Whether one is at, above or beneath `path`.
    pub(super) fn overlaps(&self, path: &Path) -> bool {
        let paths = &self.paths().all;
        let next = paths.range::<Path, _>((Included(path), Unbounded)).next();
        next.is_some_and(|next| next.starts_with(path))
            || path.ancestors().any(|above| paths.contains(above))
    }

    pub(super) fn add(&self, resolver: &Resolver<'_>, path: &Path) -> Result<(), Denial> {
        let mut paths = self.paths();
        if paths.bytes > MOST_BYTES && paths.next_pruning.is_none_or(|due| due < Instant::now()) {
            paths.prune(resolver);
        }
        if paths.bytes > MOST_BYTES {
            let because =
                "too many of your files are in temporary directories, and more would be lost";
            return Err(Denial::new(path, path.parent().unwrap_or(path), because));
        }
        if paths.all.insert(path.to_owned()) {
            paths.bytes += size(path);
        }
        Ok(())
    }

    fn paths(&self) -> MutexGuard<'_, Paths> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Paths {
    fn prune(&mut self, resolver: &Resolver<'_>) {
        let started = Instant::now();
        self.all.retain(|path| may_remain(resolver, path));
        self.bytes = self.all.iter().map(|path| size(path)).sum();
        let pause = started.elapsed() * IDLE_TIME_PER_PRUNING_TIME;
        self.next_pruning = (self.bytes > MOST_BYTES / 2).then(|| Instant::now() + pause);
    }
}

/// One that cannot be looked at is kept, so that its loss is reported.
fn may_remain(resolver: &Resolver<'_>, path: &Path) -> bool {
    !matches!(resolver.pin(path), Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

fn size(path: &Path) -> usize {
    BYTES_PER_PATH + path.as_os_str().len()
}
