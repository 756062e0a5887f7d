//! Decides what a sandbox holds at each path. It reads the host's file tree and changes nothing.

mod explain;
#[path = "in_image.rs"]
mod for_docker;
#[path = "without_mounts.rs"]
mod for_landlock;
mod layout;
mod resolve;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use explain::{Intent, Verdict};
pub(crate) use resolve::Identity;

use crate::{Access, Backend, Container, Contents, Gap, Limits, Origin, PlanError, Rule, Spec};

/// A [`Spec`] checked against this host: links resolved, overlaps settled, each file identified.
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
    /// Never `Auto`.
    pub(crate) backend: Backend,
    pub(crate) container: Option<Container>,
    pub(crate) entries: Entries,
    /// Under Landlock alone, the entries as they would be with mounts.
    pub(crate) displaced: Entries,
    /// The presets' rules that this backend cannot keep.
    pub(crate) gaps: Vec<Gap>,
    /// The names in `env` that an image's own variables replace.
    #[cfg_attr(not(feature = "docker"), allow(dead_code))]
    pub(crate) default_variables: BTreeSet<OsString>,
    /// Links on the way to a hidden or protected path, which must not be replaced.
    pub(crate) pinned_links: BTreeSet<PathBuf>,
    pub(crate) absent: BTreeMap<PathBuf, Origin>,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) current_dir: PathBuf,
    pub(crate) limits: Limits,
    pub(crate) landlock_cap: Option<u32>,
}

/// By real path. The order puts a folder before what is in it.
#[derive(Clone, Default)]
pub(crate) struct Entries {
    ordered: BTreeMap<PathBuf, Entry>,
    /// The same paths. Most look-ups miss, and comparing bytes is far cheaper than comparing paths.
    known: BTreeSet<OsString>,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Read(Identity),
    Write(Identity),
    Socket(Identity),
    Private,
    Mapped { from: PathBuf, identity: Identity },
    CopyOnWrite { identity: Identity, keep_in: Option<PathBuf> },
    Generated(Contents),
    Protect(Identity),
    Hide(Identity),
    Link(PathBuf),
    Proc,
    Terminals,
}

impl Plan {
    /// Checks `spec` against this host.
    ///
    /// # Security
    ///
    /// A grant that leads through a link in a writable tree is refused, since an earlier command
    /// may have left that link. The sandbox mounts a path only if it still names the same file.
    pub fn new(mut spec: Spec) -> Result<Self, PlanError> {
        validate::variables(&spec.env)?;
        validate::limits(&spec.limits)?;
        let backend = spec.backend.resolve();
        if backend == Backend::Docker {
            spec.rules.retain(|rule| !for_docker::is_left_to_the_image(rule));
        } else if let Some(Container { image, .. }) = spec.container {
            return Err(unkept(
                backend,
                format!("run the image {image:?}"),
                "that takes `--backend docker`",
            ));
        }
        let is_users_hide =
            |rule: &&Rule| rule.origin == Origin::User && rule.access == Access::Hide;
        let hidden = spec.rules.iter().filter(|_| backend == Backend::Docker).filter(is_users_hide);
        let hidden: Vec<_> =
            hidden.map(|rule| resolve::Resolver::default().resolve(&rule.path).path).collect();
        let layout::Layout { entries, pinned_links, absent } = layout::settle(spec.rules)?;
        spec.default_env.retain(|name, _| !spec.env.contains_key(name));
        let mut plan = Self {
            backend,
            container: spec.container,
            entries,
            displaced: Entries::default(),
            gaps: Vec::new(),
            default_variables: spec.default_env.keys().cloned().collect(),
            pinned_links,
            absent,
            env: spec.default_env.into_iter().chain(spec.env).collect(),
            current_dir: PathBuf::from("/"),
            limits: spec.limits,
            landlock_cap: spec.landlock_cap,
        };
        if let Some(path) = spec.current_dir {
            let path = resolve::Resolver::default().resolve(&path).path;
            if let Some(why) = plan.why_not_a_working_folder(&path) {
                return Err(PlanError::WorkingFolder { path, why });
            }
            plan.current_dir = path;
        }
        match backend {
            Backend::Landlock => for_landlock::lower(&mut plan)?,
            Backend::Docker => for_docker::lower(&mut plan, &hidden)?,
            Backend::Native | Backend::Auto => {}
        }
        Ok(plan)
    }

    /// A variable as commands get it.
    pub fn variable(&self, name: impl AsRef<std::ffi::OsStr>) -> Option<&std::ffi::OsStr> {
        self.env.get(name.as_ref()).map(OsString::as_os_str)
    }

    /// Where commands start.
    pub fn current_dir(&self) -> &Path {
        &self.current_dir
    }

    /// The real paths that are to be protected, lie in a writable tree, and do not exist. No mount
    /// can keep a command from making them: look for them when it ends.
    pub fn absent_protected_paths(&self) -> impl Iterator<Item = &Path> {
        self.absent.keys().map(PathBuf::as_path)
    }

    /// The links that lead to a hidden or protected path and that this backend cannot keep a command
    /// from replacing: look at them when it ends.
    pub fn replaceable_links(&self) -> impl Iterator<Item = &Path> {
        self.pinned_links.iter().filter(|_| self.backend == Backend::Docker).map(PathBuf::as_path)
    }

    /// For each writable tree, the folders and links in it that lead to a mount. Renaming one would
    /// carry the mount away and leave the name open.
    pub(crate) fn pins(&self) -> BTreeMap<&Path, BTreeSet<&Path>> {
        let mut pins = BTreeMap::<_, BTreeSet<_>>::new();
        for path in self.entries.keys().chain(&self.pinned_links) {
            if let Some((tree, Entry { kind: Kind::Write(_), .. })) = self.entries.around(path) {
                let first = usize::from(!self.pinned_links.contains(path));
                for above in path.ancestors().skip(first).take_while(|above| *above != tree) {
                    pins.entry(tree).or_default().insert(above);
                }
            }
        }
        pins
    }

    /// Whether a command's change to this real path would reach the host at that same path.
    pub fn writes_through(&self, path: &Path) -> bool {
        matches!(
            self.entries.covering(&path.components().collect::<PathBuf>()),
            Some((_, Entry { kind: Kind::Write(_), .. }))
        )
    }
}

impl Entries {
    pub fn insert(&mut self, path: PathBuf, entry: Entry) {
        self.known.insert(path.clone().into());
        self.ordered.insert(path, entry);
    }

    /// The entry at `path`, which is normal, or nearest above it.
    pub fn covering(&self, path: &Path) -> Option<(&Path, &Entry)> {
        let mut bytes = path.as_os_str().as_bytes();
        while !self.known.contains(OsStr::from_bytes(bytes)) {
            bytes = &bytes[..bytes.iter().rposition(|byte| *byte == b'/')?];
        }
        let (path, entry) = self.ordered.get_key_value(Path::new(OsStr::from_bytes(bytes)))?;
        Some((path, entry))
    }

    /// The entry nearest above `path`.
    pub fn around(&self, path: &Path) -> Option<(&Path, &Entry)> {
        self.covering(path.parent()?)
    }

    pub fn has_any_beneath(&self, path: &Path) -> bool {
        self.beneath(path).next().is_some()
    }

    pub fn beneath(&self, path: &Path) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        use std::ops::Bound::{Excluded, Unbounded};
        let after = self.ordered.range::<Path, _>((Excluded(path), Unbounded));
        after.take_while(move |(next, _)| next.starts_with(path))
    }
}

fn unkept(backend: Backend, what: String, why: &'static str) -> PlanError {
    PlanError::Unkept { backend, what, why }
}

impl From<BTreeMap<PathBuf, Entry>> for Entries {
    fn from(ordered: BTreeMap<PathBuf, Entry>) -> Self {
        Self { known: ordered.keys().map(OsString::from).collect(), ordered }
    }
}

impl std::ops::Deref for Entries {
    type Target = BTreeMap<PathBuf, Entry>;

    fn deref(&self) -> &Self::Target {
        &self.ordered
    }
}

impl Kind {
    pub fn is_folder(&self) -> bool {
        match self {
            Self::Read(identity)
            | Self::Write(identity)
            | Self::Socket(identity)
            | Self::Protect(identity)
            | Self::Hide(identity) => identity.is_folder(),
            Self::Generated(_) | Self::Link(_) => false,
            _ => true,
        }
    }

    /// Whether the names beneath this entry are the host's own at the same paths.
    pub fn shows_host(&self) -> bool {
        matches!(self, Self::Read(_) | Self::Write(_) | Self::Protect(_) | Self::CopyOnWrite { .. })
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
