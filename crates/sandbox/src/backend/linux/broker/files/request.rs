//! One call while it is served, and the one way in which a change is judged and then made.

use std::sync::Arc;

use rustix::io::{Errno, Result};

use super::copy;
use super::state::{Files, Pending, Record};
use crate::backend::linux::broker::listener::Call;
use crate::backend::linux::broker::pinned::Pinned;
use crate::backend::linux::broker::process::Process;
use crate::backend::linux::broker::resolve::{Found, Resolver};
use crate::backend::linux::broker::shared::Shared;
use crate::backend::linux::broker::trees::Place;
use crate::guard::{Change, Denial, Ruling};

pub(in crate::backend::linux::broker) struct Request<'a> {
    pub files: &'a Files,
    pub pending: &'a mut Pending,
    /// `None` for a request of the caller's own.
    pub origin: Option<(&'a Call, &'a Process)>,
    pub record: &'a Arc<Record>,
    /// To be reported once no lock is held.
    pub denials: &'a mut Vec<Denial>,
}

/// A change that the plan and the guard have allowed. Only [`Request::clear`] makes one.
pub(super) struct Cleared<'a> {
    change: Change<'a>,
    guard: Option<&'a dyn crate::guard::Guard>,
    shared: &'a Shared,
}

impl<'a> Request<'a> {
    pub(super) fn process(&self) -> Option<&'a Process> {
        self.origin.map(|(_, process)| process)
    }

    pub(super) fn resolver(&self) -> Resolver<'a> {
        self.files.resolver(self.process())
    }

    /// Where what was found is on the host, if it is in a tree.
    pub(super) fn place<'p>(&self, found: &'p Found) -> Option<Place<'p>>
    where
        'a: 'p,
    {
        self.files.trees.place_of(found)
    }

    pub(super) fn umask(&self) -> Result<u32> {
        self.process().map_or(Ok(self.files.own_umask), |process| Ok(process.status()?.umask))
    }

    /// What was read by the thread's id is that thread's only if it still waits.
    pub(super) fn check_origin(&self) -> Result<()> {
        self.origin.map_or(Ok(()), |(call, _)| call.is_waiting())
    }

    /// Asks the plan about the change by the sandbox's paths, and then the guard by the host's.
    pub(super) fn judge(
        &self,
        place: &Place<'_>,
        inside: Change<'_>,
        on_host: Change<'_>,
    ) -> Ruling {
        let rules = &self.files.trees.rules;
        let by_host_path = || (inside != on_host).then(|| rules.refusal(on_host)).flatten();
        match (rules.refusal(inside).or_else(by_host_path), &self.files.guard) {
            (Some(denial), _) => Ruling::Refuse(denial),
            (None, Some(guard)) if !place.is_private() => guard.judge(on_host),
            (None, _) => {
                self.files.trees.shared.refusal(inside).map_or(Ruling::Allow, Ruling::Refuse)
            }
        }
    }

    /// Acts on a ruling for `change`, which is at `place`.
    pub(super) fn clear<'c>(
        &mut self,
        place: &Place<'_>,
        change: Change<'c>,
        ruling: Ruling,
    ) -> Result<Cleared<'c>>
    where
        'a: 'c,
    {
        self.check_origin()?;
        let guard = self.files.guard.as_deref().filter(|_| !place.is_private());
        if let (Some(guard), Ruling::Allow | Ruling::AllowCopying(_)) = (guard, &ruling) {
            guard.prepare(change).map_err(|denial| self.refuse(denial))?;
        }
        match ruling {
            Ruling::Allow => {}
            Ruling::AllowCopying(copies) => {
                for (on_host, contents) in copies {
                    let inside = place.inside_path_of(&on_host).ok_or(Errno::ACCESS)?;
                    let place = self.files.trees.place(&inside).ok_or(Errno::ACCESS)?;
                    copy::replace(&place, &contents, None)?;
                }
            }
            Ruling::Inspect => return Err(Errno::ACCESS),
            Ruling::Refuse(denial) => return Err(self.refuse(denial)),
        }
        Ok(Cleared { change, guard, shared: &self.files.trees.shared })
    }

    /// Judges and clears a change to one path.
    pub(super) fn clear_one<'c>(
        &mut self,
        place: &'c Place<'c>,
        change: impl Fn(&'c std::path::Path) -> Change<'c>,
    ) -> Result<Cleared<'c>>
    where
        'a: 'c,
    {
        let ruling = self.judge(place, change(place.inside), change(&place.on_host));
        self.clear(place, change(&place.on_host), ruling)
    }

    /// The host's file at `place`, if a command may change it through that name. `seen` is the command's.
    pub(super) fn pin(&mut self, place: &Place<'_>, seen: &Pinned) -> Result<Pinned> {
        let file = place.pin()?;
        // A mask stops the command, and would not stop the broker.
        if seen.is_mount_root() && seen.identity() != file.identity() {
            return Err(Errno::ROFS);
        }
        let (device, inode) = file.identity();
        if file.stat.stx_nlink > 1
            && !file.kind().is_dir()
            && let Some(denial) =
                self.files.trees.rules.refusal_by_inode(place.inside, device, inode)
        {
            return Err(self.refuse(denial));
        }
        Ok(file)
    }

    pub(super) fn refuse(&mut self, denial: Denial) -> Errno {
        if self.record.is_news(&denial) {
            self.denials.push(denial);
        }
        Errno::ACCESS
    }
}

impl Cleared<'_> {
    pub fn make<T>(self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(guard) = self.guard else {
            let destroyed = self.shared.destroyed_by(self.change);
            return call().inspect(|_| self.shared.record(self.change, destroyed));
        };
        guard.before(self.change);
        let result = call();
        guard.after(self.change, result.is_ok());
        result
    }
}
