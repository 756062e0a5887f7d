//! Turns a plan into the steps that build the sandbox's root.

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::mount::MountAttrFlags;

use super::builder::{Builder, mount_point};
use super::kept_changes::{self, Lock};
use super::read_grant;
use crate::backend::linux::kernel::landlock::{self, Abi, Rights};
use crate::backend::linux::own_files::{
    EMPTY_DIRECTORY, EMPTY_FILE, INIT_PROGRAM, SCRATCH, mask, mask_with,
};
use crate::backend::linux::pre_exec::{
    HostFile, INERT, Layer, Layers, Mount, NO_EXECUTING, NO_SET_ID, Node, Place, READ_ONLY, Rule,
    Source, Step, c_string,
};
use crate::error::StartError;
use crate::plan::{Entry, Identity, Kind, Plan};
use crate::spec::{Origin, Spec};

/// Enough for the sandbox's own files, however little memory is left.
const LEAST_ROOT_BYTES: u64 = 16 << 20;
/// An inode takes about a quarter of this in the kernel, which the size of a tmpfs does not count.
const BYTES_PER_INODE: u64 = 4096;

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

struct Compiler<'a, 'plan> {
    plan: &'plan Plan,
    abi: Abi,
    ruleset: BorrowedFd<'a>,
    root: Builder<'a>,
    locks: Vec<Lock>,
}

/// The steps that every root starts with. Its private directories hold `bytes` between them.
pub(super) fn foundation<'a>(bytes: u64) -> Vec<Step<'a>> {
    let bytes = bytes.max(LEAST_ROOT_BYTES);
    let options = format!("mode=0755,size={bytes},nr_inodes={}", bytes / BYTES_PER_INODE);
    let mut root = Builder::default();
    root.steps.push(Step::NewRoot(c_string(options)));
    let init = Node::File { contents: INIT_PROGRAM.into(), mode: 0o555 };
    root.make(Spec::OWN_PROGRAM.as_ref(), init);
    root.make(EMPTY_FILE.as_ref(), Node::EmptyFile);
    root.make(EMPTY_DIRECTORY.as_ref(), Node::Directory { mode: 0o555 });
    root.make(SCRATCH.as_ref(), Node::Directory { mode: 0 });

    root.make("/proc".as_ref(), mount_point(true));
    root.mount(Source::Proc, "/proc".as_ref(), INERT | NO_EXECUTING | READ_ONLY);
    let mut masked = vec!["/proc/keys"];
    if rustix::process::geteuid().is_root() {
        masked.extend(ROOT_ONLY_PROC_FILES);
    }
    for file in masked {
        root.steps.push(Step::MountIfPresent(mask(file.as_ref(), false)));
    }
    root.steps
}

/// The steps that follow the [`foundation`], and the locks to hold while the sandbox lives. The steps
/// add their Landlock rules to `ruleset`.
pub(super) fn compile<'a>(
    plan: &Plan,
    abi: Abi,
    ruleset: BorrowedFd<'a>,
) -> Result<(Vec<Step<'a>>, Vec<Lock>), StartError> {
    let mut compiler = Compiler { plan, abi, ruleset, root: Builder::default(), locks: Vec::new() };
    // The root holds nothing but grants, so one rule lets all of it be read.
    compiler.root.steps.push(Step::AllowRoot(compiler.rule(landlock::READ)));
    let pins = plan.pins();
    for (path, entry) in plan.entries.iter() {
        if !plan.is_left_to_the_broker(path, entry) {
            compiler.add(path, entry, pins.get(path.as_path()))?;
        }
    }
    // Last, when the generated files exist.
    for (path, file) in &plan.masks {
        compiler.root.steps.push(Step::Mount(mask_with(file, path)));
    }
    let Builder { mut steps, to_seal, .. } = compiler.root;
    steps.extend(to_seal.into_iter().map(Step::Seal));
    steps.push(Step::Seal(Place::new("/".as_ref())));
    Ok((steps, compiler.locks))
}

impl<'a> Compiler<'a, '_> {
    fn add(
        &mut self,
        path: &Path,
        entry @ Entry { kind, origin }: &Entry,
        pins: Option<&BTreeSet<&Path>>,
    ) -> Result<(), StartError> {
        let outer = self.plan.entries.above(path).map(|(_, outer)| &outer.kind);
        match (outer, kind) {
            (_, Kind::Proc) => {}
            // The host's own name is there to mount on.
            (Some(outer), _) if outer.shows_host() => drop(self.root.present.insert(path.into())),
            (_, Kind::Symlink(target)) => self.root.make(path, Node::Symlink(c_string(target))),
            // The root itself ends up read-only, so this needs no mount.
            (None, Kind::Generated(contents)) => {
                self.root.make(path, Node::File { contents: contents.clone(), mode: 0o444 });
                return Ok(());
            }
            _ => self.root.make(path, mount_point(kind.is_directory())),
        }

        // Landlock alone could not make a tree read-only: it would inherit the private home's rights.
        let is_brokered = self.plan.trees.contains_key(path);
        let writable = if is_brokered { INERT | READ_ONLY } else { INERT };
        let host = |identity: &Identity| Source::Host(HostFile::new(path, *identity));
        match kind {
            Kind::Symlink(_) | Kind::Proc => {}
            // A device can be written through a read-only mount, but not chmodded.
            Kind::Read(identity) if entry.is_device(path) => {
                self.grant(host(identity), path, READ_ONLY | NO_SET_ID, landlock::READ_DEVICE);
            }
            Kind::Write(identity) if entry.is_device(path) => {
                let rights = landlock::READ_DEVICE | landlock::WRITE_ONE_FILE;
                self.grant(host(identity), path, READ_ONLY | NO_SET_ID, rights);
            }
            Kind::Read(identity)
                if *origin == Origin::User
                    && identity.is_directory()
                    && !self.abi.confines_sockets_by_path() =>
            {
                read_grant::without_sockets(&mut self.root, path, *identity)?;
            }
            Kind::Read(identity) | Kind::Protect(identity) => {
                self.root.mount(host(identity), path, INERT | READ_ONLY);
            }
            Kind::Write(identity) if identity.is_directory() => {
                if let Some(pins) = pins {
                    self.root.mount(host(identity), path, INERT | READ_ONLY);
                    self.pin(pins);
                }
                self.grant(host(identity), path, writable, landlock::WRITE_TREE);
            }
            Kind::Write(identity) => {
                self.grant(host(identity), path, writable, landlock::WRITE_ONE_FILE)
            }
            Kind::Socket(identity) => {
                self.grant(host(identity), path, INERT | READ_ONLY, landlock::CONNECT);
            }
            Kind::Mapped { from, identity } => {
                let source = Source::Host(HostFile::new(from, *identity));
                self.grant(source, path, INERT, landlock::WRITE_TREE);
                if is_brokered {
                    self.root.to_seal.push(Place::new(path));
                }
            }
            Kind::Private => {
                let empty = self.root.scratch(mount_point(true));
                self.grant(Source::Inside(empty, None), path, INERT, landlock::WRITE_TREE);
            }
            Kind::Empty => self.root.mount_empty_directory(path),
            Kind::Generated(contents) => {
                let file =
                    self.root.scratch(Node::File { contents: contents.clone(), mode: 0o444 });
                self.root.mount(Source::Inside(file, None), path, INERT | READ_ONLY);
            }
            Kind::CopyOnWrite { identity, keep_in } => {
                let overlay = Source::Overlay {
                    lower: HostFile::new(path, *identity),
                    layers: self.writable_layers(keep_in.as_deref(), *origin)?,
                    may_fall_back: *origin != Origin::User,
                };
                self.grant(overlay, path, INERT, landlock::WRITE_TREE);
            }
            Kind::Hide(_) if self.plan.masks.contains_key(path) => {}
            Kind::Hide(_) if self.plan.entries.has_any_beneath(path) => {
                self.root.mount_empty_directory(path);
            }
            Kind::Hide(identity) => {
                self.root.steps.push(Step::Mount(mask(path, identity.is_directory())));
            }
            Kind::Terminals => {
                let flags = NO_SET_ID | NO_EXECUTING;
                self.grant(Source::Terminals, path, flags, landlock::WRITE_ONE_FILE);
            }
        }
        Ok(())
    }

    /// A mount, and the Landlock rights that commands need there besides reading.
    fn grant(&mut self, source: Source, at: &Path, flags: MountAttrFlags, rights: Rights) {
        let rule = Some(self.rule(rights)).filter(|rule| rule.rights != 0);
        self.root.steps.push(Step::Mount(Mount { rule, ..Mount::new(source, at, flags) }));
    }

    fn rule(&self, rights: Rights) -> Rule<'a> {
        Rule { ruleset: self.ruleset, rights: (rights & self.abi.rights()).bits() }
    }

    /// A name with a mount on it cannot be renamed or removed through *any* mount of its tree. So
    /// pins go on a copy of the tree that the real one is then mounted over: commands never meet them,
    /// and files still move in and out of a pinned directory without EXDEV.
    fn pin(&mut self, pins: &BTreeSet<&Path>) {
        for pin in pins.iter().rev() {
            let is_directory = !self.plan.pinned_symlinks.contains(*pin);
            self.root.steps.push(Step::Mount(mask(pin, is_directory)));
        }
    }

    /// On the host if the changes are to be kept and can be, and otherwise in the sandbox's own memory.
    fn writable_layers(
        &mut self,
        keep_in: Option<&Path>,
        origin: Origin,
    ) -> Result<Layers, StartError> {
        if let Some(directory) = keep_in
            && let Some((layers, lock)) = kept_changes::open_layers(directory, origin)?
        {
            self.locks.push(lock);
            return Ok(Layers::Writable(Box::new(layers.map(Layer::Host))));
        }
        let mut layer = || Layer::Inside(self.root.scratch(mount_point(true)));
        Ok(Layers::Writable(Box::new([layer(), layer()])))
    }
}
