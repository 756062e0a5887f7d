//! Keeps commands from losing the user's work in the sandbox's own directories, which end with it.
//!
//! The directory that holds a tree looks like the user's, but may be one of those, as `/tmp` is. A change
//! that plainly means to be beside the tree fails, as it does beside one that is anywhere else. Any
//! other may well be undone later, so it is only recorded, and the caller can rescue what is left.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::request::Request;
use crate::backend::linux::broker::operation::Name;
use crate::backend::linux::broker::resolve::{Found, Resolver};
use crate::guard::Denial;
use crate::plan::Kind;

/// At this many, the paths that have gone are forgotten. More than half must have, or that would be
/// done for every call.
const MOST_RECORDED: usize = 200_000;

/// Where the user's work may be, in the sandbox's own directories.
#[derive(Default)]
pub(in crate::backend::linux::broker) struct MovedOut {
    paths: Mutex<BTreeSet<PathBuf>>,
    is_full: AtomicBool,
}

impl MovedOut {
    /// Those that are still there, with no symlink on the way.
    pub fn remaining(&self, resolver: &Resolver<'_>) -> Vec<PathBuf> {
        self.paths().iter().filter(|path| resolver.pin(path).is_ok()).cloned().collect()
    }

    /// Whether one is at, above or beneath `path`.
    fn overlaps(&self, path: &Path) -> bool {
        let paths = self.paths();
        let next = paths.range::<Path, _>((Included(path), Unbounded)).next();
        next.is_some_and(|next| next.starts_with(path))
            || path.ancestors().any(|above| paths.contains(above))
    }

    fn add(&self, resolver: &Resolver<'_>, path: &Path) -> Result<(), Denial> {
        let mut paths = self.paths();
        if paths.len() == MOST_RECORDED && !self.is_full.load(Ordering::SeqCst) {
            paths.retain(|path| resolver.pin(path).is_ok());
            self.is_full.store(paths.len() > MOST_RECORDED / 2, Ordering::SeqCst);
        }
        if self.is_full.load(Ordering::SeqCst) {
            let because =
                "over 100,000 of your files are in temporary directories, and more would be lost";
            return Err(Denial::new(path, path.parent().unwrap_or(path), because));
        }
        paths.insert(path.to_owned());
        Ok(())
    }

    fn paths(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// It refuses `mkdir ../copy`. `mkdir -p` and `cp` first go to `..`, and then look the same as for `/tmp`.
pub(super) fn check_make(request: &Request<'_>, name: &Name, new: &Found) -> Result<(), Denial> {
    let (trees, Some(written)) = (&request.files.trees, name.path.as_deref()) else {
        return Ok(());
    };
    let Some(parent) = new.path.parent().filter(|it| trees.is_directly_above_a_tree(it)) else {
        return Ok(());
    };
    if new.file.is_ok() || !is_temporary(request, new) {
        return Ok(());
    }
    let mut start: PathBuf =
        written.components().take_while(|part| *part != Component::ParentDir).collect();
    let goes_up = start != written;
    if let Some(process) = request.process().filter(|_| written.is_relative()) {
        start = process.directory(name.directory).unwrap_or_default().join(start);
    }
    if goes_up && trees.place(&start).is_some_and(|it| !it.is_private()) {
        Err(Denial::new(&new.path, parent, "a file that is made there would be lost"))
    } else if written.is_relative() {
        request.files.moved_out.add(&request.resolver(), &new.path)
    } else {
        Ok(())
    }
}

/// It refuses `mv notes ..`. After `EXDEV`, `mv` copies the file and removes it.
pub(super) fn check_move(request: &Request<'_>, from: &Found, to: &Found) -> Result<(), Denial> {
    let source = request.place(from).filter(|it| !it.is_private() && from.file.is_ok());
    let beside = source.as_ref().and_then(|it| it.top().parent());
    if let Some(beside) = beside.filter(|it| Some(*it) == to.path.parent() && !is_kept(request, to))
    {
        return Err(Denial::new(&to.path, beside, "a file that is moved there would be lost"));
    }
    let moved_out = &request.files.moved_out;
    // The old path stays recorded, since the move may yet fail.
    if (source.is_some() || moved_out.overlaps(&from.path))
        && is_temporary(request, to)
        && can_replace(from, to)
    {
        moved_out.add(&request.resolver(), &to.path)?;
    }
    Ok(())
}

/// Only a directory can take the place of one, and only of an empty one.
fn can_replace(from: &Found, to: &Found) -> bool {
    match (&from.file, &to.file) {
        (Ok(from), Ok(to)) if to.kind().is_dir() => from.kind().is_dir() && !to.holds_anything(),
        (from, _) => from.is_ok(),
    }
}

fn is_temporary(request: &Request<'_>, found: &Found) -> bool {
    match request.place(found) {
        Some(place) => place.is_private(),
        None => matches!(request.files.trees.rules.matching(&found.path), Some((_, Kind::Private))),
    }
}

fn is_kept(request: &Request<'_>, found: &Found) -> bool {
    let rule = request.files.trees.rules.matching(&found.path);
    request.place(found).is_some_and(|it| !it.is_private())
        || matches!(rule, Some((_, Kind::Mapped { .. })))
}
