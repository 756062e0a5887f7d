//! The rules that a path has in this workspace: the classifier's and the survey's, less those lifted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::Metadata;
use std::ops::Bound::{Included, Unbounded};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

use super::view::View;
use crate::classify::{Class, Classifier, Danger, Finding, Kind, fold_path};
use crate::disk;
use crate::git::layout;
use crate::nofollow::real_path;
use crate::survey::{Search, Survey};

/// The real paths that the user granted by name. They need not exist.
#[derive(Clone, Debug, Default)]
#[expect(clippy::exhaustive_structs, reason = "the hood fills in each")]
pub struct Grants {
    /// One that is at or beneath a protected or hidden path lifts that rule.
    pub write: Vec<PathBuf>,
    /// One that is at or beneath a hidden path shows it.
    pub read: Vec<PathBuf>,
}

#[derive(Debug)]
pub(super) struct Scope {
    /// The workspace, and then its git directory if that is elsewhere.
    pub trees: Vec<PathBuf>,
    pub search: Search,
    pub hidden_at_start: HashSet<PathBuf>,
    pub start_up_at_start: HashSet<PathBuf>,
    pub relative_hooks: Vec<PathBuf>,
    grants: Grants,
    /// What only a config or a symlink makes dangerous, by its folded path.
    named: BTreeMap<PathBuf, (PathBuf, Danger)>,
    /// Folded paths to which no symlink may come to lead.
    pinned: BTreeSet<PathBuf>,
    /// The guarded files that have other names, by device and inode. Few runs need them.
    linked: Option<HashMap<(u64, u64), PathBuf>>,
}

impl Scope {
    pub fn new(survey: Survey, grants: Grants, rules: &mut Vec<Rule>) -> Self {
        let top = &survey.search.top;
        let hidden = rules.iter().filter(|rule| rule.access == Access::Hide);
        let mut this = Self {
            trees: [top.clone()].into_iter().chain(layout::outside_git_dir(top)).collect(),
            search: survey.search,
            hidden_at_start: hidden.map(|rule| rule.path.clone()).collect(),
            start_up_at_start: survey.start_up_files,
            relative_hooks: survey.relative_hooks,
            grants,
            named: BTreeMap::new(),
            pinned: BTreeSet::new(),
            linked: None,
        };
        rules.retain(|rule| rule.access != Access::Protect);
        for (path, danger) in survey.named {
            let real = this.name(&path, danger);
            if this.tree_of(&real).is_none() {
                rules.push(Rule::preset(Access::Protect, real, danger.because));
            }
        }
        for work_tree in survey.named_work_trees {
            this.pin(&real_path(&work_tree, &mut Vec::new()));
        }
        this
    }

    /// Guards where `path` leads, which it returns, and the symlinks on the way.
    pub fn name(&mut self, path: &Path, danger: Danger) -> PathBuf {
        let mut way = Vec::new();
        let real = real_path(path, &mut way);
        for path in way.into_iter().chain([real.clone()]) {
            let folded = fold_path(&path);
            self.pinned.extend(folded.parent().map(Path::to_owned));
            self.named.entry(folded).or_insert((path, danger));
        }
        real
    }

    pub fn pin(&mut self, directory: &Path) {
        self.pinned.insert(fold_path(directory));
    }

    /// Whether a symlink at `path` would lead a guarded path elsewhere.
    pub fn is_pinned(&self, path: &Path) -> bool {
        let folded = fold_path(path);
        let next = self.pinned.range::<Path, _>((Included(&*folded), Unbounded)).next();
        next.is_some_and(|next| next.starts_with(&folded)) && !self.is_lifted(path, path)
    }

    pub fn named(&self, path: &Path) -> Option<Danger> {
        self.named.get(&fold_path(path)).map(|(_, danger)| *danger)
    }

    pub fn tree_of(&self, path: &Path) -> Option<&Path> {
        self.trees.iter().map(PathBuf::as_path).find(|tree| path.starts_with(tree))
    }

    pub fn is_git_dir(&self, directory: &Path, view: View<'_>) -> bool {
        self.tree_of(directory).is_some()
            && Classifier::on_disk(&|path| view.exists(path), &[]).is_git_dir(directory)
    }

    /// The rules in force for `path`, each with an absolute path.
    pub fn rules(&self, path: &Path, kind: Kind, view: View<'_>) -> Vec<Finding> {
        let Some(tree) = self.tree_of(path) else { return Vec::new() };
        let exists = |relative: &Path| view.exists(&tree.join(relative));
        let relative = path.strip_prefix(tree).unwrap_or(path);
        let mut found = Classifier::on_disk(&exists, &self.relative_hooks).classify(relative, kind);
        found.retain(|it| {
            !(it.in_dependencies && matches!(it.danger.class, Class::Key | Class::StartUp))
        });
        for finding in &mut found {
            finding.at = disk::join(tree, &finding.at);
        }
        for (at, danger) in fold_path(path).ancestors().filter_map(|at| self.named.get(at)) {
            // What is not git's own file has no harmless contents but those that the user has.
            let class = if danger.class == Class::StartUp { Class::StartUp } else { Class::Hook };
            let is_covered = found.iter().any(|finding| match finding.danger.class {
                _ if finding.at != *at => false,
                Class::Key | Class::GitMarker => false,
                Class::StartUp => class == Class::StartUp,
                _ => true,
            });
            if !is_covered {
                let danger = Danger { class, ..*danger };
                found.push(Finding { at: at.clone(), danger, in_dependencies: false });
            }
        }
        // A directory on the way to a grant must be made first.
        let leads_to_a_grant =
            || kind == Kind::Directory && self.grants.write.iter().any(|it| it.starts_with(path));
        found.retain(|finding| {
            !self.is_lifted(path, &finding.at)
                && (finding.danger.class == Class::Key || !leads_to_a_grant())
        });
        found
    }

    pub fn is_lifted(&self, path: &Path, rule: &Path) -> bool {
        is_granted(&self.grants.write, path, rule)
    }

    pub fn is_shown(&self, path: &Path, rule: &Path) -> bool {
        is_granted(&self.grants.read, path, rule) || self.is_lifted(path, rule)
    }

    /// The guarded path that is another name for `file`, which is at `path`.
    pub fn other_name(&mut self, path: &Path, file: &Metadata) -> Option<PathBuf> {
        let if_linked = |file: &Metadata| {
            (file.is_file() && file.nlink() > 1).then(|| (file.dev(), file.ino()))
        };
        let identity = |path: &Path| if_linked(&path.symlink_metadata().ok()?);
        let wanted = if_linked(file)?;
        let linked = self.linked.get_or_insert_with(|| {
            let named = self.named.values().map(|(path, _)| path);
            let tops = named.chain(&self.start_up_at_start).chain(&self.hidden_at_start);
            let files = tops.filter_map(|top| disk::tree(top).ok()).flatten();
            files.filter_map(|(path, _)| Some((identity(&path)?, path))).collect()
        });
        linked.get(&wanted).filter(|it| *it != path && identity(it) == Some(wanted)).cloned()
    }
}

impl Grants {
    /// The real path of a write grant that is in the workspace and does not exist yet. `None` too if a
    /// symlink in the workspace leads to it, which a command could have made.
    pub fn absent_in(workspace: &Path, path: &Path) -> Option<PathBuf> {
        let mut way = Vec::new();
        let real = real_path(path, &mut way);
        let is_absent = real.try_exists().is_ok_and(|exists| !exists);
        let is_direct = !way.iter().any(|symlink| symlink.starts_with(workspace));
        (is_absent && is_direct && real.starts_with(workspace)).then_some(real)
    }
}

fn is_granted(grants: &[PathBuf], path: &Path, rule: &Path) -> bool {
    grants.iter().any(|grant| grant.starts_with(rule) && path.starts_with(grant))
}
