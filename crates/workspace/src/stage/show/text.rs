//! Names and lines as they are printed. Commands chose them, so nothing may hide in them.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag, DiffOp};

pub(crate) const MAX_TEXT_BYTES: u64 = 4 << 20;
const CONTEXT_LINES: usize = 3;
/// Past this, a file's diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

/// A name as it is if that is plain, and otherwise in quotes with escapes.
pub(crate) fn quoted(name: impl AsRef<OsStr>) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "+,-./=@_".contains(c);
    match name.as_ref().to_str().filter(|name| name.chars().all(is_plain)) {
        Some(plain) => visible(plain.as_bytes()),
        None => visible(format!("{:?}", name.as_ref()).as_bytes()),
    }
}

/// The sanitizer alone would drop colour codes and a byte order mark, which are changes too.
pub(crate) fn visible(line: &[u8]) -> String {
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

/// Writes the hunks of a unified diff. `spell` gives the text of a line, without its newline.
pub(crate) fn write_hunks(
    old: &[u8],
    new: &[u8],
    spell: fn(&[u8]) -> String,
    to: &mut impl Write,
) -> io::Result<()> {
    let [old, new] =
        [old, new].map(|text| text.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let deadline = Some(Instant::now() + PATIENCE);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    for hunk in similar::group_diff_ops(steps, CONTEXT_LINES) {
        // A hunk that starts with no context starts the file.
        let (old_start, new_start) = match hunk.first() {
            Some(&DiffOp::Equal { old_index, new_index, .. }) => (old_index, new_index),
            _ => (0, 0),
        };
        let old_lines = range(old_start, hunk.iter().map(|step| step.old_range().len()).sum());
        let new_lines = range(new_start, hunk.iter().map(|step| step.new_range().len()).sum());
        writeln!(to, "@@ -{old_lines} +{new_lines} @@")?;
        for line in hunk.iter().flat_map(|step| step.iter_changes(&old, &new)) {
            let sign = match line.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            match line.value().strip_suffix(b"\n") {
                Some(whole) => writeln!(to, "{sign}{}", spell(whole))?,
                None => {
                    writeln!(to, "{sign}{}\n\\ No newline at end of file", spell(line.value()))?
                }
            }
        }
    }
    Ok(())
}

fn range(start: usize, length: usize) -> String {
    match length {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        _ => format!("{},{length}", start + 1),
    }
}
