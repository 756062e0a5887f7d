//! Puts back a mask or a protection that has vanished.
//!
//! A mount belongs to a file, not to its name. When the host saves a file by replacing it, as
//! `git config` and most editors do, the sandbox sees the new one with nothing mounted over it.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};
use rustix::io::Errno;
use rustix::thread::ThreadNameSpaceType;

use crate::backend::linux::own_files::{mask, mask_with};
use crate::backend::linux::pre_exec::{
    self, INERT, Mount, Place, READ_ONLY, Source, Step, identify,
};
use crate::plan::{FileKind, Identity, Kind, Plan};

/// The host may replace a file again while it is being mounted over.
const ATTEMPTS: usize = 20;

/// What to join in order to mount in a sandbox. Nothing inside can mount any more, but the caller owns
/// the namespaces, so a child of its own can.
pub(crate) struct Namespaces {
    /// The init's pidfd.
    pub init: OwnedFd,
    pub kinds: ThreadNameSpaceType,
}

pub(super) struct Guard {
    pub path: PathBuf,
    role: Role,
    /// The host's file that is mounted over now.
    guarded: Option<Identity>,
    /// The generated file that a hidden one shows, if it is not to look empty.
    shown: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Hidden,
    Protected,
    Pinned,
    /// Hidden or protected on a name of an overlay's, which stays when the host replaces its own.
    OnOverlay,
}

impl Guard {
    /// Those of a plan, each directory before what is in it.
    pub fn all_of(plan: &Plan) -> Vec<Self> {
        if !plan.capabilities.mounts {
            return Vec::new();
        }
        let mut guards = Vec::new();
        let mut add = |path: &Path, role, guarded| {
            let shown = plan.masks.get(path).cloned();
            guards.push(Self { path: path.into(), role, guarded, shown });
        };
        for (path, entry) in plan.entries.iter() {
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
        guards.sort_by(|first, second| first.path.cmp(&second.path));
        guards
    }

    /// Mounts over the path again if the host has replaced it, and returns whether it was exposed.
    /// It fails if the path is not guarded, or if that cannot be known. `root` is the sandbox's.
    pub fn restore(
        &mut self,
        root: BorrowedFd<'_>,
        namespaces: Option<&Namespaces>,
    ) -> Result<bool, Errno> {
        if self.role == Role::OnOverlay {
            return if self.is_mounted_over(root)? { Ok(false) } else { Err(Errno::STALE) };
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
            match self.restore_once(now, root, namespaces) {
                Err(Errno::STALE | Errno::NOENT) => {}
                settled => return settled,
            }
        }
        Err(Errno::STALE)
    }

    /// `now` is the host's file at the path.
    fn restore_once(
        &mut self,
        now: Identity,
        root: BorrowedFd<'_>,
        namespaces: Option<&Namespaces>,
    ) -> Result<bool, Errno> {
        let is_pin = self.role == Role::Pinned;
        // An inode's number can be used again, so ask the sandbox as well.
        if self.guarded == Some(now) && (is_pin || self.is_mounted_over(root)?) {
            return Ok(false);
        }
        // Mounting over a symlink would leave what it points to open.
        if now.kind == FileKind::Symlink && !is_pin {
            return Err(Errno::LOOP);
        }
        let Namespaces { init, kinds } = namespaces.ok_or(Errno::PERM)?;
        // Binding the file on itself also proves that the sandbox's path leads to the host's new one.
        let itself = Source::Inside(Place::new(&self.path), Some(now));
        let flags = if is_pin { INERT } else { INERT | READ_ONLY };
        let mut steps = vec![
            Step::Join(init.as_fd(), *kinds),
            Step::Mount(Mount::new(itself, &self.path, flags)),
        ];
        if self.role == Role::Hidden {
            steps.push(Step::Mount(match &self.shown {
                Some(file) if !now.is_directory() => mask_with(file, &self.path),
                _ => mask(&self.path, now.is_directory()),
            }));
        }
        pre_exec::run(0, &steps).map_err(|failure| failure.errno())?;
        self.guarded = Some(now);
        Ok(!is_pin)
    }

    fn is_mounted_over(&self, root: BorrowedFd<'_>) -> Result<bool, Errno> {
        let relative = self.path.strip_prefix("/").unwrap_or(&self.path);
        let stat = statx(root, relative, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())?;
        Ok(stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
    }
}
