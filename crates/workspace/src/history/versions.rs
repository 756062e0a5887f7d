//! What a path holds in the commits that are the user's.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use fumehood_sandbox::Contents;

use super::ledger::Mark;
use crate::classify::Kind;
use crate::disk;
use crate::git::objects::{Id, Objects, parse_commit, tree_entry};

/// Older contents are refused, as new ones are.
const MAX_COMMITS_FROM_A_TIP: usize = 2_000;
const MAX_COMMITS: usize = 10_000;
const MAX_PATHS_KEPT: usize = 10_000;
const TREE: u32 = 0o040_000;
const SYMLINK: u32 = 0o120_000;
const EXECUTABLE: u32 = 0o100_755;
const FILE: u32 = 0o100_644;

/// What is at a path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Version {
    File(Contents),
    Symlink(PathBuf),
    Directory,
}

#[derive(Default)]
pub(super) struct Versions {
    marks: Vec<Mark>,
    /// Most questions are answered by the tips alone, with no walk.
    at_tips: Entries,
    in_history: Entries,
}

/// The modes and ids that some commits have at each path that was asked about.
#[derive(Default)]
struct Entries(HashMap<PathBuf, BTreeSet<(u32, Id)>>);

impl Versions {
    pub fn new(marks: Vec<Mark>) -> Self {
        Self { marks, ..Self::default() }
    }

    /// With no `version`, any will do.
    pub fn has(&mut self, common_dir: &Path, path: &Path, version: Option<&Version>) -> bool {
        if self.marks.is_empty() {
            return false;
        }
        let mut objects = Objects::open(common_dir);
        let searches = [(&mut self.at_tips, 1), (&mut self.in_history, MAX_COMMITS_FROM_A_TIP)];
        searches.into_iter().any(|(entries, commits_from_a_tip)| {
            if entries.0.is_empty() || entries.0.len() > MAX_PATHS_KEPT {
                let trees = trees(&self.marks, commits_from_a_tip, &mut objects);
                entries.0 = HashMap::from([(PathBuf::new(), trees)]);
            }
            let mut found = entries.at(path, &mut objects).iter();
            found.any(|(mode, id)| version.is_none_or(|version| version.is(*mode, id)))
        })
    }
}

impl Entries {
    fn at(&mut self, path: &Path, objects: &mut Objects) -> &BTreeSet<(u32, Id)> {
        let mut reached = PathBuf::new();
        for name in path {
            let next = reached.join(name);
            if !self.0.contains_key(&next) {
                let trees = self.0[&reached].iter().filter(|(mode, _)| *mode == TREE);
                let entry = |(_, id): &(u32, Id)| {
                    tree_entry(&objects.read("tree", id)?, name.as_encoded_bytes(), id.0.len())
                };
                self.0.insert(next.clone(), trees.filter_map(entry).collect());
            }
            reached = next;
        }
        &self.0[&reached]
    }
}

impl Version {
    /// `None` if it cannot be read whole.
    pub fn at(path: &Path, kind: Kind) -> Option<Self> {
        match kind {
            Kind::Directory => Some(Self::Directory),
            Kind::Symlink => path.read_link().ok().map(Self::Symlink),
            Kind::File => disk::read(path).map(Self::File),
        }
    }

    /// Whether a tree's entry stands for this. A file may lack an execute bit, but not gain one.
    fn is(&self, mode: u32, id: &Id) -> bool {
        let is_blob = |bytes: &[u8]| Id::of("blob", bytes, id.0.len()) == *id;
        match self {
            Self::Directory => mode == TREE,
            Self::Symlink(text) => mode == SYMLINK && is_blob(text.as_os_str().as_encoded_bytes()),
            Self::File(Contents { bytes, mode: bits, .. }) => {
                (mode == EXECUTABLE || (mode == FILE && bits & 0o111 == 0))
                    && (is_blob(bytes) || is_blob(&with_line_feeds(bytes)))
            }
        }
    }
}

/// Undoes `core.autocrlf` and `eol=crlf`, which convert every line.
fn with_line_feeds(bytes: &[u8]) -> Vec<u8> {
    let mut converted = Vec::new();
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        match line {
            [text @ .., b'\r', b'\n'] => converted.extend(text.iter().chain(b"\n")),
            [.., b'\n'] => return bytes.to_vec(),
            _ => converted.extend(line),
        }
    }
    converted
}

/// The trees of the user's commits. The walk from a tip stops at each that had been moved by then. It
/// loses nothing by that, since the tip from before the move is marked too.
fn trees(marks: &[Mark], commits_from_a_tip: usize, objects: &mut Objects) -> BTreeSet<(u32, Id)> {
    let (mut trees, mut stops) = (BTreeSet::new(), HashSet::new());
    for mark in marks {
        let mut pending = match mark {
            Mark::Users(tip) => VecDeque::from([tip.clone()]),
            Mark::Moved(tip) => {
                stops.insert(tip.clone());
                continue;
            }
        };
        let mut left = if trees.len() < MAX_COMMITS { commits_from_a_tip } else { 1 };
        while let Some(id) = pending.pop_front().filter(|_| left > 0) {
            if stops.insert(id.clone())
                && let Some((tree, parents)) =
                    objects.read("commit", &id).and_then(|commit| parse_commit(&commit))
            {
                trees.insert((TREE, tree));
                pending.extend(parents);
                left -= 1;
            }
        }
    }
    trees
}
