//! Whether commands' changes are recorded, so that they can be undone.

use super::Policy;

impl Policy {
    /// Keeps what commands and file tools change, for `Hood::checkpoint`, `Hood::roll_back` and
    /// `fumehood undo`. It needs the `workspace` preset, no stage, and a host with a broker.
    pub fn undo(self) -> Self {
        self.with(|policy| policy.files.undo = Some(true))
    }

    /// Like [`Self::undo`], unless the policy says otherwise. Where that cannot work, it is a gap.
    pub fn undo_by_default(self) -> Self {
        self.with(|policy| policy.context.undo_by_default = true)
    }

    /// Keeps nothing.
    pub fn no_undo(self) -> Self {
        self.with(|policy| policy.files.undo = Some(false))
    }

    /// How many bytes the run may keep; 4 GiB by default. A change that needs more is refused.
    pub fn undo_limit(self, bytes: u64) -> Self {
        self.with(|policy| policy.files.undo_limit = Some(bytes.into()))
    }
}
