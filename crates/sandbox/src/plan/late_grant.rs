//! Decides whether a running sandbox can be given one more path to read.

use std::path::{Path, PathBuf};

use super::entry::{Entry, Kind};
use super::host::{FileKind, Identity};
use super::resolve::Resolver;
use super::resolved::Plan;
use crate::guard::Brokering;
use crate::spec::Backend;

/// A path that [`Sandbox::grant`](crate::Sandbox::grant) can add. Only [`Plan::late_grant`] makes one.
#[derive(Clone, Debug)]
pub struct LateGrant {
    pub(crate) path: PathBuf,
    pub(crate) identity: Identity,
    /// Each symlink on the way that the sandbox lacks, and its text.
    pub(crate) symlinks: Vec<(PathBuf, PathBuf)>,
    pub(crate) needs_overlay: bool,
}

/// Why a path can be granted only to a new sandbox.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum LateGrantError {
    #[error("the {0} backend cannot add a path here once it has started")]
    Backend(Backend),
    #[error("{rule:?} has a rule of its own, which cannot change once the sandbox has started")]
    HasRule { rule: PathBuf },
    #[error("it is neither a directory nor a regular file")]
    NotOrdinary,
}

impl Plan {
    /// What a sandbox that runs under this plan needs in order to read `path`, or `None` if it can
    /// already. `wider` is the plan that it would have had with that grant.
    ///
    /// # Security
    ///
    /// A path is refused if either plan has another rule within it, so nothing that is hidden shows.
    pub fn late_grant(
        &self,
        wider: &Self,
        path: &Path,
    ) -> Result<Option<LateGrant>, LateGrantError> {
        let resolved = Resolver::new(self.host).resolve(path);
        let path = resolved.path;
        let has_rule = |rule: &Path| LateGrantError::HasRule { rule: rule.to_owned() };
        let verdict = self.explain(super::host::Intent::Read, &path);
        if verdict.guarded && !verdict.allowed {
            return Err(has_rule(verdict.rule.as_ref().map_or(&path, |(at, _)| at)));
        }
        match self.entries.matching(&path) {
            Some((_, entry)) if entry.kind.shows_host() => return Ok(None),
            Some((at, Entry { kind: Kind::Private | Kind::Empty | Kind::Mapped { .. }, .. }))
                if at != path && !self.trees.contains_key(at) => {}
            Some((at, _)) => return Err(has_rule(at)),
            None => {}
        }
        let can_add = match self.capabilities.mounts {
            true => !self.capabilities.image,
            false => self.brokering == Brokering::ChangesAndReads,
        };
        if !can_add {
            return Err(LateGrantError::Backend(self.backend));
        }
        let mut within = self.entries.beneath(&path).chain(wider.entries.beneath(&path));
        let adds_nothing = |entry: &Entry| matches!(entry.kind, Kind::Read(_) | Kind::Symlink(_));
        if let Some((at, _)) = within.find(|(_, entry)| !adds_nothing(entry)) {
            return Err(has_rule(at));
        }
        let identity = match wider.entries.matching(&path) {
            Some((at, entry @ Entry { kind: Kind::Read(identity), .. })) if at == path => {
                let is_ordinary = matches!(identity.kind, FileKind::Directory | FileKind::Regular);
                if !is_ordinary || entry.is_device(at) {
                    return Err(LateGrantError::NotOrdinary);
                }
                *identity
            }
            other => return Err(has_rule(other.map_or(&path, |(at, _)| at))),
        };
        let mut symlinks = resolved.symlinks;
        symlinks.retain(|(at, _)| wider.entries.contains_key(at) && !self.entries.contains_key(at));
        let needs_overlay = identity.is_directory() && !self.confines_sockets;
        Ok(Some(LateGrant { path: path.clone(), identity, symlinks, needs_overlay }))
    }
}

impl LateGrant {
    /// The real path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}
