//! Applies a repository that a command created, without its hooks or any config key that runs a program.

use std::path::{Component, Path, PathBuf};

use super::scan::Layer;
use super::tree::{Stamp, Tree};
use super::{Action, Change, Status};
use crate::classify::{self, Class, Classifier, GIT_DIR_ENTRIES};
use crate::git::config::{self, Setting};
use crate::git::{MAX_TEXT_BYTES, layout};

const MAX_POINTER_BYTES: u64 = 4096;

pub(super) struct Repositories<'a> {
    pub host: &'a Tree,
    pub upper: &'a Tree,
    pub layer: &'a Layer,
    pub classifier: Classifier<'a>,
}

impl Repositories<'_> {
    /// Whether a change to a path of this class may be applied all the same. That is only ever so
    /// for a new path. A new config is cleaned on the way.
    pub fn admit(&self, change: &mut Change, class: Class) -> bool {
        if change.action != Action::Add {
            return class == Class::GitMarker;
        }
        match class {
            Class::HookTemplate => true,
            Class::Config => self.clean(change),
            Class::DotGit => self.is_harmless_dot_git(&change.path),
            Class::CommonDir => self.is_plain_commondir(self.upper, &change.path),
            Class::GitMarker => {
                change.path.parent().is_some_and(|git_dir| self.is_inert_on_host(git_dir))
            }
            Class::Key | Class::StartUp | Class::Hook | Class::GitSymlink => false,
        }
    }

    /// Whether the host's file is what cleaning the staged one gives, as after an earlier apply.
    pub fn was_applied_cleaned(&self, change: &Change) -> bool {
        let is_config = || {
            let findings = self.classifier.classify(&change.path, classify::Kind::File);
            findings.iter().any(|finding| finding.danger.class == Class::Config)
        };
        if change.action != Action::Modify || !is_config() {
            return false;
        }
        let Some((inert, _)) = self.settings(self.upper, &change.path) else { return false };
        read(self.host, &change.path, MAX_TEXT_BYTES) == Some(config::write(&inert))
    }

    /// The nearest git directory that holds `path`. Only one in a `.git` counts, since a command can
    /// make any directory look like one.
    pub fn git_dir_of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let mut in_dot_git =
            path.ancestors().skip(1).take_while(|above| above.iter().any(|name| name == ".git"));
        in_dot_git.find(|above| self.classifier.is_git_dir(above))
    }

    /// Returns false if the config does not parse.
    fn clean(&self, change: &mut Change) -> bool {
        let Some((inert, others)) = self.settings(self.upper, &change.path) else { return false };
        if !others.is_empty() {
            change.cleaned = Some(config::write(&inert));
            if change.status == Status::Ready {
                change.status = Status::Cleaned(config::key_names(&others));
            }
        }
        true
    }

    /// The inert settings, and the others.
    fn settings(&self, tree: &Tree, file: &Path) -> Option<(Vec<Setting>, Vec<Setting>)> {
        let settings = config::parse(&read(tree, file, MAX_TEXT_BYTES)?)?;
        let is_in_workspace = |path: &[u8]| self.directory_named(file, path).is_some();
        Some(
            settings
                .into_iter()
                .partition(|setting| classify::is_inert_setting(setting, is_in_workspace)),
        )
    }

    /// An earlier stage may have left a config or hooks in a directory that was no repository yet.
    fn is_inert_on_host(&self, git_dir: &Path) -> bool {
        GIT_DIR_ENTRIES.iter().all(|(name, danger)| {
            let entry = git_dir.join(name);
            if matches!(self.host.stamp(&entry), Ok(None)) {
                return true;
            }
            match danger.class {
                Class::Hook => {
                    let hooks = self.host.list(&entry);
                    hooks.is_ok_and(|hooks| {
                        hooks.iter().all(|hook| classify::is_sample_hook(hook.as_ref()))
                    })
                }
                Class::Config => {
                    self.settings(self.host, &entry).is_some_and(|(_, others)| others.is_empty())
                }
                Class::CommonDir => self.is_plain_commondir(self.host, &entry),
                _ => false,
            }
        })
    }

    /// Whether `file` is `X/worktrees/NAME/commondir` for a git directory `X`, and leads to `X`.
    fn is_plain_commondir(&self, tree: &Tree, file: &Path) -> bool {
        let worktrees =
            file.ancestors().nth(2).filter(|directory| directory.ends_with("worktrees"));
        let Some(owner) = worktrees.and_then(Path::parent) else { return false };
        self.classifier.is_git_dir(owner)
            && read(tree, file, MAX_POINTER_BYTES)
                .is_some_and(|text| classify::is_plain_commondir(&text))
    }

    /// Whether a staged `.git` file is empty, as uv's are, or names a git directory in the workspace.
    fn is_harmless_dot_git(&self, file: &Path) -> bool {
        let Some(text) = read(self.upper, file, MAX_POINTER_BYTES) else { return false };
        let line = text.strip_suffix(b"\n").unwrap_or(&text);
        let git_dir =
            line.strip_prefix(b"gitdir: ").and_then(|named| self.directory_named(file, named));
        text.is_empty() || git_dir.is_some_and(|git_dir| self.classifier.is_git_dir(&git_dir))
    }

    /// The directory in the workspace that a path in `file` names, if only directories lead to it.
    fn directory_named(&self, file: &Path, named: &[u8]) -> Option<PathBuf> {
        // Git ends the path at these, so it would name another directory.
        if named.iter().any(|byte| matches!(byte, b'\0' | b'\n' | b'\r')) {
            return None;
        }
        let named = layout::path_of(named);
        let (mut reached, rest) = if named.is_absolute() {
            (PathBuf::new(), named.strip_prefix(self.host.path()).ok()?)
        } else {
            (file.parent()?.to_owned(), named)
        };
        for component in rest.components() {
            match component {
                Component::ParentDir => reached = reached.parent()?.to_owned(),
                Component::Normal(name) => reached.push(name),
                _ => {}
            }
            if !self.is_directory(&reached) {
                return None;
            }
        }
        Some(reached)
    }

    /// Whether the stage or the host has a directory at `path`, and neither has anything else.
    fn is_directory(&self, path: &Path) -> bool {
        let sides = [self.layer.stamp(path), self.host.stamp(path).ok().flatten()];
        sides.iter().any(Option::is_some) && sides.into_iter().flatten().all(Stamp::is_directory)
    }
}

/// Where the refs and objects of `git_dir` are: a linked worktree shares the main one's.
pub(super) fn common_dir(git_dir: &Path) -> &Path {
    let worktrees = git_dir.parent().filter(|parent| parent.ends_with("worktrees"));
    worktrees.and_then(Path::parent).unwrap_or(git_dir)
}

/// `None` if it cannot be read, or is longer than `max_bytes`.
fn read(tree: &Tree, file: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    tree.read(file, max_bytes).ok().flatten()
}
