//! Keeps commands from losing the user's work in the sandbox's own directories, which end with it.
//!
//! The directory that holds a tree looks like the user's, but may be one of those, as `/tmp` is. A change
//! that plainly means to be beside the tree fails, as it does beside one that is anywhere else. Any
//! other may well be undone later, so it is only recorded, and the caller can rescue what is left.

use std::path::{Component, PathBuf};

use super::request::Request;
use super::state::Files;
use crate::backend::linux::broker::operation::Name;
use crate::backend::linux::broker::resolve::Found;
use crate::guard::Denial;
use crate::plan::Kind;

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
        request.files.made_beside.add(&request.resolver(), &new.path)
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
    if can_replace(from, to) { follow(request, from, to) } else { Ok(()) }
}

/// Each of the two takes the other's place.
pub(super) fn check_exchange(
    request: &Request<'_>,
    one: &Found,
    other: &Found,
) -> Result<(), Denial> {
    // Across the edge of a tree it fails, and no program then copies.
    if is_temporary(request, one) && is_temporary(request, other) {
        follow(request, one, other).and(follow(request, other, one))?;
    }
    Ok(())
}

/// The old path stays recorded, since the move may yet fail.
fn follow(request: &Request<'_>, from: &Found, to: &Found) -> Result<(), Denial> {
    let Files { moved_out, made_beside, .. } = request.files;
    let is_the_users = request.place(from).is_some_and(|it| !it.is_private());
    let stranded = if is_the_users || moved_out.overlaps(&from.path) {
        moved_out
    } else if made_beside.overlaps(&from.path) {
        made_beside
    } else {
        return Ok(());
    };
    if is_temporary(request, to) { stranded.add(&request.resolver(), &to.path) } else { Ok(()) }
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
