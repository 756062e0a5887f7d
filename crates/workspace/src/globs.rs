//! The user's own globs. Unlike the preset's names, they are matched at any depth and in every directory.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

const MAX_DEPTH: usize = 256;

/// A glob that is not valid. Its message is one line that is safe for a terminal.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct GlobError(String);

/// The paths that `patterns` match now. `locate` makes a path that the user wrote absolute.
pub fn expand(
    patterns: &[PathBuf],
    locate: impl Fn(&Path) -> PathBuf,
) -> Result<Vec<PathBuf>, GlobError> {
    // Names such as `[id].key` are real, so a pattern always stands for itself too.
    let mut paths: Vec<_> = patterns.iter().map(|pattern| locate(pattern)).collect();
    // Globs that start from the same directory share one walk, as deep as the deepest needs.
    let mut walks = BTreeMap::<PathBuf, (GlobSetBuilder, usize)>::new();
    for (start, glob) in patterns.iter().filter_map(|pattern| split(pattern)) {
        let (globs, depth) =
            walks.entry(locate(&start)).or_insert_with(|| (GlobSetBuilder::new(), 0));
        globs.add(compile(&glob).map_err(invalid)?);
        let needed = if glob.contains("**") { MAX_DEPTH } else { glob.split('/').count() };
        *depth = needed.max(*depth);
    }
    for (start, (globs, depth)) in walks {
        walk(&start, Path::new(""), &globs.build().map_err(invalid)?, depth, &mut paths);
    }
    Ok(paths)
}

/// The directory that a pattern starts from and the glob for paths in it, unless it is a plain path.
pub fn split(pattern: &Path) -> Option<(PathBuf, String)> {
    let is_plain = |name: &&OsStr| !name.to_string_lossy().contains(['*', '?', '[', '{']);
    let start = pattern.iter().take_while(is_plain).collect();
    let rest: PathBuf = pattern.iter().skip_while(is_plain).collect();
    let glob = rest.to_string_lossy();
    if glob.is_empty() {
        return None;
    }
    let matches_at_any_depth = pattern.iter().count() == 1;
    Some((start, if matches_at_any_depth { format!("**/{glob}") } else { glob.into_owned() }))
}

pub(crate) fn compile(glob: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(glob).literal_separator(true).build()
}

fn invalid(error: globset::Error) -> GlobError {
    let on_one_line = error.to_string().replace('\n', "\\n");
    GlobError(fumehood_sanitize::terminal(&on_one_line).into_string())
}

/// A directory that cannot be searched may hold a match, so it counts as one.
fn walk(start: &Path, relative: &Path, globs: &GlobSet, depth: usize, paths: &mut Vec<PathBuf>) {
    let directory = start.join(relative);
    let Ok(entries) = fs::read_dir(&directory) else {
        if directory.is_dir() {
            paths.push(directory);
        }
        return;
    };
    for entry in entries.flatten() {
        let inner = relative.join(entry.file_name());
        let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let is_too_deep = is_directory && inner.iter().count() >= MAX_DEPTH;
        if globs.is_match(&inner) || is_too_deep {
            paths.push(entry.path());
        } else if is_directory && depth > 1 {
            walk(start, &inner, globs, depth - 1, paths);
        }
    }
}
