//! What differs from a checkpoint, and which of that can be put back. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};

use super::history::{Left, Past};
use super::journal::{Kind, Stamp, Version};
use super::{Error, Run, disk, failed, git_in_use};
use crate::stage::show::quoted;

/// A path that commands changed. It prints as one line that is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// From the workspace, or absolute if it is in another writable grant.
    pub path: PathBuf,
    /// What became of it.
    pub action: Action,
    /// Whether it is a directory, or was one before it was removed.
    pub is_directory: bool,
    /// Why a rollback leaves it as it is, if it does.
    pub obstacle: Option<Obstacle>,
}

/// What became of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// It did not exist.
    Added,
    /// Its contents, its mode or its kind is another.
    Modified,
    /// It no longer exists.
    Removed,
}

/// Why a change is not undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// Something other than these commands has since changed it, or the directory that held it.
    ChangedSince,
    /// It is a directory that holds the user's files, or a build's.
    HoldsOthers,
    /// Git has since been used on this repository from outside, and its work may refer to this.
    GitMayNeedIt,
}

/// A change, with all that it takes to undo it.
pub(super) struct Step {
    pub target: Option<Version>,
    pub now: Option<Stamp>,
    pub has_same_contents: bool,
    /// If not, a command has locked a directory above it, and `now` is only what the journal says.
    pub is_reachable: bool,
    pub obstacle: Option<Obstacle>,
}

/// By absolute path.
pub(super) type Steps = BTreeMap<PathBuf, Step>;

impl Run {
    /// What commands have changed since a checkpoint, such as [`START`](super::START), by path.
    pub fn changes(&self, since: &str) -> Result<Vec<Change>, Error> {
        let steps = self.steps(since, &[])?;
        Ok(steps.iter().map(|(path, step)| self.describe(path, step)).collect())
    }

    /// With paths in `only`, just for what is beneath those, and the directories that this needs.
    pub(super) fn steps(&self, since: &str, only: &[PathBuf]) -> Result<Steps, Error> {
        let period = self.history.period_of(since)?;
        let is_chosen =
            |path: &Path| only.is_empty() || only.iter().any(|top| path.starts_with(top));
        let mut steps = Steps::new();
        // Backwards, so that what is in a directory comes first.
        for (path, past) in self.history.paths.iter().rev() {
            let is_needed = || {
                let mut beneath = steps.iter().take_while(|(next, _)| next.starts_with(path));
                beneath.any(|(_, step)| step.target.is_some())
            };
            let Some(target) = past.target(period) else { continue };
            // What was there before commands came is the user's, even in a directory of theirs.
            let holds_the_users = || !past.was_hosts_since(period) && is_needed();
            let target = target.or_else(|| past.directory.filter(|_| holds_the_users()).map(own));
            let is_wanted =
                is_chosen(path) || (is_directory(target.map(|it| it.stamp)) && is_needed());
            if is_wanted
                && let Some(step) =
                    self.step(path, past, target).map_err(failed("compare", path))?
            {
                steps.insert(path.clone(), step);
            }
        }
        git_in_use::spare(self, period, &mut steps);
        spare_homeless(&mut steps);
        spare_holders(&mut steps);
        Ok(steps)
    }

    pub(super) fn describe(&self, path: &Path, step: &Step) -> Change {
        let inside = path.strip_prefix(self.workspace()).unwrap_or(path);
        Change {
            path: if inside == Path::new("") { ".".into() } else { inside.to_owned() },
            action: match (step.target, step.now) {
                (None, _) => Action::Added,
                (_, None) => Action::Removed,
                _ => Action::Modified,
            },
            is_directory: is_directory(step.now.or(step.target.map(|it| it.stamp))),
            obstacle: step.obstacle,
        }
    }

    /// `None` if the path is as it was.
    pub(super) fn step(
        &self,
        path: &Path,
        past: &Past,
        target: Option<Version>,
    ) -> io::Result<Option<Step>> {
        let (now, is_reachable) = match (disk::look(path), past.left) {
            (Ok(seen), _) => (seen.map(|it| it.stamp), true),
            (Err(error), _) if error.kind() != io::ErrorKind::PermissionDenied => {
                return Err(error);
            }
            (Err(_), Left::As(stamp)) => (stamp, false),
            (Err(_), _) => {
                let (now, has_same_contents, is_reachable) = (None, false, false);
                return Ok(Some(Step {
                    target,
                    now,
                    has_same_contents,
                    is_reachable,
                    obstacle: None,
                }));
            }
        };
        let is_hosts = past.is_hosts(now);
        let mut has_same_contents = false;
        if let Some((old, new)) = target.zip(now).filter(|(old, new)| old.stamp.kind == new.kind) {
            has_same_contents = match old.contents {
                None => true,
                Some(_) if !is_reachable => false,
                Some(kept) if new.kind == Kind::Symlink => {
                    is_same(self.kept(kept)?, &disk::read_link(path)?[..])?
                }
                Some(kept) => {
                    kept.length == new.size && is_same(self.kept(kept)?, disk::open_to_read(path)?)?
                }
            };
            if has_same_contents && old.stamp.mode == new.mode {
                return Ok(None);
            }
        }
        let target = target.filter(|it| it.stamp.kind != Kind::Other || has_same_contents);
        // Commands may have put back what they changed, and then all that differs is the host's.
        let was_left_as_found = past.left == Left::As(target.map(|it| it.stamp));
        if (target.is_none() && now.is_none()) || (is_hosts && was_left_as_found) {
            return Ok(None);
        }
        Ok(Some(Step {
            target,
            now,
            has_same_contents,
            is_reachable,
            obstacle: is_hosts.then_some(Obstacle::ChangedSince),
        }))
    }
}

impl Step {
    /// Whether what is there must go first.
    pub fn removes(&self) -> bool {
        self.now.is_some_and(|now| {
            let is_reused = self.has_same_contents || now.kind == Kind::File;
            !is_reused || self.target.is_none_or(|target| target.stamp.kind != now.kind)
        })
    }
}

fn own(stamp: Stamp) -> Version {
    let owner = (geteuid().as_raw(), getegid().as_raw());
    Version { stamp, owner, contents: None, is_hidden: false }
}

/// Nothing is put back into a directory that the user has removed or replaced.
fn spare_homeless(steps: &mut Steps) {
    for path in Vec::from_iter(steps.keys().cloned()) {
        let Some(parent) = path.parent() else { continue };
        let has_parent = match steps.get(parent) {
            Some(Step { target, obstacle: None, .. }) => is_directory(target.map(|it| it.stamp)),
            _ => disk::look(parent).map_or(true, |seen| is_directory(seen.map(|it| it.stamp))),
        };
        if let Some(step) = steps.get_mut(&path).filter(|step| !has_parent && step.target.is_some())
        {
            step.obstacle.get_or_insert(Obstacle::ChangedSince);
        }
    }
}

fn spare_holders(steps: &mut Steps) {
    let mut going = BTreeSet::new();
    for (path, step) in steps
        .iter_mut()
        .rev()
        .filter(|(_, it)| it.obstacle.is_none() && it.target.is_none_or(|_| it.removes()))
    {
        let held =
            if is_directory(step.now) { disk::list(path).unwrap_or_default() } else { Vec::new() };
        if held.iter().all(|inner| going.contains(inner)) {
            going.insert(path.clone());
        } else {
            step.obstacle = Some(Obstacle::HoldsOthers);
        }
    }
}

pub(super) fn is_directory(stamp: Option<Stamp>) -> bool {
    stamp.is_some_and(|it| it.kind == Kind::Directory)
}

fn is_same(first: impl Read, second: impl Read) -> io::Result<bool> {
    let (mut first, mut second) = (BufReader::new(first), BufReader::new(second));
    loop {
        let (left, right) = (first.fill_buf()?, second.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        first.consume(length);
        second.consume(length);
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.action {
            Action::Added => "added",
            Action::Modified => "modified",
            Action::Removed => "removed",
        };
        write!(
            formatter,
            "{action:8} {}{}",
            quoted(&self.path),
            if self.is_directory { "/" } else { "" }
        )?;
        formatter.write_str(match self.obstacle {
            None => "",
            Some(Obstacle::ChangedSince) => " (stays: it has been changed since, from outside)",
            Some(Obstacle::HoldsOthers) => " (stays: it holds files that are not undone)",
            Some(Obstacle::GitMayNeedIt) => " (stays: your later work in git may need it)",
        })
    }
}
