//! Takes a change apart: what is written, what leaves a path, and what arrives at one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Change, Contents, Denial, Node};

use super::State;
use super::arrive::Arrival;
use super::view::View;
use crate::classify::{Class, Danger, Finding, Kind};
use crate::disk;
use crate::history::Version;

pub(super) type Result<T = ()> = std::result::Result<T, Denial>;

/// It reads the state and fills its caches, and changes nothing else in it.
pub(super) struct Judge<'a> {
    pub state: &'a mut State,
    pub view: View<'a>,
    pub effects: Effects,
}

/// What goes with a change that is allowed.
#[derive(Debug, Default)]
pub(super) struct Effects {
    /// It is allowed only once they have been judged too.
    pub needs_contents: bool,
    /// The files whose contents were judged, which a command may still be able to write.
    pub copies: BTreeMap<PathBuf, Contents>,
    /// The paths that will hold something of the command's own.
    pub own: BTreeSet<PathBuf>,
    pub removed: Vec<(PathBuf, Version)>,
    pub admitted: Vec<PathBuf>,
    pub named: Vec<(PathBuf, Danger)>,
    pub pinned: Vec<PathBuf>,
    pub changed_repositories: BTreeSet<PathBuf>,
    pub new_repositories: BTreeSet<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Edit {
    Contents,
    Metadata,
    /// It gets another name, through which it could be written.
    Link,
}

impl<'a> Judge<'a> {
    pub fn new(state: &'a mut State) -> Self {
        Self { state, view: View::default(), effects: Effects::default() }
    }

    pub fn assess(state: &'a mut State, change: Change<'a>) -> Result<Effects> {
        let mut this = Self::new(state);
        match change {
            Change::Create(path, Node::File) => this.create(path, Arrival::Unwritten),
            Change::Create(path, Node::ExclusiveFile) => this.create(path, Arrival::Exclusive),
            Change::Create(path, Node::Directory) => this.create(path, Arrival::Directory),
            Change::Create(path, Node::Symlink(text)) => this.create(path, Arrival::Symlink(text)),
            Change::Create(path, Node::Special) => this.create(path, Arrival::Opaque),
            Change::Publish(path, contents) => this.create(path, Arrival::Written(contents)),
            Change::Write(path) => this.edit(path, Edit::Contents),
            Change::Metadata(path) => this.edit(path, Edit::Metadata),
            Change::Remove(path) => this.remove(path),
            Change::Rename(from, to) => this.replace(to).and_then(|()| this.rename(from, to)),
            Change::Exchange(one, other) => {
                this.rename(one, other).and_then(|()| this.rename(other, one))
            }
            Change::Link(from, to) => this.link(from, to),
        }?;
        Ok(this.effects)
    }

    fn create(&mut self, path: &'a Path, arrival: Arrival<'_>) -> Result {
        self.view = View { new: Some((path, arrival.kind())), from: None };
        self.arrive(path, arrival)?;
        if arrival.kind() == Kind::Directory {
            self.effects.own.insert(path.to_owned());
        }
        self.check_what_it_puts_to_use(path)
    }

    fn link(&mut self, from: &Path, to: &'a Path) -> Result {
        self.edit(from, Edit::Link)?;
        match from.read_link() {
            Ok(text) => self.create(to, Arrival::Symlink(&text)),
            Err(_) => self.create(to, Arrival::Opaque),
        }
    }

    fn edit(&mut self, path: &Path, edit: Edit) -> Result {
        let file = path.symlink_metadata().ok();
        let kind = file.as_ref().map_or(Kind::File, |it| disk::kind_of(it.file_type()));
        self.edit_by_one_name(path, kind, edit)?;
        let Some(other) = file.and_then(|it| self.state.scope.other_name(path, &it)) else {
            return Ok(());
        };
        Judge::new(self.state).edit_by_one_name(&other, kind, Edit::Link).map_err(|mut denial| {
            denial.path = path.to_owned();
            denial.detail(format!("it is a hard link to {other:?}"))
        })
    }

    fn edit_by_one_name(&mut self, path: &Path, kind: Kind, edit: Edit) -> Result {
        let rules = self.state.scope.rules(path, kind, self.view);
        self.keep_unchanged_if_hidden(path, kind, &rules)?;
        self.note_repository(path);
        for rule in &rules {
            let is_allowed = match rule.danger.class {
                Class::Key | Class::GitMarker => true,
                Class::StartUp => self.admit_to_new_directory(rule),
                Class::Hook => false,
                Class::HookTemplate if kind != Kind::Directory => true,
                // `git init` finds out by this file whether modes can be changed.
                Class::Config => edit == Edit::Metadata,
                Class::DotGit if edit == Edit::Contents => {
                    self.effects.needs_contents = true;
                    self.is_disposable(path, rule)
                }
                _ => edit == Edit::Metadata && self.is_disposable(path, rule),
            };
            if !is_allowed {
                return Err(refusal(path, rule));
            }
        }
        // A change of times must not be taken for the host's writing.
        if edit != Edit::Link && self.may_be_hidden(path, &rules) {
            self.effects.own.insert(path.to_owned());
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> Result {
        self.keep_head_for_worktrees(path)?;
        let kind = disk::kind(path).unwrap_or(Kind::File);
        let mut rules = self.state.scope.rules(path, kind, View::default());
        rules.retain(|rule| rule.danger.class != Class::DotGit || !self.is_submodules(path));
        self.keep_unchanged_if_hidden(path, kind, &rules)?;
        self.leave(path, kind, &rules)
    }

    /// What a rename takes the place of. A config is compared with the one that arrives.
    fn replace(&mut self, path: &Path) -> Result {
        let Some(kind) = disk::kind(path) else { return Ok(()) };
        let mut rules = self.state.scope.rules(path, kind, View::default());
        self.keep_unchanged_if_hidden(path, kind, &rules)?;
        rules.retain(|rule| rule.danger.class != Class::Config);
        self.leave(path, kind, &rules)
    }

    fn rename(&mut self, from: &'a Path, to: &'a Path) -> Result {
        let scope = &self.state.scope;
        if let Some(tree) = scope.trees.iter().find(|tree| tree.starts_with(from)) {
            return Err(Denial::new(from, tree, "the workspace cannot be moved"));
        }
        if scope.tree_of(from).or(scope.tree_of(to)).is_none() {
            return Ok(());
        }
        self.keep_head_for_worktrees(from)?;
        self.keep_hidden_files_out_of_index(from, to)?;
        let entries = list(from)?;
        let moved = View { new: Some((to, entries[0].1)), from: Some(from) };
        for (old, kind) in &entries {
            let new = disk::join(to, old.strip_prefix(from).unwrap_or(old));
            self.view = View::default();
            let rules = self.state.scope.rules(old, *kind, self.view);
            let stays_hidden = old != from
                && self.hidden(old, *kind, &rules).is_some()
                && self.would_be_hidden(&new, *kind, moved);
            if !stays_hidden {
                self.keep_unchanged_if_hidden(old, *kind, &rules)?;
            }
            self.leave(old, *kind, &rules)?;
            self.view = moved;
            self.arrive_from(old, &new, *kind)?;
            if stays_hidden {
                self.effects.own.remove(&new);
            }
        }
        self.check_what_it_puts_to_use(to)
    }

    /// A directory is either empty, or has each of its entries judged too.
    fn leave(&mut self, path: &Path, kind: Kind, rules: &[Finding]) -> Result {
        self.note_repository(path);
        for rule in rules {
            let version = || Version::at(path, kind);
            match rule.danger.class {
                Class::Key | Class::GitMarker | Class::HookTemplate => {}
                Class::StartUp if self.is_in_new_directory(rule) => {}
                Class::StartUp => {
                    self.effects.removed.extend(version().map(|it| (path.to_owned(), it)));
                }
                _ if self.is_disposable(path, rule) => {}
                Class::Hook => match version() {
                    Some(it) if it == Version::Directory || self.state.histories.has(path, &it) => {
                        self.effects.removed.push((path.to_owned(), it));
                    }
                    _ => return Err(refusal(path, rule)),
                },
                _ => return Err(refusal(path, rule)),
            }
        }
        Ok(())
    }
}

pub(super) fn refusal(path: &Path, rule: &Finding) -> Denial {
    Denial::new(path, &rule.at, rule.danger.because)
}

pub(super) fn list(top: &Path) -> Result<Vec<(PathBuf, Kind)>> {
    disk::tree(top).map_err(|cause| {
        Denial::new(top, top, "it may hold a hidden or protected file")
            .detail(format!("not all of it can be listed ({cause})"))
    })
}
