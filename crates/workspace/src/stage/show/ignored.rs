//! Which paths the workspace's repositories ignore. Only the host's ignore files count, so that a
//! command cannot keep a file from review by ignoring it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::text::MAX_TEXT_BYTES;
use crate::git::{self, layout};
use crate::ignore::Patterns;
use crate::stage::Change;
use crate::stage::compare::Comparison;
use crate::stage::git_index::{self, Index};
use crate::stage::tree::Kind;

pub(super) struct Ignored<'a> {
    comparison: &'a Comparison,
    /// By the directory that they apply to.
    patterns: HashMap<&'a Path, Patterns>,
    /// What the host or the stage tracks, by the work tree's absolute path and relative to it.
    tracked: HashMap<PathBuf, HashSet<PathBuf>>,
}

impl<'a> Ignored<'a> {
    pub fn new(comparison: &'a Comparison) -> Self {
        Self { comparison, patterns: HashMap::new(), tracked: HashMap::new() }
    }

    /// The outermost ignored path that is or holds the change's, unless git tracks that.
    pub fn root_of(&mut self, change: &'a Change) -> Option<&'a Path> {
        let mut inwards: Vec<_> = change.path.ancestors().collect();
        inwards.pop();
        let root = inwards.into_iter().rev().find(|path| {
            self.matches(path, *path != change.path || change.kind() == Kind::Directory)
        })?;
        (!self.is_tracked(root, &change.path)).then_some(root)
    }

    /// The nearest directory with a pattern that matches decides, by the last such pattern.
    fn matches(&mut self, path: &'a Path, is_directory: bool) -> bool {
        let host = &self.comparison.host;
        for directory in path.ancestors().skip(1) {
            let patterns = self.patterns.entry(directory).or_insert_with(|| {
                let read = |name| host.read(&directory.join(name), MAX_TEXT_BYTES).ok().flatten();
                let files = [".git/info/exclude", ".gitignore"].into_iter().filter_map(read);
                Patterns::parse(files)
            });
            let inside = path.strip_prefix(directory).unwrap_or(path);
            if let Some(is_ignored) = patterns.ignore(inside, is_directory) {
                return is_ignored;
            }
        }
        false
    }

    fn is_tracked(&mut self, root: &Path, path: &Path) -> bool {
        let Comparison { host, upper, .. } = self.comparison;
        let root = host.path().join(root);
        let Some(top) = root.parent().and_then(layout::enclosing_worktree) else { return false };
        let tracked = self.tracked.entry(top.to_owned()).or_insert_with(|| {
            let staged = top.strip_prefix(host.path()).ok();
            let staged = staged.and_then(|top| Index::read(upper, &top.join(".git/index")));
            let paths = index_of(top).into_iter().chain(staged).flat_map(|index| index.paths);
            paths.map(|path| layout::path_of(&path).to_owned()).collect()
        });
        host.path().join(path).strip_prefix(top).is_ok_and(|path| tracked.contains(path))
    }
}

/// The host's index for the work tree at this absolute path.
pub(super) fn index_of(top: &Path) -> Option<Index> {
    let git_dir = layout::git_dir(&top.join(".git"))?;
    Index::parse(&git::read(&git_dir.join("index"), git_index::MAX_BYTES)?)
}
