//! What a sandbox is granted, as the caller wrote it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Backend, Container, Contents, Limits};

/// The files, environment and limits of a sandbox. A new one grants nothing.
///
/// ```
/// use fumehood_sandbox::Spec;
///
/// let spec = Spec::new().read("/usr").write("./out").env("CI", "1");
/// assert_eq!(spec.rules().len(), 2);
/// ```
#[derive(Clone, Default)]
#[cfg_attr(not(supported), allow(dead_code))]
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
}

/// What the sandbox has at one path, and who asked for it.
///
/// The rule for the longest matching path applies, except that a user's [`Access::Hide`] or
/// [`Access::Protect`] covers everything beneath it. At one path a user's rule beats a preset's,
/// and then hiding beats protecting, which beats writing, which beats reading.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// Relative paths start from the caller's working folder.
    pub path: PathBuf,
    /// What is there.
    pub access: Access,
    /// Who asked for it.
    pub origin: Origin,
}

/// What a [`Rule`] puts at its path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// The host's file or folder, to read and execute.
    Read,
    /// The host's file or folder, to read, execute and change.
    Write,
    /// The host's unix socket, to connect to.
    Socket,
    /// An empty, writable folder that ends with the sandbox.
    Private,
    /// This other folder of the host's, writable.
    Mapped(PathBuf),
    /// The host's folder, which the sandbox can change without changing the host's.
    ///
    /// A user's rule is refused while another sandbox has `keep_in`, or if the host refuses an
    /// overlay, and an [`Access::Write`] directly beneath it is copy-on-write too. A preset's rule
    /// falls back: to changes that are not kept, or to a read-only folder.
    CopyOnWrite {
        /// A folder of the host's that keeps the changes for a later sandbox. It is made if absent.
        keep_in: Option<PathBuf>,
    },
    /// A read-only file with these contents.
    Generated(Vec<u8>),
    /// Read-only, and neither it nor a folder above it can be renamed or replaced. It grants
    /// nothing. A mount cannot protect a name that does not exist: such paths are a reported gap.
    Protect,
    /// An empty, read-only file or folder in its place. It grants nothing.
    Hide,
    /// Like [`Self::Generated`], for contents that take time to make. The native backend makes them
    /// while it mounts everything else.
    Deferred(Contents),
}

/// Who wrote a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The user. A grant that cannot be kept is an error.
    User,
    /// A preset, for this reason. A grant of something that this host lacks is left out.
    Preset(&'static str),
}

impl Rule {
    /// A rule that the user wrote.
    pub fn user(access: Access, path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), access, origin: Origin::User }
    }

    /// A rule that a preset wrote, with its reason.
    pub fn preset(access: Access, path: impl Into<PathBuf>, because: &'static str) -> Self {
        Self { path: path.into(), access, origin: Origin::Preset(because) }
    }
}

impl Spec {
    /// Where the sandbox keeps its own read-only files. [`Access::Generated`] can add to them.
    pub const OWN_FOLDER: &str = "/.fumehood";

    /// A program inside every sandbox. `PROGRAM tunnel PROXY_PORT HOST PORT` joins its input and
    /// output to a CONNECT tunnel through a proxy on the sandbox's loopback, for ssh's `ProxyCommand`.
    pub const OWN_PROGRAM: &str = "/.fumehood/init";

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

    /// Uses no Landlock feature past this ABI, to test what users of older kernels get.
    pub fn danger_cap_landlock(mut self, abi: u32) -> Self {
        self.landlock_cap = Some(abi);
        self
    }

    /// The rules so far.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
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
