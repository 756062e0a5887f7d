//! Whether the sandbox could change what a secret command runs or reads.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

/// The host's directories and files that commands can write.
pub(super) struct Writable {
    real_paths: Vec<PathBuf>,
    home: PathBuf,
}

/// What separates paths in `--flag=PATH`, in lists, and in a script given to `sh -c`.
const SEPARATORS: &str = " \t\n=:,;@'\"`()<>|&!";
/// A longer chain of symlinks counts as writable.
const MAX_SYMLINKS: usize = 16;

impl Writable {
    pub fn new(real_paths: Vec<PathBuf>, home: &Path) -> Self {
        Self { real_paths, home: home.to_owned() }
    }

    /// Whether any step of resolving an absolute `path` is in a writable place.
    pub fn is_on_the_way_to(&self, path: &Path) -> bool {
        self.is_within_steps(path, MAX_SYMLINKS)
    }

    /// Whether `text` names such a path, as a whole or in a part.
    pub fn is_named_in(&self, text: &str) -> bool {
        let text = self.with_home_expanded(text);
        let parts = text.split(|c| SEPARATORS.contains(c)).chain([&*text]);
        let mut paths = parts.flat_map(|part| [part, without_short_option(part)]).map(Path::new);
        // A path that itself holds a separator is not among those parts.
        let is_quoted =
            |real: &str| real.contains(|c| SEPARATORS.contains(c)) && text.contains(real);
        paths.any(|path| self.can_be_reached_by(path))
            || self.real_paths.iter().filter_map(|real| real.to_str()).any(is_quoted)
    }

    pub fn with_home_expanded(&self, text: &str) -> String {
        let home = format!("{}/", self.home.display());
        text.replace("~/", &home).replace("$HOME/", &home).replace("${HOME}/", &home)
    }

    /// The caller's variables, without the paths that commands can write. `PATH` is one of many that
    /// choose code to run: so do `PYTHONPATH`, `VIRTUAL_ENV` and `NODE_OPTIONS`.
    pub fn safe_variables(&self) -> Vec<(OsString, OsString)> {
        let mut variables = Vec::new();
        for (name, value) in env::vars_os() {
            let is_safe = |entry: &PathBuf| {
                (name != "PATH" || entry.is_absolute())
                    && !self.is_named_in(&entry.to_string_lossy())
            };
            let entries: Vec<_> = env::split_paths(&value).filter(is_safe).collect();
            if let (false, Ok(value)) = (entries.is_empty(), env::join_paths(&entries)) {
                variables.push((name, value));
            }
        }
        variables
    }

    /// A relative path starts in the empty directory, and `..` could lead anywhere from there.
    fn can_be_reached_by(&self, path: &Path) -> bool {
        if path.is_absolute() {
            self.is_on_the_way_to(path)
        } else {
            path.components().any(|part| part == Component::ParentDir)
        }
    }

    fn is_within_steps(&self, path: &Path, symlinks_left: usize) -> bool {
        path.ancestors().any(|step| {
            let (Some(parent), Some(name)) = (step.parent(), step.file_name()) else {
                return false;
            };
            let Ok(parent) = parent.canonicalize() else { return false };
            let step = parent.join(name);
            self.real_paths.iter().any(|real| step.starts_with(real))
                || fs::read_link(&step).is_ok_and(|target| {
                    symlinks_left == 0
                        || self.is_within_steps(&parent.join(target), symlinks_left - 1)
                })
        })
    }
}

/// The path in `-f/path` or `-I../path`.
fn without_short_option(part: &str) -> &str {
    match part.strip_prefix('-') {
        Some(option) => option.trim_start_matches(|c: char| c.is_ascii_alphanumeric()),
        None => part,
    }
}
