//! The plan itself, and the questions that it answers with no look at the host.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::{Entries, Entry, Kind};
use super::host::Host;
use crate::enforcement::Gap;
use crate::error::PlanError;
use crate::guard::{Brokering, Guard};
use crate::spec::{Backend, Capabilities, Container, Limits, Origin};

/// A [`Spec`](crate::Spec) checked against this host: symlinks resolved, overlaps settled, each file identified.
///
/// ```
/// use fumehood_sandbox::{Intent, Plan, Spec};
///
/// let plan = Plan::new(Spec::new().read("/usr"))?;
/// assert!(plan.explain(Intent::Read, "/usr").allowed);
/// assert!(!plan.explain(Intent::Write, "/usr/x").allowed);
/// # Ok::<(), fumehood_sandbox::PlanError>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    pub(super) host: &'static dyn Host,
    /// Never `Auto`.
    pub(crate) backend: Backend,
    pub(crate) capabilities: Capabilities,
    /// Whether Landlock can refuse a connection to a unix socket that a command can see.
    pub(crate) confines_sockets: bool,
    pub(crate) container: Option<Container>,
    pub(crate) entries: Entries,
    /// On a backend with no mounts, the entries as they would be with them.
    pub(crate) displaced: Entries,
    /// The presets' rules that this backend cannot enforce.
    pub(crate) gaps: Vec<Gap>,
    /// The names in `env` that an image's own variables replace.
    #[allow(dead_code, reason = "only the Docker backend, which is a feature, has an image")]
    pub(crate) default_variables: BTreeSet<OsString>,
    /// Symlinks on the way to a hidden or protected path, which must not be replaced.
    pub(crate) pinned_symlinks: BTreeSet<PathBuf>,
    /// Protected paths in a writable tree that do not exist.
    pub(crate) absent: BTreeMap<PathBuf, Origin>,
    /// The hidden files that do not show as empty, each with the generated file that it shows.
    pub(crate) masks: BTreeMap<PathBuf, PathBuf>,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) current_dir: PathBuf,
    pub(crate) limits: Limits,
    pub(crate) landlock_cap: Option<u32>,
    pub(crate) brokering: Brokering,
    pub(crate) guard: Option<Arc<dyn Guard>>,
    /// The writable entries that only the broker writes, each with its path on the host.
    pub(crate) trees: BTreeMap<PathBuf, PathBuf>,
    /// The hidden paths that the guard answers for. They can move, and can stop being hidden.
    pub(crate) left_to_guard: BTreeSet<PathBuf>,
}

impl Plan {
    /// A variable as commands get it.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.env.get(name.as_ref()).map(OsString::as_os_str)
    }

    /// Where commands start.
    pub fn current_dir(&self) -> &Path {
        &self.current_dir
    }

    /// The real paths that this backend hides or masks, and who asked for each.
    pub fn hidden_paths(&self) -> impl Iterator<Item = (&Path, Origin)> {
        // With no mounts, a private directory is cut out of a grant in the same way.
        let has_a_stand_in = |path: &Path| {
            self.displaced
                .get(path)
                .is_some_and(|it| matches!(it.kind, Kind::Private | Kind::Mapped { .. }))
        };
        let hidden = self.entries.iter().filter(|(_, entry)| matches!(entry.kind, Kind::Hide(_)));
        let hidden = hidden.filter(move |(path, _)| !has_a_stand_in(path));
        hidden.map(|(path, entry)| (path.as_path(), entry.origin))
    }

    /// The real paths that are to be protected, lie in a writable tree, and do not exist, if there is
    /// no broker. No mount can keep a command from making them: look for them when it ends.
    pub fn absent_protected_paths(&self) -> impl Iterator<Item = &Path> {
        self.absent.keys().filter(|_| !self.is_brokered()).map(PathBuf::as_path)
    }

    /// The symlinks that lead to a hidden or protected path and that this backend cannot keep a command
    /// from replacing: look at them when it ends.
    pub fn replaceable_symlinks(&self) -> impl Iterator<Item = &Path> {
        let is_replaceable = !self.capabilities.mounts_on_symlinks && !self.is_brokered();
        self.pinned_symlinks.iter().filter(move |_| is_replaceable).map(PathBuf::as_path)
    }

    /// Which of its commands' calls the sandbox's broker performs.
    pub fn brokering(&self) -> Brokering {
        self.brokering
    }

    pub(crate) fn is_brokered(&self) -> bool {
        !matches!(self.brokering, Brokering::Unavailable(_))
    }

    /// Whether this entry needs no mount, since it protects part of a tree that only the broker writes.
    pub(crate) fn is_left_to_the_broker(&self, path: &Path, entry: &Entry) -> bool {
        matches!(entry.kind, Kind::Protect(_))
            && self.entries.above(path).is_some_and(|(outer, _)| self.trees.contains_key(outer))
    }

    /// For each writable tree with no broker, the directories and symlinks in it that lead to a mount. Renaming one would
    /// carry the mount away and leave the name open.
    pub(crate) fn pins(&self) -> BTreeMap<&Path, BTreeSet<&Path>> {
        let mut pins = BTreeMap::<_, BTreeSet<_>>::new();
        for path in self.entries.keys().chain(&self.pinned_symlinks) {
            if let Some((tree, Entry { kind: Kind::Write(_), .. })) = self.entries.above(path)
                && !self.trees.contains_key(tree)
            {
                // An entry has a mount of its own, and a symlink has none.
                let first = if self.pinned_symlinks.contains(path) { 0 } else { 1 };
                for above in path.ancestors().skip(first).take_while(|above| *above != tree) {
                    pins.entry(tree).or_default().insert(above);
                }
            }
        }
        pins
    }

    /// The error for a rule of the user's that this backend cannot enforce.
    pub(super) fn refusal(&self, what: String, why: &'static str) -> PlanError {
        PlanError::Unkept { backend: self.backend, what, why }
    }

    /// Whether a grant led to this very path when the plan was made.
    pub fn grants_directory(&self, path: &Path) -> bool {
        self.entries.get(path).is_some_and(|entry| entry.kind.shows_host())
    }

    /// Whether a command's change to this real path would reach the host at that same path.
    pub fn writes_through(&self, path: &Path) -> bool {
        matches!(
            self.entries.matching(&path.components().collect::<PathBuf>()),
            Some((_, Entry { kind: Kind::Write(_), .. }))
        )
    }
}

impl fmt::Debug for Plan {
    /// Shows the variables' names only.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Plan")
            .field("paths", &self.entries.keys())
            .field("env", &self.env.keys())
            .finish_non_exhaustive()
    }
}
