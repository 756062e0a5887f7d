//! Which paths a change can alter.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use fumehood_sandbox::Change;

use super::build_directories::BuildDirectories;
use super::disk::{self, Seen};
use super::history::Depth;
use super::journal::Kind;

pub(super) type Affected = BTreeMap<PathBuf, Depth>;

pub(super) struct Reach {
    workspace: PathBuf,
    unrecorded: BuildDirectories,
    /// The names that files with several have been seen to have. Some may be out of date.
    links: HashMap<(u64, u64), BTreeSet<PathBuf>>,
    has_searched_for_links: bool,
}

impl Reach {
    pub fn new(workspace: &Path) -> Self {
        Self {
            workspace: workspace.to_owned(),
            unrecorded: BuildDirectories::new(workspace),
            links: HashMap::new(),
            has_searched_for_links: false,
        }
    }

    pub fn of(&mut self, change: Change<'_>) -> io::Result<Affected> {
        let mut affected = Affected::new();
        match change {
            Change::Create(path, _) | Change::Publish(path, _) | Change::Remove(path) => {
                if !self.unrecorded.hold(path) {
                    affected.insert(path.to_owned(), Depth::Contents);
                }
            }
            Change::Write(path) => self.add_each_name(path, Depth::Contents, &mut affected)?,
            Change::Metadata(path) => self.add_each_name(path, Depth::Metadata, &mut affected)?,
            Change::Link(from, to) => {
                for (path, depth) in [(from, Depth::Metadata), (to, Depth::Contents)] {
                    if !self.unrecorded.hold(path) {
                        affected.insert(path.to_owned(), depth);
                    }
                }
            }
            Change::Rename(from, to) => self.add_move(from, to, &mut affected)?,
            Change::Exchange(first, second) => {
                self.add_move(first, second, &mut affected)?;
                self.add_move(second, first, &mut affected)?;
            }
        }
        for path in affected.keys() {
            self.unrecorded.before_change(path);
        }
        Ok(affected)
    }

    /// Call it with what each affected path holds after the change.
    pub fn note(&mut self, path: &Path, seen: &Seen) {
        if has_other_names(seen) {
            self.links.entry(seen.identity).or_default().insert(path.to_owned());
        }
    }

    /// A change to a file shows under each of its hard links.
    fn add_each_name(
        &mut self,
        path: &Path,
        depth: Depth,
        affected: &mut Affected,
    ) -> io::Result<()> {
        let is_recorded = !self.unrecorded.hold(path);
        if is_recorded {
            affected.insert(path.to_owned(), depth);
        }
        let Some(seen) = disk::look(path)?.filter(has_other_names) else { return Ok(()) };
        // Builds link files all the time, and that must not cost a search.
        if is_recorded && !self.has_searched_for_links {
            self.search_for_links()?;
        }
        for name in self.links.get(&seen.identity).into_iter().flatten() {
            if disk::look(name)?.is_some_and(|it| it.identity == seen.identity) {
                affected.insert(name.clone(), depth);
            }
        }
        Ok(())
    }

    fn search_for_links(&mut self) -> io::Result<()> {
        let user = rustix::process::geteuid().as_raw();
        disk::walk(&self.workspace.clone(), |path, seen| {
            self.note(path, seen);
            // Such as a database's, which a container has left there.
            let is_anothers = seen.owner.0 != user && seen.stamp.mode & 0o005 != 0o005;
            seen.stamp.kind == Kind::Directory
                && !is_anothers
                && !self.unrecorded.hold(&path.join("name"))
        })?;
        self.has_searched_for_links = true;
        Ok(())
    }

    /// What moves into or out of a build directory is recorded at both ends, or undoing would lose it.
    fn add_move(&mut self, from: &Path, to: &Path, affected: &mut Affected) -> io::Result<()> {
        let mut add = |old: &Path, new: PathBuf| {
            let is_recorded = !self.unrecorded.hold(old) || !self.unrecorded.hold(&new);
            if is_recorded {
                affected.extend([(old.to_owned(), Depth::Contents), (new, Depth::Contents)]);
            }
            is_recorded
        };
        if add(from, to.to_owned())
            && disk::look(from)?.is_some_and(|it| it.stamp.kind == Kind::Directory)
        {
            disk::walk(from, |path, _| {
                add(path, to.join(path.strip_prefix(from).unwrap_or(path)))
            })?;
        }
        Ok(())
    }
}

fn has_other_names(seen: &Seen) -> bool {
    seen.links > 1 && seen.stamp.kind != Kind::Directory
}
