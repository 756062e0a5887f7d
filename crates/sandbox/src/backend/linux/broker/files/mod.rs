//! Judges a command's file call, and makes it.

mod copy;
mod entries;
mod fifos;
mod held;
mod metadata;
mod open;
mod read;
mod request;
mod socket;
mod state;
mod stranded;
mod temporary;
mod terminals;
mod umask;

use rustix::fs::OFlags;
use rustix::io::Result;

pub(super) use self::held::settle;
pub(super) use self::request::Request;
pub(crate) use self::state::Surroundings;
pub(super) use self::state::{Files, Pending, Record};
use super::listener::Answer;
use super::operation::Operation;

pub(super) fn perform(request: &mut Request<'_>, operation: &Operation) -> Result<Answer> {
    match operation {
        Operation::Open { name, flags, mode } => open::open(request, name, *flags, *mode),
        Operation::Access { name, wanted } => metadata::access(request, name, *wanted),
        Operation::Truncate { name, length } => metadata::truncate(request, name, *length),
        Operation::Metadata { name, update } => metadata::update(request, name, update),
        Operation::Make { name, new } => entries::make(request, name, new),
        Operation::Remove { name, flags } => entries::remove(request, name, *flags),
        Operation::Rename { from, to, flags } => entries::rename(request, from, to, *flags),
        Operation::Link { from, to } => entries::link(request, from, to),
    }
}

/// Whether the kernel's own answer is safe whatever path the call turns out to have. It is for every
/// write, since the trees are read-only. Landlock covers neither metadata, nor reads of what it must
/// let commands execute, nor truncation before Linux 6.2.
pub(super) fn can_continue(files: &Files, operation: &Operation) -> bool {
    match operation {
        Operation::Open { flags, .. } => {
            flags.contains(OFlags::PATH) || !files.must_perform(*flags)
        }
        Operation::Metadata { .. } | Operation::Truncate { .. } => files.has_mounts,
        _ => true,
    }
}
