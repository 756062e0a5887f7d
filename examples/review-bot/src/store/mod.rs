//! The SQLite store. Every method that depends on the time takes it as an argument.

mod deliveries;
mod queue;
mod records;
#[cfg(test)]
pub mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use fumehood::contain::{RelPath, Root};
use rusqlite::{Connection, OpenFlags, Params, Row, TransactionBehavior};

pub use self::deliveries::Event;
pub use self::queue::{End, Job, LeaseLost};

const FILE: &str = "store.db";
const APPLICATION_ID: i64 = 0x5242_4f54; // "RBOT"
const VERSION: i64 = 1;
pub const DAY: i64 = 24 * 3600 * 1000;

pub struct Store {
    db: Mutex<Connection>,
    pub directory: PathBuf,
}

impl Store {
    /// Several processes may share one directory.
    pub fn open(directory: &Path) -> Result<Self> {
        Self::open_in(directory).with_context(|| format!("cannot use the store in {directory:?}"))
    }

    pub fn file(&self) -> PathBuf {
        self.directory.join(FILE)
    }

    fn open_in(directory: &Path) -> Result<Self> {
        Root::private(directory)?.private_file(&RelPath::new(FILE)?)?;
        let directory = directory.canonicalize()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW;
        let db = Connection::open_with_flags(directory.join(FILE), flags)?;
        db.busy_timeout(Duration::from_secs(5))?;
        // With the default journal and `secure_delete`, what is deleted is in no file afterwards.
        db.execute_batch("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
        let store = Self { db: Mutex::new(db), directory };
        store.change(|db| {
            let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
            match (pragma("application_id")?, pragma("user_version")?) {
                (APPLICATION_ID, VERSION) => Ok(()),
                (APPLICATION_ID, other) => {
                    bail!("it has version {other}, and this program knows only version {VERSION}")
                }
                (0, 0) if pragma("schema_version")? == 0 => Ok(db.execute_batch(&format!(
                    "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; {}",
                    include_str!("schema.sql")
                ))?),
                _ => bail!("{FILE} is another program's"),
            }
        })?;
        Ok(store)
    }

    /// Runs `work` with the write lock held. Its changes are on disk when this returns, or undone.
    fn change<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut db = self.db.lock().unwrap_or_else(PoisonError::into_inner);
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = work(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let db = self.db.lock().unwrap_or_else(PoisonError::into_inner);
        db.prepare_cached(sql)?.query_and_then(values, read)?.collect()
    }
}

pub fn now() -> i64 {
    millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// At most half of `i64::MAX`, so that adding two cannot overflow.
fn millis(time: Duration) -> i64 {
    i64::try_from(time.as_millis()).unwrap_or(i64::MAX).min(i64::MAX / 2)
}
