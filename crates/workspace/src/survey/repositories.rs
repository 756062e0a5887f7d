//! Follows each repository's pointers and config to all that git would run on the host.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

use crate::classify::{self, Class, Danger, GIT_DIR_ENTRIES};
use crate::git::config::{Config, ConfigError, EVERY_INCLUDE};
use crate::git::{self, layout};

pub(super) struct Repositories<'a> {
    home: &'a Path,
    user_config: &'a Config,
    pub rules: Vec<Rule>,
    /// Real paths.
    pub git_dirs: BTreeSet<PathBuf>,
    /// One limit covers them all, since a checkout can hold any number of repositories.
    config_bytes: usize,
    /// The directories of hooks that have been listed, by device and inode.
    listed: HashSet<(u64, u64)>,
}

impl<'a> Repositories<'a> {
    pub fn new(home: &'a Path, user_config: &'a Config) -> Self {
        Self {
            home,
            user_config,
            rules: Vec::new(),
            git_dirs: BTreeSet::new(),
            config_bytes: 0,
            listed: HashSet::new(),
        }
    }

    pub fn add_work_tree(&mut self, dot_git: &Path) -> Result<(), ConfigError> {
        if !dot_git.is_dir() {
            self.protect(dot_git.to_owned(), Danger::DOT_GIT);
        }
        match layout::git_dir(dot_git) {
            Some(git_dir) => self.add_git_dir(&git_dir, dot_git.parent()),
            None => Ok(()),
        }
    }

    pub fn add_git_dir(
        &mut self,
        git_dir: &Path,
        work_tree: Option<&Path>,
    ) -> Result<(), ConfigError> {
        let common_dir = layout::common_dir(git_dir);
        let mut config = Config::after(self.config_bytes);
        for (name, danger) in GIT_DIR_ENTRIES {
            // A linked worktree has the main one's hooks and `config`.
            let is_shared = matches!(name, "hooks" | "config");
            let entry = if is_shared { common_dir.join(name) } else { git_dir.join(name) };
            match danger.class {
                Class::Config => config.add(&entry, self.home, EVERY_INCLUDE)?,
                Class::Hook => self.protect_hooks(entry),
                _ => self.protect(entry, danger),
            }
        }
        self.config_bytes = config.bytes;
        self.protect_what_it_names(config, git_dir, work_tree);

        let is_first_visit = self.git_dirs.insert(real(git_dir));
        if !is_first_visit {
            return Ok(());
        }
        let mut related = layout::nested_git_dirs(git_dir);
        if common_dir != git_dir {
            self.protect(git_dir.join("gitdir"), Danger::DOT_GIT);
            related.insert(0, common_dir);
        }
        for other in related {
            if !self.git_dirs.contains(&real(&other)) {
                self.add_git_dir(&other, None)?;
            }
        }
        Ok(())
    }

    /// Protects a config's own files, and the hooks, scripts and `.git` file that it names.
    fn protect_what_it_names(&mut self, config: Config, git_dir: &Path, work_tree: Option<&Path>) {
        let named_work_tree =
            config.last("core", "worktree").map(|top| git_dir.join(top.path(self.home)));
        // A submodule's work tree may lie deeper than the search goes.
        if work_tree.is_none()
            && let Some(top) = &named_work_tree
            && top.join(".git").is_file()
        {
            self.protect(top.join(".git"), Danger::DOT_GIT);
        }

        let hooks_run_in = work_tree.or(named_work_tree.as_deref()).unwrap_or(git_dir);
        let user_config = self.user_config;
        for setting in user_config.all("core", "hookspath").chain(config.all("core", "hookspath")) {
            if !setting.value.is_empty() {
                self.protect_hooks(hooks_run_in.join(setting.path(self.home)));
            }
        }
        for setting in user_config.settings.iter().chain(&config.settings) {
            for script in classify::scripts_run_by(setting) {
                let script = match script.strip_prefix("~") {
                    Ok(rest) => self.home.join(rest),
                    Err(_) => hooks_run_in.join(script),
                };
                // `node .` must not make the whole work tree read-only.
                if !script.is_dir() {
                    self.protect(script, Danger::SCRIPT);
                }
            }
        }
        for file in config.files {
            let text = git::read(&file, git::MAX_TEXT_BYTES);
            if let Some(copy) = text.as_deref().and_then(classify::without_credentials) {
                self.rules.push(Rule::preset(Access::Mask(copy), &file, "it holds a credential"));
            }
            self.protect(file, Danger::CONFIG);
        }
    }

    /// A hook is often a symlink to a script in the work tree, which a rule for the symlink protects.
    fn protect_hooks(&mut self, directory: PathBuf) {
        if let Ok(metadata) = directory.metadata()
            && self.listed.insert((metadata.dev(), metadata.ino()))
            && let Ok(hooks) = fs::read_dir(&directory)
        {
            for hook in hooks.flatten() {
                if hook.file_type().is_ok_and(|kind| kind.is_symlink()) {
                    self.protect(hook.path(), Danger::HOOK);
                }
            }
        }
        self.protect(directory, Danger::HOOK);
    }

    fn protect(&mut self, path: PathBuf, danger: Danger) {
        self.rules.push(super::rule(path, danger));
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
