//! The parts of a repository that git runs on the host, or that say where those are.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

use crate::git::config::Config;
use crate::git::layout;

const HOOKS: &str = "git runs hooks on the host";
const CONFIG: &str = "git's config can name programs that it runs on the host";
const POINTER: &str = "it tells git which config and hooks to use";

pub struct Repositories<'a> {
    home: &'a Path,
    /// With every conditional include, since any may come to apply.
    user_config: &'a Config,
    pub rules: Vec<Rule>,
    /// Real paths.
    pub git_dirs: BTreeSet<PathBuf>,
    /// A checkout can hold any number of folders that look like repositories, with any config.
    config_bytes: usize,
    /// By device and inode.
    listed: HashSet<(u64, u64)>,
}

impl<'a> Repositories<'a> {
    pub fn new(home: &'a Path, user_config: &'a Config) -> Self {
        let (rules, git_dirs, listed) = Default::default();
        Self { home, user_config, rules, git_dirs, config_bytes: 0, listed }
    }

    /// If so, the rules are not complete.
    pub fn has_too_much_config(&self) -> bool {
        self.config_bytes > Config::MAX_BYTES
    }

    pub fn add_worktree(&mut self, dot_git: &Path) {
        if !dot_git.is_dir() {
            self.protect(dot_git.to_owned(), POINTER);
        }
        if let Some(git_dir) = layout::git_dir(dot_git) {
            self.add_git_dir(&git_dir, dot_git.parent());
        }
    }

    pub fn add_git_dir(&mut self, git_dir: &Path, worktree: Option<&Path>) {
        let common = layout::common_dir(git_dir);
        let mut config = Config { bytes: self.config_bytes, ..Config::default() };
        for file in [common.join("config"), git_dir.join("config.worktree")] {
            config.add(&file, self.home, &|_, _| true);
        }
        self.config_bytes = config.bytes;
        // A submodule's work tree may lie deeper than the search goes.
        let named =
            config.all("core", "worktree").next_back().map(|top| git_dir.join(top.path(self.home)));
        if let (None, Some(named)) = (worktree, &named) {
            self.rules.extend(
                named
                    .join(".git")
                    .is_file()
                    .then(|| Rule::preset(Access::Protect, named.join(".git"), POINTER)),
            );
        }
        let runs_in = worktree.or(named.as_deref()).unwrap_or(git_dir);
        let elsewhere =
            self.user_config.all("core", "hookspath").chain(config.all("core", "hookspath"));
        let elsewhere: Vec<_> = elsewhere
            .filter(|path| !path.value.is_empty())
            .map(|path| runs_in.join(path.path(self.home)))
            .collect();
        for hooks in elsewhere.into_iter().chain([common.join("hooks")]) {
            self.add_hooks(hooks);
        }
        for file in config.files {
            self.protect(file, CONFIG);
        }
        self.protect(git_dir.join("commondir"), POINTER);

        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.git_dirs.insert(real(git_dir)) {
            if common != git_dir {
                self.protect(git_dir.join("gitdir"), POINTER);
                if !self.git_dirs.contains(&real(&common)) {
                    self.add_git_dir(&common, None);
                }
            }
            for nested in layout::nested_git_dirs(git_dir) {
                if !self.git_dirs.contains(&real(&nested)) {
                    self.add_git_dir(&nested, None);
                }
            }
        }
    }

    /// A hook is often a link to a script in the work tree.
    fn add_hooks(&mut self, folder: PathBuf) {
        let is_new = folder.metadata().is_ok_and(|it| self.listed.insert((it.dev(), it.ino())));
        for hook in is_new.then(|| fs::read_dir(&folder)).into_iter().flatten().flatten().flatten()
        {
            if hook.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.protect(hook.path(), HOOKS);
            }
        }
        self.protect(folder, HOOKS);
    }

    fn protect(&mut self, path: PathBuf, because: &'static str) {
        self.rules.push(Rule::preset(Access::Protect, path, because));
    }
}
