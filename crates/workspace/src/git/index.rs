//! Which files and repositories git tracks, from its index (versions 2 to 4).

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::objects::Id;
use super::take_offset;

const MAX_INDEX_BYTES: u64 = 1 << 30;
const STAT_BYTES: usize = 40;
const MODE_AT: usize = 24;
const EXTENDED: u16 = 0x4000;
/// The flags hold a path's length, or this if it is as long or longer.
const LENGTH_MASK: u16 = 0x0fff;
const TYPE_MASK: u32 = 0o170_000;
const GITLINK: u32 = 0o160_000;
const MAX_PATH_BYTES: usize = 4096;

/// What git knows of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tracked {
    /// Git holds these very contents.
    Unchanged,
    /// Git holds other contents under this name.
    Changed,
}

/// One entry, without the file times that it caches.
pub(crate) struct Entry<'a> {
    pub path: &'a [u8],
    pub id: &'a [u8],
    pub mode: u32,
    /// As they are stored: two bytes, or four.
    pub flags: &'a [u8],
}

/// Looks up `wanted`, which are relative to `worktree`. Those left out are not tracked.
pub(crate) fn look_up<'a>(
    git_dir: &Path,
    worktree: &Path,
    object_format: &[u8],
    wanted: impl Iterator<Item = &'a [u8]>,
) -> HashMap<&'a [u8], Tracked> {
    let is_sha256 = object_format == b"sha256";
    let id_bytes = if is_sha256 { Sha256::output_size() } else { Sha1::output_size() };
    let wanted: std::collections::HashSet<_> = wanted.collect();
    let mut tracked = HashMap::new();
    let index = super::read(&git_dir.join("index"), MAX_INDEX_BYTES).unwrap_or_default();
    for_each_entry(&index, id_bytes, |Entry { path, id, .. }| {
        if let Some(&name) = wanted.get(path) {
            let contents =
                super::read(&worktree.join(super::layout::path_of(path)), super::MAX_TEXT_BYTES);
            let unchanged = contents.is_some_and(|it| Id::of("blob", &it, id_bytes).0 == id);
            tracked.insert(name, if unchanged { Tracked::Unchanged } else { Tracked::Changed });
        }
    });
    tracked
}

/// The paths that this index file lists as empty, with either length of id.
pub(crate) fn empty_files(file: &Path) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    let index = super::read(file, MAX_INDEX_BYTES).unwrap_or_default();
    for id_bytes in [Sha1::output_size(), Sha256::output_size()] {
        let empty = Id::of("blob", b"", id_bytes);
        for_each_entry(&index, id_bytes, |Entry { path, id, .. }| {
            if id == empty.0 {
                found.insert(super::layout::path_of(path).to_owned());
            }
        });
    }
    found
}

/// The paths at which the index has a gitlink: a repository in which `git status` runs git again.
/// There may be a few more, since the index is read with both lengths of id and no config is trusted.
pub(crate) fn gitlinks(git_dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let Some(index) = super::read(&git_dir.join("index"), MAX_INDEX_BYTES) else { return found };
    // A split index gives no name for an entry that replaces one of its shared part's.
    let mut has_unnamed_gitlink = false;
    let id_lengths = [Sha1::output_size(), Sha256::output_size()];
    for id_bytes in id_lengths {
        for_each_entry(&index, id_bytes, |Entry { path, mode, .. }| match path {
            _ if mode & TYPE_MASK != GITLINK => {}
            [] => has_unnamed_gitlink = true,
            _ => found.push(super::layout::path_of(path).to_owned()),
        });
    }
    for entry in fs::read_dir(git_dir).into_iter().flatten().flatten() {
        if !entry.file_name().as_encoded_bytes().starts_with(b"sharedindex.") {
            continue;
        }
        let shared = super::read(&entry.path(), MAX_INDEX_BYTES).unwrap_or_default();
        for id_bytes in id_lengths {
            for_each_entry(&shared, id_bytes, |Entry { path, mode, .. }| {
                if has_unnamed_gitlink || mode & TYPE_MASK == GITLINK {
                    found.push(super::layout::path_of(path).to_owned());
                }
            });
        }
    }
    found
}

/// Visits each entry, and returns what follows the last. Stops at the first thing that is malformed.
pub(crate) fn for_each_entry(
    index: &[u8],
    id_bytes: usize,
    mut visit: impl FnMut(Entry<'_>),
) -> Option<&[u8]> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let shares_prefixes = u32::from_be_bytes(*version) == 4;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let (id, tail) = rest.get(STAT_BYTES..)?.split_at_checked(id_bytes)?;
        let mode = u32::from_be_bytes(*rest[MODE_AT..].first_chunk()?);
        let bits = u16::from_be_bytes(*tail.first_chunk()?);
        let (flags, mut tail) = tail.split_at_checked(if bits & EXTENDED == 0 { 2 } else { 4 })?;
        let dropped = if shares_prefixes { take_offset(&mut tail)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        let length = match bits & LENGTH_MASK {
            LENGTH_MASK => memchr::memchr(0, tail)?,
            whole => usize::from(whole).checked_sub(path.len())?,
        };
        path.extend_from_slice(tail.get(..length)?);
        // No file has a longer path, and visiting longer and longer ones would take quadratic time.
        if path.len() <= MAX_PATH_BYTES {
            let path = &path[..memchr::memchr(0, &path).unwrap_or(path.len())];
            visit(Entry { path, id, mode, flags });
        }
        let used = rest.len() - tail.len() + length + 1;
        rest = rest.get(if shares_prefixes { used } else { used.next_multiple_of(8) }..)?;
    }
    Some(rest)
}

#[cfg(test)]
#[test]
fn every_index_version_and_hash_is_read() {
    for (version, format) in [("2", "sha1"), ("3", "sha1"), ("4", "sha1"), ("4", "sha256")] {
        let directory = tempfile::tempdir().unwrap();
        let script = format!(
            "git init -q --object-format={format} && mkdir a && echo 1 | tee a/{long} a/x a/y a/z >w && \
             git add a && git add -N w && git update-index --index-version {version} && echo 2 >a/y",
            long = "b".repeat(200),
        );
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-c", &script]).current_dir(&directory).status().unwrap().success());
        let wanted = [&b"a/x"[..], b"a/y", b"w", b"v"];
        let found = look_up(
            &directory.path().join(".git"),
            directory.path(),
            format.as_bytes(),
            wanted.into_iter(),
        );
        let expected =
            [Some(Tracked::Unchanged), Some(Tracked::Changed), Some(Tracked::Changed), None];
        assert_eq!(wanted.map(|path| found.get(path).copied()), expected, "version {version}");
    }
}
