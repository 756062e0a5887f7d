//! The exceptions for files that the host runs: contents that the user has, and new directories.

use std::ops::Bound::{Included, Unbounded};
use std::path::Path;

use super::arrive::Arrival;
use super::judge::{Judge, Result, list, refusal};
use crate::classify::{self, Class, Finding, FirstUse, Kind};
use crate::disk;
use crate::git::{self, layout};
use crate::history::{self, Version};
use crate::nofollow::real_path;

const NOT_THE_USERS: &str = "none of your own commits has these contents there";

impl Judge<'_> {
    /// Whether the rule is for a start-up file that its tool will not use unasked, since it is in a
    /// clone or scaffold that a command made.
    pub(super) fn is_in_new_directory(&mut self, rule: &Finding) -> bool {
        let Some((directory, first_use)) = classify::first_use(&rule.at) else { return false };
        // The tool may trust a directory by its path, whoever has made it again.
        let mut removed = self.state.removed.range::<Path, _>((Included(&*rule.at), Unbounded));
        if self.state.scope.start_up_at_start.contains(&rule.at)
            || self.state.scope.named(&rule.at).is_some()
            || removed.next().is_some_and(|(path, _)| path.starts_with(&rule.at))
        {
            return false;
        }
        let source = self.view.source(directory);
        if !self.view.is_moved(directory) && !self.state.made.has(&source) {
            return false;
        }
        let workspace = self.state.scope.trees[0].clone();
        let mut is_own_repository =
            || history::common_dir_of(&source).is_some_and(|it| self.state.made.has(&it));
        match first_use {
            FirstUse::Asks => true,
            FirstUse::FoundBy(program) if is_installed(program, &workspace) => false,
            FirstUse::Installed | FirstUse::FoundBy(_) => {
                disk::kind(&source.join(".git")).is_none() || is_own_repository()
            }
            FirstUse::AsksForEachRepository => is_own_repository(),
            FirstUse::Unasked => false,
        }
    }

    /// The same, and the user is told of the file at the end.
    pub(super) fn admit_to_new_directory(&mut self, rule: &Finding) -> bool {
        let is_admitted = self.is_in_new_directory(rule);
        if is_admitted {
            self.effects.admitted.push(rule.at.clone());
        }
        is_admitted
    }

    pub(super) fn admit_if_users(
        &mut self,
        path: &Path,
        arrival: Arrival<'_>,
        rule: &Finding,
    ) -> Result {
        let version = match arrival {
            // Git would go on after a refusal at this point, and exit 0 with a wrong tree.
            Arrival::Exclusive
                if is_being_checked_out(path)
                    || self.state.removed.contains_key(path)
                    || self.state.histories.has_any(path) =>
            {
                self.effects.needs_contents = true;
                return Ok(());
            }
            Arrival::Directory if self.may_hold_work(path, rule) => return Ok(()),
            Arrival::Directory => Some(Version::Directory),
            Arrival::Symlink(text) => Some(Version::Symlink(text.to_owned())),
            _ => self.contents(arrival).map(Version::File),
        };
        match version {
            Some(version) if self.is_users(path, &version) => match version {
                Version::Symlink(text) => self.guard_target(path, &text, rule),
                _ => Ok(()),
            },
            Some(Version::File(_)) => Err(refusal(path, rule).detail(NOT_THE_USERS)),
            _ => Err(refusal(path, rule)),
        }
    }

    fn is_users(&mut self, path: &Path, version: &Version) -> bool {
        let was_there = |removed: &Version| match (removed, version) {
            (Version::File(was), Version::File(is)) => {
                was.bytes == is.bytes && (was.mode & 0o111 != 0 || is.mode & 0o111 == 0)
            }
            _ => removed == version,
        };
        self.state.removed.get(path).is_some_and(|all| all.iter().any(was_there))
            || self.state.histories.has(path, version)
    }

    /// `.claude` must be made before its `worktrees`.
    fn may_hold_work(&self, path: &Path, rule: &Finding) -> bool {
        rule.danger.class == Class::StartUp
            && self
                .state
                .scope
                .rules(&path.join("worktrees"), Kind::Directory, self.view)
                .is_empty()
    }

    /// The host runs what a symlink leads to, so that must be the user's too, and stay so.
    fn guard_target(&mut self, symlink: &Path, text: &Path, rule: &Finding) -> Result {
        let written = symlink.with_file_name("").join(text);
        let mut way = Vec::new();
        let target = real_path(&written, &mut way);
        let scope = &self.state.scope;
        way.retain(|path| scope.tree_of(path).is_some() && scope.named(path).is_none());
        let mut entries: Vec<_> = way.into_iter().map(|path| (path, Kind::Symlink)).collect();
        if scope.tree_of(&target).is_some()
            && scope.named(&target).is_none()
            && disk::kind(&target).is_some()
        {
            entries.extend(list(&target)?);
        }
        for (path, kind) in entries {
            let version = match kind {
                Kind::Directory => continue,
                Kind::Symlink => Version::at(&path, kind),
                Kind::File => self.contents(Arrival::Existing(&path)).map(Version::File),
            };
            if !version.is_some_and(|version| self.is_users(&path, &version)) {
                let detail = format!("it leads to {path:?}, which is not as you committed it");
                return Err(refusal(symlink, rule).detail(detail));
            }
        }
        self.effects.named.push((written, rule.danger));
        Ok(())
    }
}

/// Whether one of the repository's hooks names this program.
fn is_installed(program: &str, work_tree: &Path) -> bool {
    let hooks = history::common_dir_of(work_tree).and_then(|it| it.join("hooks").read_dir().ok());
    hooks.into_iter().flatten().flatten().any(|hook| {
        let text = git::read(&hook.path(), git::MAX_TEXT_BYTES).unwrap_or_default();
        memchr::memmem::find(&text, program.as_bytes()).is_some()
    })
}

/// Git locks a work tree's index while it writes the files.
pub(super) fn is_being_checked_out(path: &Path) -> bool {
    let Some((top, relative)) = history::work_tree_of(path) else { return false };
    !relative.starts_with(".git")
        && layout::git_dir(&top.join(".git")).is_some_and(|it| it.join("index.lock").exists())
}
