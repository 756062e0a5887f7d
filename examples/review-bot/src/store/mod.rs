//! The store, on SQLite or Postgres, with one set of queries.
//!
//! Every method that depends on the time takes it as an argument. Callers get it from [`Store::now`],
//! so that workers on different machines share one clock.

mod claim;
mod deliveries;
mod lease;
mod postgres;
mod records;
mod sqlite;
#[cfg(test)]
pub mod tests;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::any::AnyArguments;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Row, Transaction, query};
use tokio::time::{Instant, sleep, timeout_at};

pub use self::claim::Job;
pub use self::deliveries::Event;
pub use self::lease::{End, LeaseLost};
use crate::log_line;
use crate::secrets::{DATABASE_URL, variable};

pub const DAY: i64 = 24 * 3600 * 1000;
const RETRY_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[group(id = "store")]
pub struct Args {
    /// A private directory for checkouts and the SQLite database; it is made if absent. With a
    /// postgres:// URL in REVIEW_BOT_DATABASE_URL, that database is used and this is optional
    #[arg(long, value_name = "DIR", env = "REVIEW_BOT_STATE")]
    pub state: Option<PathBuf>,
}

/// Make or upgrade the database's tables
///
/// On Postgres, run this with a set-up account's URL in REVIEW_BOT_DATABASE_URL. On SQLite, every
/// command does it by itself.
#[derive(clap::Args)]
pub struct MigrateArgs {
    #[command(flatten)]
    store: Args,
    /// The Postgres role that the other commands will use; it gets rows to read and write, and no more
    #[arg(long, value_name = "NAME", default_value = "review_bot")]
    role: String,
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    dialect: &'static Dialect,
    /// SQLite's.
    pub file: Option<PathBuf>,
}

/// All the SQL that the two databases do not share, but for their schemas.
struct Dialect {
    begin: &'static str,
    /// Ends a `SELECT` that locks its row, and passes over rows that others have locked.
    skip_locked: &'static str,
    /// A table whose `value` is each item of the JSON array in `$1`.
    json_items: &'static str,
    /// Selects the milliseconds since 1970.
    now: &'static str,
}

type Query = sqlx::query::Query<'static, Any, AnyArguments>;

pub async fn migrate(args: MigrateArgs) -> Result<()> {
    match variable(DATABASE_URL) {
        Some(url) => postgres::migrate(&url, &args.role).await?,
        None => drop(args.store.open().await?),
    }
    log_line("the database is ready");
    Ok(())
}

impl Args {
    pub async fn open(&self) -> Result<Store> {
        if let Some(url) = variable(DATABASE_URL) {
            return postgres::open(&url).await;
        }
        let directory = self.state.as_ref().with_context(|| {
            format!("name a directory for SQLite with --state, or set {DATABASE_URL} for Postgres")
        })?;
        sqlite::open(directory).await
    }
}

impl Store {
    pub async fn now(&self) -> Result<i64> {
        Ok(query(self.dialect.now).fetch_one(&self.pool).await?.try_get(0)?)
    }

    /// Runs `work` at the database's time, and again after each failure until `patience` is over, so
    /// that a restart of the database loses nothing. A commit can succeed and seem to fail, so
    /// `work` must be safe to repeat.
    pub async fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        patience: Duration,
        work: impl Fn(i64) -> F,
    ) -> Result<T> {
        let deadline = Instant::now() + patience;
        loop {
            let attempt = timeout_at(deadline, async { work(self.now().await?).await }).await;
            match attempt.context("the database did not answer")? {
                Err(error)
                    if !error.is::<LeaseLost>() && Instant::now() + RETRY_EVERY < deadline =>
                {
                    sleep(RETRY_EVERY).await;
                }
                done => return done,
            }
        }
    }

    async fn begin(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.pool.begin_with(self.dialect.begin).await?)
    }
}

/// Has the next claim look at an installation, and locks its row until the commit. Whatever changes
/// which of its reviews can start does this first: the lock is what makes the cap exact.
async fn wake(db: &mut AnyConnection, installation: i64, now: i64) -> Result<()> {
    let sql = "UPDATE installations SET due_at = CASE WHEN due_at < $2 THEN due_at ELSE $2 END
               WHERE id = $1";
    query(sql).bind(installation).bind(now).execute(db).await?;
    Ok(())
}

/// A query of constant parts. Any other text has to be bound.
fn joined(parts: &[&'static str]) -> Query {
    query(AssertSqlSafe(parts.join(" ")))
}

/// At most half of `i64::MAX`, so that adding two cannot overflow.
fn millis(time: Duration) -> i64 {
    i64::try_from(time.as_millis()).unwrap_or(i64::MAX).min(i64::MAX / 2)
}
