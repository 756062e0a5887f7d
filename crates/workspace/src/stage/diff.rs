//! Shows changes to a person. Commands chose the names and the text, so nothing may hide in them.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use similar::ChangeTag;

use super::compare::Comparison;
use super::tree::{Kind, Stamp, Tree};
use super::{Change, Error, Status};

const MAX_TEXT_BYTES: u64 = 4 << 20;
/// Past this, a file's diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn write(comparison: &Comparison, to: &mut impl Write) -> Result<(), Error> {
    for change in &comparison.changes {
        writeln!(to, "{change}").map_err(Error::Output)?;
        // The host's side of a withheld change may be a secret.
        if !matches!(change.status, Status::Withheld(_)) && change.kind() != Kind::Directory {
            let old = text(&comparison.host, &change.path, change.host).unwrap_or(None);
            let new = match &change.cleaned {
                Some(contents) => Some(contents.clone()),
                None => text(&comparison.upper, &change.path, change.staged)?,
            };
            write_contents(change, old, new, to).map_err(Error::Output)?;
        }
    }
    to.flush().map_err(Error::Output)
}

/// A name as it is if that is plain, and otherwise in quotes with escapes.
pub(super) fn quoted(name: impl AsRef<OsStr>) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "+,-./=@_".contains(c);
    match name.as_ref().to_str().filter(|name| name.chars().all(is_plain)) {
        Some(plain) => visible(plain.as_bytes()),
        None => visible(format!("{:?}", name.as_ref()).as_bytes()),
    }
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
    let old = old.unwrap_or_default();
    let [old, new] =
        [&old, &new].map(|text| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let deadline = Some(std::time::Instant::now() + PATIENCE);
    let steps =
        similar::capture_diff_slices_deadline(similar::Algorithm::Myers, &old, &new, deadline);
    for hunk in similar::group_diff_ops(steps, 3) {
        writeln!(to, "{}", similar::udiff::UnifiedHunkHeader::new(&hunk))?;
        for line in hunk.iter().flat_map(|step| step.iter_changes(&old, &new)) {
            let sign = match line.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            match line.value().strip_suffix(b"\n") {
                Some(whole) => writeln!(to, "{sign}{}", visible(whole))?,
                None => {
                    writeln!(to, "{sign}{}\n\\ No newline at end of file", visible(line.value()))?
                }
            }
        }
    }
    Ok(())
}

/// The sanitizer alone would drop colour codes and a byte order mark, which are changes too.
fn visible(line: &[u8]) -> String {
    let mut text = String::new();
    for chunk in line.utf8_chunks() {
        for c in chunk.valid().chars() {
            if (c.is_control() && c != '\t') || c == '\u{FEFF}' {
                let _ = write!(text, "⟨U+{:04X}⟩", u32::from(c));
            } else {
                text.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "⟨0x{byte:02X}⟩");
        }
    }
    fumehood_sanitize::terminal(&text).into_string()
}
