//! `glob` and `grep`, through the sandbox's own view of the files.

use std::path::{Path, PathBuf};

use fumehood_hood::{FileError, Listed};
use globset::GlobBuilder;
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Result;
use super::read::{Project, Scope};
use super::text::{MAX_LINE_BYTES, Page, shortened};

const MAX_NAMES: usize = 500_000;
const MAX_REGEX_BYTES: usize = 1 << 20;
const MAX_SKIPPED_NAMED: usize = 10;
/// Files that mark their directory as a cache, a build's output or a virtual environment.
const GENERATED_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Glob {
    /// Such as `src/**/*.rs`. One with no `/` matches names at any depth. The default is all files.
    pattern: Option<String>,
    /// The directory to look in. The default is the project's root.
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Grep {
    /// A regular expression, for one line at a time. Start it with `(?i)` to ignore case.
    pattern: String,
    /// The file or directory to look in. The default is the project's root.
    path: Option<String>,
    /// Only the files that match this, such as `*.py`.
    glob: Option<String>,
}

#[derive(Default)]
struct Found {
    files: Vec<PathBuf>,
    skipped: Vec<PathBuf>,
}

impl Project {
    pub async fn glob(&self, asked: Glob) -> Result<String> {
        let Found { files, skipped } = self.walk(asked.path, asked.pattern).await?;
        let mut page = Page::default();
        for path in files {
            if !page.add(format_args!("{}", path.display())) {
                return Ok(page.cut("narrow it with pattern or path"));
            }
        }
        Ok(page.or("no files") + &describe(&skipped))
    }

    pub async fn grep(&self, asked: Grep) -> Result<String> {
        let pattern = RegexBuilder::new(&asked.pattern).size_limit(MAX_REGEX_BYTES).build()?;
        let Found { files, mut skipped } = self.walk(asked.path, asked.glob).await?;
        let mut page = Page::default();
        for path in files {
            // The text is redacted before it is matched, so a pattern cannot test guesses at a secret.
            let text = match self.text_of(&path).await {
                Ok(text) => text,
                Err(error) => {
                    if matches!(error.downcast_ref(), Some(FileError::TooLarge { .. })) {
                        skipped.push(path);
                    }
                    continue;
                }
            };
            let pattern = pattern.clone();
            let search = move || {
                let mut found = (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line));
                let has_room = found.all(|(number, line): (usize, _)| {
                    let line = shortened(line, MAX_LINE_BYTES);
                    page.add(format_args!("{}:{number}:{line}", path.display()))
                });
                (page, has_room)
            };
            let has_room;
            (page, has_room) = tokio::task::spawn_blocking(search).await?;
            if !has_room {
                return Ok(page.cut("narrow it with pattern, path or glob"));
            }
        }
        Ok(page.or("no matches") + &describe(&skipped))
    }

    /// The files at or beneath `start`, in order. It enters neither a symlink nor `.git`.
    async fn walk(&self, start: Option<String>, glob: Option<String>) -> Result<Found> {
        let start = self.locate(start.as_deref().unwrap_or("."))?;
        let glob = self.locate(glob.as_deref().unwrap_or("*"))?;
        let glob = GlobBuilder::new(&glob.to_string_lossy()).literal_separator(true).build()?;
        let glob = glob.compile_matcher();
        let (mut found, mut directories, mut seen) = (Found::default(), vec![start.clone()], 0);
        while let Some(directory) = directories.pop() {
            let entries = match self.files.list(&directory).await {
                Ok(entries) => entries,
                Err(_) if directory == start => {
                    self.text_of(&start).await?;
                    found.files.push(directory);
                    break;
                }
                Err(_) => {
                    found.skipped.push(directory);
                    continue;
                }
            };
            if directory != start
                && self.scope == Scope::Sandbox
                && is_generated(&directory, &entries)
            {
                found.skipped.push(directory);
                continue;
            }
            seen += entries.len();
            if seen > MAX_NAMES {
                return Err(format!("there are over {MAX_NAMES} files; narrow it with path").into());
            }
            for entry in entries.into_iter().filter(|entry| entry.name != ".git") {
                let path = directory.join(&entry.name);
                let from_start = path.strip_prefix(&start).unwrap_or(&path);
                if entry.is_dir {
                    directories.push(path);
                } else if [&path, from_start, entry.name.as_ref()]
                    .iter()
                    .any(|it| glob.is_match(it))
                {
                    found.files.push(path);
                }
            }
        }
        found.files.sort();
        Ok(found)
    }
}

fn is_generated(directory: &Path, entries: &[Listed]) -> bool {
    directory.ends_with("node_modules")
        || entries.iter().any(|entry| GENERATED_MARKERS.iter().any(|name| entry.name == *name))
}

fn describe(skipped: &[PathBuf]) -> String {
    let named = &skipped[..skipped.len().min(MAX_SKIPPED_NAMED)];
    match skipped.len() {
        0 => String::new(),
        count => format!(
            "[{count} skipped as generated, unreadable or too large, such as {named:?}; give a \
             directory as path to look in it]"
        ),
    }
}
