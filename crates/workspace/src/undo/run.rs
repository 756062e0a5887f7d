//! One run's journal, and the contents that it has kept.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use fumehood_sandbox::Guard;
use serde::Serialize;

use super::disk::{self, Seen};
use super::history::{Depth, History, Left};
use super::journal::{self, Entry, Extent, Header, Kind, Time, Version};
use super::{Error, START, failed};
use crate::stage::stored_path::StoredPath;

pub(super) const JOURNAL: &str = "journal";
pub(super) const CONTENTS: &str = "contents";
/// A file system can share a large file's blocks with its copy only if both start at a block.
const BLOCK_BYTES: u64 = 4096;
const ALIGNED_FROM_BYTES: u64 = 64 << 10;
/// While a file is changing, the journal's time is renewed several times in this many seconds.
const KILL_MARGIN_SECONDS: i64 = 1;
const MAX_NAME_BYTES: usize = 200;

/// The record of one run: see [`Store`](super::Store).
pub struct Run {
    pub(super) header: Header,
    pub(super) history: History,
    /// The most bytes that its two files may have.
    pub(super) limit: u64,
    /// It says which files commands cannot read.
    pub(super) guard: Option<Arc<dyn Guard>>,
    directory: PathBuf,
    journal: File,
    journal_bytes: u64,
    contents: File,
    /// Whether this process holds the lock, and so may write.
    is_locked: bool,
}

impl Run {
    /// `directory` is new and empty.
    pub(super) fn begin(directory: &Path, workspace: &Path, limit: u64) -> Result<Self, Error> {
        let create = |name| {
            let path = directory.join(name);
            let mut options = File::options();
            options
                .read(true)
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&path)
                .map_err(failed("make", &path))
        };
        let (contents, journal) = (create(CONTENTS)?, create(JOURNAL)?);
        journal.lock().map_err(failed("lock", directory))?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let started = (now.as_secs() as i64, now.subsec_nanos());
        let header = || Header { version: journal::VERSION, workspace: stored(workspace), started };
        let (directory, history) = (directory.to_owned(), History::new());
        let mut run = Self {
            header: header(),
            history,
            limit,
            guard: None,
            directory,
            journal,
            journal_bytes: 0,
            contents,
            is_locked: true,
        };
        run.append(&header())?;
        Ok(run)
    }

    /// A run that is in use can be looked at, but not changed.
    pub(super) fn open(directory: &Path) -> Result<Self, Error> {
        let open = |name| {
            let path = directory.join(name);
            File::options().read(true).write(true).open(&path).map_err(failed("open", &path))
        };
        let (journal, contents, path) = (open(JOURNAL)?, open(CONTENTS)?, directory.join(JOURNAL));
        let is_locked = journal.try_lock().is_ok();
        let (mut reader, mut line) = (BufReader::new(&journal), Vec::new());
        let mut journal_bytes =
            reader.read_until(b'\n', &mut line).map_err(failed("read", &path))? as u64;
        let (header, mut history) = (journal::parse_header(&line, &path)?, History::new());
        for number in 2.. {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(failed("read", &path))?;
            if !line.ends_with(b"\n") {
                break;
            }
            history.apply(journal::parse(&line, &path, number)?);
            journal_bytes += line.len() as u64;
        }
        let last = journal.metadata().map_err(failed("read", &path))?;
        let directory = directory.to_owned();
        let mut run = Self {
            header,
            history,
            limit: u64::MAX,
            guard: None,
            directory,
            journal,
            journal_bytes,
            contents,
            is_locked,
        };
        if is_locked {
            run.settle((last.mtime() + KILL_MARGIN_SECONDS, last.mtime_nsec() as u32))?;
        }
        Ok(run)
    }

    /// The real path of its workspace.
    pub fn workspace(&self) -> &Path {
        &self.header.workspace
    }

    /// Its checkpoints, oldest first.
    pub fn checkpoints(&self) -> &[String] {
        &self.history.checkpoints
    }

    /// Whether another process is recording it or undoing it, so that it cannot be rolled back.
    pub fn is_in_use(&self) -> bool {
        !self.is_locked
    }

    pub(super) fn check_not_in_use(&self) -> Result<(), Error> {
        let id = || self.directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if self.is_locked { Ok(()) } else { Err(Error::InUse(id())) }
    }

    pub(super) fn checkpoint(&mut self, name: &str) -> Result<(), Error> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name == START {
            return Err(Error::CheckpointName);
        }
        self.write(Entry::Checkpoint(name.to_owned()))
    }

    /// Keeps as much of `path` as a change could destroy, unless this period has that already.
    pub(super) fn keep(&mut self, path: &Path, depth: Depth) -> Result<(), Error> {
        let seen = disk::look(path).map_err(failed("look at", path))?;
        let past = self.history.paths.get(path);
        let by_host = past.is_some_and(|past| past.is_hosts(seen.map(|it| it.stamp)));
        if !by_host && past.is_some_and(|past| past.is_kept(self.history.period(), depth)) {
            return Ok(());
        }
        let end = self.contents.metadata().map_err(failed("look at", &self.directory))?.len();
        let needed = seen.filter(|_| depth == Depth::Contents).map_or(0, |it| it.stamp.size);
        if (end + self.journal_bytes).saturating_add(needed) > self.limit {
            return Err(Error::Full(self.limit));
        }
        let mut version = None;
        if let Some(seen @ Seen { stamp, owner, .. }) = seen {
            let contents = self.copy_in(path, &seen, depth, end).map_err(|cause| {
                // On a full disk, this gives the room back.
                let _ = self.contents.set_len(end);
                failed("keep a copy of", path)(cause)
            })?;
            version = Some(Version {
                stamp,
                owner,
                contents,
                is_hidden: stamp.kind == Kind::File && self.is_hidden(path),
            });
        }
        self.write(Entry::Kept { path: stored(path), version, by_host })
    }

    pub(super) fn note_changing(&mut self, path: &Path, inode: Option<u64>) -> Result<(), Error> {
        self.write(Entry::Changing { path: stored(path), inode })
    }

    pub(super) fn note_left(&mut self, path: &Path, seen: Option<Seen>) -> Result<(), Error> {
        self.write(Entry::Left { path: stored(path), stamp: seen.map(|it| it.stamp) })
    }

    /// Ends a path's change. What was made of it after `until` is somebody else's.
    pub(super) fn settle_one(&mut self, path: &Path, until: Time) -> Result<(), Error> {
        let Some(past) =
            self.history.paths.get(path).filter(|it| matches!(it.left, Left::Changing(_)))
        else {
            return Ok(());
        };
        // One that cannot be seen now is settled when it can.
        let Ok(seen) = disk::look(path) else { return Ok(()) };
        if past.is_hosts(seen.map(|it| it.stamp)) || seen.is_some_and(|it| it.changed > until) {
            self.write(Entry::TakenOver { path: stored(path) })
        } else {
            self.note_left(path, seen)
        }
    }

    /// Ends every change that is still going on.
    pub(super) fn settle(&mut self, until: Time) -> Result<(), Error> {
        let changing =
            self.history.paths.iter().filter(|(_, it)| matches!(it.left, Left::Changing(_)));
        let paths: Vec<_> = changing.map(|(path, _)| path.clone()).collect();
        paths.iter().try_for_each(|path| self.settle_one(path, until))
    }

    /// After a kill, the journal's time tells until when this process can have changed a file.
    pub(super) fn note_alive(&self) {
        let _ = self.journal.set_modified(SystemTime::now());
    }

    pub(super) fn kept(&self, Extent { offset, length }: Extent) -> io::Result<io::Take<&File>> {
        if offset.saturating_add(length) > self.contents.metadata()?.len() {
            return Err(io::Error::other("its copy in the undo store has been cut short"));
        }
        (&self.contents).seek(SeekFrom::Start(offset))?;
        Ok((&self.contents).take(length))
    }

    pub(super) fn is_hidden(&self, path: &Path) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.mask(path).is_some())
    }

    fn copy_in(
        &self,
        path: &Path,
        seen: &Seen,
        depth: Depth,
        end: u64,
    ) -> io::Result<Option<Extent>> {
        let size = seen.stamp.size;
        let offset =
            if size < ALIGNED_FROM_BYTES { end } else { end.next_multiple_of(BLOCK_BYTES) };
        let mut to = &self.contents;
        to.seek(SeekFrom::Start(offset))?;
        let length = match seen.stamp.kind {
            Kind::File if depth == Depth::Contents => {
                io::copy(&mut disk::open_to_read(path)?.take(size), &mut to)?
            }
            Kind::Symlink => io::copy(&mut &disk::read_link(path)?[..], &mut to)?,
            _ => return Ok(None),
        };
        Ok(Some(Extent { offset: if length == 0 { 0 } else { offset }, length }))
    }

    fn write(&mut self, entry: Entry) -> Result<(), Error> {
        let written = self.append(&entry);
        // Contents count as kept only once the journal says where. The rest is true regardless.
        if written.is_ok() || !matches!(entry, Entry::Kept { .. } | Entry::Checkpoint(_)) {
            self.history.apply(entry);
        }
        written
    }

    /// It writes over a line that was cut short.
    fn append(&mut self, value: &impl Serialize) -> Result<(), Error> {
        let mut line = Vec::new();
        serde_json::to_writer(&mut line, value)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(line))
            .and_then(|()| self.journal.write_all_at(&line, self.journal_bytes))
            .map_err(failed("write in", &self.directory))?;
        self.journal_bytes += line.len() as u64;
        Ok(())
    }
}

fn stored(path: &Path) -> StoredPath {
    StoredPath(path.to_owned())
}

impl Drop for Run {
    /// A child that another thread is starting holds the descriptor for a moment longer.
    fn drop(&mut self) {
        let _ = self.journal.unlock();
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Run").field(&self.directory).finish()
    }
}
