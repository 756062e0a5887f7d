//! A repository that a command made stays, less whatever git would run on the host.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Event;
use super::Sweep;
use super::rename::SUFFIX;
use crate::git::config::{self, Setting};
use crate::git::{self, layout};
use crate::survey::Survey;

/// Keys that name no program and no other file, by section.
#[rustfmt::skip]
const INERT: &[(&str, &[&str])] = &[
    ("branch", &["description", "merge", "pushremote", "rebase", "remote"]),
    ("commit", &["gpgsign"]),
    ("core", &[
        "autocrlf", "bare", "eol", "filemode", "ignorecase", "logallrefupdates", "precomposeunicode",
        "quotepath", "repositoryformatversion", "sharedrepository", "sparsecheckout",
        "sparsecheckoutcone", "symlinks",
    ]),
    ("extensions", &["objectformat", "refstorage", "relativeworktrees", "worktreeconfig"]),
    ("gc", &["auto"]),
    ("index", &["sparse"]),
    ("init", &["defaultbranch"]),
    ("pull", &["ff", "rebase"]),
    ("push", &["autosetupremote", "default"]),
    ("remote", &["fetch", "mirror", "partialclonefilter", "pushurl", "tagopt", "url"]),
    ("submodule", &["active", "branch", "url"]),
    ("user", &["email", "name"]),
];

impl Sweep<'_> {
    /// Returns whether the entry is still there.
    pub(super) fn check_dot_git(&mut self, dot_git: &Path, workspace: &Survey) -> bool {
        let Ok(metadata) = dot_git.symlink_metadata() else { return false };
        let git_dir = layout::git_dir(dot_git).and_then(|git_dir| git_dir.canonicalize().ok());
        match git_dir.filter(|_| !metadata.is_symlink()) {
            Some(git_dir) if workspace.git_dirs.contains(&git_dir) => {}
            Some(git_dir) if self.plan.writes_through(&git_dir) => {
                self.clean_repository(&git_dir, &workspace.git_dirs);
            }
            // An empty file, which uv puts in its caches, leads nowhere.
            _ if metadata.is_file() && metadata.len() == 0 => return true,
            _ => {
                self.move_aside(dot_git);
                return false;
            }
        }
        for hooks in &workspace.user_hooks {
            self.keep_absent(&dot_git.with_file_name(hooks));
        }
        true
    }

    pub(super) fn clean_repository(&mut self, git_dir: &Path, protected: &BTreeSet<PathBuf>) {
        self.clean_git_dir(git_dir);
        // A worktree's own folder has neither config nor hooks: its owner's apply.
        let owner = layout::owner_of_worktree(git_dir).map(Path::to_owned);
        for other in layout::nested_git_dirs(git_dir).into_iter().chain(owner) {
            if !protected.contains(&other) {
                self.clean_git_dir(&other);
            }
        }
    }

    pub(super) fn clean_git_dir(&mut self, git_dir: &Path) {
        let is_real_folder =
            |path: &Path| path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        // It may be a shut folder on the way to git directories, which are in sight only now.
        if self.open_up(git_dir) {
            layout::git_dirs_within(git_dir).iter().for_each(|inner| self.clean_git_dir(inner));
        }
        if !is_real_folder(git_dir) {
            if !is_aside(git_dir) {
                self.move_aside(git_dir);
            }
            return;
        }
        if layout::owner_of_worktree(git_dir).is_none() || git_dir.join("commondir").is_symlink() {
            self.keep_absent(&git_dir.join("commondir"));
        }
        let hooks = git_dir.join("hooks");
        match fs::read_dir(&hooks) {
            Ok(entries) if is_real_folder(&hooks) => {
                let real = |hook: &PathBuf| {
                    hook.extension().is_none_or(|ending| ending != "sample") && !is_aside(hook)
                };
                entries
                    .flatten()
                    .map(|hook| hook.path())
                    .filter(real)
                    .for_each(|hook| self.move_aside(&hook));
            }
            _ => self.keep_absent(&hooks),
        }
        for name in ["config", "config.worktree"] {
            self.clean_config(git_dir, &git_dir.join(name));
        }
    }

    fn clean_config(&mut self, git_dir: &Path, file: &Path) {
        let text = git::read(file, git::MAX_TEXT_BYTES).filter(|_| !file.is_symlink());
        let Some(settings) = text.as_deref().and_then(config::parse) else {
            return self.keep_absent(file);
        };
        let (inert, other): (Vec<_>, Vec<_>) = settings.into_iter().partition(|setting| {
            // Submodules need this one. Outside the workspace, a checkout would write there.
            let worktree = || git_dir.join(layout::path_of(&setting.value)).canonicalize();
            is_inert(setting)
                || (setting.is("core", "worktree")
                    && worktree().is_ok_and(|top| self.plan.writes_through(&top)))
        });
        if other.is_empty() {
            return;
        }
        if let Some(original) = self.replace(file, &config::write(&inert)) {
            let keys = other.iter().map(|setting| format!("{}.{}", setting.section, setting.key));
            let keys = keys.collect::<BTreeSet<_>>().into_iter().take(20).collect();
            self.events.push(Event::ConfigCleaned { path: file.to_owned(), keys, original });
        }
    }
}

pub fn is_inert(Setting { section, key, value, .. }: &Setting) -> bool {
    // `NAME::` makes git run a helper program, and a leading dash can pass for an option.
    let is_plain = !value.starts_with(b"-") && !value.windows(2).any(|pair| pair == b"::");
    is_plain && INERT.iter().any(|(listed, keys)| listed == section && keys.contains(&key.as_str()))
}

fn is_aside(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(SUFFIX))
}
