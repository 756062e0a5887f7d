//! The one place that says what is dangerous in a workspace.
//!
//! It reads nothing and changes nothing, so it can be asked about any path, whether or not that
//! exists. The survey at the start of a run, the guard, the quarantine and the stage all take their
//! answers from here; each only chooses what to do about them.

pub(crate) mod config_change;
mod credentials;
mod fold;
mod git;
mod keys;
mod names;
mod programs;
mod start_up;

use std::path::{Component, Path, PathBuf};

pub use self::credentials::without_credentials;
pub(crate) use self::fold::{fold, fold_path};
pub(crate) use self::git::MARKERS;
pub use self::git::{
    GIT_DIR_ENTRIES, is_git_dir, is_inert_setting, is_plain_commondir, is_sample_hook,
};
pub(crate) use self::keys::{HAS_KEY, is_often_committed, key, key_test};
pub use self::names::{IN_HOME, is_dependency_dir};
pub use self::programs::scripts_run_by;
pub(crate) use self::start_up::{FirstUse, first_use, start_up};

/// Classifies the paths of one workspace. They are relative to it.
///
/// ```
/// use std::path::Path;
///
/// use fumehood_workspace::classify::{Class, Classifier, Kind};
///
/// let findings = Classifier::by_names().classify(Path::new("app/.git/hooks/pre-push"), Kind::File);
/// assert_eq!(findings[0].danger.class, Class::Hook);
/// assert_eq!(findings[0].at, Path::new("app/.git/hooks"));
/// ```
#[derive(Clone, Copy)]
pub struct Classifier<'a> {
    exists: &'a dyn Fn(&Path) -> bool,
    user_hooks: &'a [PathBuf],
    /// Whether `exists` ignores case wherever the file system does.
    asks_the_disk: bool,
}

/// The type of file that a path has, or would be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Anything that is neither of the others.
    File,
    /// A directory.
    Directory,
    /// A symlink, which may stand for a file or a directory.
    Symlink,
}

/// One reason for which a path is dangerous.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The path that the rule names: the classified path, or a directory that holds it. A user who
    /// grants this very path lifts the rule.
    pub at: PathBuf,
    /// The rule.
    pub danger: Danger,
    /// Whether `at` is beneath a directory such as `node_modules`.
    pub in_dependencies: bool,
}

/// A rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Danger {
    /// What kind of harm it prevents.
    pub class: Class,
    /// The reason, for the user.
    pub because: &'static str,
}

/// What makes a path dangerous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Class {
    /// It holds keys, so commands must not read it.
    Key,
    /// A tool on the host runs it unasked.
    StartUp,
    /// Git runs it, or it takes the place of a directory of hooks.
    Hook,
    /// A directory of hooks or a `*.sample` file in one. Creating it is harmless.
    HookTemplate,
    /// A repository's config. Only the keys that [`is_inert_setting`] accepts are harmless.
    Config,
    /// A `.git` that is a file or a symlink, and so leads git to a directory elsewhere.
    DotGit,
    /// A `commondir` file, which leads git to another directory's config and hooks.
    CommonDir,
    /// A symlink in a git directory.
    GitSymlink,
    /// One of the names by which git recognises a git directory. Creating it puts to use whatever
    /// config and hooks are beside it.
    GitMarker,
}

impl<'a> Classifier<'a> {
    /// `exists` says whether the workspace has a path, which is how repositories are recognised.
    /// `user_hooks` are the relative paths of the hooks and scripts that the user's own git config
    /// names, which apply to every repository.
    pub fn new(exists: &'a dyn Fn(&Path) -> bool, user_hooks: &'a [PathBuf]) -> Self {
        Self { exists, user_hooks, asks_the_disk: false }
    }

    /// For an `exists` that asks the file system, so that no other spelling need be tried.
    pub(crate) fn on_disk(exists: &'a dyn Fn(&Path) -> bool, user_hooks: &'a [PathBuf]) -> Self {
        Self { exists, user_hooks, asks_the_disk: true }
    }

    /// A classifier that knows nothing but the path, so that only `.git` is a git directory.
    pub fn by_names() -> Self {
        Self::new(&|_| false, &[])
    }

    /// Every rule that applies to `path`: those for keys and start-up files first, then git's.
    /// Within each, the rule nearest to `path` comes first.
    pub fn classify(&self, path: &Path, kind: Kind) -> Vec<Finding> {
        let (mut found, leaf) = (Vec::new(), kind);
        for at in path.ancestors() {
            let Some(name) = at.file_name() else { continue };
            let kind = if at == path { kind } else { Kind::Directory };
            let parent = at.parent().and_then(Path::file_name).unwrap_or_default();
            let start_up = start_up(parent, name, kind)
                .filter(|_| !start_up::is_in_agents_worktrees(at, path, leaf));
            let dangers = start_up.into_iter().chain(key(name, kind));
            found.extend(dangers.map(|danger| (at.to_owned(), danger)));
        }
        found.extend(self.user_hooks_at(path, kind).map(|hooks| (hooks, git::HOOK)));
        if is_named(path, &[".git"]) && kind != Kind::Directory {
            found.push((path.to_owned(), git::DOT_GIT));
        }
        for (entry, above) in path.ancestors().zip(path.ancestors().skip(1)) {
            // The name is looked at first, so that an ordinary path costs no call of `exists`.
            if (kind == Kind::Symlink || git::may_matter(entry)) && self.is_git_dir(above) {
                found.extend(git::classify_within(above, path, kind, &|at| self.is_git_dir(at)));
            }
        }
        let finding = |(at, danger): (PathBuf, Danger)| {
            let in_dependencies = at.iter().rev().skip(1).any(is_dependency_dir);
            Finding { at, danger, in_dependencies }
        };
        found.into_iter().map(finding).collect()
    }

    /// Whether git could take this directory for a git directory.
    pub fn is_git_dir(&self, directory: &Path) -> bool {
        let exists = |name: &str| (self.exists)(&directory.join(name));
        // Some file systems ignore case. The workspace's own `.git` shows that this one does not.
        let heeds_case = || (self.exists)(".git".as_ref()) && !(self.exists)(".GIT".as_ref());
        let has = |name: &str| {
            let has_other_case = || exists(&name.to_lowercase()) || exists(&name.to_uppercase());
            exists(name) || (!self.asks_the_disk && has_other_case() && !heeds_case())
        };
        is_named(directory, &[".git"]) || is_git_dir(has)
    }

    /// The directories of the user's hooks that hold `path`, or that it would redirect.
    fn user_hooks_at(&self, path: &Path, kind: Kind) -> impl Iterator<Item = PathBuf> {
        let mut found = Vec::new();
        for work_tree in path.ancestors().skip(1) {
            for relative in self.user_hooks {
                let hooks = work_tree.join(relative);
                let hooks: PathBuf =
                    hooks.components().filter(|part| *part != Component::CurDir).collect();
                let (folded, folded_hooks) = (fold_path(path), fold_path(&hooks));
                let redirects = kind != Kind::Directory && folded_hooks.starts_with(&folded);
                if (folded.starts_with(&folded_hooks) || redirects)
                    // A push runs hooks in the git directory.
                    && ((self.exists)(&work_tree.join(".git")) || self.is_git_dir(work_tree))
                {
                    found.push(hooks);
                }
            }
        }
        found.into_iter()
    }
}

impl Danger {
    /// For a hook that a repository's own config names.
    pub const HOOK: Self = git::HOOK;
    /// For a script that git's config names, as [`scripts_run_by`] finds them.
    pub const SCRIPT: Self =
        Self { class: Class::Hook, because: "git's config runs it on the host" };
    /// For a repository's config, and the files that it includes.
    pub const CONFIG: Self = git::CONFIG;
    /// For a `.git` file.
    pub const DOT_GIT: Self = git::DOT_GIT;
}

impl std::fmt::Debug for Classifier<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Classifier").finish_non_exhaustive()
    }
}

/// Case is ignored, because some file systems ignore it.
pub(crate) fn is_named(path: &Path, names: &[&str]) -> bool {
    let Some(name) = path.file_name().map(fold) else { return false };
    names.iter().any(|listed| name.eq_ignore_ascii_case(listed))
}
