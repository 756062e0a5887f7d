//! Which directories hold only what a build or an install makes again, and so are not recorded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::git;
use crate::ignore::Patterns;

/// Being ignored is not enough: people ignore their data and their notes too.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "node_modules", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", "target", "build", "dist",
    ".gradle", "_build", ".zig-cache", ".venv", "venv", ".tox", ".nox", "__pycache__", ".mypy_cache",
    ".pytest_cache", ".ruff_cache",
];
const IGNORE_FILES: [&str; 2] = [".git/info/exclude", ".gitignore"];

pub(super) struct BuildDirectories {
    workspace: PathBuf,
    /// By the directory that they apply to, as they were before any command changed them.
    patterns: HashMap<PathBuf, Patterns>,
}

impl BuildDirectories {
    pub fn new(workspace: &Path) -> Self {
        Self { workspace: workspace.to_owned(), patterns: HashMap::new() }
    }

    /// Whether `path` is beneath one. Its own name is recorded.
    pub fn hold(&mut self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|directory| self.is_one(directory))
    }

    /// Call it before `path` changes, so that no command keeps a directory from being recorded by
    /// ignoring it. A symlink at `.git` or `.git/info` would be a way to, as well.
    pub fn before_change(&mut self, path: &Path) {
        for file in IGNORE_FILES.iter().flat_map(|file| Path::new(file).ancestors()) {
            if file != Path::new("")
                && path.ends_with(file)
                && let Some(directory) = path.ancestors().nth(file.iter().count())
            {
                self.patterns_of(directory);
            }
        }
    }

    fn is_one(&mut self, path: &Path) -> bool {
        let is_named = path.file_name().is_some_and(|name| NAMES.iter().any(|it| name == *it));
        // A branch can be called `build/x`.
        if !is_named || !path.starts_with(&self.workspace) || path.iter().any(|name| name == ".git")
        {
            return false;
        }
        let depth = path.iter().count() - self.workspace.iter().count();
        let mut directories = path.ancestors().skip(1).take(depth);
        let verdict = directories.find_map(|directory| {
            self.patterns_of(directory).ignore(path.strip_prefix(directory).ok()?, true)
        });
        verdict == Some(true)
    }

    fn patterns_of(&mut self, directory: &Path) -> &Patterns {
        self.patterns.entry(directory.to_owned()).or_insert_with(|| {
            let read = |name: &&str| git::read(&directory.join(name), git::MAX_TEXT_BYTES);
            Patterns::parse(IGNORE_FILES.iter().filter_map(read))
        })
    }
}
