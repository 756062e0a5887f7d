//! Which of two overlapping rules applies.

use std::path::Path;

use super::entry::{Entries, Entry, Kind};
use crate::spec::Origin;

/// Whether `entry` replaces `held`, which is at the same path.
pub(super) fn outranks(entry: &Entry, held: &Entry) -> bool {
    rank(entry) > rank(held)
}

/// Leaves out each entry that adds nothing to the one that it lies in, or is overruled by it.
pub(super) fn without_the_overruled(candidates: &Entries) -> Entries {
    let mut standing = Entries::default();
    // A directory comes just before what is in it, so those above each path are on this stack.
    let mut above = Vec::<(&Path, &Entry)>::new();
    for (path, entry) in candidates.iter() {
        while above.last().is_some_and(|(outer, _)| !path.starts_with(outer)) {
            above.pop();
        }
        if above.last().is_none_or(|(_, outer)| !gives_way(entry, outer)) {
            above.push((path, entry));
            standing.insert(path.clone(), entry.clone());
        }
    }
    standing
}

/// A user's rule comes first, and then the stricter one.
fn rank(entry: &Entry) -> (bool, u8) {
    let strength = match entry.kind {
        Kind::Hide(_) => 5,
        Kind::Protect(_) => 4,
        Kind::Write(_) | Kind::Mapped { .. } | Kind::Socket(_) => 3,
        Kind::Private | Kind::CopyOnWrite { .. } | Kind::Generated(_) => 2,
        Kind::Empty => 0,
        _ => 1,
    };
    (entry.origin == Origin::User, strength)
}

fn gives_way(inner: &Entry, outer: &Entry) -> bool {
    let (by_user, outer_by_user) = (inner.origin == Origin::User, outer.origin == Origin::User);
    match (&outer.kind, &inner.kind) {
        (Kind::Hide(_), _) => outer_by_user || !by_user,
        (Kind::Protect(_), Kind::Write(_) | Kind::Protect(_)) => outer_by_user || !by_user,
        (Kind::Protect(_), Kind::Read(_)) => true,
        (Kind::Read(_), Kind::Protect(_)) => !by_user,
        (Kind::Read(_), Kind::Read(_)) => outer_by_user || !by_user,
        (Kind::Write(_), Kind::Write(file)) => file.is_directory(),
        (Kind::Write(_), Kind::Read(_) | Kind::CopyOnWrite { .. }) => !by_user,
        (Kind::CopyOnWrite { .. }, Kind::Read(_)) => !by_user,
        (Kind::CopyOnWrite { .. }, Kind::Write(_)) => outer_by_user,
        (Kind::CopyOnWrite { .. }, Kind::CopyOnWrite { .. }) => outer_by_user && !by_user,
        (outer, Kind::Symlink(_) | Kind::Empty) => outer.shows_host(),
        (outer, Kind::Generated(_)) => outer.shows_host() && !by_user,
        _ => false,
    }
}
