//! Which of a pull request's files the agent is asked about.

use crate::config::Config;
use crate::diff::{Diff, Patch};

/// About what a model can read at once. A count of lines alone would let a minified file through.
const MAX_DIFF_BYTES: usize = 400 << 10;

/// What a tool wrote, in lower case. It is reviewed only with the room that source leaves.
const GENERATED_ENDINGS: &[&str] = &[
    ".lock",
    ".lockb",
    ".locked",
    ".lockfile",
    "-lock.json",
    "-lock.yaml",
    ".lock.json",
    ".lock.hcl",
    "npm-shrinkwrap.json",
    "package.resolved",
    "go.sum",
    "go.work.sum",
    ".min.js",
    ".min.mjs",
    ".min.css",
    ".bundle.js",
    ".map",
    ".snap",
    ".ambr",
];
const GENERATED_DIRECTORIES: &[&str] = &[
    ".yarn",
    "__snapshots__",
    "bower_components",
    "dist",
    "node_modules",
    "third-party",
    "third_party",
    "vendor",
    "vendored",
];
/// The mean length of a line. A paragraph of prose on one line is shorter.
const MINIFIED_LINE_BYTES: usize = 1000;

/// The files to review, and the others with the reason.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// What is reviewed.
    pub diff: Diff,
    /// The path of each other file, and why it is not.
    pub skipped: Vec<(String, &'static str)>,
}

impl Selection {
    /// Takes each path and its patch while they fit the limits: source first, and then what is
    /// generated or vendored. A file is never cut.
    pub fn of(files: impl IntoIterator<Item = (String, Option<String>)>, config: &Config) -> Self {
        let (mut selection, mut lines, mut bytes) = (Self::default(), 0, 0);
        let mut files = Vec::from_iter(files);
        files.sort_by_cached_key(|(path, text)| is_generated(path, text.as_deref().unwrap_or("")));
        for (path, text) in files {
            let size = path.len() + text.as_ref().map_or(0, String::len);
            let reason = match text.as_deref().map(Patch::parse) {
                _ if config.ignore.matches(&path) => "listed under `ignore`",
                None => "no diff: binary, empty, only renamed or too large",
                Some(Err(_)) => "its diff cannot be read",
                _ if selection.diff.contains_key(&path) => "its name reads like another's",
                _ if selection.diff.len() >= config.max_files => "past `max_files`",
                Some(Ok(patch)) if lines + patch.changed_lines() > config.max_changed_lines => {
                    "past `max_changed_lines`"
                }
                _ if bytes + size > MAX_DIFF_BYTES => "past 400 KiB of diff",
                Some(Ok(patch)) => {
                    (lines, bytes) = (lines + patch.changed_lines(), bytes + size);
                    selection.diff.insert(path, patch);
                    continue;
                }
            };
            selection.skipped.push((path, reason));
        }
        selection
    }
}

fn is_generated(path: &str, patch: &str) -> bool {
    let path = path.to_ascii_lowercase();
    GENERATED_ENDINGS.iter().any(|ending| path.ends_with(ending))
        || path.rsplit('/').skip(1).any(|name| GENERATED_DIRECTORIES.contains(&name))
        || patch.len() > MINIFIED_LINE_BYTES * patch.lines().count()
}
