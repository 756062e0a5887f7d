//! Mounts over the key files that the host makes during a run.

use std::collections::HashSet;
use std::io::{self, PipeReader, PipeWriter};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use fumehood_sandbox::{Brokering, OpenFor, Plan, Sandbox};
use fumehood_workspace::guard::{KeyWatch, WorkspaceGuard};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Event;
use crate::events::Journal;

/// A watch costs a second search, and the kernel takes longer to end one than a short run lasts.
const DELAY: Duration = Duration::from_millis(100);
/// A build makes thousands of files a second, which are then looked at in batches.
const PAUSE: Duration = Duration::from_millis(1);
/// For a host that has no watches left.
const SEARCH_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct LateKeys {
    hider: Arc<Hider>,
    started: Instant,
    /// Closing it ends the thread.
    _alive: Option<PipeWriter>,
}

struct Hider {
    guard: Arc<WorkspaceGuard>,
    sandbox: Weak<Sandbox>,
    /// The sandbox keeps these hidden by itself.
    hidden_by_plan: HashSet<PathBuf>,
    /// An overlay goes on saying that a name is absent until the kernel forgets that answer, so a file in
    /// this tree is watched even while commands cannot see it.
    staged: Option<PathBuf>,
    watch: Mutex<Option<KeyWatch>>,
    /// Only with no broker. A command may then have made the file, so each is reported.
    journal: Option<Arc<Journal>>,
    reported: Mutex<HashSet<PathBuf>>,
}

impl LateKeys {
    pub fn start(
        guard: Arc<WorkspaceGuard>,
        plan: &Plan,
        sandbox: &Arc<Sandbox>,
        staged: Option<PathBuf>,
        journal: &Arc<Journal>,
    ) -> Self {
        let hider = Arc::new(Hider {
            guard,
            sandbox: Arc::downgrade(sandbox),
            hidden_by_plan: plan.hidden_paths().map(|(path, _)| path.to_owned()).collect(),
            staged,
            watch: Mutex::new(None),
            journal: (plan.brokering() != Brokering::Changes).then(|| Arc::clone(journal)),
            reported: Mutex::default(),
        });
        // If no thread can be had, new keys are still hidden before each command.
        let alive = io::pipe().ok().map(|(ended, alive)| {
            let hider = Arc::clone(&hider);
            drop(thread::Builder::new().spawn(move || hider.watch_until(&ended)));
            alive
        });
        Self { hider, started: Instant::now(), _alive: alive }
    }

    pub fn is_due(&self) -> bool {
        self.started.elapsed() > DELAY
    }

    pub fn before_command(&self) {
        self.hider.hide_new_keys();
    }
}

impl Hider {
    fn watch_until(&self, ended: &PipeReader) {
        let (mut changes, mut timeout) = (None, Some(DELAY));
        loop {
            let mut ready = vec![PollFd::new(ended, PollFlags::IN)];
            ready.extend(changes.as_ref().map(|changes| PollFd::new(changes, PollFlags::IN)));
            let _ = poll(&mut ready, timeout.and_then(|it| Timespec::try_from(it).ok()).as_ref());
            if !ready[0].revents().is_empty() {
                return;
            }
            self.hide_new_keys();
            let watch = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
            changes = watch.as_ref().and_then(|watch| watch.changes()?.try_clone_to_owned().ok());
            timeout = changes.is_none().then_some(SEARCH_INTERVAL);
            drop(watch);
            thread::sleep(PAUSE);
        }
    }

    fn hide_new_keys(&self) {
        let mut hidden = self.mount_over_new_keys();
        let Some(journal) = &self.journal else { return };
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        hidden.retain(|path| reported.insert(path.clone()));
        // A callback may use the hood.
        drop(reported);
        hidden.into_iter().for_each(|path| journal.record(Event::KeyFileHidden { path }));
    }

    fn mount_over_new_keys(&self) -> Vec<PathBuf> {
        let mut watch = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
        let watch = watch.get_or_insert_with(|| KeyWatch::new(Arc::clone(&self.guard)));
        let mut hidden = Vec::new();
        for (path, shown) in watch.new_keys() {
            let Some(sandbox) = self.sandbox.upgrade() else { break };
            let is_out_of_sight = || {
                let opened = sandbox.view().open(&path, OpenFor::Reading);
                opened.is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
            };
            let is_staged = self.staged.as_ref().is_some_and(|top| path.starts_with(top));
            if path.ancestors().any(|at| self.hidden_by_plan.contains(at))
                || (!is_staged && is_out_of_sight())
            {
                continue;
            }
            // If it fails, the sandbox ends and reports that.
            if sandbox.hide(&path, Some(shown)).is_ok_and(|was_exposed| was_exposed) {
                hidden.push(path);
            }
        }
        hidden
    }
}
