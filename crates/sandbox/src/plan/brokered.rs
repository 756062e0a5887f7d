//! What a broker enforces of a plan. It mounts nothing, so it must know the rules itself.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::{Entries, Entry, Kind};
use super::resolved::Plan;
use crate::guard::{Change, Denial, Node};
use crate::spec::Origin;

/// A plan's rules, by the sandbox's paths.
pub(crate) struct Rules {
    /// Without those that are left to the guard.
    entries: Entries,
    /// Symlinks on the way to a rule, and directories that carry a Landlock rule with them.
    pinned: BTreeSet<PathBuf>,
    absent: BTreeMap<PathBuf, Origin>,
    masks: BTreeMap<PathBuf, Arc<[u8]>>,
}

/// What a read of a path gives.
pub(crate) enum Reading {
    Itself,
    Instead(Arc<[u8]>),
    Denied,
}

impl Rules {
    pub fn of(plan: &Plan) -> Self {
        let mut entries = plan.entries.clone();
        entries.retain(|path, _| !plan.left_to_guard.contains(path));
        let mask = |(path, file): (&PathBuf, &PathBuf)| match &plan
            .entries
            .get(file)
            .or(plan.displaced.get(file))?
            .kind
        {
            Kind::Generated(contents) => Some((path.clone(), Arc::clone(contents))),
            _ => None,
        };
        Self {
            entries,
            pinned: plan.pinned_symlinks.clone(),
            absent: plan.absent.clone(),
            masks: plan.masks.iter().filter_map(mask).collect(),
        }
    }

    /// Adds something of the backend's own, which can then be neither moved nor removed.
    pub fn add(&mut self, path: PathBuf, kind: Kind) {
        self.entries.insert(path, Entry { kind, origin: Origin::Preset(Denial::SANDBOXES_OWN) });
    }

    /// The path of the rule that applies to `path`, and what that rule puts there.
    pub fn matching(&self, path: &Path) -> Option<(&Path, &Kind)> {
        self.entries.matching(path).map(|(at, entry)| (at, &entry.kind))
    }

    /// For a backend with no mounts.
    pub fn reading(&self, path: &Path, is_directory: bool) -> Reading {
        match self.matching(path) {
            Some((at, Kind::Hide(_))) if at == path && !is_directory => {
                Reading::Instead(self.masks.get(path).cloned().unwrap_or_default())
            }
            Some((_, Kind::Generated(contents))) => Reading::Instead(Arc::clone(contents)),
            Some((_, Kind::Read(_) | Kind::Write(_) | Kind::Protect(_) | Kind::Proc)) => {
                Reading::Itself
            }
            _ => Reading::Denied,
        }
    }

    /// Why this change within a writable tree is refused, if it is.
    pub fn refusal(&self, change: Change<'_>) -> Option<Denial> {
        match change {
            Change::Create(path, Node::Symlink(_)) => self.cannot_arrive(path),
            Change::Create(path, _)
            | Change::Publish(path, _)
            | Change::Write(path)
            | Change::Metadata(path) => self.cannot_change(path),
            Change::Remove(path) => self.cannot_leave(path),
            Change::Rename(from, to) => self.cannot_leave(from).or_else(|| self.cannot_arrive(to)),
            Change::Exchange(first, second) => {
                self.cannot_arrive(first).or_else(|| self.cannot_arrive(second))
            }
            Change::Link(from, to) => self.cannot_change(from).or_else(|| self.cannot_arrive(to)),
        }
    }

    /// The same for a file that has other names, one of which may have a rule.
    pub fn refusal_by_inode(&self, path: &Path, device: u64, inode: u64) -> Option<Denial> {
        let (at, entry) = self.entries.iter().find(|(_, entry)| {
            matches!(entry.kind, Kind::Hide(file) | Kind::Protect(file)
                if (file.device, file.inode) == (device, inode))
        })?;
        Some(denial(path, at, entry.origin).detail(format!("it is a hard link to {at:?}")))
    }

    fn cannot_change(&self, path: &Path) -> Option<Denial> {
        if let Some((at, origin)) = path.ancestors().find_map(|at| self.absent.get_key_value(at)) {
            return Some(denial(path, at, *origin));
        }
        let (at, entry) = self.entries.matching(path)?;
        let is_writable = matches!(entry.kind, Kind::Write(_) | Kind::Mapped { .. });
        (!is_writable).then(|| denial(path, at, entry.origin))
    }

    /// Moving a directory would carry what is in it away from its rule.
    fn cannot_leave(&self, path: &Path) -> Option<Denial> {
        let from_here = (Included(path), Unbounded);
        self.cannot_change(path).or_else(|| {
            let ruled = self.entries.range::<Path, _>(from_here).next();
            if let Some((at, entry)) = ruled.filter(|(at, _)| at.starts_with(path)) {
                return Some(denial(path, at, entry.origin).detail(format!("it holds {at:?}")));
            }
            let pinned = self.pinned.range::<Path, _>(from_here).next();
            let at = pinned.filter(|at| at.starts_with(path))?;
            Some(Denial::new(path, at, "it leads to a hidden or protected path"))
        })
    }

    /// A directory or a symlink that arrives could bring a protected name with it.
    fn cannot_arrive(&self, path: &Path) -> Option<Denial> {
        self.cannot_leave(path).or_else(|| {
            let next = self.absent.range::<Path, _>((Included(path), Unbounded)).next();
            let (at, origin) = next.filter(|(at, _)| at.starts_with(path))?;
            Some(denial(path, at, *origin).detail(format!("it could bring {at:?} with it")))
        })
    }
}

fn denial(path: &Path, rule: &Path, origin: Origin) -> Denial {
    let because = match origin {
        Origin::User => None,
        Origin::Preset(because) => Some(because),
    };
    Denial { path: path.to_owned(), rule: rule.to_owned(), because, detail: None }
}

/// A mount on a file would keep it from being replaced, and the tree's broker can write it anyway.
pub(super) fn fold_files_into_their_trees(entries: &mut Entries) {
    let is_write = |entry: &Entry| matches!(entry.kind, Kind::Write(_));
    let mut folded = Vec::new();
    for (path, entry) in entries.iter() {
        if is_write(entry)
            && !entry.is_device(path)
            && entries.above(path).is_some_and(|(_, outer)| is_write(outer))
        {
            folded.push(path.clone());
        }
    }
    for path in folded {
        entries.remove(&path);
    }
}

/// Finds the trees that only the broker writes, and the hidden paths in them that are the guard's.
pub(super) fn adapt(plan: &mut Plan) {
    for (path, entry) in plan.entries.iter() {
        let on_host = match &entry.kind {
            Kind::Write(_) if entry.is_device(path) => continue,
            // A container has a mount in place of a symlink that names a grant.
            Kind::Write(_) if plan.capabilities.image => {
                path.canonicalize().unwrap_or_else(|_| path.clone())
            }
            Kind::Write(_) => path.clone(),
            // Or it would be a way around the broker.
            Kind::Mapped { from, .. } if overlaps_a_write_grant(&plan.entries, from) => {
                from.clone()
            }
            _ => continue,
        };
        plan.trees.insert(path.clone(), on_host);
    }

    let Some(guard) = &plan.guard else { return };
    for (path, entry) in plan.entries.iter() {
        if matches!(entry.kind, Kind::Hide(_))
            && entry.origin != Origin::User
            && plan.entries.above(path).is_some_and(|(outer, _)| plan.trees.contains_key(outer))
            && !plan.entries.has_any_beneath(path)
            && guard.mask(path).is_some()
        {
            plan.left_to_guard.insert(path.clone());
        }
    }
}

fn overlaps_a_write_grant(entries: &Entries, directory: &Path) -> bool {
    entries.iter().any(|(path, entry)| {
        matches!(entry.kind, Kind::Write(_))
            && (directory.starts_with(path) || path.starts_with(directory))
    })
}
