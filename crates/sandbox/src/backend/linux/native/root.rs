//! Turns a plan into the steps that build the sandbox's root.

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::kept_changes::Lock;
use super::mounting::{Jobs, Mounting};
use super::step::{HostFile, Layer, NO_DEVICES, NO_EXECUTING, NO_SET_ID, READ_ONLY};
use super::step::{Node, Place, Source, Step, c_string, staged};
use super::{kept_changes, read_grant};
use crate::backend::INIT_PROGRAM;
use crate::landlock::{self, Abi};
use crate::plan::{Entry, Identity, Kind, Plan};
use crate::{Contents, Origin, Spec, StartError};

pub(crate) const EMPTY_FILE: &str = "/.fumehood/empty";
pub(crate) const EMPTY_FOLDER: &str = "/.fumehood/void";
/// Holds what is mounted elsewhere. Its mode is zero, so no command can look in.
pub(crate) const SCRATCH: &str = "/.fumehood/scratch";
pub(super) const INERT: u64 = NO_SET_ID | NO_DEVICES;

/// Every plan has this, and no grant lies above or beneath it.
const PROC: &str = "/proc";

/// Only the host's administrator can change the names in these.
const SYSTEM_FOLDERS: [&str; 3] = ["/etc", "/sys", "/usr"];

/// Files of `/proc` that show kernel internals to uid 0 even without capabilities.
const ROOT_ONLY_PROC_FILES: [&str; 7] = [
    "/proc/kpagecgroup",
    "/proc/kpagecount",
    "/proc/kpageflags",
    "/proc/pagetypeinfo",
    "/proc/slabinfo",
    "/proc/timer_list",
    "/proc/vmallocinfo",
];

#[derive(Default)]
pub(super) struct Root {
    pub steps: Vec<Step>,
    pub locks: Vec<Lock>,
    made: HashSet<PathBuf>,
    sealed: Vec<Place>,
    scratch_count: usize,
    /// Whether no folder of the host's lies on the way to what is being made, and so no link.
    among_own_files: bool,
}

/// What is left to do once the mounts are made.
pub(super) struct Remainder {
    /// Nothing is mounted on or over these. Making their contents can take a while.
    pub files: Vec<(Place, Contents)>,
    pub seals: Vec<Step>,
    /// Held while the sandbox lives.
    pub locks: Vec<Lock>,
}

impl Root {
    /// The steps that every root starts with.
    pub fn foundation() -> Vec<Step> {
        let mut root =
            Self { steps: vec![Step::NewRoot], among_own_files: true, ..Self::default() };
        root.make(Path::new(Spec::OWN_PROGRAM), Node::Program(INIT_PROGRAM));
        root.make(Path::new(EMPTY_FILE), Node::EmptyFile);
        root.make(Path::new(EMPTY_FOLDER), Node::Folder { mode: 0o555 });
        root.make(Path::new(SCRATCH), Node::Folder { mode: 0 });
        root.make(Path::new(PROC), mount_point(true));
        root.mount(Source::Proc, Path::new(PROC), INERT | NO_EXECUTING | READ_ONLY, 0);
        root.steps
    }

    /// Jobs that every root needs once it has its foundation. The remainder seals them.
    pub fn proc_masks() -> Jobs {
        let (is_root, mut masks) = (rustix::process::geteuid().is_root(), Jobs::default());
        for file in ROOT_ONLY_PROC_FILES.iter().filter(|_| is_root).chain(&["/proc/keys"]) {
            let (from, to) = (staged(Path::new(EMPTY_FILE)), staged(Path::new(file)));
            masks.push([Step::Bind { from, to, if_present: true }]);
        }
        masks
    }

    /// What follows [`Self::foundation`].
    pub fn compile(plan: &Plan, abi: Abi) -> Result<(Mounting, Remainder), StartError> {
        let made = [Spec::OWN_FOLDER, SCRATCH].map(PathBuf::from).into();
        let mut root = Self { made, among_own_files: true, ..Self::default() };
        let (mut mounting, mut files, mut others) = (Mounting::default(), Vec::new(), Vec::new());
        mounting.in_order.push(Step::Ruleset(abi));
        for (path, entry) in plan.entries.iter() {
            let is_outermost = || plan.entries.around(path).is_none();
            match entry {
                Entry { kind: Kind::Proc, .. } => {}
                Entry { kind: Kind::Generated(contents), .. } if is_outermost() => {
                    files.push((root.make_room(path), contents.clone()));
                }
                Entry { kind: Kind::Link(target), .. } if is_outermost() => {
                    let (at, node) = (root.make_room(path), Node::Link(c_string(target)));
                    mounting.independent.push([Step::Make { at, node }]);
                }
                Entry { kind: Kind::Read(identity), origin: Origin::Preset(_) }
                    if is_in_system_folder(path) && is_outermost() =>
                {
                    let bind = [
                        Step::Make {
                            at: root.make_room(path),
                            node: mount_point(identity.is_folder()),
                        },
                        Step::Bind { from: c_string(path), to: staged(path), if_present: false },
                        Step::SealAll(staged(path)),
                    ];
                    if plan.entries.has_any_beneath(path) {
                        mounting.in_order.extend(bind);
                    } else {
                        mounting.independent.push(bind);
                    }
                }
                // Toolchains, of which a `PATH` can bring dozens.
                Entry { kind: Kind::Read(identity), origin: Origin::Preset(_) }
                    if is_outermost()
                        && !plan.entries.has_any_beneath(path)
                        && !is_device(path, *identity) =>
                {
                    let (at, node) = (root.make_room(path), mount_point(identity.is_folder()));
                    let (source, flags) =
                        (Source::Host(HostFile::new(path, *identity)), INERT | READ_ONLY);
                    let mount = Step::Mount { source, at: Place::new(path), flags, rights: 0 };
                    mounting.independent.push([Step::Make { at, node }, mount]);
                }
                _ => others.push((path, entry)),
            }
        }
        mounting.folders = mem::take(&mut root.steps);

        let pins = plan.pins();
        for (path, entry) in others {
            root.add(plan, abi, path, entry, pins.get(path.as_path()))?;
        }
        mounting.in_order.extend(root.steps);
        root.sealed.push(Place::new(Path::new("/")));
        let proc = Step::SealAll(staged(Path::new(PROC)));
        let seals = root.sealed.into_iter().map(Step::Seal).chain([proc]).collect();
        Ok((mounting, Remainder { files, seals, locks: root.locks }))
    }

    fn add(
        &mut self,
        plan: &Plan,
        abi: Abi,
        path: &Path,
        Entry { kind, origin }: &Entry,
        pins: Option<&BTreeSet<&Path>>,
    ) -> Result<(), StartError> {
        let outer = plan.entries.around(path);
        self.among_own_files = outer.is_none_or(|(at, outer)| {
            outer.kind == Kind::Private && plan.entries.around(at).is_none()
        });
        match (outer, kind) {
            (Some((_, outer)), _) if outer.kind.shows_host() => {}
            (_, Kind::Link(target)) => self.make(path, Node::Link(c_string(target))),
            _ => self.make(path, mount_point(kind.is_folder())),
        }
        self.made.insert(path.to_owned());
        let host = |identity: &Identity| Source::Host(HostFile::new(path, *identity));
        match kind {
            Kind::Link(_) | Kind::Proc => {}
            Kind::Read(identity) | Kind::Write(identity) if is_device(path, *identity) => {
                // A device can be written through a read-only mount, but not chmodded.
                let rights =
                    if matches!(kind, Kind::Write(_)) { landlock::WRITE_ONE_FILE } else { 0 };
                let flags = READ_ONLY | NO_SET_ID;
                self.mount(host(identity), path, flags, rights | landlock::READ_DEVICE);
            }
            Kind::Read(identity)
                if *origin == Origin::User
                    && identity.is_folder()
                    && !abi.confines_sockets_by_path() =>
            {
                read_grant::without_sockets(self, path, *identity)?;
            }
            Kind::Read(identity) | Kind::Protect(identity) => {
                self.mount(host(identity), path, INERT | READ_ONLY, 0);
            }
            Kind::Write(identity) if identity.is_folder() => {
                if let Some(pins) = pins {
                    self.mount(host(identity), path, INERT | READ_ONLY, 0);
                    self.pin(plan, pins);
                }
                self.mount(host(identity), path, INERT, landlock::WRITE_TREE);
            }
            Kind::Write(identity) => {
                self.mount(host(identity), path, INERT, landlock::WRITE_ONE_FILE)
            }
            Kind::Socket(identity) => {
                self.mount(host(identity), path, INERT | READ_ONLY, landlock::CONNECT);
            }
            Kind::Mapped { from, identity } => {
                let source = Source::Host(HostFile::new(from, *identity));
                self.mount(source, path, INERT, landlock::WRITE_TREE);
            }
            Kind::Private => {
                let source = Source::Inside(self.scratch(Node::Folder { mode: 0o755 }), None);
                self.mount(source, path, INERT, landlock::WRITE_TREE);
            }
            Kind::Generated(contents) => {
                let file = self.scratch(Node::File(contents.clone().into_made()));
                let source = Source::Inside(file, None);
                self.mount(source, path, INERT | READ_ONLY, 0);
            }
            Kind::CopyOnWrite { identity, keep_in } => {
                let may_fall_back = *origin != Origin::User;
                let open = |folder| kept_changes::open_layers(folder, *origin);
                let kept = keep_in.as_deref().map(open).transpose()?.flatten();
                let layers = match kept {
                    Some((layers, lock)) => {
                        self.locks.push(lock);
                        layers.map(Layer::Host)
                    }
                    None => [(); 2].map(|()| Layer::Inside(self.scratch(mount_point(true)))),
                };
                let (lower, changes) = (HostFile::new(path, *identity), Some(Box::new(layers)));
                let overlay = Source::Overlay { lower, changes, may_fall_back };
                self.mount(overlay, path, INERT, landlock::WRITE_TREE);
            }
            Kind::Hide(_) if plan.entries.has_any_beneath(path) => self.empty_frame(path),
            Kind::Hide(identity) => self.steps.push(mask(path, identity.is_folder())),
            Kind::Terminals => {
                let rights = landlock::WRITE_ONE_FILE;
                self.mount(Source::Terminals, path, NO_SET_ID | NO_EXECUTING, rights);
            }
        }
        Ok(())
    }

    /// A name with a mount on it cannot be renamed or removed through *any* mount of its tree. So
    /// pins go on a copy of the tree that the real one then covers: commands never meet them, and
    /// files still move in and out of a pinned folder without EXDEV.
    fn pin(&mut self, plan: &Plan, pins: &BTreeSet<&Path>) {
        let deepest_first = pins.iter().rev();
        self.steps.extend(deepest_first.map(|pin| mask(pin, !plan.pinned_links.contains(*pin))));
    }

    /// Mounts a folder that will hold only mount points, and be read-only once it does.
    pub fn empty_frame(&mut self, path: &Path) {
        let source = Source::Inside(self.scratch(mount_point(true)), None);
        self.mount(source, path, INERT, 0);
        self.sealed.push(Place::new(path));
    }

    pub fn mount(&mut self, source: Source, at: &Path, flags: u64, rights: u64) {
        self.steps.push(Step::Mount { source, at: Place::new(at), flags, rights });
    }

    /// Makes `node`, after the folders above it.
    pub fn make(&mut self, path: &Path, node: Node) {
        let at = self.make_room(path);
        self.steps.push(Step::Make { at, node });
    }

    /// Makes the folders above `path`.
    fn make_room(&mut self, path: &Path) -> Place {
        if let Some(parent) = path.parent().filter(|parent| parent.parent().is_some())
            && !self.made.contains(parent)
        {
            self.make(parent, mount_point(true));
        }
        self.made.insert(path.to_owned());
        let mut at = Place::new(path);
        if self.among_own_files {
            (at.parent, at.name) = (c".".to_owned(), at.path.clone());
        }
        at
    }

    fn scratch(&mut self, node: Node) -> Place {
        self.scratch_count += 1;
        let path = Path::new(SCRATCH).join(self.scratch_count.to_string());
        self.make(&path, node);
        Place::new(&path)
    }
}

/// Covers `path` with an empty, read-only file or folder. Readers of dotenv files then load nothing,
/// where `/dev/null` or mode zero would make them fail.
pub(super) fn mask(path: &Path, is_folder: bool) -> Step {
    let empty = Path::new(if is_folder { EMPTY_FOLDER } else { EMPTY_FILE });
    let source = Source::Inside(Place::new(empty), None);
    Step::Mount { source, at: Place::new(path), flags: INERT | READ_ONLY, rights: 0 }
}

pub(super) fn mount_point(is_folder: bool) -> Node {
    if is_folder { Node::Folder { mode: 0o755 } } else { Node::EmptyFile }
}

fn is_in_system_folder(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// A device node, or a folder of them.
fn is_device(path: &Path, identity: Identity) -> bool {
    let in_dev = path.starts_with("/dev") && !path.starts_with("/dev/shm");
    in_dev || matches!(identity.kind, FileType::CharacterDevice | FileType::BlockDevice)
}
