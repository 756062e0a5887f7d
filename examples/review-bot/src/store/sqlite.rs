//! Opening and upgrading a SQLite store. Several processes may share one directory.

use std::path::Path;

use anyhow::{Context, Result, bail};
use fumehood::contain::{RelPath, Root};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::{AnyPoolOptions, install_default_drivers};
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row, query};

use super::{Dialect, Store};

const FILE: &str = "store.db";
const APPLICATION_ID: i64 = 0x5242_4f54; // "RBOT"
/// Each takes a store from the version that is its index to the next.
const MIGRATIONS: &[&str] = &[include_str!("sqlite-1.sql"), include_str!("sqlite-2.sql")];

static DIALECT: Dialect = Dialect {
    // This takes the one write lock, so no row needs its own.
    begin: "BEGIN IMMEDIATE",
    skip_locked: "",
    json_items: "json_each($1)",
    now: "SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER)",
};

pub async fn open(directory: &Path) -> Result<Store> {
    open_in(directory).await.with_context(|| format!("cannot use the store in {directory:?}"))
}

async fn open_in(directory: &Path) -> Result<Store> {
    Root::private(directory)?.private_file(&RelPath::new(FILE)?)?;
    let file = directory.canonicalize()?.join(FILE);
    let path =
        utf8_percent_encode(file.to_str().context("its name is not UTF-8")?, NON_ALPHANUMERIC);
    install_default_drivers();
    let pool = AnyPoolOptions::new().max_connections(1).after_connect(|db, _| {
        // With the default journal and this, what is deleted is in no file afterwards.
        Box::pin(async move { db.execute("PRAGMA secure_delete = ON").await.map(drop) })
    });
    let pool = pool.connect(&format!("sqlite:{path}")).await?;
    let store = Store { pool, dialect: &DIALECT, file: Some(file) };
    let mut db = store.begin().await?;
    upgrade(&mut db).await?;
    db.commit().await?;
    Ok(store)
}

async fn upgrade(db: &mut AnyConnection) -> Result<()> {
    let sql = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version";
    let row = query(sql).fetch_one(&mut *db).await?;
    let (version, latest) = (usize::try_from(row.try_get::<i64, _>(1)?)?, MIGRATIONS.len());
    match (row.try_get::<i64, _>(0)?, version, row.try_get::<i64, _>(2)?) {
        (APPLICATION_ID, ..) if version == latest => return Ok(()),
        (APPLICATION_ID, ..) if version > latest => {
            bail!("it has version {version}, and this program knows only those up to {latest}")
        }
        (APPLICATION_ID, ..) | (0, 0, 0) => {}
        _ => bail!("{FILE} is another program's"),
    }
    for migration in &MIGRATIONS[version..] {
        db.execute(*migration).await?;
    }
    let mark = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {latest}");
    db.execute(AssertSqlSafe(mark)).await?;
    Ok(())
}
