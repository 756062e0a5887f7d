//! Where a repository keeps its git directories.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::config::{Config, PLAIN_INCLUDES};
use crate::classify;

/// A submodule's name can hold slashes, and submodules nest.
const MAX_NESTING: usize = 16;
const NEVER_HOLD_GIT_DIRS: [&str; 6] = ["hooks", "info", "lfs", "logs", "objects", "refs"];

pub(crate) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The top of the work tree that holds `directory`. Like git, it trusts only the caller's own.
pub fn enclosing_worktree(directory: &Path) -> Option<&Path> {
    let (top, dot_git) = directory
        .ancestors()
        .find_map(|top| Some((top, top.join(".git").symlink_metadata().ok()?)))?;
    (dot_git.uid() == rustix::process::geteuid().as_raw()).then_some(top)
}

/// The git directory that a `.git` directory, symlink or pointer file stands for, as it is written.
pub(crate) fn git_dir(dot_git: &Path) -> Option<PathBuf> {
    if dot_git.is_dir() { Some(dot_git.to_owned()) } else { pointer(dot_git, b"gitdir: ") }
}

/// Where the config and hooks of `git_dir` are: a linked worktree shares the main one's.
pub(crate) fn common_dir(git_dir: &Path) -> PathBuf {
    pointer(&git_dir.join("commondir"), b"").unwrap_or_else(|| git_dir.to_owned())
}

/// The directory outside `worktree` that git must write for it, if it is a linked worktree or a
/// submodule. An earlier command could have written the `.git` file, so that directory counts only if
/// it points back, which nothing confined to `worktree` can arrange.
pub fn outside_git_dir(worktree: &Path) -> Option<PathBuf> {
    let dot_git = worktree.join(".git");
    let git_dir = pointer(&dot_git, b"gitdir: ")?.canonicalize().ok()?;
    if git_dir.starts_with(worktree) || worktree.starts_with(&git_dir) {
        return None;
    }
    if let Some(back) = pointer(&git_dir.join("gitdir"), b"") {
        let points_back = back.ends_with(".git") && back.parent()?.canonicalize().ok()? == worktree;
        return owner_of_worktree(&git_dir).filter(|_| points_back).map(Path::to_owned);
    }
    let mut config = Config::default();
    config.add(&git_dir.join("config"), worktree, PLAIN_INCLUDES).ok()?;
    let back = git_dir.join(path_of(&config.last("core", "worktree")?.value));
    (back.canonicalize().ok()? == worktree).then_some(git_dir)
}

/// The `.git` of each gitlink in the index of `dot_git`'s repository, in its real directory. Git goes
/// into these wherever they are, even in a directory that is ignored. `before_entering` is called
/// for a directory that cannot be searched.
pub(crate) fn linked_dot_gits(
    dot_git: &Path,
    mut before_entering: impl FnMut(&Path),
) -> Vec<PathBuf> {
    let Some(git_dir) = git_dir(dot_git) else { return Vec::new() };
    let gitlinks = super::index::gitlinks(&git_dir);
    if gitlinks.is_empty() {
        return Vec::new();
    }
    let mut work_trees = Vec::from_iter(dot_git.parent().map(Path::to_owned));
    for file in [common_dir(&git_dir).join("config"), git_dir.join("config.worktree")] {
        let text = super::read(&file, super::MAX_TEXT_BYTES).unwrap_or_default();
        let settings = super::config::parse(&text).unwrap_or_default();
        let named = settings.iter().rfind(|setting| setting.is("core", "worktree"));
        work_trees.extend(named.map(|setting| git_dir.join(path_of(&setting.value))));
    }
    let mut found = Vec::new();
    for work_tree in &work_trees {
        for directory in gitlinks.iter().map(|gitlink| work_tree.join(gitlink)) {
            let look = || directory.join(".git").symlink_metadata();
            if look().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
                before_entering(&directory);
            }
            if look().is_ok() {
                found.extend(directory.canonicalize().map(|real| real.join(".git")));
            }
        }
    }
    found
}

/// `X` for a real path `X/worktrees/NAME` whose `commondir` agrees.
pub(crate) fn owner_of_worktree(git_dir: &Path) -> Option<&Path> {
    let owner = git_dir.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
    let commondir = super::read(&git_dir.join("commondir"), 4096)?;
    classify::is_plain_commondir(&commondir).then_some(owner)
}

/// The git directories of `git_dir`'s submodules and linked worktrees, and any symlinks among them.
pub(crate) fn nested_git_dirs(git_dir: &Path) -> Vec<PathBuf> {
    ["modules", "worktrees"]
        .iter()
        .flat_map(|holder| git_dirs_within(&git_dir.join(holder)))
        .collect()
}

/// The git directories beneath `directory`, and whatever may stand for one.
pub(crate) fn git_dirs_within(directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    descend(directory.to_owned(), 0, &mut found);
    found
}

fn descend(directory: PathBuf, depth: usize, found: &mut Vec<PathBuf>) {
    let Ok(metadata) = directory.symlink_metadata() else { return };
    let is_git_dir = depth > 0 && directory.join("HEAD").symlink_metadata().is_ok();
    let is_readable = metadata.is_dir() && metadata.mode() & 0o500 == 0o500 && depth < MAX_NESTING;
    let entries = match fs::read_dir(&directory) {
        Ok(entries) if is_readable => entries,
        _ if metadata.is_file() => return,
        // A symlink, or a directory that cannot be listed, may stand for a git directory.
        _ => return found.push(directory),
    };
    if is_git_dir {
        found.push(directory);
    }
    for entry in entries.flatten() {
        let Ok(kind) = entry.file_type() else { continue };
        let may_hold_git_dirs = if is_git_dir {
            kind.is_dir() && !NEVER_HOLD_GIT_DIRS.iter().any(|name| entry.file_name() == *name)
        } else {
            kind.is_dir() || kind.is_symlink()
        };
        if may_hold_git_dirs {
            descend(entry.path(), depth + 1, found);
        }
    }
}

/// The path that a one-line file holds after `prefix`, from that file's directory.
fn pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = super::read(file, 1 << 20)?;
    let mut line = text.strip_prefix(prefix)?;
    while let [rest @ .., b'\n' | b'\r'] = line {
        line = rest;
    }
    Some(file.parent()?.join(path_of(line.split(|byte| *byte == 0).next()?)))
}
