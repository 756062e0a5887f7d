//! Whether something may come to be at a path, by being made or moved.

use std::path::Path;

use fumehood_sandbox::{Contents, Denial};

use super::judge::{Judge, Result, list, refusal};
use super::view::View;
use crate::classify::{Class, Finding, Kind, MARKERS, is_named};
use crate::disk;

#[derive(Clone, Copy)]
pub(super) enum Arrival<'a> {
    /// A file that has yet to be written.
    Unwritten,
    /// The same, made as git makes the files that it checks out.
    Exclusive,
    /// One of those, now that it is closed.
    Written(&'a Contents),
    /// The file that is at this path now.
    Existing(&'a Path),
    /// A hard link, a named pipe or a socket: what it gives can change at any time.
    Opaque,
    Directory,
    Symlink(&'a Path),
}

impl Arrival<'_> {
    pub fn kind(self) -> Kind {
        match self {
            Self::Directory => Kind::Directory,
            Self::Symlink(_) => Kind::Symlink,
            _ => Kind::File,
        }
    }
}

impl Judge<'_> {
    pub(super) fn arrive(&mut self, path: &Path, arrival: Arrival<'_>) -> Result {
        let rules = self.state.scope.rules(path, arrival.kind(), self.view);
        for rule in &rules {
            self.admit(path, arrival, rule)?;
        }
        if arrival.kind() == Kind::Symlink && self.state.scope.is_pinned(path) {
            return Err(Denial::new(path, path, "a protected path leads through it"));
        }
        self.note_repository(path);
        if self.may_be_hidden(path, &rules) {
            self.effects.own.insert(path.to_owned());
        }
        Ok(())
    }

    pub(super) fn arrive_from(&mut self, old: &Path, new: &Path, kind: Kind) -> Result {
        with_arrival(old, kind, |arrival| self.arrive(new, arrival))
    }

    /// A new `HEAD` or `.git` can make git use files that were ordinary when they were written.
    pub(super) fn check_what_it_puts_to_use(&mut self, path: &Path) -> Result {
        let (scope, Some(directory)) = (&self.state.scope, path.parent()) else { return Ok(()) };
        let completes_git_dir = is_named(path, &MARKERS)
            && scope.is_git_dir(directory, self.view)
            && !scope.is_git_dir(directory, View::default());
        let mut entries = Vec::new();
        if completes_git_dir {
            entries = list(directory)?;
            self.effects.new_repositories.insert(directory.to_owned());
        } else if is_named(path, &[".git"]) {
            for hooks in scope.relative_hooks.iter().map(|relative| directory.join(relative)) {
                let way = hooks.ancestors().take_while(|above| *above != directory);
                match way.filter(|above| above.is_symlink()).last() {
                    Some(symlink) => entries.push((symlink.to_owned(), Kind::Symlink)),
                    None if disk::kind(&hooks).is_some() => entries.extend(list(&hooks)?),
                    None => {}
                }
            }
            // Git clones a submodule into the empty directory that its checkout left.
            if disk::is_alone(path) && directory != scope.trees[0] {
                self.effects.own.insert(directory.to_owned());
            }
        }
        for (entry, kind) in entries {
            let before = self.state.scope.rules(&entry, kind, View::default());
            let mut rules = self.state.scope.rules(&entry, kind, self.view);
            rules.retain(|rule| !before.contains(rule));
            for rule in &rules {
                with_arrival(&entry, kind, |arrival| self.admit(&entry, arrival, rule)).map_err(
                    |mut denial| {
                        denial.path = path.to_owned();
                        denial.detail(format!("git would then use {entry:?}"))
                    },
                )?;
            }
        }
        Ok(())
    }

    /// `None` if they are not known. A file that exists is replaced by a copy of what was read.
    pub(super) fn contents(&mut self, arrival: Arrival<'_>) -> Option<Contents> {
        match arrival {
            Arrival::Written(contents) => Some(contents.clone()),
            Arrival::Existing(file) => {
                if !self.effects.copies.contains_key(file) {
                    self.effects.copies.insert(file.to_owned(), disk::read(file)?);
                }
                self.effects.copies.get(file).cloned()
            }
            _ => None,
        }
    }

    fn admit(&mut self, path: &Path, arrival: Arrival<'_>, rule: &Finding) -> Result {
        let is_allowed = match rule.danger.class {
            Class::StartUp if self.admit_to_new_directory(rule) => true,
            Class::StartUp | Class::Hook => return self.admit_if_users(path, arrival, rule),
            Class::Config => return self.admit_config(path, arrival, rule),
            Class::DotGit | Class::CommonDir => return self.admit_pointer(path, arrival, rule),
            Class::HookTemplate | Class::GitMarker => true,
            Class::GitSymlink => is_gits_probe(path, arrival),
            Class::Key if rule.at == path || self.view.is_moved(&rule.at) => true,
            Class::Key => {
                self.hidden(&rule.at, Kind::Directory, std::slice::from_ref(rule)).is_none()
            }
        };
        if is_allowed { Ok(()) } else { Err(refusal(path, rule)) }
    }
}

fn with_arrival(file: &Path, kind: Kind, judge: impl FnOnce(Arrival<'_>) -> Result) -> Result {
    match kind {
        Kind::Directory => judge(Arrival::Directory),
        Kind::Symlink => judge(Arrival::Symlink(&file.read_link().unwrap_or_default())),
        Kind::File => judge(Arrival::Existing(file)),
    }
}

/// `git init` makes `tXXXXXX`, and sets `core.symlinks = false` if it cannot.
fn is_gits_probe(path: &Path, arrival: Arrival<'_>) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    matches!(arrival, Arrival::Symlink(text) if text == Path::new("testing"))
        && matches!(name, [b't', random @ ..] if random.len() == 6)
}
