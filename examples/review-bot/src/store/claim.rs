//! Handing out reviews. A claim takes an installation and then one of its reviews, so installations
//! take turns, and one with a long backlog makes no claim slower.

use std::time::Duration;

use anyhow::{Result, anyhow};
use fumehood::checkout::CommitId;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query};

use super::{Store, joined, millis};
use crate::github::PullId;
use crate::review::Reviewed;

/// A review, as it was when it was claimed.
pub struct Job {
    pub(super) id: i64,
    pub(super) lease: i64,
    pub(super) events: i64,
    pub pull: PullId,
    pub head: CommitId,
    /// The branch's name, if it is known.
    pub base: Option<String>,
    pub event_time: String,
    /// Counting this one.
    pub attempts: u32,
    pub agent_runs: u32,
    pub marker: String,
    /// Set if an earlier attempt got as far as to post.
    pub result: Option<Reviewed>,
}

impl Store {
    /// Of the installation whose turn it is, the review that has waited longest. Workers hold at most
    /// `cap` of an installation's, and one of a pull request's.
    pub async fn claim(&self, lease: Duration, cap: u32, now: i64) -> Result<Option<Job>> {
        loop {
            let mut db = self.begin().await?;
            let next = joined(&[
                "SELECT id, paused_until FROM installations WHERE due_at <= $1 ORDER BY due_at, id LIMIT 1",
                self.dialect.skip_locked,
            ]);
            let Some(row) = next.bind(now).fetch_optional(&mut *db).await? else {
                db.commit().await?;
                return Ok(None);
            };
            let (installation, paused_until): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
            let (mut taken, mut due_at) = (None, Some(paused_until));
            if paused_until <= now {
                if count_held(&mut db, installation, now).await? < i64::from(cap) {
                    taken = take(&mut db, installation, lease, now).await?;
                }
                due_at = match taken {
                    Some(_) => Some(now),
                    None => next_chance(&mut db, installation, now).await?,
                };
            }
            let reschedule = query("UPDATE installations SET due_at = $2 WHERE id = $1");
            reschedule.bind(installation).bind(due_at).execute(&mut *db).await?;
            db.commit().await?;
            if let Some(row) = taken {
                return job(&row).map(Some);
            }
        }
    }
}

/// It first ends the leases that have run out, so that none that is left uncounted can be renewed.
async fn count_held(db: &mut AnyConnection, installation: i64, now: i64) -> Result<i64> {
    let sql = "UPDATE reviews SET held = 0, status = CASE status WHEN 'running' THEN 'queued' ELSE status END
               WHERE installation = $1 AND held = 1 AND due_at <= $2";
    query(sql).bind(installation).bind(now).execute(&mut *db).await?;
    let sql = "SELECT count(*) FROM reviews WHERE installation = $1 AND held = 1";
    Ok(query(sql).bind(installation).fetch_one(db).await?.try_get(0)?)
}

async fn take(
    db: &mut AnyConnection,
    installation: i64,
    lease: Duration,
    now: i64,
) -> Result<Option<AnyRow>> {
    let sql = "
        UPDATE reviews
        SET status = 'running', held = 1, lease = lease + 1, attempts = attempts + 1, due_at = $3
        WHERE status = 'queued' AND id = (
            SELECT id FROM reviews AS it
            WHERE installation = $1 AND status = 'queued' AND due_at <= $2
              AND (SELECT max(held) FROM reviews WHERE repository_id = it.repository_id AND number = it.number) = 0
            ORDER BY due_at, id LIMIT 1)
        RETURNING *";
    let update = query(sql).bind(installation).bind(now).bind(now + millis(lease));
    Ok(update.fetch_all(db).await?.pop())
}

/// When a retry falls due or a lease runs out. Any other change wakes the installation.
async fn next_chance(db: &mut AnyConnection, installation: i64, now: i64) -> Result<Option<i64>> {
    let sql = "
        SELECT min(due_at) FROM (
            SELECT min(due_at) AS due_at FROM reviews WHERE installation = $1 AND status = 'queued' AND due_at > $2
            UNION ALL
            SELECT min(due_at) FROM reviews WHERE installation = $1 AND held = 1
        ) AS chances";
    Ok(query(sql).bind(installation).bind(now).fetch_one(db).await?.try_get(0)?)
}

fn job(row: &AnyRow) -> Result<Job> {
    let text = |column| row.try_get::<String, _>(column);
    let number = |column| row.try_get::<i64, _>(column);
    let result: Option<String> = row.try_get("result")?;
    Ok(Job {
        id: number("id")?,
        lease: number("lease")?,
        events: number("events")?,
        pull: PullId {
            installation: number("installation")?,
            repository_id: number("repository_id")?,
            repository: text("repository")?.try_into().map_err(|why| anyhow!("{why}"))?,
            number: number("number")?,
        },
        head: text("head")?.parse()?,
        base: Some(text("base")?).filter(|name| !name.is_empty()),
        event_time: text("event_time")?,
        attempts: number("attempts")?.try_into()?,
        agent_runs: number("agent_runs")?.try_into()?,
        marker: text("marker")?,
        result: result.as_deref().map(serde_json::from_str).transpose()?,
    })
}
