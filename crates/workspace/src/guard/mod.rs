//! Judges each change that a command asks the sandbox's broker for.
//!
//! The [classifier](crate::classify) says which rules a path has. This says whether a change keeps them,
//! which can depend on contents, on history, and on who made a file.

mod arrive;
mod index;
mod judge;
mod keys;
mod made;
mod repository;
mod scope;
mod start_up;
mod view;
mod watch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use fumehood_sandbox::{Change, Contents, Guard, Node, Rule, Ruling};

use self::judge::{Effects, Judge};
use self::made::{Made, Stamp};
pub use self::scope::Grants;
use self::scope::Scope;
pub use self::watch::KeyWatch;
use crate::history::{Histories, Version, work_tree_of};
use crate::settings::caller::Caller;
use crate::survey::Survey;

const MAX_REMOVED_BYTES: usize = 64 << 20;
/// What a removed path costs besides its contents.
const ENTRY_BYTES: usize = 512;

/// The [`Guard`] of one workspace, for one sandbox.
#[derive(Debug)]
pub struct WorkspaceGuard(Mutex<State>);

#[derive(Debug)]
struct State {
    scope: Scope,
    made: Made,
    histories: Histories,
    /// The protected files that commands removed, newest last. They can be put back.
    removed: BTreeMap<PathBuf, Vec<Version>>,
    removed_bytes: usize,
    /// The start-up files in directories that commands made.
    admitted: BTreeSet<PathBuf>,
    /// Whether git holds a key file's contents, as of this stamp.
    committed: HashMap<PathBuf, (Stamp, bool)>,
    /// Those of the change that the broker is making now.
    under_way: Effects,
}

impl WorkspaceGuard {
    /// `rules` are the survey's, with those that hide key files. The ones that protect something in the
    /// workspace are taken out, since the guard allows some changes to it and a plan would allow none.
    pub fn new(survey: Survey, caller: &Caller, grants: Grants, rules: &mut Vec<Rule>) -> Self {
        Self(Mutex::new(State {
            histories: Histories::new(&survey.search.top, caller),
            scope: Scope::new(survey, grants, rules),
            made: Made::default(),
            removed: BTreeMap::new(),
            removed_bytes: 0,
            admitted: BTreeSet::new(),
            committed: HashMap::new(),
            under_way: Effects::default(),
        }))
    }

    /// Call it once no command runs. It records the tips that they moved, and returns the start-up
    /// files that they left in clones and scaffolds of their own.
    pub fn finish(&self) -> Vec<PathBuf> {
        let State { admitted, histories, .. } = &mut *self.lock();
        let mut admitted = Vec::from_iter(std::mem::take(admitted));
        // What `git worktree add` checked out is no news.
        admitted.retain(|path| {
            let is_linked = work_tree_of(path).is_some_and(|(top, _)| top.join(".git").is_file());
            path.symlink_metadata().is_ok() && !(is_linked && histories.has_all(path))
        });
        histories.finish();
        admitted
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Guard for WorkspaceGuard {
    fn judge(&self, change: Change<'_>) -> Ruling {
        match Judge::assess(&mut self.lock(), change) {
            Err(denial) => Ruling::Refuse(denial),
            Ok(effects) if effects.needs_contents => Ruling::Inspect,
            Ok(effects) if effects.copies.is_empty() => Ruling::Allow,
            Ok(effects) => Ruling::AllowCopying(effects.copies.into_iter().collect()),
        }
    }

    fn mask(&self, path: &Path) -> Option<Vec<u8>> {
        Judge::new(&mut self.lock()).mask(path)
    }

    fn before(&self, change: Change<'_>) {
        let state = &mut *self.lock();
        // Judging changes nothing, so what follows from the change is worked out again.
        let effects = Judge::assess(state, change).unwrap_or_default();
        for common_dir in &effects.changed_repositories {
            state.histories.will_change(common_dir);
        }
        for common_dir in &effects.new_repositories {
            state.histories.will_make(common_dir);
        }
        if let Change::Write(path) = change
            && effects.own.contains(path)
        {
            state.made.add_with_writer(path);
        }
        state.under_way = effects;
    }

    fn after(&self, change: Change<'_>, worked: bool) {
        let state = &mut *self.lock();
        let effects = std::mem::take(&mut state.under_way);
        match change {
            Change::Write(path) if !worked => return state.made.remove_writer(path),
            _ if !worked => return,
            Change::Write(_) => {}
            Change::Create(path, Node::File | Node::ExclusiveFile)
                if effects.own.contains(path) =>
            {
                state.made.add_with_writer(path);
            }
            _ => {
                match change {
                    Change::Remove(path) => state.made.remove(path),
                    Change::Rename(from, to) => state.made.rename(from, to),
                    _ => {}
                }
                effects.own.iter().for_each(|path| state.made.add(path));
            }
        }
        state.keep(effects);
    }

    fn previous(&self, path: &Path) -> Option<Contents> {
        match self.lock().removed.get(path)?.last()? {
            Version::File(contents) => Some(contents.clone()),
            _ => None,
        }
    }
}

impl State {
    fn keep(&mut self, effects: Effects) {
        self.admitted.extend(effects.admitted);
        for (path, danger) in effects.named {
            self.scope.name(&path, danger);
        }
        for directory in effects.pinned {
            self.scope.pin(&directory);
        }
        for (path, version) in effects.removed {
            let versions = self.removed.entry(path).or_default();
            let bytes = match versions.iter().position(|kept| *kept == version) {
                Some(at) => {
                    versions.remove(at);
                    0
                }
                None => size(&version),
            };
            if self.removed_bytes + bytes <= MAX_REMOVED_BYTES {
                self.removed_bytes += bytes;
                versions.push(version);
            }
        }
    }
}

fn size(version: &Version) -> usize {
    match version {
        Version::File(contents) => ENTRY_BYTES + contents.bytes.len(),
        _ => ENTRY_BYTES,
    }
}
