//! The offline source.

mod archive;
mod error;
mod files;
mod index;
mod parallel;
mod recent;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

pub use self::error::DatabaseError;
use self::files::Files;
use self::index::{Index, Key};
use self::recent::{PackageRecords, Recent};
use crate::ecosystem::fold;
use crate::lookup::Found;
use crate::merge::Claim;
use crate::package::{Package, PackageKey};
use crate::ranges::Verdict;
use crate::record::Record;
use crate::version::Order;
use crate::{Ecosystem, Gap, Id};

const MAX_RECORD_BYTES: u64 = 32 << 20;

/// OSV records on disk: a zip export, one `.json` record, or a directory that holds any number of both at any depth.
///
/// Only an index stays in memory; a query reads the records that it needs. The database answers for the files as they
/// were when it was opened.
pub struct Database {
    files: Files,
    index: Index,
    index_state: IndexState,
    recent: Mutex<Recent>,
}

/// Where a [`Database`] got its index.
#[derive(Debug)]
#[non_exhaustive]
pub enum IndexState {
    /// From the cache directory, where it was current and intact.
    Loaded,
    /// From reading every record.
    Built,
    /// From reading every record, and it could not be saved, so the next start will be as slow.
    NotSaved(io::Error),
}

impl Database {
    /// Reads and checks every record, and writes nothing. This blocks for seconds on a large export.
    ///
    /// # Errors
    ///
    /// [`DatabaseError`] names the archive or record that is unreadable or corrupt.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, DatabaseError> {
        let files = Self::find(path.as_ref())?;
        Ok(Self::new(Index::build(&files)?, IndexState::Built, files))
    }

    /// Like [`open`](Self::open), but keeps the index in `cache_directory` for the next start. An index that is stale,
    /// damaged or from another release is built again.
    ///
    /// # Security
    ///
    /// Whoever can write to `cache_directory`, like whoever can write the records, can hide an advisory.
    ///
    /// # Errors
    ///
    /// As for [`open`](Self::open). Trouble with the cache shows only in [`index_state`](Self::index_state).
    pub fn open_cached(
        path: impl AsRef<Path>,
        cache_directory: impl AsRef<Path>,
    ) -> Result<Self, DatabaseError> {
        let path = path.as_ref();
        let files = Self::find(path)?;
        let canonical = path
            .canonicalize()
            .map_err(|source| DatabaseError::Read { path: path.into(), source })?;
        let name = format!("{:08x}.index", checksum(canonical.as_os_str().as_encoded_bytes()));
        let stored = cache_directory.as_ref().join(name);
        if let Some(index) = Index::load(&stored, &files) {
            return Ok(Self::new(index, IndexState::Loaded, files));
        }
        let index = Index::build(&files)?;
        let saved = if files.settled { index.save(&stored, &files) } else { Ok(()) };
        Ok(Self::new(index, saved.map_or_else(IndexState::NotSaved, |()| IndexState::Built), files))
    }

    /// Where the index came from.
    pub fn index_state(&self) -> &IndexState {
        &self.index_state
    }

    pub(crate) fn query(&self, package: &Package) -> Found {
        let mut found = Found::default();
        let evaluated = Order::of(package.ecosystem).is_some();
        if !evaluated {
            found.gaps.push(Gap::EcosystemNotEvaluated(package.ecosystem));
        } else if !self.index.covered.contains(&package.ecosystem) {
            found.gaps.push(Gap::EcosystemNotInDatabase(package.ecosystem));
        }
        let records = self.package_records(package.key(), &mut found.gaps);
        found.knows_name = !records.claims.is_empty();
        if !found.knows_name {
            found.gaps.extend(records.similar_name.clone().map(Gap::SimilarName));
        }
        for claim in &records.claims {
            match claim.versions.verdict(&package.version) {
                Verdict::Inside => found.claims.push(Arc::clone(claim)),
                Verdict::Undecided if evaluated && !claim.withdrawn => {
                    found.gaps.push(Gap::UndecidedRange(claim.id.clone()));
                }
                Verdict::Undecided | Verdict::Outside => {}
            }
        }
        found
    }

    /// The record with this id or, failing that, one that lists it as an alias.
    pub(crate) fn record(&self, id: &Id) -> Result<Option<Record>, Gap> {
        let mut records = Vec::new();
        for number in self.index.records(Key::id(id)) {
            records.push(self.read(number)?);
        }
        records.retain(|record| record.id == *id || record.aliases().any(|alias| alias == *id));
        Ok(records.into_iter().max_by_key(|record| {
            let own = record.id == *id;
            (own, own || record.withdrawn.is_none(), record.revision().to_owned())
        }))
    }

    fn package_records(&self, package: PackageKey, gaps: &mut Vec<Gap>) -> Arc<PackageRecords> {
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(records) = recent().get(&package) {
            return records;
        }
        let mut records = PackageRecords::default();
        let mut damage = None;
        // Exports overlap, so a record can be here twice. Its newest copy speaks for it.
        let mut newest = BTreeMap::<Id, (String, Claim)>::new();
        for number in self.index.records(Key::package(package.ecosystem, &package.identity)) {
            match self.read(number) {
                Err(gap) => damage = Some(gap),
                Ok(record) if record.entries_for(&package).next().is_none() => {
                    records.similar_name =
                        records.similar_name.or_else(|| similar_name(&record, &package));
                }
                Ok(record) => {
                    if newest
                        .get(&record.id)
                        .is_none_or(|(revision, _)| **revision < *record.revision())
                    {
                        let claim = Claim::new(&record, &package);
                        newest.insert(record.id.clone(), (record.revision().to_owned(), claim));
                    }
                }
            }
        }
        records.claims = newest.into_values().map(|(_, claim)| Arc::new(claim)).collect();
        let records = Arc::new(records);
        match damage {
            Some(gap) => gaps.push(gap),
            None => recent().insert(package, Arc::clone(&records)),
        }
        records
    }

    fn read(&self, number: usize) -> Result<Record, Gap> {
        let read = self.files.read(number).and_then(|json| {
            if checksum(&json) != self.index.checksums[number] {
                return Err(io::Error::other("it changed after it was indexed"));
            }
            Ok(Record::parse(&json)?)
        });
        read.map_err(|error| Gap::DatabaseUnreadable(self.files.corrupt(number, error).to_string()))
    }

    fn find(path: &Path) -> Result<Files, DatabaseError> {
        let files = Files::find(path)?;
        if files.len() == 0 { Err(DatabaseError::Empty(path.to_owned())) } else { Ok(files) }
    }

    fn new(index: Index, index_state: IndexState, files: Files) -> Self {
        Self { files, index, index_state, recent: Mutex::default() }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("records", &self.files.len()).finish_non_exhaustive()
    }
}

fn similar_name(record: &Record, package: &PackageKey) -> Option<String> {
    let is_similar = |(ecosystem, name): &(Ecosystem, &str)| {
        *ecosystem == package.ecosystem
            && fold(name) == fold(&package.identity)
            && ecosystem.check_name(name).is_ok()
    };
    record
        .affected
        .iter()
        .filter_map(|entry| entry.package())
        .find(is_similar)
        .map(|(_, name)| name.to_owned())
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

fn ends_with(name: &[u8], end: &[u8]) -> bool {
    name[name.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end)
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes <= MAX_RECORD_BYTES {
        Ok(())
    } else {
        Err(io::Error::other("it is over the limit of 32 MiB a record"))
    }
}
