//! Keeps commands from losing the user's work in the sandbox's own directories, which end with it.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::request::Request;
use crate::backend::linux::broker::operation::Name;
use crate::backend::linux::broker::resolve::Found;
use crate::guard::Denial;
use crate::plan::Kind;

const MOST_MOVED_OUT: usize = 100_000;

/// Where commands have tried to move the host's files to, in the sandbox's own directories.
#[derive(Default)]
pub(in crate::backend::linux::broker) struct MovedOut(Mutex<BTreeSet<PathBuf>>);

impl MovedOut {
    pub fn paths(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The directory that holds a tree looks like the user's, but may be the sandbox's own, as `/tmp` is. So
/// `mkdir ../copy` must fail there, as it does beside a tree that is anywhere else.
pub(super) fn refusal_to_make(request: &Request<'_>, name: &Name, new: &Found) -> Option<Denial> {
    let written = name.path.as_deref()?;
    let first_up = written.components().position(|part| part == Component::ParentDir)?;
    if new.file.is_ok() || !is_temporary(request, new) {
        return None;
    }
    let mut start = PathBuf::from_iter(written.components().take(first_up));
    if start.is_relative() {
        start = request.process()?.directory(name.directory).ok()?.join(start);
    }
    let tree = request.files.trees.place(&start).filter(|it| !it.is_private())?;
    let beside = tree.top().parent().filter(|it| Some(*it) == new.path.parent())?;
    Some(Denial::new(&new.path, beside, "a file that is made there would be lost"))
}

/// After `EXDEV`, `mv` copies the file and removes it. That is refused for `mv notes ..`. Any other move
/// to a temporary directory is usually undone later, so it is only recorded.
pub(super) fn check_move(request: &Request<'_>, from: &Found, to: &Found) -> Result<(), Denial> {
    let source = request.place(from).filter(|it| !it.is_private() && from.file.is_ok());
    let beside = source.as_ref().and_then(|it| it.top().parent());
    if let Some(beside) = beside.filter(|it| Some(*it) == to.path.parent() && !is_kept(request, to))
    {
        return Err(Denial::new(&to.path, beside, "a file that is moved there would be lost"));
    }
    let is_directory = |found: &Found| found.file.as_ref().is_ok_and(|it| it.kind().is_dir());
    if !is_temporary(request, to) || (is_directory(to) && !is_directory(from)) {
        return Ok(());
    }

    let mut moved = request.files.moved_out.paths();
    // The old paths stay, since the move may yet fail.
    let new: Vec<_> = if source.is_some() || from.path.ancestors().any(|at| moved.contains(at)) {
        vec![to.path.clone()]
    } else {
        let after = moved.range::<Path, _>((Included(&*from.path), Unbounded));
        after.map_while(|path| Some(to.path.join(path.strip_prefix(&from.path).ok()?))).collect()
    };
    if moved.len() + new.len() > MOST_MOVED_OUT {
        moved.retain(|path| request.resolver().pin(path).is_ok());
    }
    if moved.len() + new.len() > MOST_MOVED_OUT {
        let because =
            "100,000 files have been moved to temporary directories, and more would be lost";
        return Err(Denial::new(&to.path, to.path.parent().unwrap_or(&to.path), because));
    }
    moved.extend(new);
    Ok(())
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
