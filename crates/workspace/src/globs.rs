//! The user's own globs. They are searched at any depth and in every folder, unlike the preset's names.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

const MAX_DEPTH: usize = 256;

/// The paths for `patterns`. `locate` makes a path that the user wrote absolute.
pub fn expand(
    patterns: &[PathBuf],
    locate: impl Fn(&Path) -> PathBuf,
) -> Result<Vec<PathBuf>, String> {
    // Names such as `[id].key` are real, so a pattern always stands for itself too.
    let mut paths: Vec<_> = patterns.iter().map(|pattern| locate(pattern)).collect();
    let mut walks = BTreeMap::<PathBuf, (GlobSetBuilder, usize)>::new();
    let invalid = |error: globset::Error| {
        let on_one_line = error.to_string().replace('\n', "\\n");
        fumehood_sanitize::terminal(&on_one_line).into_string()
    };
    for pattern in patterns {
        let Some((start, glob)) = split(pattern) else { continue };
        let (set, depth) =
            walks.entry(locate(&start)).or_insert_with(|| (GlobSetBuilder::new(), 0));
        set.add(compile(&glob).map_err(invalid)?);
        *depth =
            (*depth).max(if glob.contains("**") { MAX_DEPTH } else { glob.split('/').count() });
    }
    for (start, (set, depth)) in walks {
        walk(&start, Path::new(""), &set.build().map_err(invalid)?, depth, &mut paths);
    }
    Ok(paths)
}

/// The folder that a pattern starts from and the glob for paths in it, unless it is a plain path.
pub fn split(pattern: &Path) -> Option<(PathBuf, String)> {
    let is_plain = |name: &&std::ffi::OsStr| !name.to_string_lossy().contains(['*', '?', '[', '{']);
    let start = pattern.iter().take_while(is_plain).collect();
    let rest =
        pattern.iter().skip_while(is_plain).collect::<PathBuf>().to_string_lossy().into_owned();
    match pattern.iter().count() {
        _ if rest.is_empty() => None,
        1 => Some((start, format!("**/{rest}"))),
        _ => Some((start, rest)),
    }
}

pub fn compile(glob: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(glob).literal_separator(true).build()
}

fn walk(start: &Path, relative: &Path, globs: &GlobSet, depth: usize, paths: &mut Vec<PathBuf>) {
    let folder = start.join(relative);
    let Ok(entries) = fs::read_dir(&folder) else {
        // What cannot be searched may hold a match.
        return paths.extend(folder.is_dir().then_some(folder));
    };
    for entry in entries.flatten() {
        let inner = relative.join(entry.file_name());
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if globs.is_match(&inner) || (is_folder && inner.iter().count() >= MAX_DEPTH) {
            paths.push(entry.path());
        } else if is_folder && depth > 1 {
            walk(start, &inner, globs, depth - 1, paths);
        }
    }
}
