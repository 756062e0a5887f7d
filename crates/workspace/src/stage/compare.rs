//! Works out a stage's changes from three states of each path: the baseline's, the stage's and
//! the host's. It changes nothing in the workspace.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

use super::git_index::{self, Index, Recorded};
use super::guards::{Guards, Judge};
use super::repositories::Repositories;
use super::scan::{Baseline, Layer};
use super::selection::Selection;
use super::tree::{Kind, Stamp, Tree};
use super::{Change, Error, Stage, Status, dependent};
use crate::classify::Classifier;
use crate::settings::caller::Caller;
use crate::settings::git::user_config;
use crate::survey::{self, Survey, SurveyError};

const CHANGED: &str = "the host has changed it";
const MADE: &str = "the host has made it";
pub(super) const REMOVED: &str = "the host has removed it";
const SPECIAL: &str = "it is a pipe or a socket";

pub(super) struct Comparison {
    pub host: Tree,
    pub upper: Tree,
    /// By path, and a removal before an addition at the same one.
    pub changes: Vec<Change>,
    pub guards: Guards,
    pub layer: Layer,
    /// The staged files that may stay hard links, each with its inode in the stage. A guarded path
    /// is not among them, since a later run could write it through the other name.
    pub linkable: HashMap<PathBuf, u64>,
    /// The git directories that hold changes.
    pub git_dirs: BTreeSet<PathBuf>,
}

struct States<'a> {
    host: &'a Tree,
    upper: &'a Tree,
    layer: &'a Layer,
    baseline: &'a Baseline,
    indexes: &'a [Recorded],
    /// Whether an earlier apply may have stopped half way.
    applying: bool,
}

impl Comparison {
    /// `None` if the stage has no layer of changes.
    pub fn new(
        Stage { store, manifest }: &Stage,
        selection: &Selection,
    ) -> Result<Option<Self>, Error> {
        let Some(upper) = store.upper()? else { return Ok(None) };
        let host = manifest.open_workspace(&store.directory)?;
        let (layer, baseline) = (Layer::scan(&upper)?, store.baseline()?);
        let applying = manifest.applying;
        let states = States {
            host: &host,
            upper: &upper,
            layer: &layer,
            baseline: &baseline,
            indexes: &manifest.indexes,
            applying,
        };
        let mut changes = Vec::new();
        let overridden = baseline.keys().filter(|path| layer.overrides(path));
        for path in layer.0.keys().chain(overridden).collect::<BTreeSet<_>>() {
            changes.extend(states.changes_at(path)?);
        }

        let caller = Caller::current();
        let user_config = user_config(&caller).map_err(SurveyError::from)?;
        let survey = Survey::new(host.path(), survey::DEFAULT_DEPTH, &caller.home, &user_config)?;
        let mut guards = manifest.guards.clone();
        // The host may have gained hooks since the runs. Once applying has begun, a survey would
        // find the stage's own repositories too.
        if !applying {
            let in_home = survey::home_rules(&caller.home, &[host.path().to_owned()]);
            let policy =
                Rule::preset(Access::Protect, caller.default_policy(), "it is the policy file");
            for rules in [&survey.rules[..], &survey.key_files, &in_home, &[policy]] {
                guards.add_rules(rules, host.path());
            }
        }
        let judge = guards
            .judge(host.path())
            .map_err(|error| Error::unusable(&store.directory, error.kind().to_string()))?;

        // A directory is a repository if it could be one whichever of the changes are applied.
        let on_host = RefCell::new(HashMap::new());
        let exists = |path: &Path| {
            let look = || matches!(host.stamp(path), Ok(Some(_)));
            layer.stamp(path).is_some()
                || *on_host.borrow_mut().entry(path.to_owned()).or_insert_with(look)
        };
        let classifier = Classifier::new(&exists, &survey.user_hooks);
        let repositories = Repositories { host: &host, upper: &upper, layer: &layer, classifier };
        if applying {
            changes.retain(|change| {
                baseline.contains_key(&change.path) || !repositories.was_applied_cleaned(change)
            });
        }
        for change in &mut changes {
            if let Some(why) = why_withheld(change, &judge, &repositories) {
                change.status = Status::Withheld(why);
            }
        }
        dependent::settle(&mut changes, &repositories, selection)?;
        let linkable = linkable(&judge, &repositories);
        let git_dirs = changes.iter().filter_map(|change| repositories.git_dir_of(&change.path));
        let git_dirs = git_dirs.map(Path::to_owned).collect();
        Ok(Some(Self { host, upper, changes, guards, layer, linkable, git_dirs }))
    }
}

impl States<'_> {
    fn changes_at(&self, path: &Path) -> Result<Vec<Change>, Error> {
        let (base, staged) = (self.baseline.get(path).copied(), self.layer.stamp(path));
        let host = self.host.stamp(path)?;
        let mut conflict = match (base, host) {
            (None, Some(_)) => Some(MADE),
            (Some(base), Some(host)) if !base.is_still(host) => Some(CHANGED),
            // Unless the stage removes it too, to put the other kind in its place.
            (Some(base), None)
                if staged.is_some_and(|new| new.is_directory() == base.is_directory()) =>
            {
                Some(REMOVED)
            }
            _ => None,
        };
        if conflict == Some(CHANGED)
            && let Some(first) = base.and_then(|base| git_index::recorded(self.indexes, path, base))
        {
            let digest = |tree| Index::read(tree, path).map(|index| index.digest);
            let (on_host, in_stage) = (digest(self.host), digest(self.upper));
            if in_stage.is_some() && (in_stage == on_host || in_stage == Some(first)) {
                return Ok(Vec::new());
            }
            if on_host == Some(first) {
                conflict = None;
            }
        }
        let steps = match (host, staged) {
            (None, None) => vec![],
            (Some(old), Some(new)) if old.is_directory() != new.is_directory() => {
                vec![(host, None), (None, staged)]
            }
            (Some(old), Some(new)) if new.is_directory() => {
                let first = base.filter(|base| base.is_directory()).unwrap_or(new);
                // Applying opens a directory to its owner while it fills it.
                let left_open =
                    self.applying && old.mode != first.mode && old.mode == first.mode | 0o700;
                conflict = (old.mode != first.mode && !left_open).then_some(CHANGED);
                let is_changed = first.readable_mode() != new.mode || left_open;
                if is_changed && old.mode != new.mode { vec![(host, staged)] } else { vec![] }
            }
            (Some(old), Some(new)) if self.is_same(path, old, new).unwrap_or(false) => vec![],
            _ => vec![(host, staged)],
        };
        let status = conflict.map_or(Status::Ready, Status::Conflict);
        let change = |(host, staged)| Change {
            status: status.clone(),
            ..Change::new(path.to_owned(), host, staged)
        };
        Ok(steps.into_iter().map(change).collect())
    }

    /// Opening a file for writing is enough to copy it into the stage.
    fn is_same(&self, path: &Path, old: Stamp, new: Stamp) -> io::Result<bool> {
        const CHUNK_BYTES: u64 = 1 << 16;
        match (old.kind, new.kind) {
            (Kind::Symlink, Kind::Symlink) => {
                Ok(self.host.read_link(path)? == self.upper.read_link(path)?)
            }
            (Kind::File, Kind::File) if (old.size, old.readable_mode()) == (new.size, new.mode) => {
                let files = [self.host.file(path)?, self.upper.file(path)?];
                let mut chunks = [Vec::new(), Vec::new()];
                loop {
                    for (file, chunk) in files.iter().zip(&mut chunks) {
                        chunk.clear();
                        file.take(CHUNK_BYTES).read_to_end(chunk)?;
                    }
                    if chunks[0] != chunks[1] || chunks[0].is_empty() {
                        return Ok(chunks[0] == chunks[1]);
                    }
                }
            }
            _ => Ok(false),
        }
    }
}

fn linkable(judge: &Judge<'_>, repositories: &Repositories<'_>) -> HashMap<PathBuf, u64> {
    let Repositories { layer, classifier, .. } = repositories;
    let is_ordinary = |path: &Path| {
        classifier.classify(path, Kind::File.into()).is_empty()
            && judge.why_guarded_by_user(path).or(judge.why_guarded_by_preset(path)).is_none()
    };
    let files = layer.0.keys().filter_map(|path| Some((path, layer.stamp(path)?)));
    files
        .filter(|(path, it)| it.kind == Kind::File && it.has_other_names && is_ordinary(path))
        .map(|(path, stamp)| (path.clone(), stamp.inode))
        .collect()
}

/// Unlike the search before a run, this has no depth and skips no directory.
fn why_withheld(
    change: &mut Change,
    judge: &Judge<'_>,
    repositories: &Repositories<'_>,
) -> Option<&'static str> {
    if let Some(why) = judge.why_guarded_by_user(&change.path) {
        return Some(why);
    }
    for stamp in [change.host, change.staged].into_iter().flatten() {
        for finding in repositories.classifier.classify(&change.path, stamp.kind.into()) {
            if !judge.is_lifted(&finding.at) && !repositories.admit(change, finding.danger.class) {
                return Some(finding.danger.because);
            }
        }
    }
    if let Some(why) = judge.why_guarded_by_preset(&change.path) {
        return Some(why);
    }
    match change.staged?.kind {
        Kind::Special => Some(SPECIAL),
        Kind::Directory => None,
        Kind::File | Kind::Symlink => judge.why_only_a_directory(&change.path),
    }
}
