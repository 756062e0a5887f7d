//! Finds the records under a path, and reads one back.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::archive::Archive;
use super::parallel::in_parallel;
use super::{DatabaseError, MAX_RECORD_BYTES, ends_with};

/// Some file systems keep times to two seconds, so a file this fresh could change again and look the same.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

/// Every record under a path, numbered from 0: those in archives first, then those in files of their own.
#[derive(Debug)]
pub(super) struct Files {
    /// Each with the number of its first record.
    archives: Vec<(usize, Archive)>,
    archived: usize,
    loose: Vec<PathBuf>,
    /// Changes whenever a record is added, removed, renumbered or rewritten.
    pub fingerprint: [u8; 32],
    /// Whether a later change is certain to alter the fingerprint.
    pub settled: bool,
}

impl Files {
    pub fn find(root: &Path) -> Result<Self, DatabaseError> {
        let started = SystemTime::now();
        let (zips, loose) = walk(root)?;
        let mut fingerprint = blake3::Hasher::new();
        let (mut archives, mut archived) = (Vec::new(), 0);
        for path in zips {
            let archive = Archive::open(path, &mut fingerprint)?;
            fingerprint.update(&stamp(&archive.path)?.0);
            let first = archived;
            archived += archive.len();
            archives.push((first, archive));
        }

        let is_settled = |at| started.duration_since(at).is_ok_and(|age| age >= CLOCK_GRAIN);
        let listings = in_parallel(loose.len(), |numbers| {
            let (mut listing, mut settled) = (Vec::new(), true);
            for path in &loose[numbers] {
                let (stamp, modified) = stamp(path)?;
                listing.extend_from_slice(file_name(path));
                listing.extend_from_slice(&stamp);
                settled &= modified.is_some_and(is_settled);
            }
            Ok((listing, settled))
        })?;
        for (listing, _) in &listings {
            fingerprint.update(listing);
        }
        let settled = listings.iter().all(|(_, settled)| *settled);
        Ok(Self { archives, archived, loose, fingerprint: fingerprint.finalize().into(), settled })
    }

    pub fn len(&self) -> usize {
        self.archived + self.loose.len()
    }

    pub fn read(&self, number: usize) -> io::Result<Vec<u8>> {
        match self.locate(number) {
            Place::Archived(archive, member) => archive.read(member),
            Place::Loose(path) => {
                let file = File::open(path)?;
                let mut json =
                    Vec::with_capacity(file.metadata()?.len().min(MAX_RECORD_BYTES) as usize + 1);
                file.take(MAX_RECORD_BYTES + 1).read_to_end(&mut json)?;
                super::check_size(json.len() as u64)?;
                Ok(json)
            }
        }
    }

    /// An error that names the record.
    pub fn corrupt(&self, number: usize, cause: impl ToString) -> DatabaseError {
        let (path, member) = match self.locate(number) {
            Place::Archived(archive, member) => (&*archive.path, archive.member_name(member)),
            Place::Loose(path) => (path, None),
        };
        DatabaseError::corrupt(path, member, cause)
    }

    fn locate(&self, number: usize) -> Place<'_> {
        if let Some(at) = number.checked_sub(self.archived) {
            return Place::Loose(&self.loose[at]);
        }
        let (first, archive) =
            &self.archives[self.archives.partition_point(|(first, _)| *first <= number) - 1];
        Place::Archived(archive, number - first)
    }
}

enum Place<'a> {
    Archived(&'a Archive, usize),
    Loose(&'a Path),
}

/// The `.zip` and the `.json` files, each sorted. A root that is a file is an archive unless it ends in `.json`.
fn walk(root: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>), DatabaseError> {
    let (mut zips, mut loose) = (Vec::new(), Vec::new());
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !file_name(entry.path()).starts_with(b".")
    };
    for entry in walkdir::WalkDir::new(root).follow_links(true).into_iter().filter_entry(visible) {
        let entry = entry.map_err(|error| DatabaseError::Read {
            path: error.path().unwrap_or(root).to_owned(),
            source: error
                .into_io_error()
                .unwrap_or_else(|| io::Error::other("its links form a loop")),
        })?;
        if !entry.file_type().is_file() {
            continue;
        }
        let name = file_name(entry.path());
        if ends_with(name, b".json") {
            loose.push(entry.into_path());
        } else if ends_with(name, b".zip") || entry.depth() == 0 {
            zips.push(entry.into_path());
        }
    }
    for paths in [&mut zips, &mut loose] {
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    }
    Ok((zips, loose))
}

/// `Path::file_name` parses components, which shows in the start-up time of a large directory.
fn file_name(path: &Path) -> &[u8] {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.rsplit(|&b| std::path::is_separator(b.into())).next().unwrap_or(bytes)
}

/// What changes when a file is written or replaced, and when it was last written.
fn stamp(path: &Path) -> Result<([u8; 40], Option<SystemTime>), DatabaseError> {
    let metadata =
        path.metadata().map_err(|source| DatabaseError::Read { path: path.to_owned(), source })?;
    let modified = metadata.modified().ok();
    let since_epoch =
        modified.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default();
    let [inode, changed, changed_nanos] = identity(&metadata);
    let words = [metadata.len(), since_epoch.as_nanos() as u64, inode, changed, changed_nanos];
    let mut stamp = [0; 40];
    stamp.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    Ok((stamp, modified))
}

/// `unzip` and `rsync` set the time of modification to what they like, but cannot set these.
#[cfg(unix)]
fn identity(metadata: &Metadata) -> [u64; 3] {
    use std::os::unix::fs::MetadataExt;
    [metadata.ino(), metadata.ctime() as u64, metadata.ctime_nsec() as u64]
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> [u64; 3] {
    [0; 3]
}
