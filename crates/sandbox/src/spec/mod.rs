//! What a sandbox is granted, as the caller wrote it.

mod backend;
mod capabilities;
mod limits;
mod rule;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::backend::{Backend, Container};
pub use self::capabilities::Capabilities;
pub use self::limits::Limits;
pub use self::rule::{Access, Origin, Rule};
use crate::guard::Guard;

/// The files, environment and limits of a sandbox. A new one grants nothing.
///
/// ```
/// use fumehood_sandbox::Spec;
///
/// let spec = Spec::new().read("/usr").write("./out").env("CI", "1");
/// assert_eq!(spec.rules().len(), 2);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Spec {
    pub(crate) rules: Vec<Rule>,
    pub(crate) env: BTreeMap<OsString, OsString>,
    /// Variables that an image's own replace.
    pub(crate) default_env: BTreeMap<OsString, OsString>,
    pub(crate) backend: Backend,
    pub(crate) container: Option<Container>,
    pub(crate) current_dir: Option<PathBuf>,
    pub(crate) limits: Limits,
    pub(crate) landlock_cap: Option<u32>,
    pub(crate) guard: Option<Arc<dyn Guard>>,
}

impl Spec {
    /// Where the sandbox keeps its own read-only files. [`Access::Generated`] can add to them.
    pub const OWN_DIRECTORY: &str = "/.fumehood";

    /// A program inside every sandbox. `PROGRAM tunnel PROXY_PORT HOST PORT` joins its input and
    /// output to a CONNECT tunnel through a proxy on the sandbox's loopback, for ssh's `ProxyCommand`.
    pub const OWN_PROGRAM: &str = "/.fumehood/init";

    /// Programs name these themselves, and [`Self::system`] makes each private.
    pub const TEMPORARY_DIRECTORIES: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

    pub(crate) const HOST_NAME: &str = "fumehood";

    /// Grants nothing but the sandbox's own `/proc`, `/dev` and loopback.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a rule.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// Grants [`Access::Read`].
    pub fn read(self, path: impl AsRef<Path>) -> Self {
        self.rule(Rule::user(Access::Read, path.as_ref()))
    }

    /// Grants [`Access::Write`].
    pub fn write(self, path: impl AsRef<Path>) -> Self {
        self.rule(Rule::user(Access::Write, path.as_ref()))
    }

    /// Sets a variable for every command. Nothing of the caller's environment is passed on.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Where commands start; `/` by default. It never changes what is granted.
    pub fn current_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.current_dir = Some(path.into());
        self
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Chooses what confines the sandbox.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = backend;
        self
    }

    /// What [`Backend::Docker`] runs. With another backend it is an error.
    pub fn container(mut self, container: Container) -> Self {
        self.container = Some(container);
        self
    }

    /// Has a broker make every change to the host's files, after asking `guard`. Where
    /// [`Self::brokering`] says that there can be none, that is an error.
    pub fn guard(mut self, guard: Arc<dyn Guard>) -> Self {
        self.guard = Some(guard);
        self
    }

    /// The guard so far, for another to wrap.
    pub fn current_guard(&self) -> Option<Arc<dyn Guard>> {
        self.guard.clone()
    }

    /// Uses no Landlock feature past this ABI, to test what users of older kernels get.
    pub fn danger_cap_landlock(mut self, abi: u32) -> Self {
        self.landlock_cap = Some(abi);
        self
    }

    /// The rules so far.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Keeps only the rules for which `keep` is true.
    pub fn retain_rules(&mut self, keep: impl FnMut(&Rule) -> bool) {
        self.rules.retain(keep);
    }
}

impl Extend<Rule> for Spec {
    fn extend<I: IntoIterator<Item = Rule>>(&mut self, rules: I) {
        self.rules.extend(rules);
    }
}

impl fmt::Debug for Spec {
    /// Shows the variables' names only.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Spec")
            .field("backend", &self.backend)
            .field("rules", &self.rules)
            .field("env", &self.env.keys())
            .field("current_dir", &self.current_dir)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
