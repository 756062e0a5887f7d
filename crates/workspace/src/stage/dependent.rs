//! Changes whose fate depends on others, so that applying only some of them loses nothing.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::compare::REMOVED;
use super::repositories::Repositories;
use super::tree::{Kind, Stamp, Tree};
use super::{Action, Change, Error, Status};

const REFILLED: &str = "the host has put something in it";
const STILL_LISTED: &str = "the host has changed git's list of refs";
const STILL_NEEDED: &str = "the host may need git's objects; `git gc` there removes spare ones";
const MOVED: &str = "it was moved to a path that is not applied";
const HOLDS_WITHHELD: &str = "it holds a path that is withheld";

pub(super) fn settle(changes: &mut [Change], repositories: &Repositories<'_>) -> Result<(), Error> {
    let Repositories { host, upper, .. } = repositories;
    never_remove_git_objects(changes, repositories);
    keep_refs_whose_list_conflicts(changes);
    keep_directories_that_are_not_emptied(changes, host)?;
    hold_additions_without_a_place(changes);
    // A file that stays keeps its directory, and the directory's name stays taken.
    while keep_sources_of_unapplied_moves(changes, host, upper) {
        keep_directories_that_are_not_emptied(changes, host)?;
        hold_additions_without_a_place(changes);
    }
    Ok(())
}

/// Git packs and prunes by the refs that it sees, and the stage and the host each have their own.
/// So an object is added even where the host has tidied it or its directory away, and none is removed.
fn never_remove_git_objects(changes: &mut [Change], repositories: &Repositories<'_>) {
    let is_store = |directory: &&Path| {
        directory.ends_with("objects")
            && directory.parent().is_some_and(|at| repositories.classifier.is_git_dir(at))
    };
    let mut removed_stores = HashSet::new();
    for change in changes {
        let Some(store) = change.path.ancestors().find(is_store) else { continue };
        let first = change.path.iter().nth(store.iter().count());
        match (change.action, first) {
            (Action::Remove, None) => drop(removed_stores.insert(store.to_owned())),
            (Action::Remove, Some(_)) if !removed_stores.contains(store) => {
                change.status = Status::Withheld(STILL_NEEDED);
            }
            // Loose objects are in directories named by two digits.
            (Action::Add, Some(first))
                if first.len() == 2 && change.status == Status::Conflict(REMOVED) =>
            {
                change.status = Status::Ready;
            }
            _ => {}
        }
    }
}

/// A rename is a removal and an addition, and the removal alone would lose the file. Returns whether
/// it withheld any.
fn keep_sources_of_unapplied_moves(changes: &mut [Change], host: &Tree, upper: &Tree) -> bool {
    let size = |stamp: Option<Stamp>| {
        stamp.filter(|stamp| stamp.kind == Kind::File && stamp.size > 0).map(|stamp| stamp.size)
    };
    let is_removed = |change: &Change| change.action == Action::Remove && change.is_applicable();
    let removed_sizes: HashSet<_> =
        changes.iter().filter(|change| is_removed(change)).filter_map(|it| size(it.host)).collect();
    let mut unapplied = HashMap::<u64, HashSet<u64>>::new();
    for change in changes.iter().filter(|change| !change.is_applicable()) {
        if let Some(size) = size(change.staged).filter(|size| removed_sizes.contains(size)) {
            unapplied.entry(size).or_default().extend(digest(upper, &change.path));
        }
    }
    let mut kept_any = false;
    for change in changes.iter_mut().filter(|change| is_removed(change)) {
        let same_size = size(change.host).and_then(|size| unapplied.get(&size));
        if same_size.is_some_and(|all| digest(host, &change.path).is_ok_and(|it| all.contains(&it)))
        {
            change.status = Status::Withheld(MOVED);
            kept_any = true;
        }
    }
    kept_any
}

/// A collision only keeps a file.
fn digest(tree: &Tree, path: &Path) -> io::Result<u64> {
    let (mut file, mut hasher) = (BufReader::new(tree.file(path)?), DefaultHasher::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.write(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(hasher.finish())
}

/// Git packs refs by rewriting a list and removing the files that held them. The removals without
/// the list would delete branches.
fn keep_refs_whose_list_conflicts(changes: &mut [Change]) {
    /// Each list, and where those files are, from the list's directory.
    const LISTS: [(&str, &str); 2] = [("packed-refs", "refs"), ("reftable/tables.list", "")];
    let directory_of_refs = |change: &Change| {
        let (_, directory) = LISTS.iter().find(|(list, _)| change.path.ends_with(list))?;
        Some(change.path.parent()?.join(directory))
    };
    let in_conflict = changes.iter().filter(|change| matches!(change.status, Status::Conflict(_)));
    let kept: HashSet<_> = in_conflict.filter_map(directory_of_refs).collect();
    for change in changes.iter_mut().filter(|change| change.action == Action::Remove) {
        if change.is_applicable() && change.path.ancestors().any(|above| kept.contains(above)) {
            change.status = Status::Conflict(STILL_LISTED);
        }
    }
}

/// A directory is removed only if all that is in it is.
fn keep_directories_that_are_not_emptied(changes: &mut [Change], host: &Tree) -> Result<(), Error> {
    let mut removals = HashMap::<PathBuf, Status>::new();
    for change in changes.iter_mut().rev().filter(|change| change.action == Action::Remove) {
        if change.kind() == Kind::Directory && change.is_applicable() {
            for name in host.list(&change.path)? {
                match removals.get(&change.path.join(name)) {
                    Some(Status::Withheld(_)) if change.is_applicable() => {
                        change.status = Status::Withheld(HOLDS_WITHHELD);
                    }
                    None | Some(Status::Conflict(_)) => change.status = Status::Conflict(REFILLED),
                    Some(_) => {}
                }
            }
        }
        removals.insert(change.path.clone(), change.status.clone());
    }
    Ok(())
}

/// Nothing is added where the old name stays, or in a directory that is not made.
fn hold_additions_without_a_place(changes: &mut [Change]) {
    let mut blocked = HashMap::<PathBuf, Status>::new();
    for change in changes {
        let obstacle = || change.path.ancestors().find_map(|at| blocked.get(at)).cloned();
        if change.action == Action::Add && !matches!(change.status, Status::Withheld(_)) {
            change.status = obstacle().unwrap_or_else(|| change.status.clone());
        }
        if !change.is_applicable() && change.action != Action::Modify {
            blocked.insert(change.path.clone(), change.status.clone());
        }
    }
}
