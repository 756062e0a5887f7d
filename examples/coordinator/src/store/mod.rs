//! The SQLite store: private, outside every repository, and checked before it is changed.

pub mod location;

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use fumehood::contain::{Existing, RelPath, Root};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::lifetime;

pub const FILE: &str = "store.db";
const APPLICATION_ID: i64 = 0x434f_4f52; // "COOR"
pub const VERSION: i64 = 2;
/// A store this small is cheap enough to check whole at every opening.
const ALWAYS_CHECKED_PAGES: i64 = 256;
const SHORT_LOG_BYTES: u64 = 128 << 10;

pub struct Store(Connection);

/// How long to wait for another writer.
#[derive(Clone, Copy)]
pub enum BusyTimeout {
    Verb,
    Hook,
}

impl Store {
    pub fn open(busy_timeout: BusyTimeout) -> Result<Self> {
        let directory = location::directory()?;
        if let Some(repository) = location::repository_of(&directory) {
            return Err(Error::Data(format!(
                "the store would be inside the repository {}; set COORDINATOR_HOME to a directory \
                 outside every repository",
                repository.display()
            )));
        }
        let root = Root::private(&directory)?;
        if private_size(&root, FILE)?.is_none() {
            create(&root, &directory)?;
        }
        let [log, shared_memory, journal] = ["wal", "shm", "journal"]
            .map(|suffix| private_size(&root, &format!("{FILE}-{suffix}")));
        let log_bytes = shared_memory.and(journal).and(log)?.unwrap_or(0);
        let mut db = connect(&directory.join(FILE))?;
        db.busy_handler(Some(retry_for(busy_timeout)))?;
        // Merging the log on closing takes two more syncs, so a short log is left to the
        // next verb. What is in it is already on disk.
        let leave_log = matches!(busy_timeout, BusyTimeout::Hook) && log_bytes < SHORT_LOG_BYTES;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leave_log)?;
        let mut store = Self(db);
        let version = store.check_version()?;
        if store.pragma("page_count")? <= ALWAYS_CHECKED_PAGES {
            store.check_whole()?;
        }
        store.0.execute_batch("PRAGMA synchronous = FULL; PRAGMA cell_size_check = ON")?;
        if version < VERSION {
            let transaction = store.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
            migrate(&transaction)?;
            transaction.commit()?;
        }
        Ok(store)
    }

    /// Runs `work` with the write lock held. Its changes are on disk when this returns, or undone.
    /// It never sees a session whose process has ended.
    pub fn transact<T>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        lifetime::follow_processes(&transaction)?;
        let value = work(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    /// Reads every page.
    pub fn check_whole(&self) -> Result<()> {
        let verdict: String = self.0.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if verdict == "ok" { Ok(()) } else { Err(Error::corrupt()) }
    }

    fn check_version(&self) -> Result<i64> {
        match (self.pragma("application_id")?, self.pragma("user_version")?) {
            (APPLICATION_ID, version @ 1..=VERSION) => Ok(version),
            (APPLICATION_ID, other) => Err(Error::Data(format!(
                "the store has version {other} and this program knows only those up to {VERSION}; \
                 use the coordinator that wrote it"
            ))),
            _ => Err(Error::corrupt()),
        }
    }

    fn pragma(&self, name: &str) -> Result<i64> {
        Ok(self.0.pragma_query_value(None, name, |row| row.get(0))?)
    }
}

/// `prefix-` and random hexadecimal digits, from SQLite's ChaCha20 generator.
pub fn random_id(db: &Connection, prefix: &str, bytes: u8) -> Result<String> {
    let sql = "SELECT ?1 || '-' || lower(hex(randomblob(?2)))";
    Ok(db.query_row(sql, (prefix, bytes), |row| row.get(0))?)
}

pub fn all_rows<T>(
    db: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(db.prepare_cached(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
}

pub fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The file's size, if it exists. It is an error if it does and is not private.
fn private_size(root: &Root, name: &str) -> Result<Option<u64>> {
    match root.check_private_file(&RelPath::new(name)?) {
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(Error::Data(format!("in the store's directory: {error}"))),
        Ok(found) => Ok(Some(found.size)),
    }
}

/// Builds the store under a temporary name and renames it, so racing first users never see half a schema.
fn create(root: &Root, directory: &Path) -> Result<()> {
    let name = RelPath::new(FILE)?;
    let scratch = root.draft_dir(&name)?;
    let draft = scratch.temporary_path().join(&name);
    root.private_file(&draft)?;
    let db = connect(&directory.join(&draft))?;
    db.execute_batch(&format!(
        "BEGIN; PRAGMA application_id = {APPLICATION_ID}; {} {} COMMIT;
         PRAGMA journal_mode = WAL",
        include_str!("schema.sql"),
        include_str!("to_version_2.sql")
    ))?;
    db.close().map_err(|(_, error)| error)?;
    match root.rename(&draft, &name, Existing::Keep) {
        Err(error) if error.io_kind() != Some(ErrorKind::AlreadyExists) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Another process may have done it since the version was read.
fn migrate(db: &Connection) -> Result<()> {
    if db.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? == 1 {
        db.execute_batch(include_str!("to_version_2.sql"))?;
    }
    Ok(())
}

fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_NOFOLLOW
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Ok(Connection::open_with_flags(path, flags)?)
}

/// SQLite's own handler backs off to 100 ms, which lets busy writers starve one that has waited.
fn retry_for(busy_timeout: BusyTimeout) -> impl FnMut(i32) -> bool {
    let limit = Duration::from_secs(match busy_timeout {
        BusyTimeout::Verb => 5,
        BusyTimeout::Hook => 2,
    });
    let mut since = Instant::now();
    move |attempts| {
        if attempts == 0 {
            since = Instant::now();
        }
        std::thread::sleep(Duration::from_millis(4));
        since.elapsed() < limit
    }
}
