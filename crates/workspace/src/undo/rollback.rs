//! Puts paths back as they were.
//!
//! A rollback is recorded as commands' changes are. So what it overwrites is kept, it can itself be
//! rolled back, and one that was killed half way is completed by the next.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::changes::{Change, Obstacle, Step, Steps, is_directory};
use super::history::Depth;
use super::journal::{Kind, Version};
use super::{Error, Run, disk, failed};

const OWNERS_RIGHTS: u32 = 0o700;
/// After each, the journal says that this process is still at work.
const PIECE_BYTES: u64 = 4 << 20;

/// What a rollback did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rollback {
    /// The changes that were undone.
    pub undone: Vec<Change>,
    /// Those that stay, each with its obstacle.
    pub left: Vec<Change>,
    /// The checkpoint that has what was overwritten, if anything was.
    pub saved_as: Option<String>,
}

/// The modes that directories get in the end. Until then their owner can change them.
type Modes = BTreeMap<PathBuf, u32>;

impl Run {
    /// Puts back what commands have changed since a checkpoint: all of it, or only what is beneath
    /// these absolute paths. No command of the run may be running.
    ///
    /// A file that is put back has the present time, so that a build sees that it has changed.
    ///
    /// # Security
    ///
    /// It follows no symlink, and touches no path that has been changed since commands left it.
    pub fn roll_back(&mut self, to: &str, only: &[PathBuf]) -> Result<Rollback, Error> {
        self.check_not_in_use()?;
        let (mut steps, mut rollback) = (self.steps(to, only)?, Rollback::default());
        if steps.values().any(|step| step.obstacle.is_none()) {
            let mut names = (1..).map(|number| format!("before-undo-{number}"));
            let name = names.find(|name| !self.checkpoints().contains(name)).unwrap_or_default();
            self.checkpoint(&name)?;
            rollback.saved_as = Some(name);

            // A full store is a reason to roll back, and must not stand in the way.
            let (limit, mut modes) = (std::mem::replace(&mut self.limit, u64::MAX), Modes::new());
            let done = self.take_steps(&mut steps, &mut modes);
            let closed = modes
                .iter()
                .rev()
                .try_for_each(|(path, mode)| self.change(path, |_| disk::set_mode(path, *mode)));
            self.limit = limit;
            done.and(closed)?;
        }
        let changes = steps.iter().map(|(path, step)| self.describe(path, step));
        (rollback.undone, rollback.left) = changes.partition(|change| change.obstacle.is_none());
        Ok(rollback)
    }

    fn take_steps(&mut self, steps: &mut Steps, modes: &mut Modes) -> Result<(), Error> {
        for (path, step) in std::mem::take(steps) {
            let step = if step.obstacle.is_none() {
                self.make_ready(&path, step, modes)?
            } else {
                Some(step)
            };
            steps.extend(step.map(|step| (path, step)));
        }
        for (path, step) in
            steps.iter_mut().rev().filter(|(_, it)| it.obstacle.is_none() && it.removes())
        {
            let Some(now) = step.now else { continue };
            if still_holds(path, step)? {
                match self.change(path, |_| disk::remove(path, now.kind)) {
                    Err(Error::Io { cause, .. })
                        if cause.kind() == io::ErrorKind::DirectoryNotEmpty =>
                    {
                        step.obstacle = Some(Obstacle::HoldsOthers);
                    }
                    removed => removed.map(|()| _ = modes.remove(path))?,
                }
            }
        }
        for (path, step) in steps.iter_mut().filter(|(_, step)| step.obstacle.is_none()) {
            let Some(target) = step.target else { continue };
            let is_overwritten = step.now.is_some() && !step.removes() && !step.has_same_contents;
            if !is_overwritten || still_holds(path, step)? {
                self.put_back(path, step, &target, modes)?;
            }
        }
        Ok(())
    }

    /// Keeps what the step will overwrite. `None` if it turns out that there is nothing to do.
    fn make_ready(
        &mut self,
        path: &Path,
        mut step: Step,
        modes: &mut Modes,
    ) -> Result<Option<Step>, Error> {
        self.open_way_to(path, modes)?;
        if !step.is_reachable {
            let again = self.step(path, &self.history.paths[path], step.target);
            let Some(again) = again.map_err(failed("compare", path))? else { return Ok(None) };
            step = again;
        }
        if step.obstacle.is_some() || !still_holds(path, &mut step)? {
            return Ok(Some(step));
        }
        // Setting the mode of a file that has other names would set theirs, so it gets a copy.
        let seen = disk::look(path).map_err(failed("look at", path))?;
        step.has_same_contents &=
            !seen.is_some_and(|it| it.stamp.kind == Kind::File && it.links > 1);
        self.keep(path, if step.has_same_contents { Depth::Metadata } else { Depth::Contents })?;
        if let Some(target) = step.target.as_mut().filter(|it| it.lacks_contents()) {
            let now = self.history.paths[path].target(self.history.period());
            target.contents = now.flatten().and_then(|it| it.contents);
        }
        Ok(Some(step))
    }

    fn put_back(
        &mut self,
        path: &Path,
        step: &Step,
        target: &Version,
        modes: &mut Modes,
    ) -> Result<(), Error> {
        self.change(path, |run| {
            let mut mode = target.stamp.mode;
            if !step.has_same_contents {
                run.make(path, target)?;
                mode = disk::set_owner(path, target)?;
            }
            match target.stamp.kind {
                Kind::Directory => _ = modes.insert(path.to_owned(), mode),
                Kind::Symlink => {}
                _ => disk::set_mode(path, mode)?,
            }
            Ok(())
        })
    }

    fn make(&self, path: &Path, target: &Version) -> io::Result<()> {
        let kept = || self.kept(target.contents.ok_or(io::ErrorKind::NotFound)?);
        match target.stamp.kind {
            Kind::Directory => disk::make_directory(path),
            Kind::Fifo => disk::make_fifo(path),
            Kind::Symlink => {
                let mut text = Vec::new();
                kept()?.read_to_end(&mut text)?;
                disk::make_symlink(path, &text)
            }
            Kind::File => {
                let (mut from, mut to) = (kept()?, disk::make_file(path)?);
                while io::copy(&mut from.by_ref().take(PIECE_BYTES), &mut to)? == PIECE_BYTES {
                    self.note_alive();
                }
                Ok(())
            }
            Kind::Other => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// Gives their owner back the right to change the directories above `path`.
    fn open_way_to(&mut self, path: &Path, modes: &mut Modes) -> Result<(), Error> {
        let Some(parent) = path.parent().filter(|parent| !modes.contains_key(*parent)) else {
            return Ok(());
        };
        if disk::look(parent).is_err() {
            self.open_way_to(parent, modes)?;
        }
        let seen = disk::look(parent).map_err(failed("look at", parent))?;
        let is_own = seen.is_some_and(|it| it.owner.0 == rustix::process::geteuid().as_raw());
        let stamp = seen.map(|it| it.stamp).filter(|stamp| is_own && is_directory(Some(*stamp)));
        if let Some(stamp) = stamp.filter(|stamp| stamp.mode & OWNERS_RIGHTS != OWNERS_RIGHTS) {
            self.keep(parent, Depth::Metadata)?;
            modes.insert(parent.to_owned(), stamp.mode);
            self.change(parent, |_| disk::set_mode(parent, stamp.mode | OWNERS_RIGHTS))?;
        }
        Ok(())
    }

    fn change(
        &mut self,
        path: &Path,
        work: impl FnOnce(&Self) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.note_changing(path, None)?;
        let done = work(self).map_err(failed("put back", path));
        let seen = disk::look(path).map_err(failed("look at", path));
        done.and(seen.and_then(|seen| self.note_left(path, seen)))
    }
}

/// Looks again just before a path is touched, since the user may be at work.
fn still_holds(path: &Path, step: &mut Step) -> Result<bool, Error> {
    let now = disk::look(path).map_err(failed("look at", path))?.map(|it| it.stamp);
    let holds = now == step.now || (is_directory(now) && is_directory(step.now));
    if !holds {
        step.obstacle = Some(Obstacle::ChangedSince);
    }
    Ok(holds)
}
