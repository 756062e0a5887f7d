//! What a journal says of each path. It reads no file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::journal::{Entry, Kind, Stamp, Version};
use super::{Error, START};

pub(super) struct History {
    /// The order puts a directory before what is in it.
    pub paths: BTreeMap<PathBuf, Past>,
    /// Each begins a period, which has its index as a number.
    pub checkpoints: Vec<String>,
}

pub(super) struct Past {
    /// Never empty.
    kept: Vec<Kept>,
    pub left: Left,
    /// The last directory that commands left there.
    pub directory: Option<Stamp>,
}

struct Kept {
    period: usize,
    version: Option<Version>,
    by_host: bool,
}

/// How commands left a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Left {
    As(Option<Stamp>),
    /// They are still changing it, through a descriptor to this inode if there is one.
    Changing(Option<u64>),
    TakenOver,
}

/// How much of a file a change can destroy.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Metadata,
    Contents,
}

impl History {
    pub fn new() -> Self {
        Self { paths: BTreeMap::new(), checkpoints: vec![START.to_owned()] }
    }

    pub fn period(&self) -> usize {
        self.checkpoints.len() - 1
    }

    /// A name that was given twice means its later use.
    pub fn period_of(&self, checkpoint: &str) -> Result<usize, Error> {
        self.checkpoints.iter().rposition(|name| name == checkpoint).ok_or_else(|| {
            Error::NoCheckpoint { name: checkpoint.to_owned(), known: self.checkpoints.clone() }
        })
    }

    pub fn apply(&mut self, entry: Entry) {
        let (path, left) = match entry {
            Entry::Checkpoint(name) => return self.checkpoints.push(name),
            Entry::Kept { path, version, by_host } => {
                let (period, left) = (self.period(), Left::As(version.map(|it| it.stamp)));
                let new = Past { kept: Vec::new(), left, directory: None };
                let past = self.paths.entry(path.0).or_insert(new);
                past.kept.push(Kept { period, version, by_host });
                if by_host {
                    past.left = left;
                }
                return;
            }
            Entry::Changing { path, inode } => (path, Left::Changing(inode)),
            Entry::Left { path, stamp } => (path, Left::As(stamp)),
            Entry::TakenOver { path } => (path, Left::TakenOver),
        };
        if let Some(past) = self.paths.get_mut(&path.0) {
            past.left = left;
            if let Left::As(Some(stamp @ Stamp { kind: Kind::Directory, .. })) = left {
                past.directory = Some(stamp);
            }
        }
    }
}

impl Past {
    /// Whether somebody else has made the path what it is `now`.
    pub fn is_hosts(&self, now: Option<Stamp>) -> bool {
        match self.left {
            Left::As(stamp) => stamp != now,
            Left::Changing(inode) => inode.is_some() && inode != now.map(|it| it.inode),
            Left::TakenOver => true,
        }
    }

    /// Whether somebody else changed it between two changes by commands, from this period on.
    pub fn was_hosts_since(&self, period: usize) -> bool {
        self.kept.iter().any(|kept| kept.period >= period && kept.by_host)
    }

    /// The files that it has held and that commands could not read.
    pub fn hidden_inodes(&self) -> impl Iterator<Item = u64> {
        let versions = self.kept.iter().filter_map(|kept| kept.version);
        versions.filter(|version| version.is_hidden).map(|version| version.stamp.inode)
    }

    /// Whether a change in this period can be undone with what has been kept.
    pub fn is_kept(&self, period: usize, depth: Depth) -> bool {
        self.kept.last().is_some_and(|last| {
            let lacks_contents = last.version.is_some_and(|it| it.lacks_contents());
            last.period == period && (depth == Depth::Metadata || !lacks_contents)
        })
    }

    /// What to put back: what the path held when this period began, or else the last that somebody
    /// else made of it. `None` if commands have not changed it since.
    pub fn target(&self, period: usize) -> Option<Option<Version>> {
        let since = &self.kept[self.kept.partition_point(|kept| kept.period < period)..];
        let from = &since[since.iter().rposition(|kept| kept.by_host).unwrap_or(0)..];
        let mut version = from.first()?.version;
        if let Some(version) = version.as_mut().filter(|it| it.lacks_contents()) {
            version.contents = from.iter().find_map(|kept| kept.version?.contents);
        }
        Some(version)
    }
}
