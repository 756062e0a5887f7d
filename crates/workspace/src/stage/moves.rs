//! Keeps a file whose contents were moved to a path that is not applied.
//!
//! An overlay does not record renames, and a file may be edited after its move. So a move is
//! recognised by the words that two files share. A false match only keeps a file.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use super::repositories::Repositories;
use super::selection::Selection;
use super::tree::{Kind, Stamp, Tree};
use super::{Change, Status};

pub(super) const MOVED: &str = "it was moved to a path that is not applied";
pub(super) const MAYBE_MOVED: &str = "it may have been moved to a path that is not applied";

/// Only this much of each file is compared.
const MAX_BYTES: u64 = 16 << 20;
/// Past this many pairs of files none is compared, and every removed file is kept.
const MAX_PAIRS: usize = 1_000_000;
const SAMPLE_WORDS: usize = 128;
/// Fewer words than this are in too many files to show where they came from.
const TELLING_WORDS: usize = 16;

/// The hashes of a file's distinct words.
type Words = HashSet<u64>;

/// The words of a host's file that have the lowest hashes, which makes them a fair sample.
struct Sample {
    hashes: Vec<u64>,
    word_count: usize,
}

/// Returns whether it withheld any change.
pub(super) fn keep_sources(
    changes: &mut [Change],
    repositories: &Repositories<'_>,
    selection: &Selection,
) -> bool {
    let Repositories { host, upper, .. } = repositories;
    let is_unapplied = |change: &Change| !change.is_applicable() && has_contents(change.staged);
    let targets: Vec<_> = (0..changes.len()).filter(|at| is_unapplied(&changes[*at])).collect();
    if targets.is_empty() {
        return false;
    }
    let destroys = |change: &Change| {
        let is_rewritten_by_git =
            || change.staged.is_some() && repositories.git_dir_of(&change.path).is_some();
        change.is_applicable()
            && has_contents(change.host)
            && !selection.names_exactly(&change.path)
            && !is_rewritten_by_git()
    };

    let (mut sources, mut kept) = (Vec::new(), Vec::new());
    for (at, change) in changes.iter().enumerate().filter(|(_, change)| destroys(change)) {
        let Ok(sample) = words(host, &change.path, change.host).map(Sample::of) else {
            kept.push((at, MAYBE_MOVED));
            continue;
        };
        let is_only_edited = has_contents(change.staged)
            && words(upper, &change.path, change.staged).is_ok_and(|new| sample.lives_on_in(&new));
        if !is_only_edited {
            sources.push((at, sample));
        }
    }
    if sources.len().saturating_mul(targets.len()) > MAX_PAIRS {
        kept.extend(sources.drain(..).map(|(at, _)| (at, MAYBE_MOVED)));
    }
    for target in targets.into_iter().map(|at| &changes[at]) {
        if sources.is_empty() {
            break;
        }
        let new = words(upper, &target.path, target.staged);
        let moved = sources.extract_if(.., |(_, sample)| match &new {
            Ok(new) => sample.lives_on_in(new) || sample.is_most_of(new),
            Err(_) => true,
        });
        kept.extend(moved.map(|(at, _)| (at, MOVED)));
    }
    for &(at, why) in &kept {
        changes[at].status = Status::Withheld(why);
    }
    !kept.is_empty()
}

fn has_contents(stamp: Option<Stamp>) -> bool {
    stamp.is_some_and(|stamp| matches!(stamp.kind, Kind::File | Kind::Symlink) && stamp.size > 0)
}

fn words(tree: &Tree, path: &Path, stamp: Option<Stamp>) -> io::Result<Words> {
    let mut bytes = Vec::new();
    if stamp.is_some_and(|stamp| stamp.kind == Kind::Symlink) {
        bytes = tree.read_link(path)?.into_vec();
    } else {
        tree.file(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    }
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let words = bytes.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    Ok(words.filter(|word| !word.is_empty()).map(|word| hasher.hash_one(word)).collect())
}

impl Sample {
    fn of(words: Words) -> Self {
        let word_count = words.len();
        let mut hashes = Vec::from_iter(words);
        hashes.sort_unstable();
        hashes.truncate(SAMPLE_WORDS);
        hashes.shrink_to_fit();
        Self { hashes, word_count }
    }

    /// Whether `new` has a third of the old file's words.
    fn lives_on_in(&self, new: &Words) -> bool {
        self.shared_with(new) * 3 >= self.word_count
    }

    /// Whether half of `new`'s words are the old file's, as when that was cut down or split.
    fn is_most_of(&self, new: &Words) -> bool {
        new.len() >= TELLING_WORDS && self.shared_with(new) * 2 >= new.len()
    }

    /// An estimate, if the file has more words than the sample.
    fn shared_with(&self, new: &Words) -> usize {
        let found = self.hashes.iter().filter(|hash| new.contains(hash)).count();
        (found * self.word_count).checked_div(self.hashes.len()).unwrap_or(0)
    }
}
