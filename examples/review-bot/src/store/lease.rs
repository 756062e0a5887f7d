//! What a worker can do with a review that it has claimed. A dead worker's lease runs out, and another
//! then takes the review.

use std::time::Duration;

use anyhow::{Result, ensure};
use sqlx::{AnyConnection, Row, query};

use super::{Job, Query, Store, joined, millis, wake};
use crate::github::PullId;
use crate::review::Reviewed;

pub enum End {
    Posted,
    /// What was posted only says why there is no review.
    Noticed,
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

const IS_OWN: &str = "WHERE id = $1 AND lease = $2 AND status = 'running'";

impl Store {
    /// Like [`Self::renew`], but it writes nothing.
    pub async fn check(&self, job: &Job) -> Result<()> {
        let select = joined(&["SELECT id FROM reviews", IS_OWN]).bind(job.id).bind(job.lease);
        ensure!(select.fetch_optional(&self.pool).await?.is_some(), LeaseLost);
        Ok(())
    }

    /// It never shortens a lease, which a renewal that was held up on its way could do.
    pub async fn renew(&self, job: &Job, lease: Duration, now: i64) -> Result<()> {
        let change = update(job, &["due_at = CASE WHEN due_at > $3 THEN due_at ELSE $3 END"]);
        apply(&mut *self.pool.acquire().await?, change.bind(now + millis(lease))).await
    }

    /// Counted beforehand, so that a pull request that crashes the bot cannot do so for ever.
    pub async fn count_agent_run(&self, job: &Job) -> Result<()> {
        let change = update(job, &["agent_runs = $3"]).bind(i64::from(job.agent_runs) + 1);
        apply(&mut *self.pool.acquire().await?, change).await
    }

    /// Saves what is about to be posted.
    pub async fn save(&self, job: &Job, result: &Reviewed, now: i64) -> Result<()> {
        let PullId { installation, repository_id, repository, .. } = &job.pull;
        let change =
            update(job, &["result = $3, attempts = 1"]).bind(serde_json::to_string(result)?);
        let mut db = self.begin().await?;
        // The foreign key would lock the installation after the review, where all else does so before.
        wake(&mut db, *installation, now).await?;
        apply(&mut db, change).await?;
        if let Some(packages) = &result.packages {
            let sql = "INSERT INTO packages VALUES ($1, $2, $3, $4, $5) ON CONFLICT (repository_id)
                       DO UPDATE SET installation = $2, repository = $3, packages = $4, changed_at = $5";
            let insert =
                query(sql).bind(*repository_id).bind(*installation).bind(repository.as_str());
            insert.bind(serde_json::to_string(packages)?).bind(now).execute(&mut *db).await?;
        }
        Ok(db.commit().await?)
    }

    /// What is left of the pause that a rate limit gave the job's installation.
    pub async fn pause(&self, job: &Job, now: i64) -> Result<Option<Duration>> {
        let sql = "SELECT paused_until - $2 FROM installations WHERE id = $1 AND paused_until > $2";
        let select = query(sql).bind(job.pull.installation).bind(now);
        let Some(row) = select.fetch_optional(&self.pool).await? else { return Ok(None) };
        Ok(Some(Duration::from_millis(row.try_get::<i64, _>(0)?.try_into()?)))
    }

    pub async fn finish(&self, job: &Job, end: &End, now: i64) -> Result<()> {
        let ending = |changes| update(job, &["held = 0, changed_at = $3,", changes]).bind(now);
        let change = match end {
            End::Posted => ending("status = 'completed', error = NULL"),
            End::Noticed => ending("status = 'failed'"),
            // A newer event may have removed the reason for skipping it.
            End::Skipped(why) => ending(
                "status = CASE events WHEN $4 THEN 'skipped' ELSE 'queued' END, error = $5, due_at = $3",
            )
            .bind(job.events)
            .bind(*why),
            End::Failed(error) => ending("status = 'failed', error = $4").bind(error.as_str()),
            End::Retry(error, wait) => ending("status = 'queued', error = $4, due_at = $5")
                .bind(error.as_str())
                .bind(now + millis(*wait)),
            End::RateLimited(_) => ending("status = 'queued', attempts = attempts - 1, due_at = $3"),
            // A post may be on its way, and must be stored before the next worker looks for its marker.
            End::Released => ending(
                "status = 'queued', attempts = attempts - 1, agent_runs = $4,
                 due_at = CASE WHEN result IS NULL THEN $3 ELSE due_at END",
            )
            .bind(i64::from(job.agent_runs)),
        };
        let mut db = self.begin().await?;
        wake(&mut db, job.pull.installation, now).await?;
        apply(&mut db, change).await?;
        if let End::RateLimited(wait) = end {
            let sql =
                "UPDATE installations SET paused_until = $2 WHERE id = $1 AND paused_until < $2";
            query(sql)
                .bind(job.pull.installation)
                .bind(now + millis(*wait))
                .execute(&mut *db)
                .await?;
        }
        Ok(db.commit().await?)
    }

    /// Says that the worker of a cancelled review has stopped, so that another can take its place.
    pub async fn let_go(&self, job: &Job, now: i64) -> Result<()> {
        let mut db = self.begin().await?;
        wake(&mut db, job.pull.installation, now).await?;
        let sql =
            "UPDATE reviews SET held = 0 WHERE id = $1 AND lease = $2 AND status <> 'running'";
        query(sql).bind(job.id).bind(job.lease).execute(&mut *db).await?;
        Ok(db.commit().await?)
    }
}

/// Changes a review if it is still this job's. Further values are numbered from 3.
fn update(job: &Job, changes: &[&'static str]) -> Query {
    joined(&[&["UPDATE reviews SET"], changes, &[IS_OWN]].concat()).bind(job.id).bind(job.lease)
}

async fn apply(db: &mut AnyConnection, update: Query) -> Result<()> {
    ensure!(update.execute(db).await?.rows_affected() == 1, LeaseLost);
    Ok(())
}
