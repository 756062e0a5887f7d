//! Keeps git from staging a hidden file as the empty one that it reads.
//!
//! Git inside ignores what was hidden at the start. This is for what the host makes, or a command
//! moves, after that.

use std::path::{Component, Path, PathBuf};

use super::judge::{Judge, Result, refusal};
use super::view::View;
use crate::classify::Kind;
use crate::disk;
use crate::git::{self, MAX_TEXT_BYTES, config, index, layout};

impl Judge<'_> {
    /// Git writes an index beside its name, and then renames it. `git stash` makes `index.stash.PID`.
    pub(super) fn keep_hidden_files_out_of_index(&mut self, from: &Path, to: &Path) -> Result {
        let Some((git_dir, name)) = to.parent().zip(to.file_name()) else { return Ok(()) };
        if !name.as_encoded_bytes().starts_with(b"index")
            || !self.state.scope.is_git_dir(git_dir, View::default())
        {
            return Ok(());
        }
        let mut added = index::empty_files(from);
        if !added.is_empty() {
            let before = index::empty_files(&git_dir.join("index"));
            added.retain(|name| !before.contains(name));
        }
        let is_plain =
            |name: &PathBuf| name.components().all(|it| matches!(it, Component::Normal(_)));
        added.retain(is_plain);
        let Some(top) = work_tree(git_dir) else { return Ok(()) };
        for path in added.iter().map(|name| top.join(name)) {
            let rules = self.state.scope.rules(&path, Kind::File, View::default());
            if let Some(rule) = self.hidden(&path, Kind::File, &rules)
                && disk::read(&path).is_some_and(|file| !file.bytes.is_empty())
            {
                let detail =
                    format!("git would stage {path:?} as empty unless .gitignore lists it");
                return Err(refusal(to, &rule).detail(detail));
            }
        }
        Ok(())
    }
}

fn work_tree(git_dir: &Path) -> Option<PathBuf> {
    if git_dir.ends_with(".git") {
        return git_dir.parent().map(Path::to_owned);
    }
    let named = match git::read(&git_dir.join("gitdir"), MAX_TEXT_BYTES) {
        Some(dot_git) => layout::path_of(dot_git.trim_ascii_end()).parent()?.to_owned(),
        None => {
            let settings = config::parse(&git::read(&git_dir.join("config"), MAX_TEXT_BYTES)?)?;
            layout::path_of(&settings.iter().rfind(|it| it.is("core", "worktree"))?.value)
                .to_owned()
        }
    };
    git_dir.join(named).canonicalize().ok()
}
