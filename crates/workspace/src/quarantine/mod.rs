//! Quarantines the protected names that a command created, by renaming them, on hosts with no broker.
//!
//! No mount can protect a name that does not exist yet, and a placeholder file would break `git add`.

mod new_repository;
mod remade;
mod rename;
mod restore;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fumehood_sandbox::Plan;
use rustix::io::Errno;

use self::remade::Originals;
pub use self::restore::{RestoreError, list, restore};
use crate::git::layout;
use crate::history::{self, Histories};
use crate::settings::caller::Caller;
use crate::survey::Survey;

/// A running command can make a directory unreadable again and again. The last check, after all
/// commands have ended, has no such race.
const MAX_PASSES: usize = 32;

/// Checks a sandbox's writable paths for protected names that were not there at the start.
#[derive(Debug)]
pub struct Quarantine {
    plan: Arc<Plan>,
    survey: Option<Survey>,
    /// The `.git` entries and bare repositories made since the start. No mount protects them, so
    /// they are checked every time.
    new_dot_gits: BTreeSet<PathBuf>,
    new_bare: BTreeSet<PathBuf>,
    /// Symlinks that no mount holds in place, and their targets at the start.
    symlinks: BTreeMap<PathBuf, PathBuf>,
    originals: Originals,
    histories: Option<Histories>,
    /// New start-up files that hold only what the user committed. They too are checked every time.
    committed: BTreeSet<PathBuf>,
    lifted: Vec<PathBuf>,
}

/// Something that a check did, or failed to do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a new action must not go unreported")]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Action {
    /// A protected name was renamed.
    Quarantined { from: PathBuf, to: PathBuf },
    /// A new repository's config lost these `keys`. The whole file is now at `original`.
    ConfigCleaned { path: PathBuf, keys: Vec<String>, original: PathBuf },
    /// A protected name is still in place.
    Failed { path: PathBuf, cause: String },
}

/// One check. It changes only what commands can write.
struct Check<'a> {
    plan: &'a Plan,
    /// Paths that the plan protects, but whose mounts went when the host removed them.
    unmounted: BTreeSet<PathBuf>,
    lifted: &'a [PathBuf],
    actions: Vec<Action>,
}

impl Quarantine {
    /// `survey` is the workspace's, if the sandbox has one and no guard. `lifted` are the real paths
    /// that the user made writable by name.
    pub fn new(
        plan: Arc<Plan>,
        survey: Option<Survey>,
        caller: &Caller,
        lifted: Vec<PathBuf>,
    ) -> Self {
        let symlinks = plan
            .replaceable_symlinks()
            .filter_map(|symlink| Some((symlink.to_owned(), symlink.read_link().ok()?)))
            .collect();
        let originals =
            survey.as_ref().map(|survey| Originals::new(survey, &plan)).unwrap_or_default();
        let histories = survey.as_ref().map(|survey| {
            let mut histories = Histories::new(&survey.search.top, caller);
            // Nothing says when a command moves a tip.
            for git_dir in &survey.git_dirs {
                if layout::common_dir(git_dir) == *git_dir && plan.writes_through(git_dir) {
                    histories.will_change(git_dir);
                }
            }
            histories
        });
        let (new_dot_gits, new_bare, committed) = Default::default();
        Self {
            plan,
            survey,
            new_dot_gits,
            new_bare,
            symlinks,
            originals,
            histories,
            committed,
            lifted,
        }
    }

    /// Call it after the last check. It records the tips that commands moved.
    pub fn finish(&mut self) {
        if let Some(histories) = &mut self.histories {
            histories.finish();
        }
    }

    /// Whether there is anything for [`Self::note_removals`] to look at.
    pub fn has_originals(&self) -> bool {
        !self.originals.is_empty()
    }

    /// Call it several times a second while commands run. A protected file that is gone at two calls
    /// in a row was removed, not saved, so a check quarantines whatever else takes its name.
    pub fn note_removals(&mut self) {
        self.originals.note_removals();
    }

    /// Quarantines what has been created since the last check.
    pub fn check(&mut self) -> Vec<Action> {
        let plan = Arc::clone(&self.plan);
        let remade = self.originals.remade();
        if let Some(survey) = &mut self.survey {
            for git_dir in self.originals.remade_git_dirs() {
                survey.git_dirs.remove(git_dir);
                if survey.dot_gits.remove(git_dir) {
                    self.new_dot_gits.insert(git_dir.clone());
                }
            }
        }
        let unmounted = remade.iter().chain(self.originals.remade_git_dirs()).cloned().collect();
        let lifted = self.lifted.clone();
        let mut check = Check { plan: &plan, unmounted, lifted: &lifted, actions: Vec::new() };
        let mut changed = std::mem::take(&mut self.committed);
        changed.extend(remade.into_iter().filter(|path| !self.symlinks.contains_key(path)));
        for (symlink, target) in &self.symlinks {
            check.restore_symlink(symlink, target);
        }
        for path in plan.absent_protected_paths() {
            check.quarantine_if_present(path);
        }
        self.search_workspace(&mut check);
        // Only now is it known which repositories are new.
        for path in changed {
            self.quarantine_unless_committed(&mut check, path);
        }
        self.clean_new_repositories(&mut check);
        check.actions
    }

    /// The name in this real path that a check would quarantine, and why.
    pub fn would_quarantine(&self, path: &Path) -> Option<(PathBuf, &'static str)> {
        let survey = self.survey.as_ref()?;
        survey.start_up_name_in(path).filter(|(name, _)| {
            !survey.start_up_files.contains(name) && !self.lifted.contains(name)
        })
    }

    fn quarantine_unless_committed(&mut self, check: &mut Check<'_>, top: PathBuf) {
        if self.histories.as_mut().is_some_and(|histories| histories.has_all(&top)) {
            self.committed.insert(top);
        } else {
            check.quarantine(&top);
        }
    }

    /// Quarantines new start-up files, and notes new repositories.
    fn search_workspace(&mut self, check: &mut Check<'_>) {
        for _ in 0..MAX_PASSES {
            let Some(survey) = &mut self.survey else { return };
            let mut found = survey.search.pass();
            found.start_up_files.retain(|(path, _)| !survey.start_up_files.contains(path));
            self.new_dot_gits
                .extend(found.dot_gits.into_iter().filter(|path| !survey.dot_gits.contains(path)));
            self.new_bare
                .extend(found.bare.into_iter().filter(|path| !survey.git_dirs.contains(path)));
            self.distrust_new_repositories();
            for (path, _) in found.start_up_files {
                self.quarantine_unless_committed(check, path);
            }

            let mut has_more_to_search = false;
            for (directory, errno) in &found.unlisted {
                if matches!(*errno, Errno::NAMETOOLONG | Errno::MFILE) {
                    check.fail(directory, &(*errno).into());
                } else {
                    has_more_to_search |= check.restore_access(directory);
                }
            }
            if !has_more_to_search {
                return;
            }
        }
    }

    fn distrust_new_repositories(&mut self) {
        let Some(histories) = &mut self.histories else { return };
        let work_trees = self.new_dot_gits.iter().filter_map(|dot_git| dot_git.parent());
        for common_dir in work_trees.filter_map(history::common_dir_of) {
            histories.will_make(&common_dir);
        }
    }

    fn clean_new_repositories(&mut self, check: &mut Check<'_>) {
        let Some(survey) = &self.survey else { return };
        self.new_dot_gits.retain(|dot_git| check.clean_dot_git(dot_git, survey));
        // The search leaves out directories such as `target`, but git follows a gitlink into them.
        let mut pending = Vec::from_iter(survey.dot_gits.iter().chain(&self.new_dot_gits).cloned());
        while let Some(dot_git) = pending.pop() {
            let linked = layout::linked_dot_gits(&dot_git, |directory| {
                check.restore_access(directory);
            });
            for linked in linked {
                let is_known =
                    survey.dot_gits.contains(&linked) || self.new_dot_gits.contains(&linked);
                if !is_known && check.can_change(&linked) && check.clean_dot_git(&linked, survey) {
                    self.new_dot_gits.insert(linked.clone());
                    pending.push(linked);
                }
            }
        }
        self.new_bare.retain(|git_dir| git_dir.join("HEAD").symlink_metadata().is_ok());
        for git_dir in &self.new_bare {
            check.clean_repository(git_dir, &survey.git_dirs);
        }
        // An old repository can gain submodules and linked worktrees.
        for git_dir in &survey.git_dirs {
            check.restore_access(git_dir);
            for nested in layout::nested_git_dirs(git_dir) {
                if !survey.git_dirs.contains(&nested) {
                    check.clean_git_dir(&nested);
                }
            }
        }
    }
}
