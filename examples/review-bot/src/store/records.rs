//! What is kept for later reviews, the API and the digest, and for how long.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde_json::{Value, json};
use sqlx::any::AnyRow;
use sqlx::{Row, query};

use super::{DAY, Store, joined};
use crate::github::PullId;
use crate::review::{Package, Reviewed};

const PAGE_SIZE: i64 = 50;

pub struct Earlier {
    /// Set unless GitHub said that it had the review.
    pub unconfirmed_marker: Option<String>,
    pub fingerprints: Vec<String>,
}

impl Store {
    /// Forgets deliveries after 7 days, and finished reviews and package lists after 30.
    pub async fn expire(&self, now: i64) -> Result<()> {
        for (sql, days) in [
            ("DELETE FROM deliveries WHERE received_at < $1", 7),
            ("DELETE FROM packages WHERE changed_at < $1", 30),
            (
                "DELETE FROM reviews WHERE changed_at < $1 AND status NOT IN ('queued', 'running')",
                30,
            ),
        ] {
            query(sql).bind(now - days * DAY).execute(&self.pool).await?;
        }
        Ok(())
    }

    /// The reviews of a pull request that got as far as to be posted.
    pub async fn earlier(&self, pull: &PullId) -> Result<Vec<Earlier>> {
        let sql = "SELECT CASE WHEN status <> 'completed' THEN marker END, result FROM reviews
                   WHERE repository_id = $1 AND number = $2 AND result IS NOT NULL";
        let rows =
            query(sql).bind(pull.repository_id).bind(pull.number).fetch_all(&self.pool).await?;
        let earlier = |row: &AnyRow| {
            let Reviewed { fingerprints, .. } = serde_json::from_str(row.try_get(1)?)?;
            Ok(Earlier { unconfirmed_marker: row.try_get(0)?, fingerprints })
        };
        rows.iter().map(earlier).collect()
    }

    /// The latest reviews with an id below `before`, of these installations and repositories.
    pub async fn reviews(&self, visible: &[(i64, i64)], before: i64) -> Result<Vec<Value>> {
        let select = joined(&[
            "SELECT * FROM reviews WHERE id < $2 AND (installation, repository_id) IN
                 (SELECT CAST(value ->> 0 AS BIGINT), CAST(value ->> 1 AS BIGINT) FROM",
            self.dialect.json_items,
            ") ORDER BY id DESC LIMIT $3",
        ]);
        let select = select.bind(serde_json::to_string(visible)?).bind(before).bind(PAGE_SIZE);
        select.fetch_all(&self.pool).await?.iter().map(record).collect()
    }

    pub async fn set_digest_url(&self, installation: i64, sealed: Option<String>) -> Result<()> {
        let sql = "INSERT INTO installations (id, sealed_digest_url) VALUES ($1, $2)
                   ON CONFLICT (id) DO UPDATE SET sealed_digest_url = $2";
        query(sql).bind(installation).bind(sealed).execute(&self.pool).await?;
        Ok(())
    }

    /// Each installation that has asked for a digest and had none since `since`, and its sealed URL.
    pub async fn digests_due(&self, since: i64) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT id, sealed_digest_url FROM installations
                   WHERE sealed_digest_url IS NOT NULL AND digest_sent_at <= $1 ORDER BY id";
        Ok(sqlx::query_as(sql).bind(since).fetch_all(&self.pool).await?)
    }

    pub async fn digest_sent(&self, installation: i64, now: i64) -> Result<()> {
        let sql = "UPDATE installations SET digest_sent_at = $2 WHERE id = $1";
        query(sql).bind(installation).bind(now).execute(&self.pool).await?;
        Ok(())
    }

    /// Each repository's name and packages.
    pub async fn packages(&self, installation: i64) -> Result<Vec<(String, Vec<Package>)>> {
        let sql = "SELECT repository, packages FROM packages WHERE installation = $1 ORDER BY 1";
        let rows = query(sql).bind(installation).fetch_all(&self.pool).await?;
        rows.iter()
            .map(|row| Ok((row.try_get(0)?, serde_json::from_str(row.try_get(1)?)?)))
            .collect()
    }
}

fn record(row: &AnyRow) -> Result<Value> {
    let text = |column| row.try_get::<Option<String>, _>(column);
    let number = |column| row.try_get::<i64, _>(column);
    let result = text("result")?.as_deref().map(serde_json::from_str::<Reviewed>).transpose()?;
    let draft = result.map(|result| result.draft);
    let changed = SystemTime::UNIX_EPOCH + Duration::from_millis(number("changed_at")?.try_into()?);
    Ok(json!({
        "id": number("id")?,
        "installation": number("installation")?,
        "repository": text("repository")?,
        "number": number("number")?,
        "head": text("head")?,
        "status": text("status")?,
        "changed_at": humantime::format_rfc3339_seconds(changed).to_string(),
        "error": text("error")?,
        "body": draft.as_ref().map(|draft| &draft.body),
        "findings": draft.as_ref().map_or(&[][..], |draft| &draft.findings),
    }))
}
