//! Keeps an undo from breaking a repository that the user has gone on working in.
//!
//! A commit, a tag or an index of theirs can refer to objects that commands made, without any file of
//! the commands' being changed. So once anything else has written in a git directory, those stay.

use std::collections::HashMap;
use std::path::Path;

use super::changes::{Obstacle, Steps};
use super::journal::Kind;
use super::{Run, disk};

/// What is in these is found by its name, from other files.
const REFERRED_TO: [&str; 3] = ["objects", "reftable", "lfs"];

pub(super) fn spare(run: &Run, period: usize, steps: &mut Steps) {
    let mut verdicts = HashMap::new();
    let mut spared = Vec::new();
    for path in steps.iter().filter(|(_, step)| step.target.is_none()).map(|(path, _)| path) {
        let Some(git_dir) = git_dir_of(path, run.workspace()) else { continue };
        let is_referred_to = path.iter().skip(git_dir.iter().count()).any(|name| {
            REFERRED_TO.iter().any(|it| name == *it)
                || name.as_encoded_bytes().starts_with(b"sharedindex.")
        });
        let is_new_repository = steps.get(git_dir).is_some_and(|step| step.target.is_none());
        if (is_referred_to || is_new_repository)
            && *verdicts.entry(git_dir).or_insert_with(|| has_others_work(run, period, git_dir))
        {
            spared.push(path.clone());
        }
    }
    for path in spared {
        steps
            .entry(path)
            .and_modify(|step| _ = step.obstacle.get_or_insert(Obstacle::GitMayNeedIt));
    }
}

/// The outermost, which holds its submodules' and its worktrees'.
fn git_dir_of<'a>(path: &'a Path, workspace: &Path) -> Option<&'a Path> {
    let is_git_dir = |it: &&Path| it.as_os_str().as_encoded_bytes().ends_with(b".git");
    // A worktree can lie inside its bare repository.
    let beneath_workspace =
        |above: &&Path| !workspace.starts_with(above) || !path.starts_with(workspace);
    path.ancestors().take_while(beneath_workspace).filter(is_git_dir).last()
}

fn has_others_work(run: &Run, period: usize, git_dir: &Path) -> bool {
    let mut is_found = false;
    let walked = disk::walk(git_dir, |path, seen| {
        is_found |= match run.history.paths.get(path) {
            Some(past) => past.is_hosts(Some(seen.stamp)) || past.was_hosts_since(period),
            None => seen.stamp.kind != Kind::Directory && seen.changed >= run.header.started,
        };
        !is_found
    });
    is_found || walked.is_err()
}
