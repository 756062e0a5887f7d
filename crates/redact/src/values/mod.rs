//! Finds known values.
//!
//! Each value is turned into its [`forms`]. The [`index`] holds them so that a text can be compared
//! with all of them at once, and [`search`] picks the few places where that is worth doing.

mod forms;
mod index;
mod search;
mod spellings;

use crate::Secret;
use index::Index;

/// Forms that match only whole are kept apart: the search for the others may skip ahead inside a
/// match, since whatever overlaps its end is found again as a fragment.
pub(crate) struct Indexes {
    whole: Option<Index>,
    in_part: Option<Index>,
}

impl Indexes {
    pub fn new(secrets: &[Secret]) -> Self {
        let (in_part, whole) =
            secrets.iter().flat_map(forms::of).partition(|form| form.min_fragment.is_some());
        Self { whole: Index::new(whole), in_part: Index::new(in_part) }
    }

    pub fn both(&self) -> [Option<&Index>; 2] {
        [self.whole.as_ref(), self.in_part.as_ref()]
    }
}
