//! Compares git's indexes by what they list. `git status` rewrites an index only to refresh the
//! file times that it caches, which must not count as a change.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::scan::Baseline;
use super::stored_path::StoredPath;
use super::tree::{Kind, Stamp, Tree};
use crate::git::index::for_each_entry;

pub(super) const MAX_BYTES: u64 = 1 << 30;
const SHA1_BYTES: usize = 20;
pub(super) const SHA256_BYTES: usize = 32;
const COUNT_AT: usize = 8;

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
        let (mut paths, mut path_bytes, mut digest) = (Vec::new(), 0, Sha256::new());
        let mut rest = for_each_entry(without_checksum, id_bytes, |entry| {
            for part in [&entry.mode.to_be_bytes(), entry.id, entry.flags, entry.path, &[0]] {
                digest.update(part);
            }
            path_bytes += entry.path.len() as u64;
            if path_bytes <= MAX_BYTES {
                paths.push(entry.path.to_vec());
            }
        })?;
        // Some were left out for the length of their paths.
        if paths.len() != take_u32(&mut bytes.get(COUNT_AT..)?)? as usize {
            return None;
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
