//! What guards a workspace besides the sandbox's rules: the broker's guard or the quarantine, and the stage.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use fumehood_sandbox::{
    Access, Brokering, Enforcement, Intent, Plan, Rule, Sandbox, Spec, Verdict,
};
use fumehood_workspace::globs;
use fumehood_workspace::guard::WorkspaceGuard;
use fumehood_workspace::quarantine::{Action, Quarantine};
use fumehood_workspace::stage::{self, Grants, InUse};

use super::late_keys::LateKeys;
use super::preset::{self, Places, Resolved};
use crate::events::Journal;
use crate::{Error, Event, Policy};

/// Longer than any editor takes between removing a file and writing it again.
const REMOVAL_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Guards {
    guard: Option<Arc<WorkspaceGuard>>,
    late_keys: Option<LateKeys>,
    /// It has nothing to do where there is a guard.
    quarantine: Arc<Mutex<Quarantine>>,
    /// Keeps the stage from being applied or discarded for as long as it can change.
    stage: Option<InUse>,
}

impl Guards {
    pub(super) fn new(
        plan: &Plan,
        sandbox: &Arc<Sandbox>,
        guard: Option<Arc<WorkspaceGuard>>,
        quarantine: Quarantine,
        stage: Option<InUse>,
        journal: &Arc<Journal>,
    ) -> Self {
        let hides_by_mounts = plan.brokering() != Brokering::ChangesAndReads;
        let late_keys = guard.clone().filter(|_| hides_by_mounts);
        let staged = stage.as_ref().map(|stage| stage.workspace().to_owned());
        let late_keys = late_keys.map(|it| LateKeys::start(it, plan, sandbox, staged, journal));
        let guard = guard.filter(|_| !matches!(plan.brokering(), Brokering::Unavailable(_)));
        let has_originals = quarantine.has_originals();
        let quarantine = Arc::new(Mutex::new(quarantine));
        if has_originals {
            let watched = Arc::downgrade(&quarantine);
            // If no thread can be had, a removal is still noticed whenever a command ends.
            drop(thread::Builder::new().spawn(move || watch_for_removals(&watched)));
        }
        Self { guard, late_keys, quarantine, stage }
    }

    /// Hides the key files that the host has made, so that no command that starts later finds one.
    pub fn before_command(&self) {
        if let Some(late_keys) = &self.late_keys {
            late_keys.before_command();
        }
    }

    /// The same, unless the hood has only just started: `fumehood run` must not search twice.
    pub fn before_foreground_command(&self) {
        if self.late_keys.as_ref().is_some_and(LateKeys::is_due) {
            self.before_command();
        }
    }

    /// Call it once no command runs.
    pub fn finish(&self) -> Vec<Event> {
        let mut events = self.quarantine_new_names();
        self.quarantine().finish();
        let paths = self.guard.as_ref().map(|guard| guard.finish()).unwrap_or_default();
        events.extend(paths.into_iter().map(|path| Event::StartUpFileMade { path }));
        events
    }

    pub(super) fn describe(&self, enforcement: &mut Enforcement) {
        if let Some(stage) = &self.stage {
            stage.describe(enforcement);
        }
    }

    pub fn quarantine_new_names(&self) -> Vec<Event> {
        self.quarantine().check().into_iter().map(event_for).collect()
    }

    /// The name in this real path that would be quarantined if it were created, and why.
    pub fn would_quarantine(&self, path: &Path) -> Option<(PathBuf, &'static str)> {
        self.quarantine().would_quarantine(path)
    }

    fn quarantine(&self) -> MutexGuard<'_, Quarantine> {
        self.quarantine.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns once the hood is gone.
fn watch_for_removals(quarantine: &Weak<Mutex<Quarantine>>) {
    loop {
        thread::sleep(REMOVAL_INTERVAL);
        let Some(quarantine) = quarantine.upgrade() else { return };
        quarantine.lock().unwrap_or_else(PoisonError::into_inner).note_removals();
    }
}

pub(crate) fn find_workspace(policy: &Policy) -> Result<Option<PathBuf>, Error> {
    Ok(Places::new(policy)?.workspace().map(Path::to_owned))
}

pub(crate) fn explain(policy: &Policy, intent: Intent, path: &Path) -> Result<Verdict, Error> {
    let places = Places::new(policy)?;
    let mut policy = policy.clone();
    // A home that a run would make has nothing in it yet, like the private one.
    policy.home.take_if(|home| !places.locate(home).exists());
    let Resolved { spec, survey, .. } = preset::resolve(&policy, &places)?;
    let verdict = Plan::new(spec.clone())?.explain(intent, path);
    // No rule names a start-up file that does not exist yet, but it would be quarantined.
    if verdict.allowed
        && let Some((name, because)) =
            survey.and_then(|survey| survey.start_up_name_in(&verdict.path))
        && !places.grants(&policy).write.contains(&name)
    {
        let spec = spec.rule(Rule::preset(Access::Protect, name, because));
        return Ok(Plan::new(spec)?.explain(intent, path));
    }
    Ok(verdict)
}

/// `None` if the policy has no stage.
pub(super) fn begin_stage(
    policy: &Policy,
    places: &Places,
    spec: &mut Spec,
) -> Result<Option<InUse>, Error> {
    let (Some(named), Some(workspace)) = (&policy.stage, places.workspace()) else {
        return Ok(None);
    };
    let directory = places.locate_for_host(policy, named).map_err(|cause| stage::Error::Io {
        doing: "use",
        path: named.clone(),
        cause,
    })?;
    let patterns = policy.files.hide.iter().chain(&policy.files.protect);
    let globs = patterns.filter_map(|pattern| globs::split(pattern));
    let grants = Grants {
        writable: places.writable(policy),
        write: policy.files.write.iter().map(|path| places.locate(path)).collect(),
        home: policy.home.as_deref().map(|home| places.locate(home)),
        globs: globs.map(|(start, glob)| (places.locate(&start), glob)).collect(),
    };
    let plan = Plan::new(spec.clone())?;
    let stage = InUse::begin(&directory, workspace, &grants, spec.rules(), &plan)?;
    spec.retain_rules(|rule| !stage.has_no_place_for(rule));
    Ok(Some(stage))
}

fn event_for(action: Action) -> Event {
    match action {
        Action::Quarantined { from, to } => Event::Quarantined { from, to },
        Action::ConfigCleaned { path, keys, original } => {
            Event::ConfigCleaned { path, keys, original }
        }
        Action::Failed { path, cause } => Event::NotQuarantined { path, cause },
    }
}
