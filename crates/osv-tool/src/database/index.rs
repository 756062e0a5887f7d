//! Which records to read for a package or an id, and that table's stored form.
//!
//! A stored index is `MAGIC`, the fingerprint of the files that it describes, the CRC-32 of the rest, and then an
//! [`Index`] in postcard's encoding. Change `MAGIC`'s number with any change to the fields, the keys or the way that
//! records are numbered.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files::Files;
use super::parallel::in_parallel;
use super::{DatabaseError, checksum};
use crate::ecosystem::fold;
use crate::record::Record;
use crate::{Ecosystem, Id};

const MAGIC: &[u8] = b"fumehood osv index 1\n";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Index {
    /// The ecosystems that the files were exported for.
    pub covered: BTreeSet<Ecosystem>,
    /// Each record's CRC-32 when it was indexed.
    pub checksums: Vec<u32>,
    /// Sorted pairs of a key and a record's number.
    postings: Vec<(Key, u32)>,
}

/// A hash. A collision costs one wasted read, because whoever reads a record checks what it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Key(u32);

impl Key {
    /// The same for names that differ only in case or separators, so that a near miss can be reported.
    pub fn package(ecosystem: Ecosystem, name: &str) -> Self {
        Self(checksum(format!("{ecosystem} {}", fold(name)).as_bytes()))
    }

    pub fn id(id: &Id) -> Self {
        Self(checksum(id.as_str().as_bytes()))
    }
}

impl Index {
    /// Reads and checks every record.
    pub fn build(files: &Files) -> Result<Self, DatabaseError> {
        let mut index = Self::default();
        for mut part in in_parallel(files.len(), |numbers| Self::of(files, numbers))? {
            index.covered.append(&mut part.covered);
            index.checksums.append(&mut part.checksums);
            index.postings.append(&mut part.postings);
        }
        index.postings.sort_unstable();
        index.postings.dedup();
        Ok(index)
    }

    fn of(files: &Files, numbers: Range<usize>) -> Result<Self, DatabaseError> {
        let mut part = Self::default();
        for number in numbers {
            let json = files.read(number).map_err(|error| files.corrupt(number, error))?;
            let record = Record::parse(&json).map_err(|error| files.corrupt(number, error))?;
            part.checksums.push(checksum(&json));
            part.covered.extend(sole_ecosystem(&record));
            let packages = record.affected.iter().filter_map(|entry| entry.package());
            let keys = packages
                .map(|(ecosystem, name)| Key::package(ecosystem, name))
                .chain(record.aliases().chain([record.id.clone()]).map(|id| Key::id(&id)));
            part.postings.extend(keys.map(|key| (key, number as u32)));
        }
        Ok(part)
    }

    pub fn records(&self, key: Key) -> impl Iterator<Item = usize> {
        let start = self.postings.partition_point(|(at, _)| *at < key);
        self.postings[start..]
            .iter()
            .take_while(move |(at, _)| *at == key)
            .map(|(_, number)| *number as usize)
    }

    /// `None` if the index is missing, damaged, in another format or about other files.
    pub fn load(path: &Path, files: &Files) -> Option<Self> {
        let stored = std::fs::read(path).ok()?;
        let (crc, body) =
            stored.strip_prefix(MAGIC)?.strip_prefix(&files.fingerprint)?.split_first_chunk()?;
        if checksum(body) != u32::from_le_bytes(*crc) {
            return None;
        }
        let index: Self = postcard::from_bytes(body).ok()?;
        let fits = index.checksums.len() == files.len()
            && index.postings.is_sorted()
            && index.postings.iter().all(|(_, number)| (*number as usize) < files.len());
        fits.then_some(index)
    }

    /// Replaces the file in one step, so that a reader never sees half an index.
    pub fn save(&self, path: &Path, files: &Files) -> io::Result<()> {
        let body = postcard::to_allocvec(self).map_err(io::Error::other)?;
        let directory = path.parent().unwrap_or(path);
        std::fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        for part in [MAGIC, &files.fingerprint, &checksum(&body).to_le_bytes(), &body] {
            file.write_all(part)?;
        }
        file.persist(path)?;
        Ok(())
    }
}

/// One ecosystem's export also holds records that name packages of others. Only a record that names no other
/// ecosystem shows that this one's export is present.
fn sole_ecosystem(record: &Record) -> Option<Ecosystem> {
    let mut names =
        record.affected.iter().filter_map(|entry| Some(&entry.package.as_ref()?.ecosystem));
    let first = names.next()?;
    names.all(|name| name == first).then(|| Ecosystem::named(first))?
}
