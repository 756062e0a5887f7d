//! Follows each repository's pointers and config to all that git would run on the host.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};
use rustix::io::Errno;

use crate::classify::{self, Class, Danger, GIT_DIR_ENTRIES};
use crate::git::config::{Config, ConfigError, EVERY_INCLUDE};
use crate::git::{self, layout};

pub(super) struct Repositories<'a> {
    home: &'a Path,
    user_config: &'a Config,
    /// Those that mask credentials.
    pub rules: Vec<Rule>,
    /// What to protect, as it is written.
    pub named: Vec<(PathBuf, Danger)>,
    /// The values of `core.worktree`.
    pub named_work_trees: Vec<PathBuf>,
    /// The hooks and scripts that any of them names by a relative path.
    pub relative_hooks: BTreeSet<PathBuf>,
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
            named: Vec::new(),
            named_work_trees: Vec::new(),
            relative_hooks: relative_hooks(user_config, home).collect(),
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
        self.protect_what_it_names(config, git_dir, work_tree)?;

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
    fn protect_what_it_names(
        &mut self,
        config: Config,
        git_dir: &Path,
        work_tree: Option<&Path>,
    ) -> Result<(), ConfigError> {
        let named_work_tree =
            config.last("core", "worktree").map(|top| git_dir.join(top.path(self.home)));
        // A submodule's work tree may lie deeper than the search goes.
        if work_tree.is_none()
            && let Some(top) = &named_work_tree
            && top.join(".git").is_file()
        {
            self.protect(top.join(".git"), Danger::DOT_GIT);
        }

        self.named_work_trees.extend(named_work_tree.clone());
        self.relative_hooks.extend(relative_hooks(&config, self.home));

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
            refuse_if_locked_away(&file)?;
            let text = git::read(&file, git::MAX_TEXT_BYTES);
            if let Some(copy) = text.as_deref().and_then(classify::without_credentials) {
                self.rules.push(Rule::preset(Access::Mask(copy), &file, "it holds a credential"));
            }
            self.protect(file, Danger::CONFIG);
        }
        Ok(())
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
        self.named.push((path, danger));
    }
}

/// They are found anew in each work tree that uses this config.
fn relative_hooks(config: &Config, home: &Path) -> impl Iterator<Item = PathBuf> {
    let hooks = config.all("core", "hookspath").map(|setting| setting.path(home));
    let scripts = config.settings.iter().flat_map(classify::scripts_run_by);
    hooks
        .chain(scripts)
        .filter(|path| path.is_relative() && path.file_name().is_some() && !path.starts_with("~"))
}

/// An earlier command may have taken the rights away, so that this run would not protect what the
/// config names.
fn refuse_if_locked_away(config: &Path) -> Result<(), ConfigError> {
    let is_ours = || {
        let nearest = config.ancestors().find_map(|path| path.metadata().ok());
        nearest.is_some_and(|file| file.uid() == rustix::process::geteuid().as_raw())
    };
    match rustix::fs::access(config, rustix::fs::Access::READ_OK) {
        Err(errno @ Errno::ACCESS) if is_ours() => {
            Err(ConfigError::Read { path: config.to_owned(), cause: errno.into() })
        }
        _ => Ok(()),
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
