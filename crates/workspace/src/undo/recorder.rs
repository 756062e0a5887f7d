//! The guard that records each change which another guard has allowed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::{fmt, mem, thread};

use fumehood_sandbox::{Change, Contents, Denial, Guard, Node, Ruling};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::affected::{Affected, Reach};
use super::history::Depth;
use super::journal::{Kind, Time};
use super::open_files::OpenFiles;
use super::{Error, Run, disk, failed};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
const ANY_TIME: Time = (i64::MAX, 0);

/// Records a sandbox's changes in a [`Run`]. A change that cannot be recorded is refused.
pub struct Recorder {
    inner: Option<Arc<dyn Guard>>,
    excepted: Vec<PathBuf>,
    state: Arc<Mutex<State>>,
    /// Signalled when a change has been made.
    idle: Condvar,
}

struct State {
    run: Run,
    reach: Reach,
    open: OpenFiles,
    is_watching: bool,
    /// The change that the broker is about to make, and the period in which it was prepared.
    next: (Affected, usize),
    /// While the broker makes it, the files that its paths led to before.
    making: Option<Vec<(PathBuf, (u64, u64))>>,
    /// Paths at which the broker puts a file back by itself.
    put_back: Vec<PathBuf>,
}

impl Recorder {
    /// Why it refuses a change, in the [`Denial`].
    pub const BECAUSE: &str = "a change is made only if it can be undone";

    /// `inner` judges the changes. With none, all are allowed.
    pub fn new(mut run: Run, inner: Option<Arc<dyn Guard>>) -> Self {
        run.guard.clone_from(&inner);
        let state = State {
            reach: Reach::new(run.workspace()),
            run,
            open: OpenFiles::default(),
            is_watching: false,
            next: Default::default(),
            making: None,
            put_back: Vec::new(),
        };
        Self {
            inner,
            excepted: Vec::new(),
            state: Arc::new(Mutex::new(state)),
            idle: Condvar::new(),
        }
    }

    /// Leaves out the sandbox's own trees, which the broker also writes where there are no mounts.
    #[must_use]
    pub fn except(self, trees: Vec<PathBuf>) -> Self {
        Self { excepted: trees, ..self }
    }

    /// Names the files as they are now.
    pub fn checkpoint(&self, name: &str) -> Result<(), Error> {
        let state = &mut *self.between_changes();
        state.run.checkpoint(name)?;
        // These go on changing with no word from the broker.
        for path in state.open.paths() {
            state.run.keep(path, Depth::Contents)?;
        }
        Ok(())
    }

    /// Calls `work` with the run. No change is made meanwhile.
    pub fn with_run<T>(&self, work: impl FnOnce(&mut Run) -> T) -> T {
        work(&mut self.between_changes().run)
    }

    /// Call it when the last of the sandbox's processes has ended.
    pub fn close_all(&self) -> Result<(), Error> {
        let mut state = self.between_changes();
        state.open.forget_all();
        state.run.settle(ANY_TIME)
    }

    fn between_changes(&self) -> MutexGuard<'_, State> {
        let waited = self.idle.wait_while(lock(&self.state), |state| state.making.is_some());
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.catch_up();
        state
    }

    fn start_watching(&self, state: &mut State) {
        if !state.is_watching && !state.open.is_empty() {
            let watched = Arc::downgrade(&self.state);
            // With no thread, a close is noticed at the next change.
            let thread = thread::Builder::new().name("fumehood-undo".into());
            state.is_watching = thread.spawn(move || watch(&watched)).is_ok();
        }
    }
}

impl Guard for Recorder {
    fn judge(&self, change: Change<'_>) -> Ruling {
        self.inner.as_ref().map_or(Ruling::Allow, |inner| inner.judge(change))
    }

    fn mask(&self, path: &Path) -> Option<Vec<u8>> {
        self.inner.as_ref()?.mask(path)
    }

    fn prepare(&self, change: Change<'_>) -> Result<(), Denial> {
        self.inner.iter().try_for_each(|inner| inner.prepare(change))?;
        let (state, path) = (&mut *self.between_changes(), subject(change));
        let refuse =
            |error: Error| Denial::new(path, path, Self::BECAUSE).detail(error.to_string());
        let mut affected =
            state.reach.of(change).map_err(failed("look at", path)).map_err(refuse)?;
        affected.retain(|path, _| !self.excepted.iter().any(|tree| path.starts_with(tree)));
        keep_all(&mut state.run, &affected).map_err(refuse)?;
        state.next = (affected, state.run.history.period());
        Ok(())
    }

    // From here on a change cannot be refused. If the journal cannot be written, the path is left
    // alone later, as somebody else's.
    fn before(&self, change: Change<'_>) {
        if let Some(inner) = &self.inner {
            inner.before(change);
        }
        let State { run, next: (affected, period), open, making, .. } = &mut *lock(&self.state);
        if *period != run.history.period() {
            let _ = keep_all(run, affected);
        }
        let mut files = Vec::new();
        for path in affected.keys() {
            let _ = run.note_changing(path, None);
            let seen = disk::look(path).ok().flatten();
            files.extend(seen.map(|it| (path.clone(), it.identity)));
        }
        // Before, since `truncate` closes the file at once.
        if let Change::Write(path) = change
            && let Ok(Some(seen)) = disk::look(path)
        {
            open.opened(path, seen.identity);
        }
        *making = Some(files);
    }

    fn after(&self, change: Change<'_>, worked: bool) {
        let mut state = lock(&self.state);
        state.finish(change, worked);
        self.start_watching(&mut state);
        drop(state);
        self.idle.notify_all();
        if let Some(inner) = &self.inner {
            inner.after(change, worked);
        }
    }

    fn previous(&self, path: &Path) -> Option<Contents> {
        let contents = self.inner.as_ref()?.previous(path)?;
        let mut state = lock(&self.state);
        if state.run.keep(path, Depth::Contents).is_ok() {
            let _ = state.run.note_changing(path, None);
            state.put_back.push(path.to_owned());
        }
        Some(contents)
    }
}

impl State {
    fn finish(&mut self, change: Change<'_>, worked: bool) {
        let before = self.making.take().unwrap_or_default();
        for (path, identity) in &before {
            self.open.remove_name(*identity, path);
        }
        let mut closed = Vec::new();
        // In a build directory too, since a file can be moved out of one while it is open.
        let file = |path| disk::look(path).ok().flatten().map(|it| it.identity);
        match change {
            Change::Write(path) if !worked => {
                closed.extend(file(path).into_iter().flat_map(|it| self.open.closed(it)));
            }
            Change::Create(path, Node::File | Node::ExclusiveFile) if worked => {
                file(path).into_iter().for_each(|it| self.open.opened(path, it));
            }
            _ => {}
        }
        for path in mem::take(&mut self.next.0).into_keys() {
            let Ok(seen) = disk::look(&path) else { continue };
            if let Some(seen) = seen {
                self.reach.note(&path, &seen);
            }
            let file = seen.filter(|it| it.stamp.kind == Kind::File);
            let _ = match file.filter(|it| self.open.add_name(it.identity, &path)) {
                Some(open) => self.run.note_changing(&path, Some(open.stamp.inode)),
                None => self.run.note_left(&path, seen),
            };
        }
        self.settle(closed);
    }

    fn catch_up(&mut self) {
        let mut paths = self.open.take_closed();
        paths.append(&mut self.put_back);
        self.settle(paths);
    }

    fn settle(&mut self, paths: Vec<PathBuf>) {
        for path in paths {
            let _ = self.run.settle_one(&path, ANY_TIME);
        }
    }
}

/// Notes each close as it happens, until a tick passes with no file open.
fn watch(watched: &Weak<Mutex<State>>) {
    let mut was_quiet = false;
    while let Some(shared) = watched.upgrade() {
        let mut state = lock(&shared);
        let is_busy = state.making.is_some();
        if !is_busy {
            let closed = state.open.take_closed();
            state.settle(closed);
        }
        if was_quiet {
            if state.open.is_empty() {
                state.is_watching = false;
                return;
            }
            state.run.note_alive();
        }
        let inotify = state.open.inotify.clone();
        drop(state);
        drop(shared);
        let mut events = Vec::from_iter(inotify.iter().map(|it| PollFd::new(it, PollFlags::IN)));
        if is_busy {
            thread::sleep(std::time::Duration::from_millis(1));
        }
        was_quiet = poll(&mut events, Some(&TICK)) == Ok(0);
    }
}

fn keep_all(run: &mut Run, affected: &Affected) -> Result<(), Error> {
    affected.iter().try_for_each(|(path, depth)| run.keep(path, *depth))
}

fn subject(change: Change<'_>) -> &Path {
    match change {
        Change::Create(path, _)
        | Change::Publish(path, _)
        | Change::Write(path)
        | Change::Metadata(path)
        | Change::Remove(path)
        | Change::Rename(path, _)
        | Change::Exchange(path, _)
        | Change::Link(_, path) => path,
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Recorder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Recorder").finish_non_exhaustive()
    }
}
