//! The patterns of git's ignore files.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Those of one directory.
#[derive(Default)]
pub(crate) struct Patterns {
    globs: GlobSet,
    /// One for each glob.
    marks: Vec<Marks>,
}

struct Marks {
    is_negated: bool,
    only_directories: bool,
}

impl Patterns {
    /// A line that is no valid pattern matches nothing, as in git.
    pub fn parse(files: impl Iterator<Item = Vec<u8>>) -> Self {
        let (mut globs, mut marks) = (GlobSetBuilder::new(), Vec::new());
        for file in files {
            let text = String::from_utf8_lossy(&file);
            for line in text.trim_start_matches('\u{FEFF}').lines() {
                let line = if line.ends_with("\\ ") { line } else { line.trim_end_matches(' ') };
                if line.is_empty() || line.starts_with('#') {
                    continue;
                }
                let (is_negated, only_directories) = (line.starts_with('!'), line.ends_with('/'));
                let line = line.strip_prefix('!').unwrap_or(line).trim_end_matches('/');
                let anywhere = if line.contains('/') { "" } else { "**/" };
                let line = line.trim_start_matches('/').replace('{', "\\{").replace('}', "\\}");
                let glob = format!("{anywhere}{line}");
                if let Ok(glob) = GlobBuilder::new(&glob).literal_separator(true).build() {
                    globs.add(glob);
                    marks.push(Marks { is_negated, only_directories });
                }
            }
        }
        globs.build().map(|globs| Self { globs, marks }).unwrap_or_default()
    }

    /// What the last pattern that matches this path from their directory says, if one does.
    pub fn ignore(&self, path: &Path, is_directory: bool) -> Option<bool> {
        let mut matched = self.globs.matches(path).into_iter().rev().map(|at| &self.marks[at]);
        matched.find(|marks| is_directory || !marks.only_directories).map(|last| !last.is_negated)
    }
}
