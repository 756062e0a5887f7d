//! Changes whose fate depends on others, so that applying only some of them loses nothing.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::compare::REMOVED;
use super::repositories::{Repositories, common_dir};
use super::selection::Selection;
use super::tree::{Kind, Tree};
use super::{Action, Change, Error, Status, git_index, moves};
use crate::git::layout;

const REFILLED: &str = "the host has put something in it";
const STILL_LISTED: &str = "git's list of refs is not applied";
const STILL_NEEDED: &str = "the host may need git's objects; `git gc` there removes spare ones";
const WITHOUT_INDEX: &str = "git's index is not applied, so the next commit would undo this one";
const HOLDS_WITHHELD: &str = "it holds a path that is withheld";

pub(super) fn settle(
    changes: &mut [Change],
    repositories: &Repositories<'_>,
    selection: &Selection,
) -> Result<(), Error> {
    let host = repositories.host;
    never_remove_git_objects(changes, repositories);
    selection.leave_out_the_rest(changes, repositories)?;
    keep_head_with_its_index(changes, host, selection);
    keep_refs_whose_list_is_not_applied(changes);
    keep_directories_that_are_not_emptied(changes, host)?;
    hold_additions_without_a_place(changes);
    // A file that stays keeps its directory, and the directory's name stays taken.
    while moves::keep_sources(changes, repositories, selection) {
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

/// A new commit under the old index would show as undone, and the next commit would undo it.
fn keep_head_with_its_index(changes: &mut [Change], host: &Tree, selection: &Selection) {
    let is_left = |change: &&Change| !change.is_applicable() && git_index::is_index(&change.path);
    let mut kept = HashSet::new();
    for git_dir in changes.iter().filter(is_left).filter_map(|change| change.path.parent()) {
        let common = common_dir(git_dir);
        kept.extend(["HEAD", "logs/HEAD", "reftable/tables.list"].map(|name| git_dir.join(name)));
        kept.extend(["packed-refs", "reftable/tables.list"].map(|name| common.join(name)));
        let head = host.read(&git_dir.join("HEAD"), 4096).ok().flatten().unwrap_or_default();
        if let Some(branch) = head.trim_ascii_end().strip_prefix(b"ref: ").map(layout::path_of) {
            kept.extend([common.join(branch), common.join("logs").join(branch)]);
        }
    }
    for change in changes.iter_mut().filter(|change| change.is_applicable()) {
        if kept.contains(&change.path) && !selection.names_exactly(&change.path) {
            change.status = Status::Conflict(WITHOUT_INDEX);
        }
    }
}

/// Git packs refs by rewriting a list and removing the files that held them. The removals without
/// the list would delete branches.
fn keep_refs_whose_list_is_not_applied(changes: &mut [Change]) {
    /// Each list, and where those files are, from the list's directory.
    const LISTS: [(&str, &str); 2] = [("packed-refs", "refs"), ("reftable/tables.list", "")];
    let directory_of_refs = |change: &Change| {
        let (_, directory) = LISTS.iter().find(|(list, _)| change.path.ends_with(list))?;
        Some(change.path.parent()?.join(directory))
    };
    let unapplied = changes.iter().filter(|change| !change.is_applicable());
    let kept: HashSet<_> = unapplied.filter_map(directory_of_refs).collect();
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
        if change.action == Action::Add
            && !matches!(change.status, Status::Withheld(_) | Status::NotNamed)
        {
            change.status = obstacle().unwrap_or_else(|| change.status.clone());
        }
        if !change.is_applicable() && change.action != Action::Modify {
            blocked.insert(change.path.clone(), change.status.clone());
        }
    }
}
