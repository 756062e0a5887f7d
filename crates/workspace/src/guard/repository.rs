//! Git's own files: the config, and the pointers that say which config and hooks to use.

use std::cell::{OnceCell, RefCell};
use std::io;
use std::path::{Path, PathBuf};

use fumehood_sandbox::Denial;

use super::State;
use super::arrive::Arrival;
use super::judge::{Judge, Result, refusal};
use super::view::View;
use crate::classify::config_change::{self, Users};
use crate::classify::{self, Class, Finding, is_named};
use crate::disk;
use crate::git::config::{self, Setting};
use crate::git::refs::Refs;
use crate::git::{MAX_TEXT_BYTES, layout};

/// The entries of a git directory that say which commits its branches and their upstreams are at.
const HOLD_TIPS: [&str; 6] = ["HEAD", "config", "packed-refs", "refs", "reftable", "worktrees"];
/// Settings are compared in pairs.
const MAX_SETTINGS: usize = 20_000;

impl Judge<'_> {
    /// Whether a file of git's is not the user's, and so may be removed.
    pub(super) fn is_disposable(&mut self, path: &Path, rule: &Finding) -> bool {
        let State { made, scope, .. } = &mut *self.state;
        // uv puts an empty one in its caches, which leads nowhere.
        let is_empty = || path.symlink_metadata().is_ok_and(|file| file.len() == 0);
        (rule.danger.class == Class::DotGit && (is_empty() || made.has(path)))
            || (rule.in_dependencies && scope.named(&rule.at).is_none())
            || rule.at.parent().is_some_and(|parent| made.has(parent))
    }

    /// Whether this is a submodule's `.git` file, which `git submodule update` makes again.
    pub(super) fn is_submodules(&self, dot_git: &Path) -> bool {
        let (scope, view) = (&self.state.scope, View::default());
        let git_dir = disk::read(dot_git).and_then(|it| git_dir_named(dot_git, &it.bytes, view));
        let is_modules = |holder: &Path| {
            is_named(holder, &["modules"])
                && holder.parent().is_some_and(|owner| scope.is_git_dir(owner, view))
        };
        dot_git.parent() != Some(scope.trees[0].as_path())
            && git_dir.is_some_and(|it| common_dir(&it) == it && it.ancestors().any(is_modules))
    }

    /// Linked worktrees use a directory's config and hooks even if it has no `HEAD`, by which those
    /// are known for what they are.
    pub(super) fn keep_head_for_worktrees(&self, path: &Path) -> Result {
        let scope = &self.state.scope;
        let Some(git_dir) = path.parent().filter(|_| is_named(path, &["HEAD"])) else {
            return Ok(());
        };
        if is_named(git_dir, &[".git"])
            || scope.tree_of(path).is_none()
            || scope.is_lifted(path, path)
            || !may_have_worktrees(git_dir)
        {
            return Ok(());
        }
        Err(Denial::new(path, path, "linked worktrees use the config and hooks that are beside it"))
    }

    /// Notes each repository whose tips a change to `path` could move.
    pub(super) fn note_repository(&mut self, path: &Path) {
        for (entry, git_dir) in path.ancestors().zip(path.ancestors().skip(1)) {
            if is_named(entry, &HOLD_TIPS)
                && common_dir(git_dir) == git_dir
                && self.state.scope.is_git_dir(git_dir, self.view)
            {
                match self.is_users_repository(git_dir) {
                    true => self.effects.changed_repositories.insert(git_dir.to_owned()),
                    false => self.effects.new_repositories.insert(git_dir.to_owned()),
                };
            }
        }
    }

    pub(super) fn admit_config(&mut self, path: &Path, new: Arrival<'_>, rule: &Finding) -> Result {
        let git_dir = path.parent().unwrap_or(path);
        match new {
            // libgit2 starts with an empty one.
            Arrival::Unwritten if !self.is_own(git_dir) => return Err(refusal(path, rule)),
            Arrival::Unwritten | Arrival::Exclusive => {
                self.effects.needs_contents = true;
                return Ok(());
            }
            _ => {}
        }
        let unreadable = || refusal(path, rule).detail("it cannot be read as a git config");
        let new = self.contents(new).and_then(|it| settings(&it.bytes)).ok_or_else(unreadable)?;
        // One that a move or a new `HEAD` turns into a config was never judged.
        let old = match disk::kind(path) {
            Some(_) if self.view.new.is_some_and(|(made, _)| made == path) => {
                disk::read(path).and_then(|it| settings(&it.bytes)).ok_or_else(unreadable)?
            }
            _ => Vec::new(),
        };

        let common_dir = common_dir(git_dir);
        let is_own = !self.is_users_repository(common_dir);
        let work_trees = RefCell::new(Vec::new());
        let (scope, view) = (&self.state.scope, self.view);
        let is_inert = |setting: &Setting| {
            classify::is_inert_setting(setting, |named| {
                let top = work_tree_that_points_back(git_dir, layout::path_of(named), view)
                    .filter(|top| scope.tree_of(top).is_some() && *top != scope.trees[0]);
                top.map(|top| work_trees.borrow_mut().push(top)).is_some()
            })
        };
        let objection = if is_own {
            config_change::objection(&old, &new, None, is_inert)
        } else {
            let (recorded, now) = (&*self.state.histories.recorded(common_dir), OnceCell::new());
            let users = Users {
                settings: &recorded.settings,
                had_branch: &|name| recorded.refs.has_branch(name),
                has_branch: &|name| now.get_or_init(|| Refs::read(common_dir)).has_branch(name),
            };
            config_change::objection(&old, &new, Some(&users), is_inert)
        };
        self.effects.pinned.extend(work_trees.into_inner());
        objection.map_or(Ok(()), |detail| Err(refusal(path, rule).detail(detail)))
    }

    /// For a `.git` file, and for `commondir`.
    pub(super) fn admit_pointer(
        &mut self,
        path: &Path,
        new: Arrival<'_>,
        rule: &Finding,
    ) -> Result {
        let directory = path.parent().unwrap_or(path);
        let is_commondir = rule.danger.class == Class::CommonDir;
        let is_in_place = match is_commondir {
            true => {
                common_dir(directory) != directory
                    && self.state.scope.is_git_dir(common_dir(directory), self.view)
            }
            // A checkout there would write among the hooks.
            false => !self.state.scope.is_git_dir(directory, self.view),
        };
        if is_in_place && matches!(new, Arrival::Unwritten | Arrival::Exclusive) {
            self.effects.needs_contents = true;
            return Ok(());
        }
        let text = self.contents(new).filter(|_| is_in_place);
        let text = text.ok_or_else(|| refusal(path, rule))?.bytes;
        let is_harmless = match is_commondir {
            true => classify::is_plain_commondir(&text),
            false => text.is_empty() || self.admit_git_dir_named(path, &text),
        };
        if !is_harmless {
            return Err(
                refusal(path, rule).detail("it must lead straight to a directory in the workspace")
            );
        }
        self.effects.own.insert(path.to_owned());
        Ok(())
    }

    fn admit_git_dir_named(&mut self, dot_git: &Path, text: &[u8]) -> bool {
        let Some(git_dir) = git_dir_named(dot_git, text, self.view) else { return false };
        // Git writes the pointer before it makes the directory. What completes that is judged then.
        let is_guarded = self.state.scope.tree_of(&git_dir).is_some();
        // What is beside it was judged as no part of the user's repository, with its installed hooks.
        let was_judged_so = disk::is_alone(dot_git)
            || dot_git.parent().is_some_and(|top| self.view.is_moved(top))
            || !self.is_users_repository(common_dir(&git_dir))
            || disk::read(dot_git).is_some_and(|old| {
                git_dir_named(dot_git, &old.bytes, self.view).as_ref() == Some(&git_dir)
            });
        self.effects.pinned.push(git_dir);
        is_guarded && was_judged_so
    }

    fn is_users_repository(&mut self, git_dir: &Path) -> bool {
        let scope = &self.state.scope;
        // A command can take the `HEAD` of one away for a while.
        let exists = scope.is_git_dir(git_dir, View::default())
            || scope.named(&git_dir.join("config")).is_some();
        exists && !self.is_own(git_dir)
    }

    fn is_own(&mut self, git_dir: &Path) -> bool {
        self.view.is_moved(git_dir) || self.state.made.has(git_dir)
    }
}

/// `X` for `X/worktrees/NAME`, which is all that a command can make `commondir` say.
fn common_dir(git_dir: &Path) -> &Path {
    let holder = git_dir.parent().filter(|parent| is_named(parent, &["worktrees"]));
    holder.and_then(Path::parent).unwrap_or(git_dir)
}

/// True too if it cannot be known.
fn may_have_worktrees(git_dir: &Path) -> bool {
    let is_absent = |error: io::Error| {
        matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    };
    match git_dir.join("worktrees").read_dir() {
        Ok(mut entries) => entries.any(|entry| {
            !entry
                .and_then(|it| it.path().join("commondir").symlink_metadata())
                .is_err_and(is_absent)
        }),
        Err(error) => !is_absent(error),
    }
}

fn settings(text: &[u8]) -> Option<Vec<Setting>> {
    // The next run must be able to read it.
    let is_small = text.len() as u64 <= MAX_TEXT_BYTES;
    is_small.then(|| config::parse(text))?.filter(|settings| settings.len() <= MAX_SETTINGS)
}

fn git_dir_named(dot_git: &Path, text: &[u8], view: View<'_>) -> Option<PathBuf> {
    let named = text.strip_suffix(b"\n").unwrap_or(text).strip_prefix(b"gitdir: ")?;
    // Git ends the path at these, so it would name another directory.
    if named.iter().any(|byte| matches!(byte, b'\0' | b'\n' | b'\r')) {
        return None;
    }
    view.directory_named(dot_git.parent()?, layout::path_of(named))
}

/// A submodule's `core.worktree` names the directory whose `.git` file names it.
fn work_tree_that_points_back(git_dir: &Path, named: &Path, view: View<'_>) -> Option<PathBuf> {
    let top = view.directory_named(git_dir, named)?;
    let dot_git = top.join(".git");
    let text = disk::read(&view.source(&dot_git))?.bytes;
    (git_dir_named(&dot_git, &text, view)? == git_dir).then_some(top)
}
