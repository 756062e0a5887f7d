//! Leases on reviews. A dead worker's lease expires, and another then takes the review.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use fumehood::checkout::CommitId;
use rusqlite::{Connection, Row, ToSql};

use super::{Store, millis};
use crate::github::PullId;
use crate::review::Reviewed;

/// A review, as it was when it was claimed.
pub struct Job {
    id: i64,
    lease: i64,
    events: i64,
    pub pull: PullId,
    pub head: CommitId,
    pub event_time: String,
    /// Counting this one.
    pub attempts: u32,
    pub agent_runs: u32,
    pub marker: String,
    /// Set if an earlier attempt got as far as to post.
    pub result: Option<Reviewed>,
}

pub struct Earlier {
    /// Set unless GitHub said that it had the review.
    pub unconfirmed_marker: Option<String>,
    pub fingerprints: Vec<String>,
}

pub enum End {
    /// It is `failed` all the same if what was posted is a notice.
    Posted,
    Skipped(&'static str),
    Failed(String),
    Retry(String, Duration),
    /// No attempt is used up, and the whole installation waits.
    RateLimited(Duration),
    /// The bot is stopping.
    Released,
}

/// The review was cancelled or deleted, or another worker has it.
#[derive(Debug, thiserror::Error)]
#[error("the review is no longer this worker's")]
pub struct LeaseLost;

impl Store {
    /// The review that has waited longest, of those whose pull request has none running and whose
    /// installation has fewer than `cap`.
    pub fn claim(&self, lease: Duration, cap: u32, now: i64) -> Result<Option<Job>> {
        self.change(|db| {
            let mut statement = db.prepare_cached(
                "WITH busy AS (SELECT * FROM reviews WHERE status IN ('queued', 'running')
                                   AND status = 'running' AND due_at > ?1)
                 UPDATE reviews
                 SET status = 'running', lease = lease + 1, attempts = attempts + 1, due_at = ?1 + ?2
                 WHERE id = (
                     SELECT id FROM reviews AS it
                     WHERE status IN ('queued', 'running') AND due_at <= ?1
                       AND (SELECT paused_until FROM installations WHERE id = it.installation) <= ?1
                       AND (SELECT count(*) FROM busy WHERE installation = it.installation) < ?3
                       AND (repository_id, number) NOT IN (SELECT repository_id, number FROM busy)
                     ORDER BY due_at, id LIMIT 1)
                 RETURNING *",
            )?;
            statement.query_and_then((now, millis(lease), cap), job)?.next().transpose()
        })
    }

    pub fn renew(&self, job: &Job, lease: Duration, now: i64) -> Result<()> {
        self.change(|db| update(db, job, "due_at = ?3", &[&(now + millis(lease))]))
    }

    /// Counted beforehand, so that a pull request that crashes the bot cannot do so for ever.
    pub fn count_agent_run(&self, job: &Job) -> Result<()> {
        self.change(|db| update(db, job, "agent_runs = agent_runs + 1", &[]))
    }

    /// Saves what is about to be posted.
    pub fn save(&self, job: &Job, result: &Reviewed, now: i64) -> Result<()> {
        self.change(|db| {
            let json = serde_json::to_string(result)?;
            update(db, job, "result = ?3, attempts = 1", &[&json])?;
            if let Some(packages) = &result.packages {
                let PullId { installation, repository_id, repository, .. } = &job.pull;
                db.execute(
                    "INSERT OR REPLACE INTO packages VALUES (?1, ?2, ?3, ?4, ?5)",
                    (
                        repository_id,
                        installation,
                        repository.as_str(),
                        serde_json::to_string(packages)?,
                        now,
                    ),
                )?;
            }
            Ok(())
        })
    }

    pub fn finish(&self, job: &Job, end: &End, now: i64) -> Result<()> {
        let after = |wait: &Duration| now + millis(*wait);
        self.change(|db| {
            // A post may be on its way, and must be stored before the next worker looks for its marker.
            let keeps_lease = matches!(end, End::Released);
            let changes = "changed_at = ?3, due_at = iif(?4 AND result IS NOT NULL, due_at, ?3)";
            update(db, job, changes, &[&now, &keeps_lease])?;
            match end {
                End::Posted => update(
                    db,
                    job,
                    "status = iif(result ->> 'is_notice', 'failed', 'completed'),
                     error = iif(result ->> 'is_notice', error, NULL)",
                    &[],
                ),
                // A newer event may have removed the reason for skipping it.
                End::Skipped(why) => update(
                    db,
                    job,
                    "status = iif(events = ?3, 'skipped', 'queued'), error = ?4",
                    &[&job.events, why],
                ),
                End::Failed(error) => update(db, job, "status = 'failed', error = ?3", &[error]),
                End::Retry(error, wait) => {
                    update(db, job, "status = 'queued', error = ?3, due_at = ?4", &[error, &after(wait)])
                }
                End::RateLimited(wait) => {
                    let sql = "UPDATE installations SET paused_until = max(paused_until, ?2) WHERE id = ?1";
                    db.execute(sql, (job.pull.installation, after(wait)))?;
                    update(db, job, "status = 'queued', attempts = attempts - 1", &[])
                }
                End::Released => {
                    let undone = "status = 'queued', attempts = attempts - 1, agent_runs = ?3";
                    update(db, job, undone, &[&job.agent_runs])
                }
            }
        })
    }

    /// The reviews of a pull request that got as far as to be posted.
    pub fn earlier(&self, pull: &PullId) -> Result<Vec<Earlier>> {
        let sql = "SELECT iif(status = 'completed', NULL, marker), result -> 'fingerprints'
                   FROM reviews WHERE repository_id = ?1 AND number = ?2 AND result IS NOT NULL";
        self.rows(sql, (pull.repository_id, pull.number), |row| {
            let fingerprints = serde_json::from_str(&row.get::<_, String>(1)?)?;
            Ok(Earlier { unconfirmed_marker: row.get(0)?, fingerprints })
        })
    }
}

/// Changes a review that is still this job's. `values` are numbered from 3.
fn update(db: &Connection, job: &Job, changes: &str, values: &[&dyn ToSql]) -> Result<()> {
    let sql =
        format!("UPDATE reviews SET {changes} WHERE id = ?1 AND lease = ?2 AND status = 'running'");
    let values = [&[&job.id as &dyn ToSql, &job.lease], values].concat();
    ensure!(db.prepare_cached(&sql)?.execute(&*values)? == 1, LeaseLost);
    Ok(())
}

fn job(row: &Row<'_>) -> Result<Job> {
    let result: Option<String> = row.get("result")?;
    Ok(Job {
        id: row.get("id")?,
        lease: row.get("lease")?,
        events: row.get("events")?,
        pull: PullId {
            installation: row.get("installation")?,
            repository_id: row.get("repository_id")?,
            repository: row
                .get::<_, String>("repository")?
                .try_into()
                .map_err(|why| anyhow!("{why}"))?,
            number: row.get("number")?,
        },
        head: row.get::<_, String>("head")?.parse()?,
        event_time: row.get("event_time")?,
        attempts: row.get("attempts")?,
        agent_runs: row.get("agent_runs")?,
        marker: row.get("marker")?,
        result: result.as_deref().map(serde_json::from_str).transpose()?,
    })
}
