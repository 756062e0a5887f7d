//! Works out a stage's changes from three states of each path: the baseline's, the stage's and
//! the host's. It changes nothing in the workspace.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;

use fumehood_sandbox::{Access, Rule};

use super::guards::{Guards, Judge};
use super::repositories::Repositories;
use super::scan::{Baseline, Layer};
use super::tree::{Kind, Stamp, Tree};
use super::{Change, Error, Stage, Status, dependent};
use crate::settings::caller::Caller;
use crate::settings::git as git_settings;
use crate::survey::search;
use crate::survey::{Survey, home_rules};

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
}

struct States<'a> {
    host: &'a Tree,
    upper: &'a Tree,
    layer: &'a Layer,
    baseline: &'a Baseline,
    /// Whether an earlier apply may have stopped half way.
    applying: bool,
}

impl Comparison {
    /// `None` if the stage has no layer of changes.
    pub fn new(Stage { store, manifest }: &Stage) -> Result<Option<Self>, Error> {
        let Some(upper) = store.upper()? else { return Ok(None) };
        let host = manifest.open_workspace(&store.folder)?;
        let (layer, baseline) = (Layer::scan(&upper)?, store.baseline()?);
        let applying = manifest.applying;
        let states =
            States { host: &host, upper: &upper, layer: &layer, baseline: &baseline, applying };
        let mut changes = Vec::new();
        let covered = baseline.keys().filter(|path| layer.covers(path));
        for path in layer.0.keys().chain(covered).collect::<BTreeSet<_>>() {
            changes.extend(states.changes_at(path)?);
        }

        let unusable = |cause: String| Error::unusable(&store.folder, cause);
        let caller = Caller::current();
        let user_config = git_settings::user_config(&caller, &|_, _| true);
        let survey = Survey::new(host.path(), search::DEFAULT_DEPTH, &caller.home, &user_config)
            .map_err(Error::io("search", host.path()))?;
        let mut guards = manifest.guards.clone();
        // The host may have gained hooks since the runs. Later, it has the stage's own repositories.
        if !applying {
            let in_home = home_rules(&caller.home, &[host.path().to_owned()]);
            let policy =
                Rule::preset(Access::Protect, caller.default_policy(), "it is the policy file");
            for rules in [&survey.rules, &survey.hidden, &in_home, &vec![policy]] {
                guards.add_rules(rules, host.path());
            }
        }
        let judge =
            guards.judge(host.path()).map_err(|error| unusable(error.kind().to_string()))?;
        let repositories = Repositories {
            host: &host,
            upper: &upper,
            layer: &layer,
            judge: &judge,
            user_hooks: &survey.user_hooks,
            known_git_dirs: Default::default(),
        };
        changes.retain(|change| {
            !applying
                || baseline.contains_key(&change.path)
                || !repositories.has_landed_cleaned(change)
        });
        for change in &mut changes {
            match why_withheld(change, &judge) {
                Some(why) => change.status = Status::Withheld(why),
                None => repositories.screen(change),
            }
        }
        dependent::settle(&mut changes, &repositories)?;
        Ok(Some(Self { host, upper, changes, guards }))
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
            (Some(base), None) if staged.is_some_and(|new| new.is_folder() == base.is_folder()) => {
                Some(REMOVED)
            }
            _ => None,
        };
        let steps = match (host, staged) {
            (None, None) => vec![],
            (Some(old), Some(new)) if old.is_folder() != new.is_folder() => {
                vec![(host, None), (None, staged)]
            }
            (Some(old), Some(new)) if new.is_folder() => {
                let first = base.filter(|base| base.is_folder()).unwrap_or(new);
                // Applying opens a folder to its owner while it fills it.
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
            (Kind::Link, Kind::Link) => {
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

fn why_withheld(change: &Change, judge: &Judge<'_>) -> Option<&'static str> {
    let guarded = |stamp: Stamp| {
        judge.why_guarded(&change.path, (stamp.kind != Kind::Link).then(|| stamp.is_folder()))
    };
    let by_kind = || match change.staged?.kind {
        Kind::Special => Some(SPECIAL),
        Kind::Folder => None,
        Kind::File | Kind::Link => judge.why_only_a_folder(&change.path),
    };
    change.host.into_iter().chain(change.staged).find_map(guarded).or_else(by_kind)
}
