//! Which files are hidden: key files, and the credentials in git's config.

use std::path::Path;

use fumehood_sandbox::Denial;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::judge::{Judge, Result, refusal};
use super::made::Stamp;
use super::start_up::is_being_checked_out;
use super::view::View;
use crate::classify::{self, Class, Finding, HAS_KEY, Kind};
use crate::disk;
use crate::git::index::{self, Tracked};
use crate::git::objects::{Id, Objects};
use crate::git::{config, layout};
use crate::history;

impl Judge<'_> {
    /// What commands read in place of this file, if it is hidden.
    pub(super) fn mask(&mut self, path: &Path) -> Option<Vec<u8>> {
        // Every read can come this way, so the names are looked at before the disk is.
        if !may_hide(self.state.scope.tree_of(path)?, path)
            && self.state.scope.named(path).is_none()
        {
            return None;
        }
        let kind = disk::kind(path)?;
        let rules = self.state.scope.rules(path, kind, View::default());
        match self.hidden(path, kind, &rules) {
            Some(_) => Some(Vec::new()),
            None => self.without_credentials(path, &rules),
        }
    }

    pub(super) fn keep_unchanged_if_hidden(
        &mut self,
        path: &Path,
        kind: Kind,
        rules: &[Finding],
    ) -> Result {
        if let Some(rule) = self.hidden(path, kind, rules) {
            return Err(refusal(path, &rule));
        }
        match self.without_credentials(path, rules) {
            Some(_) => Err(Denial::new(path, path, "it holds a credential")),
            None => Ok(()),
        }
    }

    /// The rule that hides the key file at `path`, which has these `rules`.
    pub(super) fn hidden(&mut self, path: &Path, kind: Kind, rules: &[Finding]) -> Option<Finding> {
        let rule = self.key_rule(path, kind, rules, View::default())?;
        let is_visible = self.is_commands_own(path)
            || (kind == Kind::File
                && rule.at == path
                && !self.state.scope.hidden_at_start.contains(path)
                && self.is_committed(path));
        (!is_visible).then_some(rule)
    }

    pub(super) fn would_be_hidden(&self, path: &Path, kind: Kind, view: View<'_>) -> bool {
        self.key_rule(path, kind, &self.state.scope.rules(path, kind, view), view).is_some()
    }

    /// Whether it matters who wrote the file.
    pub(super) fn may_be_hidden(&self, path: &Path, rules: &[Finding]) -> bool {
        rules.iter().any(|rule| matches!(rule.danger.class, Class::Key | Class::Config))
            || (path.file_name().and_then(classify::key_test).is_some() && self.is_searched(path))
    }

    fn key_rule(
        &self,
        path: &Path,
        kind: Kind,
        rules: &[Finding],
        view: View<'_>,
    ) -> Option<Finding> {
        let is_in_force = |at: &Path| self.is_searched(at) && !self.state.scope.is_shown(path, at);
        let mut by_name = rules.iter().filter(|rule| rule.danger.class == Class::Key);
        if let Some(rule) = by_name.rfind(|rule| is_in_force(&rule.at)) {
            return Some(rule.clone());
        }
        let test = classify::key_test(path.file_name()?)
            .filter(|_| kind == Kind::File && is_in_force(path))?;
        let danger = disk::read(&view.source(path)).map_or(Some(HAS_KEY), |it| test(&it.bytes))?;
        Some(Finding { at: path.to_owned(), danger, in_dependencies: false })
    }

    fn without_credentials(&mut self, path: &Path, rules: &[Finding]) -> Option<Vec<u8>> {
        let scope = &self.state.scope;
        let is_config = |rule: &Finding| {
            (rule.danger.class == Class::Config && !rule.in_dependencies)
                || scope.named(path).is_some_and(|danger| danger.class == Class::Config)
        };
        if !rules.iter().any(is_config) || scope.is_shown(path, path) {
            return None;
        }
        let copy = classify::without_credentials(&disk::read(path)?.bytes)?;
        (!self.is_commands_own(path)).then_some(copy)
    }

    /// Whether the next run's search would come to it.
    fn is_searched(&self, path: &Path) -> bool {
        let search = &self.state.scope.search;
        let above = path.parent().and_then(|parent| parent.strip_prefix(&search.top).ok());
        above.is_some_and(|above| {
            search.reaches(above.iter().count()) && above.iter().all(is_entered)
        })
    }

    fn is_commands_own(&mut self, path: &Path) -> bool {
        self.state.under_way.own.contains(path) || self.state.made.has(path)
    }

    /// A command can add any name to the index, but not contents that it has never seen.
    fn is_committed(&mut self, path: &Path) -> bool {
        let Some(stamp) = Stamp::of(path) else { return false };
        match self.state.committed.get(path) {
            Some((then, is_committed)) if *then == stamp => *is_committed,
            _ => {
                // The lock first, since git has written the index by the time that the lock is gone.
                let is_committed = (is_being_checked_out(path)
                    && is_among_objects(path) == Some(true))
                    || is_as_in_the_index(path) == Some(true);
                self.state.committed.insert(path.to_owned(), (stamp, is_committed));
                is_committed
            }
        }
    }
}

/// Whether the search for key files goes into a directory of this name.
pub(super) fn is_entered(name: &std::ffi::OsStr) -> bool {
    !classify::is_dependency_dir(name) && !name.eq_ignore_ascii_case(".git")
}

/// False for nearly every path that is not hidden.
pub(super) fn may_hide(tree: &Path, path: &Path) -> bool {
    let mut names = path.strip_prefix(tree).unwrap_or(path).iter().rev();
    let Some(name) = names.next() else { return false };
    classify::key(name, Kind::Symlink).is_some()
        || classify::key_test(name).is_some()
        || classify::is_named(path, &["config", "config.worktree"])
        || names.any(|above| classify::key(above, Kind::Directory).is_some())
}

/// For a file that git is writing, which the index does not list yet. It starts empty.
fn is_among_objects(path: &Path) -> Option<bool> {
    let bytes = disk::read(path)?.bytes;
    let mut objects = Objects::open(&history::common_dir_of(history::work_tree_of(path)?.0)?);
    let is_stored = |id_bytes| objects.read("blob", &Id::of("blob", &bytes, id_bytes)).is_some();
    Some(
        bytes.is_empty() || [Sha1::output_size(), Sha256::output_size()].into_iter().any(is_stored),
    )
}

fn is_as_in_the_index(path: &Path) -> Option<bool> {
    let (top, relative) = history::work_tree_of(path)?;
    let git_dir = layout::git_dir(&top.join(".git"))?;
    let text =
        crate::git::read(&layout::common_dir(&git_dir).join("config"), crate::git::MAX_TEXT_BYTES)?;
    let settings = config::parse(&text)?;
    let format = settings.iter().rfind(|setting| setting.is("extensions", "objectformat"));
    let name = relative.as_os_str().as_encoded_bytes();
    let format = format.map_or(&[][..], |format| &format.value);
    let tracked = index::look_up(&git_dir, top, format, [name].into_iter());
    Some(*tracked.get(name)? == Tracked::Unchanged)
}
