//! What is kept for the API and the digest, and for how long.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde_json::{Value, json};

use super::{DAY, Store};
use crate::review::{Package, Reviewed};

const PAGE_SIZE: i64 = 50;

impl Store {
    /// Forgets deliveries after 7 days, and finished reviews and package lists after 30.
    pub fn expire(&self, now: i64) -> Result<()> {
        self.change(|db| {
            db.execute("DELETE FROM deliveries WHERE received_at < ?1", [now - 7 * DAY])?;
            db.execute("DELETE FROM packages WHERE changed_at < ?1", [now - 30 * DAY])?;
            let sql =
                "DELETE FROM reviews WHERE changed_at < ?1 AND status NOT IN ('queued', 'running')";
            db.execute(sql, [now - 30 * DAY])?;
            Ok(())
        })
    }

    /// The latest reviews with an id below `before`, of these installations and repositories.
    pub fn reviews(&self, visible: &[(i64, i64)], before: i64) -> Result<Vec<Value>> {
        let sql = "SELECT * FROM reviews WHERE id < ?2
                       AND (installation, repository_id) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?1))
                   ORDER BY id DESC LIMIT ?3";
        self.rows(sql, (serde_json::to_string(visible)?, before, PAGE_SIZE), |row| {
            let text = |column| row.get::<_, Option<String>>(column);
            let number = |column| row.get::<_, i64>(column);
            let result =
                text("result")?.as_deref().map(serde_json::from_str::<Reviewed>).transpose()?;
            let draft = result.map(|result| result.draft);
            let changed =
                SystemTime::UNIX_EPOCH + Duration::from_millis(number("changed_at")?.try_into()?);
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
        })
    }

    pub fn set_digest_url(&self, installation: i64, sealed: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO installations (id, sealed_digest_url) VALUES (?1, ?2)
                   ON CONFLICT DO UPDATE SET sealed_digest_url = ?2";
        self.change(|db| Ok(db.execute(sql, (installation, sealed)).map(drop)?))
    }

    /// Each installation that has asked for a digest and had none since `since`, and its sealed URL.
    pub fn digests_due(&self, since: i64) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT id, sealed_digest_url FROM installations
                   WHERE sealed_digest_url IS NOT NULL AND digest_sent_at <= ?1 ORDER BY id";
        self.rows(sql, [since], |row| Ok(row.try_into()?))
    }

    pub fn digest_sent(&self, installation: i64, now: i64) -> Result<()> {
        let sql = "UPDATE installations SET digest_sent_at = ?2 WHERE id = ?1";
        self.change(|db| Ok(db.execute(sql, (installation, now)).map(drop)?))
    }

    /// Each repository's name and packages.
    pub fn packages(&self, installation: i64) -> Result<Vec<(String, Vec<Package>)>> {
        let sql = "SELECT repository, packages FROM packages WHERE installation = ?1 ORDER BY 1";
        self.rows(sql, [installation], |row| {
            Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?)?))
        })
    }
}
