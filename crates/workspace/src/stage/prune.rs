//! Takes what has been applied out of a stage, so that a later run sees the workspace's own files
//! there. No step changes what a comparison finds, so it may stop anywhere.

use std::collections::HashSet;
use std::path::Path;

use rustix::fs::{self, AtFlags};

use super::compare::Comparison;
use super::scan::Staged;
use super::tree::Stamp;
use super::{Action, Error};
use crate::overlay;

pub(super) fn prune(Comparison { upper, layer, changes, .. }: &Comparison) -> Result<(), Error> {
    let pending = || changes.iter().filter(|change| !change.is_applicable());
    let removals = pending().filter(|change| change.action == Action::Remove);
    let holds_removal: HashSet<_> =
        removals.flat_map(|change| change.path.ancestors().skip(1)).collect();
    let mut kept: HashSet<_> = pending().flat_map(|change| change.path.ancestors()).collect();

    // These stay whole. An opaque directory is the only record of the removals in it, and making a
    // read-only one writable would be a change.
    let mut whole = HashSet::new();
    for (path, staged) in &layer.0 {
        let is_opaque = matches!(staged, Staged::Own(stamp) if stamp.is_directory());
        let is_read_only = layer.stamp(path).is_some_and(is_read_only_directory);
        if is_read_only
            || (is_opaque && holds_removal.contains(path.as_path()))
            || path.parent().is_some_and(|parent| whole.contains(parent))
        {
            whole.insert(path.as_path());
            kept.extend(path.ancestors());
        } else if is_opaque {
            let merged = upper.directory(path).and_then(|opened| overlay::make_merged(&opened));
            merged.map_err(upper.failed("change", path))?;
        }
    }
    if upper.stamp(Path::new(""))?.is_some_and(is_read_only_directory) {
        return Ok(());
    }
    for path in layer.0.keys().rev().filter(|path| !kept.contains(path.as_path())) {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { continue };
        let is_directory = layer.stamp(path).is_some_and(Stamp::is_directory);
        let flags = if is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        let removed = upper.enter(parent).and_then(|parent| fs::unlinkat(parent, name, flags));
        removed.map_err(upper.failed("remove", path))?;
    }
    Ok(())
}

fn is_read_only_directory(stamp: Stamp) -> bool {
    stamp.is_directory() && stamp.mode & 0o200 == 0
}
