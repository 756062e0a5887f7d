//! Puts back a mask or a protection that has vanished.
//!
//! A mount belongs to a file, not to its name. When the host saves a file by replacing it, as
//! `git config` and most editors do, the sandbox sees the new one with nothing mounted over it.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, FileType, Stat, StatxAttributes, StatxFlags, lgetxattr, statat, statx};
use rustix::io::Errno;
use rustix::thread::ThreadNameSpaceType;

use crate::backend::linux::own_files::{SCRATCH, mask, mask_with};
use crate::backend::linux::pre_exec::{
    self, INERT, Mount, Node, Place, READ_ONLY, Source, Step, identify,
};
use crate::guard::{Brokering, Guard};
use crate::plan::{FileKind, Identity, Kind, Plan};

/// The host may replace a file again while it is being mounted over.
const ATTEMPTS: usize = 20;
/// An overlay puts this on its copy of a host's file, which a `chmod` is enough to make.
const COPIED_UP: &str = "user.overlay.origin";

/// What to join in order to mount in a sandbox. Nothing inside can mount any more, but the caller owns
/// the namespaces, so a child of its own can.
pub(crate) struct Namespaces {
    /// The init's pidfd.
    pub init: OwnedFd,
    pub kinds: ThreadNameSpaceType,
}

/// A path that is mounted over.
pub(super) struct Watched {
    pub path: PathBuf,
    role: Role,
    /// The host's file that is mounted over now.
    guarded: Option<Identity>,
    shown: Shown,
    /// Where the host keeps a command's own file of this name, which an overlay shows in place of the host's.
    in_upper: Option<PathBuf>,
}

/// A copy-on-write tree.
pub(super) struct Overlay {
    pub top: PathBuf,
    /// Its changes, if the host keeps them.
    pub upper: Option<PathBuf>,
}

/// What a hidden file shows.
#[derive(PartialEq)]
enum Shown {
    Nothing,
    /// This generated file.
    File(PathBuf),
    /// What the guard last said. It may also say that the file is no longer hidden.
    ByGuard(Arc<[u8]>),
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Hidden,
    Protected,
    Pinned,
    /// Hidden or protected on a name of an overlay's, which stays when the host replaces its own.
    OnOverlay,
}

impl Watched {
    /// Those of a plan, each directory before what is in it.
    pub fn all_of(plan: &Plan) -> Vec<Self> {
        if !plan.capabilities.mounts {
            return Vec::new();
        }
        let mut all = Vec::new();
        let mut add = |path: &Path, role, guarded| {
            let shown = match plan.masks.get(path) {
                _ if plan.left_to_guard.contains(path) => Shown::ByGuard(Arc::default()),
                Some(file) => Shown::File(file.clone()),
                None => Shown::Nothing,
            };
            all.push(Self { path: path.into(), role, guarded, shown, in_upper: None });
        };
        let brokers_reads = plan.brokering == Brokering::ChangesAndReads;
        for (path, entry) in plan.entries.iter() {
            if plan.is_left_to_the_broker(path, entry)
                || (brokers_reads && plan.left_to_guard.contains(path))
            {
                continue;
            }
            let outer = plan.entries.above(path).map(|(_, outer)| &outer.kind);
            match (&entry.kind, outer) {
                (Kind::Hide(_) | Kind::Protect(_), Some(Kind::CopyOnWrite { .. })) => {
                    add(path, Role::OnOverlay, None);
                }
                (Kind::Hide(identity), _) => add(path, Role::Hidden, Some(*identity)),
                (Kind::Protect(identity), _) => add(path, Role::Protected, Some(*identity)),
                _ => {}
            }
        }
        for pin in plan.pins().into_values().flatten() {
            if plan.capabilities.mounts_on_symlinks || !plan.pinned_symlinks.contains(pin) {
                add(pin, Role::Pinned, identify(pin).ok());
            }
        }
        all.sort_by(|first, second| first.path.cmp(&second.path));
        all
    }

    /// A path that the guard has come to hide, which is mounted over at the next [`Self::restore`].
    pub fn late(path: &Path, shown: Vec<u8>, overlays: &[Overlay]) -> Self {
        let overlay = overlays.iter().rfind(|overlay| path.starts_with(&overlay.top));
        let role = if overlay.is_some() { Role::OnOverlay } else { Role::Hidden };
        let in_upper =
            overlay.and_then(|it| Some(it.upper.as_ref()?.join(path.strip_prefix(&it.top).ok()?)));
        Self {
            path: path.into(),
            role,
            guarded: None,
            shown: Shown::ByGuard(shown.into()),
            in_upper,
        }
    }

    /// Whether it needs no other mount for the file to show this.
    pub fn already_shows(&self, other: &Self) -> bool {
        self.shown == other.shown || !matches!(self.shown, Shown::ByGuard(_))
    }

    /// Mounts over the path again if the host has replaced it, and returns whether it was exposed.
    /// It fails if the path is not guarded, or if that cannot be known. `root` is the sandbox's.
    pub fn restore(
        &mut self,
        root: BorrowedFd<'_>,
        namespaces: Option<&Namespaces>,
        guard: Option<&dyn Guard>,
    ) -> Result<bool, Errno> {
        if self.role == Role::OnOverlay {
            return self.restore_on_overlay(root, namespaces);
        }
        for _ in 0..ATTEMPTS {
            let now = match identify(&self.path) {
                Ok(now) => now,
                Err(Errno::NOENT | Errno::NOTDIR) => {
                    self.guarded = None;
                    return Ok(false);
                }
                Err(errno) => return Err(errno),
            };
            match self.restore_once(now, root, namespaces, guard) {
                Err(Errno::STALE | Errno::NOENT) => {}
                settled => return settled,
            }
        }
        Err(Errno::STALE)
    }

    /// An overlay's files have inodes of their own, so this goes by what the sandbox has at the path.
    fn restore_on_overlay(
        &self,
        root: BorrowedFd<'_>,
        namespaces: Option<&Namespaces>,
    ) -> Result<bool, Errno> {
        if self.is_a_commands_own() {
            return Ok(false);
        }
        let is_late = matches!(self.shown, Shown::ByGuard(_));
        match self.is_mounted_over(root) {
            Ok(true) => return Ok(false),
            Ok(false) if is_late => {}
            Ok(false) => return Err(Errno::STALE),
            Err(Errno::NOENT | Errno::NOTDIR) if is_late => return Ok(false),
            Err(errno) => return Err(errno),
        }
        let kind = FileType::from_raw_mode(self.stat_inside(root)?.st_mode);
        if kind.is_symlink() {
            return Err(Errno::LOOP);
        }
        let Namespaces { init, kinds } = namespaces.ok_or(Errno::PERM)?;
        let mut steps = vec![Step::Join(init.as_fd(), *kinds)];
        steps.extend(self.mask_steps(kind.is_dir()));
        pre_exec::run(0, &steps).map_err(|failure| failure.errno())?;
        Ok(true)
    }

    /// Whether the overlay shows something that has nothing of the host's file in it.
    fn is_a_commands_own(&self) -> bool {
        let Some(upper) = &self.in_upper else { return false };
        match identify(upper) {
            Ok(own) if own.is_directory() => {
                identify(&self.path).is_ok_and(|hosts| !hosts.is_directory())
            }
            Ok(_) => lgetxattr(upper, COPIED_UP, &mut [0; 0]).is_err(),
            Err(_) => false,
        }
    }

    /// `now` is the host's file at the path.
    fn restore_once(
        &mut self,
        now: Identity,
        root: BorrowedFd<'_>,
        namespaces: Option<&Namespaces>,
        guard: Option<&dyn Guard>,
    ) -> Result<bool, Errno> {
        let is_pin = self.role == Role::Pinned;
        // An inode's number can be used again, so ask the sandbox as well.
        if self.guarded == Some(now) && (is_pin || self.is_mounted_over(root)?) {
            return Ok(false);
        }
        if let (Shown::ByGuard(shown), Some(guard)) = (&mut self.shown, guard) {
            let Some(mask) = guard.mask(&self.path) else { return Ok(false) };
            let is_as_it_was = mask.is_empty() && shown.is_empty();
            *shown = mask.into();
            // A mask moves with the directory that holds it.
            if is_as_it_was && self.is_mounted_over(root)? && !self.is_hosts_own(root, now)? {
                self.guarded = Some(now);
                return Ok(false);
            }
        }
        // Mounting over a symlink would leave what it points to open.
        if now.kind == FileKind::Symlink && !is_pin {
            return Err(Errno::LOOP);
        }
        let Namespaces { init, kinds } = namespaces.ok_or(Errno::PERM)?;
        let mut steps = vec![Step::Join(init.as_fd(), *kinds)];
        // A mask is mounted on the host's file, so one that is there is on the new one.
        let is_masked = self.role == Role::Hidden
            && self.is_mounted_over(root)?
            && !self.is_hosts_own(root, now)?;
        if !is_masked {
            // Binding the file on itself also proves that the sandbox's path leads to the host's new one.
            let itself = Source::Inside(Place::new(&self.path), Some(now));
            let flags = if is_pin { INERT } else { INERT | READ_ONLY };
            steps.push(Step::Mount(Mount::new(itself, &self.path, flags)));
        }
        if self.role == Role::Hidden {
            steps.extend(self.mask_steps(now.is_directory()));
        }
        pre_exec::run(0, &steps).map_err(|failure| failure.errno())?;
        self.guarded = Some(now);
        Ok(!is_pin && !is_masked)
    }

    fn mask_steps(&self, is_directory: bool) -> Vec<Step<'static>> {
        match &self.shown {
            Shown::File(file) if !is_directory => {
                vec![Step::Mount(mask_with(file, &self.path))]
            }
            Shown::ByGuard(contents) if !contents.is_empty() && !is_directory => {
                let file = Path::new(SCRATCH).join("mask");
                let node = Node::File { contents: Arc::clone(contents), mode: 0o444 };
                vec![
                    Step::Mount(Mount::new(Source::Memory, SCRATCH.as_ref(), INERT)),
                    Step::Make(Place::new(&file), node),
                    Step::Mount(mask_with(&file, &self.path)),
                ]
            }
            _ => vec![Step::Mount(mask(&self.path, is_directory))],
        }
    }

    /// Whether what the sandbox has there is the host's file, on a mount of its own or not.
    fn is_hosts_own(&self, root: BorrowedFd<'_>, hosts: Identity) -> Result<bool, Errno> {
        let stat = self.stat_inside(root)?;
        Ok((stat.st_dev, stat.st_ino) == (hosts.device, hosts.inode))
    }

    fn stat_inside(&self, root: BorrowedFd<'_>) -> Result<Stat, Errno> {
        statat(root, self.path.strip_prefix("/").unwrap_or(&self.path), AtFlags::SYMLINK_NOFOLLOW)
    }

    fn is_mounted_over(&self, root: BorrowedFd<'_>) -> Result<bool, Errno> {
        let relative = self.path.strip_prefix("/").unwrap_or(&self.path);
        let stat = statx(root, relative, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())?;
        Ok(stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
    }
}
