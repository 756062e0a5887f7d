//! Setting up and opening a Postgres store. No error quotes the URL.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sqlx::any::{AnyPoolOptions, install_default_drivers};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row, query};
use tokio::time::timeout;
use url::Url;

use super::{Dialect, Store};
use crate::secrets::DATABASE_URL;

const VERSION: i64 = 1;
const MAX_CONNECTIONS: u32 = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const USE_SCHEMA: &str = "SET search_path = review_bot";

static DIALECT: Dialect = Dialect {
    // A statement must see what was committed before its installation was locked, and a process that
    // stalls must not keep that lock.
    begin: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'",
    skip_locked: "FOR UPDATE SKIP LOCKED",
    json_items: "json_array_elements(CAST($1 AS json))",
    now: "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
};

/// What is too much for the role `$1`, in itself or in any role that it can become.
const EXCESS: &str = "
    SELECT CAST(rolname AS text), excess FROM pg_roles AS it, LATERAL (VALUES
        (1, rolsuper, 'is a superuser'),
        (2, rolcreaterole, 'can create roles'),
        (3, rolcreatedb, 'can create databases'),
        (4, rolbypassrls, 'bypasses row security'),
        (5, rolreplication, 'can replicate the server'),
        (6, rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'),
            'reaches the files of the server'),
        (7, it.oid = (SELECT datdba FROM pg_database WHERE datname = current_database()),
            'owns the database'),
        (8, it.oid = (SELECT nspowner FROM pg_namespace WHERE nspname = 'review_bot'),
            'owns the schema'),
        (9, it.oid IN (SELECT relowner FROM pg_class WHERE relnamespace = to_regnamespace('review_bot')),
            'owns a table of the schema'),
        (10, has_schema_privilege(it.oid, to_regnamespace('review_bot'), 'CREATE'),
            'can create tables in the schema')
    ) AS checks (rank, applies, excess)
    WHERE applies AND pg_has_role(CAST($1 AS name), it.oid, 'MEMBER')
    ORDER BY rolname <> $1, rank LIMIT 1";

/// Refuses a role that could do more than read and write the bot's rows.
pub async fn open(url: &str) -> Result<Store> {
    let mut db = connect(url).await?;
    let role = query("SELECT CAST(session_user AS text)").fetch_one(&mut db).await?;
    let role: String = role.try_get(0)?;
    require_restricted(&mut db, &role).await?;
    let advice = || format!("run `review-bot migrate --role {role}` with a set-up account");
    let version = match version(&mut db).await {
        Err(error) if error.is::<sqlx::Error>() => return Err(error.context(advice())),
        version => version?,
    };
    ensure!(version.is_some(), "the database has no tables yet; {}", advice());
    db.close().await?;

    let pool = AnyPoolOptions::new().max_connections(MAX_CONNECTIONS);
    let pool = pool
        .acquire_timeout(CONNECT_TIMEOUT)
        .after_connect(|db, _| Box::pin(async move { db.execute(USE_SCHEMA).await.map(drop) }));
    Ok(Store { pool: pool.connect_lazy(url)?, dialect: &DIALECT, file: None })
}

/// Makes the schema if it is absent, and lets `role` use it; both or neither.
pub async fn migrate(url: &str, role: &str) -> Result<()> {
    let mut connection = connect(url).await?;
    let mut db = connection.begin_with(DIALECT.begin).await?;
    // Another run may be under way. The number is "RBOT".
    db.execute("SELECT pg_advisory_xact_lock(1380077396)").await?;
    let sql = "SELECT quote_ident(rolname) FROM pg_roles WHERE rolname = $1";
    let Some(quoted) = query(sql).bind(role).fetch_optional(&mut *db).await? else {
        bail!(
            "there is no role {role:?}; make it with CREATE ROLE and LOGIN, or name another with --role"
        );
    };
    let quoted: String = quoted.try_get(0)?;
    if version(&mut db).await?.is_none() {
        // Even with IF NOT EXISTS, this would need a right that the owner of a ready-made schema may lack.
        let sql = "SELECT 1 FROM pg_namespace WHERE nspname = 'review_bot'";
        if query(sql).fetch_optional(&mut *db).await?.is_none() {
            db.execute("CREATE SCHEMA review_bot").await.context("cannot make the schema")?;
        }
        db.execute(include_str!("postgres.sql")).await.context("cannot make the tables")?;
    }
    require_restricted(&mut db, role).await?;
    // To anyone else, GRANT gives only a warning.
    let sql = "SELECT 1 FROM pg_class WHERE oid = to_regclass('reviews') AND pg_has_role(relowner, 'USAGE')";
    let is_owner = query(sql).fetch_optional(&mut *db).await?.is_some();
    ensure!(is_owner, "`migrate` needs the set-up account, which owns the tables");
    let grants = format!(
        "GRANT USAGE ON SCHEMA review_bot TO {quoted};
         GRANT SELECT ON format TO {quoted};
         GRANT SELECT, INSERT, UPDATE, DELETE ON deliveries, installations, reviews, packages TO {quoted}"
    );
    db.execute(AssertSqlSafe(grants)).await?;
    db.commit().await?;
    Ok(connection.close().await?)
}

/// Apart from the pool, which would report a refused connection as a timeout.
async fn connect(url: &str) -> Result<AnyConnection> {
    // A `/`, `?` or `#` in a password ends the host early, and the rest would be sent as a name.
    let is_sound = Url::parse(url).is_ok_and(|url| {
        matches!(url.scheme(), "postgres" | "postgresql")
            && !url[url::Position::BeforePath..].contains('@')
    });
    ensure!(
        is_sound,
        "{DATABASE_URL} must be postgres://ROLE:PASSWORD@HOST/DATABASE, with any of @ / ? # % in a part percent-encoded"
    );
    install_default_drivers();
    let connected = timeout(CONNECT_TIMEOUT, AnyConnection::connect(url)).await;
    let mut db = (connected.context("Postgres did not answer in 10 s")?)
        // The library's message holds its cause already.
        .map_err(|error| anyhow::anyhow!("cannot connect to Postgres: {error}"))?;
    db.execute(USE_SCHEMA).await?;
    Ok(db)
}

async fn require_restricted(db: &mut AnyConnection, role: &str) -> Result<()> {
    let Some(row) = query(EXCESS).bind(role).fetch_optional(db).await? else { return Ok(()) };
    let (holder, excess): (String, String) = (row.try_get(0)?, row.try_get(1)?);
    let through =
        if holder == role { String::new() } else { format!("can become {holder:?}, which ") };
    bail!(
        "the role {role:?} {through}{excess}; the bot needs a role with only LOGIN, and what `review-bot migrate --role` grants it"
    )
}

/// None before the first migration. One that this program does not know is an error.
async fn version(db: &mut AnyConnection) -> Result<Option<i64>> {
    let sql = "SELECT 1 FROM pg_tables WHERE schemaname = 'review_bot' AND tablename = 'format'";
    if query(sql).fetch_optional(&mut *db).await?.is_none() {
        return Ok(None);
    }
    let row = query("SELECT version FROM review_bot.format").fetch_one(db).await?;
    let version: i64 = row.try_get(0)?;
    ensure!(
        version == VERSION,
        "the database has version {version}, and this program knows only version {VERSION}"
    );
    Ok(Some(version))
}
