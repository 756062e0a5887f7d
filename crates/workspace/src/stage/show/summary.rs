//! Sums up what nobody reads file by file: git's own data, and ignored files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use super::ignored::Ignored;
use super::text::{MAX_TEXT_BYTES, quoted, visible};
use crate::classify;
use crate::stage::compare::Comparison;
use crate::stage::tree::{Kind, Tree};
use crate::stage::{Action, Change, Status};

/// The entries of a git directory that hold only history. Its config, attributes and the steps of
/// an unfinished rebase can make git act, so they are shown like any file.
const HISTORY: [&str; 11] = [
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "FETCH_HEAD",
    "HEAD",
    "ORIG_HEAD",
    "index",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
];
const SHORT_ID: usize = 7;

pub(super) struct Summary<'a> {
    comparison: &'a Comparison,
    ignored: Ignored<'a>,
    git_dirs: BTreeMap<&'a Path, Vec<&'a Change>>,
    /// By the outermost ignored path.
    ignored_paths: BTreeMap<&'a Path, Vec<&'a Change>>,
}

impl<'a> Summary<'a> {
    pub fn new(comparison: &'a Comparison) -> Self {
        let ignored = Ignored::new(comparison);
        Self { comparison, ignored, git_dirs: BTreeMap::new(), ignored_paths: BTreeMap::new() }
    }

    /// Whether the summary stands for this change. A change with a mark needs a line of its own.
    pub fn take(&mut self, change: &'a Change) -> bool {
        if change.status != Status::Ready {
            return false;
        }
        let git_dirs = &self.comparison.git_dirs;
        if let Some(git_dir) = change.path.ancestors().find(|above| git_dirs.contains(*above)) {
            let is_taken = change.kind() == Kind::Directory || is_history(git_dir, &change.path);
            if is_taken {
                self.git_dirs.entry(git_dir).or_default().push(change);
            }
            return is_taken;
        }
        let Some(root) = self.ignored.root_of(change) else { return false };
        self.ignored_paths.entry(root).or_default().push(change);
        true
    }

    pub fn write(&self, to: &mut impl Write) -> io::Result<()> {
        for (root, changes) in &self.ignored_paths {
            match changes[..] {
                [change] => writeln!(to, "{change} (ignored)")?,
                _ => writeln!(to, "ignored {}/ ({})", quoted(root), counts(changes))?,
            }
        }
        for (git_dir, changes) in &self.git_dirs {
            writeln!(to, "git    {}/ ({})", quoted(git_dir), counts(changes))?;
            for change in changes.iter().filter(|change| change.kind() == Kind::File) {
                self.write_ref(git_dir, change, to)?;
            }
            self.write_commits(git_dir, to)?;
        }
        Ok(())
    }

    fn write_ref(&self, git_dir: &Path, change: &Change, to: &mut impl Write) -> io::Result<()> {
        let Comparison { host, upper, .. } = self.comparison;
        let name = change.path.strip_prefix(git_dir).unwrap_or(&change.path);
        if !name.starts_with("refs") && name != Path::new("HEAD") {
            return Ok(());
        }
        let [old, new] = [host, upper].map(|tree| {
            let contents = read(tree, &change.path);
            match contents.trim_ascii_end().strip_prefix(b"ref: ") {
                Some(other) => visible(other),
                None => short(&contents),
            }
        });
        match change.action {
            Action::Add => writeln!(to, "ref    {} (set to {new})", quoted(name)),
            Action::Modify => writeln!(to, "ref    {} ({old} to {new})", quoted(name)),
            Action::Remove => {
                writeln!(to, "ref    {} (removed or packed; was {old})", quoted(name))
            }
        }
    }

    /// From the new lines of `HEAD`'s reflog: `OLD NEW WHO WHEN`, a tab, and `ACTION: SUBJECT`.
    fn write_commits(&self, git_dir: &Path, to: &mut impl Write) -> io::Result<()> {
        let Comparison { host, upper, .. } = self.comparison;
        let [old, new] = [host, upper].map(|tree| read(tree, &git_dir.join("logs/HEAD")));
        let [old, new] = [&old, &new].map(|log| String::from_utf8_lossy(log));
        let known: BTreeSet<_> = old.lines().collect();
        for line in new.lines().filter(|line| !known.contains(line)) {
            let Some((ids, message)) = line.split_once('\t') else { continue };
            let id = short(ids.split(' ').nth(1).unwrap_or_default().as_bytes());
            match message.strip_prefix("commit: ") {
                Some(subject) => writeln!(to, "commit {id} {}", visible(subject.as_bytes()))?,
                None => writeln!(to, "reflog {id} {}", visible(message.as_bytes()))?,
            }
        }
        Ok(())
    }
}

fn is_history(git_dir: &Path, path: &Path) -> bool {
    let inner = path.strip_prefix(git_dir).unwrap_or(path);
    // `objects/info/alternates` leads git to other directories.
    let names_other_stores = inner.starts_with("objects/info") && inner.ends_with("alternates");
    let is_sample = inner.starts_with("hooks") && classify::is_sample_hook(inner);
    is_sample || (HISTORY.iter().any(|entry| inner.starts_with(entry)) && !names_other_stores)
}

/// Such as `add 12, modify 3`.
fn counts(changes: &[&Change]) -> String {
    let count = |action: Action| {
        let count = changes.iter().filter(|change| change.action == action).count();
        (count > 0).then(|| format!("{} {count}", action.verb()))
    };
    let actions = [Action::Add, Action::Modify, Action::Remove];
    actions.into_iter().filter_map(count).collect::<Vec<_>>().join(", ")
}

fn short(id: &[u8]) -> String {
    visible(&id[..id.len().min(SHORT_ID)])
}

/// Empty if it is absent or cannot be read.
fn read(tree: &Tree, path: &Path) -> Vec<u8> {
    tree.read(path, MAX_TEXT_BYTES).ok().flatten().unwrap_or_default()
}
