//! Compares git's indexes by what they list. `git status` rewrites an index only to refresh the
//! file times that it caches, which must not count as a change.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scan::Baseline;
use super::stored_path::StoredPath;
use super::tree::{Kind, Stamp, Tree};

pub(super) const MAX_BYTES: u64 = 1 << 30;
const MAX_PATH_BYTES: usize = 4096;
const SHA1_BYTES: usize = 20;
pub(super) const SHA256_BYTES: usize = 32;
const STAT_BYTES: usize = 40;
const MODE_IN_STAT: std::ops::Range<usize> = 24..28;
const EXTENDED: u16 = 0x4000;

/// An index of version 2, 3 or 4, without its caches.
pub(super) struct Index {
    pub paths: Vec<Vec<u8>>,
    /// The length of the repository's object ids.
    pub id_bytes: usize,
    /// Of each entry's path, mode, object and flags.
    pub digest: [u8; 32],
}

/// What an index listed when the baseline was taken.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Recorded {
    path: StoredPath,
    stamp: Stamp,
    digest: [u8; 32],
}

/// Records each index of `baseline`. One that the host has changed since keeps its `earlier` record.
pub(super) fn record(host: &Tree, baseline: &Baseline, earlier: Vec<Recorded>) -> Vec<Recorded> {
    let mut records: BTreeMap<_, _> = earlier
        .into_iter()
        .filter(|record| baseline.get(&*record.path) == Some(&record.stamp))
        .map(|record| (record.path.0.clone(), record))
        .collect();
    for (path, &stamp) in baseline {
        if stamp.kind == Kind::File
            && is_index(path)
            && !records.contains_key(path)
            && let Some(Index { digest, .. }) = Index::read(host, path)
            && host.stamp(path).is_ok_and(|now| now == Some(stamp))
        {
            let record = Recorded { path: StoredPath(path.clone()), stamp, digest };
            records.insert(path.clone(), record);
        }
    }
    records.into_values().collect()
}

/// The digest that the index at `path` had when it had this stamp.
pub(super) fn recorded(records: &[Recorded], path: &Path, stamp: Stamp) -> Option<[u8; 32]> {
    let record = records.iter().find(|record| *record.path == *path && record.stamp == stamp)?;
    Some(record.digest)
}

pub(super) fn is_index(path: &Path) -> bool {
    path.ends_with("index") && path.iter().any(|name| name == ".git")
}

impl Index {
    pub fn read(tree: &Tree, path: &Path) -> Option<Self> {
        Self::parse(&tree.read(path, MAX_BYTES).ok()??)
    }

    /// An index does not name its hash, but only the right one accounts for all of its bytes.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        Self::parse_with(bytes, SHA1_BYTES).or_else(|| Self::parse_with(bytes, SHA256_BYTES))
    }

    fn parse_with(bytes: &[u8], id_bytes: usize) -> Option<Self> {
        let without_checksum = bytes.get(..bytes.len().checked_sub(id_bytes)?)?;
        let mut rest = without_checksum.strip_prefix(b"DIRC")?;
        let shares_prefixes = take_u32(&mut rest)? == 4;
        let (mut paths, mut path, mut digest) = (Vec::new(), Vec::new(), Sha256::new());
        let mut path_bytes = 0;
        for _ in 0..take_u32(&mut rest)? {
            let before = rest.len();
            digest.update(&rest.split_off(..STAT_BYTES)?[MODE_IN_STAT]);
            digest.update(rest.split_off(..id_bytes)?);
            let flags = rest.split_off(..2)?;
            digest.update(flags);
            if u16::from_be_bytes([flags[0], flags[1]]) & EXTENDED != 0 {
                digest.update(rest.split_off(..2)?);
            }
            let dropped = if shares_prefixes { take_offset(&mut rest)? } else { path.len() };
            path.truncate(path.len().checked_sub(dropped)?);
            let length = memchr::memchr(0, rest)?;
            path.extend_from_slice(&rest.split_off(..=length)?[..length]);
            path_bytes += path.len() as u64;
            if path.len() > MAX_PATH_BYTES || path_bytes > MAX_BYTES {
                return None;
            }
            digest.update(&path);
            digest.update([0]);
            paths.push(path.clone());
            if !shares_prefixes {
                let used = before - rest.len();
                rest.split_off(..used.next_multiple_of(8) - used)?;
            }
        }
        while !rest.is_empty() {
            let name = rest.split_off(..4)?;
            let length = take_u32(&mut rest)? as usize;
            let extension = rest.split_off(..length)?;
            // Git may ignore an extension whose name has a capital, so that one lists nothing.
            if !name[0].is_ascii_uppercase() {
                digest.update(name);
                digest.update(extension);
            }
        }
        Some(Self { paths, id_bytes, digest: digest.finalize().into() })
    }
}

fn take_u32(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

fn take_offset(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
