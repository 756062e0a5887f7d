//! The contents that a user's repositories held at a path, before any command changed them.

mod ledger;
mod versions;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::ledger::{Ledger, Run};
pub(crate) use self::versions::Version;
use self::versions::Versions;
use crate::classify::Kind;
use crate::disk;
use crate::git::config::{Config, EVERY_INCLUDE, Setting};
use crate::git::layout;
use crate::git::refs::Refs;
use crate::settings::caller::Caller;

/// A workspace's repositories, each by the real path of its common directory. One is read when it is
/// first asked about or changed, which is as good as at the start, since only the host has touched it.
pub(crate) struct Histories {
    workspace: PathBuf,
    home: PathBuf,
    ledgers: PathBuf,
    recorded: BTreeMap<PathBuf, Recorded>,
    /// Those whose tips commands may have moved.
    changing: BTreeMap<PathBuf, Option<Run>>,
}

/// A repository before commands changed it.
pub(crate) struct Recorded {
    pub refs: Refs,
    pub settings: Vec<Setting>,
    versions: Versions,
}

impl Histories {
    pub fn new(workspace: &Path, caller: &Caller) -> Self {
        Self {
            workspace: workspace.to_owned(),
            home: caller.home.clone(),
            ledgers: caller.state_directory().join("tips"),
            recorded: BTreeMap::new(),
            changing: BTreeMap::new(),
        }
    }

    /// Whether the user has this at `path`, in the repository that holds it. A clone that a command
    /// made has no history of its own, so the workspace's repository is asked too.
    pub fn has(&mut self, path: &Path, version: &Version) -> bool {
        self.ask(path, Some(version))
    }

    /// Whether the user has anything at `path`.
    pub fn has_any(&mut self, path: &Path) -> bool {
        self.ask(path, None)
    }

    /// Whether the user has `top` and all that is beneath it. A symlink never counts, since nothing is
    /// known of what it leads to.
    pub fn has_all(&mut self, top: &Path) -> bool {
        disk::tree(top).is_ok_and(|entries| {
            entries.iter().all(|(path, kind)| {
                *kind != Kind::Symlink
                    && Version::at(path, *kind).is_some_and(|it| self.has(path, &it))
            })
        })
    }

    pub fn recorded(&mut self, common_dir: &Path) -> &mut Recorded {
        self.recorded.entry(common_dir.to_owned()).or_insert_with(|| {
            let refs = Refs::read(common_dir);
            let marks = Ledger::of(&self.ledgers, common_dir).marks(&refs);
            let mut config = Config::default();
            // What was read before an error still counts, and git uses no such config.
            let _ = config.add(&common_dir.join("config"), &self.home, EVERY_INCLUDE);
            Recorded { refs, settings: config.settings, versions: Versions::new(marks) }
        })
    }

    /// Call it before a command changes the refs or the config of one of the user's repositories.
    pub fn will_change(&mut self, common_dir: &Path) {
        if !self.changing.contains_key(common_dir) {
            self.recorded.remove(common_dir);
            self.recorded(common_dir);
            let run = Ledger::of(&self.ledgers, common_dir).begin(&self.recorded[common_dir].refs);
            self.changing.insert(common_dir.to_owned(), run.ok());
        }
    }

    /// Call it before a command makes a repository, none of whose tips is then the user's.
    pub fn will_make(&mut self, common_dir: &Path) {
        if !self.changing.contains_key(common_dir) {
            let _ = Ledger::of(&self.ledgers, common_dir).distrust();
            // The change may yet fail, and leave one of the user's there with its remotes.
            self.recorded(common_dir).versions = Versions::default();
            self.changing.insert(common_dir.to_owned(), None);
        }
    }

    /// Call it once no command runs. If it never is, the next run distrusts every tip that is new.
    pub fn finish(&mut self) {
        // The doubt that a killed run left would otherwise cover all that the user commits from now on.
        let in_doubt =
            self.recorded.keys().filter(|it| Ledger::of(&self.ledgers, it).is_in_doubt());
        for common_dir in in_doubt.cloned().collect::<Vec<_>>() {
            self.will_change(&common_dir);
        }
        self.recorded.clear();
        for (common_dir, run) in std::mem::take(&mut self.changing) {
            let ledger = Ledger::of(&self.ledgers, &common_dir);
            if common_dir.try_exists().is_ok_and(|exists| !exists) {
                ledger.remove();
            } else if let Some(run) = run {
                let _ = ledger.end(run, &Refs::read(&common_dir));
            }
        }
    }

    fn ask(&mut self, path: &Path, version: Option<&Version>) -> bool {
        let Some((top, relative)) = work_tree_of(path) else { return false };
        let mut repositories: Vec<_> =
            [top, &self.workspace].into_iter().filter_map(common_dir_of).collect();
        repositories.dedup();
        repositories.iter().any(|it| self.recorded(it).versions.has(it, relative, version))
    }
}

impl std::fmt::Debug for Histories {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(self.recorded.keys()).finish()
    }
}

/// The top of the nearest work tree above `path`, and `path` from there.
pub(crate) fn work_tree_of(path: &Path) -> Option<(&Path, &Path)> {
    let top = path.ancestors().skip(1).find(|top| top.join(".git").symlink_metadata().is_ok())?;
    Some((top, path.strip_prefix(top).ok()?))
}

pub(crate) fn common_dir_of(work_tree: &Path) -> Option<PathBuf> {
    layout::common_dir(&layout::git_dir(&work_tree.join(".git"))?).canonicalize().ok()
}
