//! One zip export. Nothing is unpacked to disk, and no member's name is kept in memory or used as a path.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use flate2::{Decompress, FlushDecompress};
use rawzip::{
    CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipArchiveEntryWayfinder,
    ZipFileHeaderRecord,
};

use super::{DatabaseError, check_size, ends_with};
use crate::error::excerpt;

/// Stays open, so that replacing the file does not disturb a running server.
#[derive(Debug)]
pub(super) struct Archive {
    pub path: PathBuf,
    zip: ZipArchive<FileReader>,
    members: Vec<Member>,
}

#[derive(Debug)]
struct Member {
    at: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    crc: u32,
}

impl Archive {
    /// Lists the records, and adds each one's checksum to `fingerprint`.
    pub fn open(path: PathBuf, fingerprint: &mut blake3::Hasher) -> Result<Self, DatabaseError> {
        let file = File::open(&path)
            .map_err(|source| DatabaseError::Read { path: path.clone(), source })?;
        let corrupt = |cause: &dyn std::fmt::Display| {
            DatabaseError::corrupt(&path, None, format!("it is not a whole zip archive ({cause})"))
        };
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let zip = ZipArchive::from_file(file, &mut buffer).map_err(|error| corrupt(&error))?;
        let mut members = Vec::new();
        let (mut listed, mut stored_bytes) = (0_u64, 0_u64);
        let mut entries = zip.entries(&mut buffer);
        while let Some(entry) = entries.next_entry().map_err(|error| corrupt(&error))? {
            listed += 1;
            stored_bytes = stored_bytes.saturating_add(entry.compressed_size_hint());
            if is_record(&entry) {
                fingerprint.update(&entry.crc32().to_le_bytes());
                members.push(Member {
                    at: entry.wayfinder(),
                    method: entry.compression_method(),
                    crc: entry.crc32(),
                });
            } else if !is_directory(&entry) && !is_hidden(&entry) && !has_plain_extension(&entry) {
                // Damage to a name must not make its record vanish.
                let cause = "its name does not end in .json";
                return Err(DatabaseError::corrupt(&path, Some(name(&entry)), cause));
            }
        }
        // Some writers let the count wrap at 16 bits.
        if listed != zip.entries_hint() && listed % 0x1_0000 != zip.entries_hint() {
            return Err(corrupt(&format_args!(
                "it lists {listed} of its {} members",
                zip.entries_hint()
            )));
        }
        if stored_bytes > zip.directory_offset() {
            return Err(corrupt(&"its members overlap"));
        }
        Ok(Self { path, zip, members })
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn read(&self, member: usize) -> io::Result<Vec<u8>> {
        let Member { at, method, crc } = &self.members[member];
        let (stored_size, size) = (at.compressed_size_hint(), at.uncompressed_size_hint());
        check_size(size.max(stored_size))?;
        let mut stored = vec![0; stored_size as usize];
        self.zip.get_entry(*at).map_err(io::Error::other)?.reader().read_exact(&mut stored)?;
        let json = match *method {
            CompressionMethod::STORE => stored,
            CompressionMethod::DEFLATE => inflate(&stored, size as usize)?,
            other => {
                return Err(io::Error::other(format!(
                    "it is compressed with {other}; use deflate"
                )));
            }
        };
        if super::checksum(&json) == *crc {
            Ok(json)
        } else {
            Err(io::Error::other("its checksum is wrong"))
        }
    }

    /// Reads the directory again, which only an error needs.
    pub fn member_name(&self, member: usize) -> Option<String> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let mut entries = self.zip.entries(&mut buffer);
        let mut seen = 0;
        while let Some(entry) = entries.next_entry().ok()? {
            seen += usize::from(is_record(&entry));
            if seen > member {
                return Some(name(&entry));
            }
        }
        None
    }
}

/// At most `size` bytes. The caller's checksum catches a stream that ends early.
fn inflate(stored: &[u8], size: usize) -> io::Result<Vec<u8>> {
    thread_local! {
        // A new one for each record is slow, and fragments the heap until it is several times its size.
        static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(false));
    }
    let mut json = Vec::with_capacity(size);
    INFLATER.with_borrow_mut(|inflater| {
        inflater.reset(false);
        inflater.decompress_vec(stored, &mut json, FlushDecompress::Finish)
    })?;
    Ok(json)
}

fn is_record(entry: &ZipFileHeaderRecord<'_>) -> bool {
    ends_with(entry.file_path().as_ref(), b".json") && !is_hidden(entry)
}

fn is_directory(entry: &ZipFileHeaderRecord<'_>) -> bool {
    entry.is_dir() && entry.uncompressed_size_hint() == 0
}

/// macOS adds a `._NAME` member for each file when it makes an archive.
fn is_hidden(entry: &ZipFileHeaderRecord<'_>) -> bool {
    let path = entry.file_path();
    let name = path.as_ref().rsplit(|&b| b == b'/').next().unwrap_or_default();
    name.starts_with(b"._") || name == b".DS_Store"
}

/// A read-me or a licence beside the records.
fn has_plain_extension(entry: &ZipFileHeaderRecord<'_>) -> bool {
    [&b".md"[..], b".txt", b".csv", b"LICENSE"]
        .iter()
        .any(|end| ends_with(entry.file_path().as_ref(), end))
}

fn name(entry: &ZipFileHeaderRecord<'_>) -> String {
    excerpt(&String::from_utf8_lossy(entry.file_path().as_ref()))
}
