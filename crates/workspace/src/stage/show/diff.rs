//! The diff that a person reads.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::summary::Summary;
use super::text::{MAX_TEXT_BYTES, visible, write_hunks};
use crate::stage::compare::Comparison;
use crate::stage::moves::{MAYBE_MOVED, MOVED};
use crate::stage::tree::{Kind, Stamp, Tree};
use crate::stage::{Change, Error, Status};

/// Whether git's own files and ignored files are listed one by one.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::stage) enum Listing {
    Summarised,
    Full,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::stage) enum Contents {
    Shown,
    Omitted,
}

pub(in crate::stage) fn write_diff(
    comparison: &Comparison,
    listing: Listing,
    contents: Contents,
    to: &mut impl Write,
) -> Result<(), Error> {
    let mut summary = Summary::new(comparison);
    for change in &comparison.changes {
        if listing == Listing::Summarised && summary.take(change) {
            continue;
        }
        writeln!(to, "{change}").map_err(Error::Output)?;
        // The host's side of a guarded path may be a secret.
        let is_guarded =
            matches!(change.status, Status::Withheld(why) if why != MOVED && why != MAYBE_MOVED);
        if contents == Contents::Shown && !is_guarded && change.kind() != Kind::Directory {
            let old = text(&comparison.host, &change.path, change.host).unwrap_or(None);
            let new = match &change.cleaned {
                Some(contents) => Some(contents.clone()),
                None => text(&comparison.upper, &change.path, change.staged)?,
            };
            write_contents(change, old, new, to).map_err(Error::Output)?;
        }
    }
    summary.write(to).and_then(|()| to.flush()).map_err(Error::Output)
}

/// `None` if it is too long or is no text.
fn text(tree: &Tree, path: &Path, stamp: Option<Stamp>) -> Result<Option<Vec<u8>>, Error> {
    let bytes = match stamp.map(|stamp| stamp.kind) {
        Some(Kind::File) => tree.read(path, MAX_TEXT_BYTES),
        Some(Kind::Symlink) => tree.read_link(path).map(|to| Some([to.as_bytes(), b"\n"].concat())),
        _ => Ok(Some(Vec::new())),
    };
    // One NUL must not be enough to keep a script from review.
    let is_text = |bytes: &Vec<u8>| !bytes.contains(&0) || str::from_utf8(bytes).is_ok();
    Ok(bytes.map_err(tree.failed("read", path))?.filter(is_text))
}

fn write_contents(
    change: &Change,
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
    to: &mut impl Write,
) -> io::Result<()> {
    let [old_size, new_size] = [change.host, change.staged].map(|it| it.map_or(0, |it| it.size));
    let Some(new) = new else {
        return writeln!(
            to,
            "@@ not shown: binary or over 4 MiB, {old_size} to {new_size} bytes @@"
        );
    };
    if old.is_none() {
        writeln!(to, "@@ the old {old_size} bytes are binary, unreadable or over 4 MiB @@")?;
    }
    write_hunks(&old.unwrap_or_default(), &new, visible, to)
}
