//! Keeps a repository that a command created, without its hooks or any config key that runs a program.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::rename::is_quarantined;
use super::{Action, Check};
use crate::classify::{self, Class, GIT_DIR_ENTRIES};
use crate::git::{self, config, layout};
use crate::survey::Survey;

impl Check<'_> {
    /// Cleans the repository that a new `.git` stands for. Returns whether the `.git` is still there.
    pub(super) fn clean_dot_git(&mut self, dot_git: &Path, survey: &Survey) -> bool {
        let Ok(metadata) = dot_git.symlink_metadata() else { return false };
        // An empty file, which uv puts in its caches, leads nowhere.
        if metadata.is_file() && metadata.len() == 0 {
            return true;
        }
        let git_dir = layout::git_dir(dot_git).and_then(|git_dir| git_dir.canonicalize().ok());
        match git_dir.filter(|_| !metadata.is_symlink()) {
            // The sandbox's rules protect this one.
            Some(git_dir) if survey.git_dirs.contains(&git_dir) => {}
            Some(git_dir) if self.plan.writes_through(&git_dir) => {
                self.clean_repository(&git_dir, &survey.git_dirs);
            }
            _ => {
                self.quarantine(dot_git);
                return false;
            }
        }
        for hooks in &survey.user_hooks {
            self.quarantine_if_present(&dot_git.with_file_name(hooks));
        }
        true
    }

    /// Cleans a git directory and those that git reaches from it, except the `protected` ones.
    pub(super) fn clean_repository(&mut self, git_dir: &Path, protected: &BTreeSet<PathBuf>) {
        self.clean_git_dir(git_dir);
        let mut related = layout::nested_git_dirs(git_dir);
        // A linked worktree has the main one's config and hooks.
        related.extend(layout::owner_of_worktree(git_dir).map(Path::to_owned));
        for other in related {
            if !protected.contains(&other) {
                self.clean_git_dir(&other);
            }
        }
    }

    pub(super) fn clean_git_dir(&mut self, git_dir: &Path) {
        // A directory that was unreadable may turn out to hold git directories.
        if self.restore_access(git_dir) {
            for inner in layout::git_dirs_within(git_dir) {
                self.clean_git_dir(&inner);
            }
        }
        if !is_real_directory(git_dir) {
            if !is_quarantined(git_dir) {
                self.quarantine(git_dir);
            }
            return;
        }
        for (name, danger) in GIT_DIR_ENTRIES {
            let entry = git_dir.join(name);
            match danger.class {
                Class::Hook => self.clean_hooks(&entry),
                Class::Config => self.clean_config(git_dir, &entry),
                Class::CommonDir
                    if layout::owner_of_worktree(git_dir).is_some() && !entry.is_symlink() => {}
                _ => self.quarantine_if_present(&entry),
            }
        }
    }

    fn clean_hooks(&mut self, directory: &Path) {
        let hooks = match fs::read_dir(directory) {
            Ok(hooks) if is_real_directory(directory) => hooks,
            _ => return self.quarantine_if_present(directory),
        };
        for hook in hooks.flatten().map(|hook| hook.path()) {
            if !classify::is_sample_hook(&hook) && !is_quarantined(&hook) {
                self.quarantine(&hook);
            }
        }
    }

    fn clean_config(&mut self, git_dir: &Path, file: &Path) {
        let text = git::read(file, git::MAX_TEXT_BYTES).filter(|_| !file.is_symlink());
        let Some(settings) = text.as_deref().and_then(config::parse) else {
            return self.quarantine_if_present(file);
        };
        let is_in_workspace = |path: &[u8]| {
            let real = git_dir.join(layout::path_of(path)).canonicalize();
            real.is_ok_and(|real| self.plan.writes_through(&real))
        };
        let (inert, others): (Vec<_>, Vec<_>) = settings
            .into_iter()
            .partition(|setting| classify::is_inert_setting(setting, is_in_workspace));
        if !others.is_empty()
            && let Some(original) = self.replace(file, &config::write(&inert))
        {
            let keys = config::key_names(&others);
            self.actions.push(Action::ConfigCleaned { path: file.to_owned(), keys, original });
        }
    }
}

fn is_real_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}
