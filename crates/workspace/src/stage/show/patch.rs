//! The patch that `git apply` takes.
//!
//! A file with anything that could hide on a terminal is written in git's binary form, which keeps
//! every byte and is plain ASCII.

use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::ignored::{self, Ignored};
use super::text::{MAX_TEXT_BYTES, visible, write_hunks};
use crate::git::layout;
use crate::stage::compare::Comparison;
use crate::stage::git_index::SHA256_BYTES;
use crate::stage::tree::{Kind, Stamp, Tree};
use crate::stage::{Change, Error};

const MAX_FILE_BYTES: u64 = 256 << 20;
const SYMLINK_MODE: u32 = 0o120_000;
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_PER_BINARY_LINE: usize = 52;

/// One side of a change, as git sees it.
#[derive(PartialEq)]
struct Blob {
    mode: u32,
    contents: Vec<u8>,
}

struct Patch<W> {
    to: W,
    blob_id: fn(&[u8]) -> String,
}

/// Returns the changes to files that it leaves out.
pub(in crate::stage) fn write_patch(
    comparison: &Comparison,
    to: &mut impl Write,
) -> Result<Vec<Change>, Error> {
    let Comparison { host, upper, changes, .. } = comparison;
    let mut ignored = Ignored::new(comparison);
    let files = changes.iter().filter(|change| change.kind() != Kind::Directory);
    let (included, left_out): (Vec<_>, Vec<_>) = files.partition(|&change| {
        let is_gits = change.path.iter().any(|name| name.eq_ignore_ascii_case(".git"));
        change.is_applicable() && !is_gits && ignored.root_of(change).is_none()
    });
    let is_too_large = |change: &Change| {
        [change.host, change.staged].into_iter().flatten().any(|it| it.size > MAX_FILE_BYTES)
    };
    if let Some(change) = included.iter().find(|change| is_too_large(change)) {
        return Err(Error::TooLargeForPatch { path: change.path.clone() });
    }

    // Git reads a patch's paths from the top of the work tree, wherever it is run.
    let top = layout::enclosing_worktree(host.path()).unwrap_or(host.path());
    let prefix = host.path().strip_prefix(top).unwrap_or(Path::new(""));
    let is_sha256 = ignored::index_of(top).is_some_and(|index| index.id_bytes == SHA256_BYTES);
    let blob_id = if is_sha256 { blob_id::<Sha256> } else { blob_id::<Sha1> };
    let mut patch = Patch { to, blob_id };
    for change in included {
        let old = Blob::read(host, &change.path, change.host)?;
        let mut new = Blob::read(upper, &change.path, change.staged)?;
        if let Some((new, cleaned)) = new.as_mut().zip(change.cleaned.as_ref()) {
            new.contents.clone_from(cleaned);
        }
        patch.add(&prefix.join(&change.path), old.as_ref(), new.as_ref()).map_err(Error::Output)?;
    }
    patch.to.flush().map_err(Error::Output)?;
    Ok(left_out.into_iter().cloned().collect())
}

impl Blob {
    fn read(tree: &Tree, path: &Path, stamp: Option<Stamp>) -> Result<Option<Self>, Error> {
        let Some(stamp) = stamp else { return Ok(None) };
        let (mode, contents) = if stamp.kind == Kind::Symlink {
            (SYMLINK_MODE, tree.read_link(path).map(|target| Some(target.into_vec())))
        } else {
            let mode = if stamp.mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 };
            (mode, tree.read(path, MAX_FILE_BYTES))
        };
        match contents.map_err(tree.failed("read", path))? {
            Some(contents) => Ok(Some(Self { mode, contents })),
            None => Err(Error::TooLargeForPatch { path: path.to_owned() }),
        }
    }
}

impl<W: Write> Patch<W> {
    fn add(&mut self, path: &Path, old: Option<&Blob>, new: Option<&Blob>) -> io::Result<()> {
        if old == new {
            return Ok(());
        }
        if let Some((from, to)) = old.zip(new)
            && (from.mode == SYMLINK_MODE) != (to.mode == SYMLINK_MODE)
        {
            self.add(path, old, None)?;
            return self.add(path, None, new);
        }
        let to = &mut self.to;
        let (old_name, new_name) = (c_quoted("a/", path), c_quoted("b/", path));
        writeln!(to, "diff --git {old_name} {new_name}")?;
        let mut same_mode = String::new();
        match (old.map(|old| old.mode), new.map(|new| new.mode)) {
            (Some(old), Some(new)) if old == new => same_mode = format!(" {old:o}"),
            (Some(old), Some(new)) => writeln!(to, "old mode {old:o}\nnew mode {new:o}")?,
            (Some(old), None) => writeln!(to, "deleted file mode {old:o}")?,
            (None, new) => writeln!(to, "new file mode {:o}", new.unwrap_or_default())?,
        }
        let [old_id, new_id] = [old, new].map(|blob| match blob {
            Some(blob) => (self.blob_id)(&blob.contents),
            None => "0".repeat((self.blob_id)(b"").len()),
        });
        if old_id != new_id {
            writeln!(to, "index {old_id}..{new_id}{same_mode}")?;
        }
        let [old_text, new_text] = [old, new].map(|blob| blob.map_or(&[][..], |it| &it.contents));
        if old_text == new_text {
            return Ok(());
        }
        if !is_plain_text(old_text) || !is_plain_text(new_text) {
            writeln!(to, "GIT binary patch")?;
            // The second is for `git apply --reverse`.
            return write_literal(new_text, to).and_then(|()| write_literal(old_text, to));
        }
        writeln!(to, "--- {}", old.map_or("/dev/null", |_| &old_name))?;
        writeln!(to, "+++ {}", new.map_or("/dev/null", |_| &new_name))?;
        write_hunks(old_text, new_text, |line| String::from_utf8_lossy(line).into_owned(), to)
    }
}

fn is_plain_text(contents: &[u8]) -> bool {
    let is_plain = |line: &[u8]| {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        visible(line).as_bytes() == line
    };
    contents.len() as u64 <= MAX_TEXT_BYTES && contents.split(|byte| *byte == b'\n').all(is_plain)
}

fn blob_id<Hash: Digest>(contents: &[u8]) -> String {
    let header = format!("blob {}\0", contents.len());
    let id = Hash::new().chain_update(header).chain_update(contents).finalize();
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A name as it is if that is plain, and otherwise in quotes with octal escapes.
fn c_quoted(side: &str, path: &Path) -> String {
    let mut name = side.to_owned();
    for &byte in path.as_os_str().as_bytes() {
        if matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\' {
            name.push(byte.into());
        } else {
            name += &format!("\\{byte:03o}");
        }
    }
    if name.contains([' ', '\\']) { format!("\"{name}\"") } else { name }
}

/// The contents deflated, in lines of base 85 that each start with a letter for their length.
fn write_literal(contents: &[u8], to: &mut impl Write) -> io::Result<()> {
    writeln!(to, "literal {}", contents.len())?;
    let mut deflated = ZlibEncoder::new(Vec::new(), Compression::default());
    deflated.write_all(contents)?;
    for bytes in deflated.finish()?.chunks(BYTES_PER_BINARY_LINE) {
        // `A` is 1 and `z` is 52, and they follow the ten digits.
        let mut line = vec![BASE85[9 + bytes.len()]];
        for group in bytes.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let value = u32::from_be_bytes(padded);
            line.extend(
                (0..5).rev().map(|place| BASE85[(value / 85_u32.pow(place) % 85) as usize]),
            );
        }
        line.push(b'\n');
        to.write_all(&line)?;
    }
    writeln!(to)
}
