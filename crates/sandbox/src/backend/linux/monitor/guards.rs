//! Puts back a mask or a protection that vanished.
//!
//! A mount belongs to a file, not to its name. When the host saves a file by replacing it, as
//! `git config` and most editors do, the sandbox sees the new one uncovered.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, StatxAttributes, StatxFlags, statx};
use rustix::io::Errno;
use rustix::thread::{ThreadNameSpaceType, move_into_thread_name_spaces};

use super::perform::Child;
use super::root::{INERT, mask};
use super::step::{Place, READ_ONLY, Source, Step};
use crate::Backend;
use crate::plan::{Identity, Kind, Plan};
use crate::sys::Process;

/// A handle on the init, and those of its namespaces that must be entered in order to mount.
type Entrance = (OwnedFd, ThreadNameSpaceType);

#[derive(Default)]
pub(crate) struct Watch {
    guards: Vec<Guard>,
    /// With none, a path that is uncovered stays so.
    pub entrance: Option<Entrance>,
}

struct Guard {
    path: PathBuf,
    role: Role,
    /// The host's file that is covered now.
    covered: Option<Identity>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Hidden,
    Protected,
    Pinned,
    /// Hidden or protected on a name of an overlay's, which stays when the host replaces its own.
    OnOverlay,
}

impl Watch {
    pub fn new(plan: &Plan) -> Self {
        let guard = |path: &Path, role, covered| Guard { path: path.to_owned(), role, covered };
        let is_on_overlay = |path| {
            let outer = plan.entries.around(path);
            outer.is_some_and(|(_, outer)| matches!(outer.kind, Kind::CopyOnWrite { .. }))
        };
        let mut guards: Vec<_> = (plan.entries.iter())
            .filter_map(|(path, entry)| match entry.kind {
                Kind::Hide(_) | Kind::Protect(_) if is_on_overlay(path) => {
                    Some(guard(path, Role::OnOverlay, None))
                }
                Kind::Hide(identity) => Some(guard(path, Role::Hidden, Some(identity))),
                Kind::Protect(identity) => Some(guard(path, Role::Protected, Some(identity))),
                _ => None,
            })
            .collect();
        let links_are_left = plan.backend == Backend::Docker;
        let pins = plan.pins().into_values().flatten();
        let pins = pins.filter(|pin| !(links_are_left && plan.pinned_links.contains(*pin)));
        guards.extend(pins.map(|path| guard(path, Role::Pinned, Identity::of(path).ok())));
        guards.sort_by(|a, b| a.path.cmp(&b.path));
        Self { guards, entrance: None }
    }

    pub fn len(&self) -> usize {
        self.guards.len()
    }

    /// Covers again whatever the host has replaced, and says which paths those were; or fails with
    /// one that stays uncovered. `root` is the sandbox's root.
    pub fn check(&mut self, root: BorrowedFd<'_>) -> Result<Vec<PathBuf>, PathBuf> {
        let mut restored = Vec::new();
        for guard in &mut self.guards {
            if guard.restore(root, self.entrance.as_ref()).map_err(|_| guard.path.clone())? {
                restored.push(guard.path.clone());
            }
        }
        Ok(restored)
    }
}

impl Guard {
    fn restore(
        &mut self,
        root: BorrowedFd<'_>,
        entrance: Option<&Entrance>,
    ) -> Result<bool, Errno> {
        if self.role == Role::OnOverlay {
            return if self.is_mounted_on(root) { Ok(false) } else { Err(Errno::STALE) };
        }
        // The host may replace the file again while this runs.
        const ATTEMPTS: usize = 20;
        for _ in 0..ATTEMPTS {
            let Ok(now) = Identity::of(&self.path) else {
                self.covered = None;
                return Ok(false);
            };
            // An inode's number can be used again, so ask the sandbox as well.
            if self.covered == Some(now) && (self.role == Role::Pinned || self.is_mounted_on(root))
            {
                return Ok(false);
            }
            // Covering a link would leave what it points to open.
            if now.kind == FileType::Symlink && self.role != Role::Pinned {
                return Err(Errno::LOOP);
            }
            match in_namespace(entrance.ok_or(Errno::PERM)?, &self.steps(now)) {
                Ok(()) => {
                    self.covered = Some(now);
                    return Ok(self.role != Role::Pinned);
                }
                Err(Errno::STALE | Errno::NOENT) => {}
                Err(errno) => return Err(errno),
            }
        }
        Err(Errno::STALE)
    }

    fn is_mounted_on(&self, root: BorrowedFd<'_>) -> bool {
        let relative = self.path.strip_prefix("/").unwrap_or(&self.path);
        match statx(root, relative, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty()) {
            Ok(stat) => stat.stx_attributes.contains(StatxAttributes::MOUNT_ROOT),
            // A command has moved a private folder above it, which takes the mount along.
            Err(_) => true,
        }
    }

    /// The first step also proves that the sandbox's path leads to the host's new file.
    fn steps(&self, now: Identity) -> Vec<Step> {
        let at = Place::new(&self.path);
        let flags = if self.role == Role::Pinned { INERT } else { INERT | READ_ONLY };
        let source = Source::Inside(at.clone(), Some(now));
        let mut steps = vec![Step::Mount { source, at, flags, rights: 0 }];
        if self.role == Role::Hidden {
            steps.push(mask(&self.path, now.is_folder()));
        }
        steps
    }
}

/// Nothing inside can mount any more. The caller owns the namespaces, so a child of its own can.
fn in_namespace((init, namespaces): &Entrance, steps: &[Step]) -> Result<(), Errno> {
    let mut result = Err(Errno::INTR);
    Process::spawn(0, &mut || {
        result = move_into_thread_name_spaces(init.as_fd(), *namespaces).and_then(|()| {
            let root = rustix::fs::open(c"/", OFlags::PATH, Mode::empty())?;
            let mut child = Child { root: Some(root), ..Child::default() };
            steps.iter().try_for_each(|step| child.perform(step))
        });
    })?;
    result
}
