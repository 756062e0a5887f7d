//! Writes a stage's changes out: as a diff for a person, or as a patch for git.

mod diff;
mod ignored;
mod patch;
mod summary;
mod text;

pub(super) use self::diff::{Contents, Listing, write_diff};
pub(super) use self::patch::write_patch;
pub(crate) use self::text::{MAX_TEXT_BYTES, quoted, visible, write_hunks};
