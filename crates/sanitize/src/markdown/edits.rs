//! The edits that one survey asks for.

use crate::draft::Edit;

/// Far more than a real document of the largest size needs in a round, and about 10 MB.
pub(super) const MAX_EDITS: usize = 100_000;

/// A list that stops growing at its limit, and is then of no use.
#[derive(Default)]
pub(super) struct Edits {
    list: Vec<Edit>,
    overflowed: bool,
}

impl Edits {
    pub fn push(&mut self, edit: Edit) {
        if self.list.len() < MAX_EDITS {
            self.list.push(edit);
        } else {
            self.overflowed = true;
        }
    }

    /// All of the edits, or `None` if some were dropped.
    pub fn into_complete(self) -> Option<Vec<Edit>> {
        (!self.overflowed).then_some(self.list)
    }
}

impl std::ops::Deref for Edits {
    type Target = [Edit];

    fn deref(&self) -> &[Edit] {
        &self.list
    }
}
