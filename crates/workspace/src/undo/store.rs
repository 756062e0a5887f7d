//! Where runs are kept, as `PROJECT/RUN/{journal,contents}`, and for how long.

use std::fs::{self, DirBuilder, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::run::{CONTENTS, JOURNAL, Run};
use super::{Error, failed, journal};
use crate::settings::caches::project_name;
use crate::settings::caller::Caller;

/// The file whose time says when old runs were last removed.
const PRUNED: &str = "pruned";
const PRUNING_INTERVAL: Duration = Duration::from_secs(60);

/// The recorded runs of all of a user's projects.
///
/// ```no_run
/// use fumehood_workspace::undo::{START, Store};
///
/// let (store, project) = (Store::current(), std::env::current_dir()?);
/// if let Some(latest) = store.runs(&project).last() {
///     let rollback = store.open(&project, latest)?.roll_back(START, &[])?;
///     println!("{} paths are as they were", rollback.undone.len());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// Its name in the user's state directory.
    pub const NAME: &str = "undo";
    /// How much one run may keep, unless its policy says otherwise.
    pub const RUN_BYTES: u64 = 4 << 30;
    /// When a run starts, the oldest are removed until the rest have no more than this.
    pub const TOTAL_BYTES: u64 = 10 << 30;
    /// So are those that have not been written for this long.
    pub const MAX_AGE: Duration = Duration::from_secs(14 * 24 * 60 * 60);

    /// The one in this process's XDG state directory.
    pub fn current() -> Self {
        Self::of(&Caller::current())
    }

    /// The one in a caller's.
    pub fn of(caller: &Caller) -> Self {
        Self { root: caller.state_directory().join(Self::NAME) }
    }

    /// The ids of the runs in the workspace at this real path, oldest first.
    pub fn runs(&self, workspace: &Path) -> Vec<String> {
        let dated = entries(&self.root.join(project_name(workspace))).filter_map(|run| {
            let (path, mut line) = (run.join(JOURNAL), Vec::new());
            BufReader::new(File::open(&path).ok()?).read_until(b'\n', &mut line).ok()?;
            // One that cannot be read must not let an older run pass for the latest.
            let started =
                journal::parse_header(&line, &path).map_or((i64::MAX, 0), |it| it.started);
            (!line.is_empty()).then_some((started, run.file_name()?.to_str()?.to_owned()))
        });
        let mut runs: Vec<_> = dated.collect();
        runs.sort();
        runs.into_iter().map(|(_, id)| id).collect()
    }

    /// Opens one of [`Self::runs`], and locks it unless it [is in use](Run::is_in_use).
    pub fn open(&self, workspace: &Path, id: &str) -> Result<Run, Error> {
        let mut runs = entries(&self.root.join(project_name(workspace)));
        let directory = runs.find(|run| run.file_name().is_some_and(|name| name == id));
        Run::open(&directory.ok_or_else(|| Error::NoRun(id.to_owned()))?)
    }

    /// Begins the record of a run, which may keep `limit` bytes.
    pub fn begin(&self, workspace: &Path, id: &str, limit: u64) -> Result<Run, Error> {
        let directory = self.root.join(project_name(workspace)).join(id);
        self.prune();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)
            .map_err(failed("make", &directory))?;
        Run::begin(&directory, workspace, limit)
    }

    /// What cannot be removed now is tried again later.
    fn prune(&self) {
        let age = |time: SystemTime| time.elapsed().unwrap_or_default();
        let mark = self.root.join(PRUNED);
        if mark
            .metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|time| age(time) < PRUNING_INTERVAL)
        {
            return;
        }
        let _ = File::create(mark).and_then(|file| file.set_modified(SystemTime::now()));
        let runs = entries(&self.root).flat_map(|project| entries(&project)).filter_map(|run| {
            let (journal, contents) =
                (run.join(JOURNAL).metadata().ok()?, run.join(CONTENTS).metadata().ok()?);
            Some((age(journal.modified().ok()?), journal.len() + contents.len(), run))
        });
        let mut runs: Vec<_> = runs.collect();
        runs.sort();
        let mut total = 0;
        for (age, bytes, run) in runs {
            total += bytes;
            if (age > Self::MAX_AGE || total > Self::TOTAL_BYTES)
                && let Ok(journal) = File::open(run.join(JOURNAL))
                && journal.try_lock().is_ok()
            {
                let _ = fs::remove_dir_all(&run);
                let _ = run.parent().map(fs::remove_dir);
            }
        }
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
