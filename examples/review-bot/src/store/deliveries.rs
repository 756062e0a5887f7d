//! What webhooks change. They can arrive twice, late, or out of order.

use anyhow::Result;
use fumehood::checkout::CommitId;
use fumehood::gate::Token;
use sqlx::{AnyConnection, query};

use super::{Store, joined, wake};
use crate::github::PullId;

/// `time` is the pull request's `updated_at`, whose text sorts by time.
pub enum Event {
    /// `former_base` is the base branch before this event: the same one, unless the event changed it.
    Queue {
        pull: PullId,
        head: CommitId,
        base: String,
        former_base: String,
        time: String,
    },
    Cancel {
        pull: PullId,
        time: String,
    },
    Uninstall {
        installation: i64,
    },
    RemoveRepositories {
        installation: i64,
        ids: Vec<i64>,
    },
}

impl Store {
    /// Records a delivery and acts on it, both or neither. It is false for one that was seen before.
    pub async fn deliver(
        &self,
        id: &str,
        body_sha256: &[u8],
        event: &Event,
        now: i64,
    ) -> Result<bool> {
        let record = query("INSERT INTO deliveries VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        let record = record.bind(id).bind(body_sha256).bind(now);
        let mut db = self.begin().await?;
        let is_new = record.execute(&mut *db).await?.rows_affected() == 1;
        if is_new {
            self.apply(&mut db, event, now).await?;
        }
        db.commit().await?;
        Ok(is_new)
    }

    async fn apply(&self, db: &mut AnyConnection, event: &Event, now: i64) -> Result<()> {
        match event {
            Event::Queue { pull, head, base, former_base, time } => {
                let sql = "INSERT INTO installations (id) VALUES ($1) ON CONFLICT DO NOTHING";
                query(sql).bind(pull.installation).execute(&mut *db).await?;
                wake(db, pull.installation, now).await?;
                learn_base(db, pull, head, former_base).await?;
                queue(db, pull, head, base, time, now).await?;
                // This commit's own row is no older than `time`, so only those that it replaces go.
                cancel(db, pull, time, now).await?;
            }
            Event::Cancel { pull, time } => {
                wake(db, pull.installation, now).await?;
                cancel(db, pull, time, now).await?;
            }
            Event::Uninstall { installation } => {
                query("DELETE FROM installations WHERE id = $1")
                    .bind(*installation)
                    .execute(db)
                    .await?;
            }
            Event::RemoveRepositories { installation, ids } => {
                wake(db, *installation, now).await?;
                let ids = serde_json::to_string(&Vec::from_iter(ids.iter().map(|id| [id])))?;
                for table in ["reviews", "packages"] {
                    let delete = joined(&[
                        "DELETE FROM",
                        table,
                        "WHERE installation = $2 AND repository_id IN (SELECT CAST(value ->> 0 AS BIGINT) FROM",
                        self.dialect.json_items,
                        ")",
                    ]);
                    delete.bind(&*ids).bind(*installation).execute(&mut *db).await?;
                }
            }
        }
        Ok(())
    }
}

/// Version 1 of the SQLite store kept no base. Without this, such a head would be reviewed again.
async fn learn_base(
    db: &mut AnyConnection,
    pull: &PullId,
    head: &CommitId,
    base: &str,
) -> Result<()> {
    let sql = "UPDATE reviews SET base = $4
               WHERE repository_id = $1 AND number = $2 AND head = $3 AND base = ''";
    let update = query(sql).bind(pull.repository_id).bind(pull.number).bind(head.as_str());
    update.bind(base).execute(db).await?;
    Ok(())
}

async fn queue(
    db: &mut AnyConnection,
    pull: &PullId,
    head: &CommitId,
    base: &str,
    time: &str,
    now: i64,
) -> Result<()> {
    let sql = "
        INSERT INTO reviews AS it
            (installation, repository_id, repository, number, head, base, event_time, marker, due_at, changed_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9)
        ON CONFLICT (repository_id, number, head, base) DO UPDATE SET
            installation = $1, repository = $3, events = it.events + 1,
            event_time = CASE WHEN it.event_time > $7 THEN it.event_time ELSE $7 END,
            attempts = CASE WHEN it.status IN ('skipped', 'cancelled') THEN 0 ELSE it.attempts END,
            status = CASE WHEN it.status IN ('skipped', 'cancelled') THEN 'queued' ELSE it.status END";
    let insert = query(sql)
        .bind(pull.installation)
        .bind(pull.repository_id)
        .bind(pull.repository.as_str())
        .bind(pull.number)
        .bind(head.as_str())
        .bind(base)
        .bind(time)
        .bind(Token::generate().expose().replace('-', "_"))
        .bind(now);
    insert.execute(db).await?;
    Ok(())
}

/// A running review stays held, so that nothing takes its place until its worker has stopped.
/// A review queued in the same second may be newer than this event, so it is not cancelled here.
/// Its worker asks GitHub whether it is still wanted.
async fn cancel(db: &mut AnyConnection, pull: &PullId, time: &str, now: i64) -> Result<()> {
    let sql = "
        UPDATE reviews SET status = 'cancelled', changed_at = $4,
            agent_runs = CASE WHEN status = 'running' AND agent_runs > 0 THEN agent_runs - 1 ELSE agent_runs END
        WHERE repository_id = $1 AND number = $2 AND status IN ('queued', 'running') AND event_time < $3";
    query(sql).bind(pull.repository_id).bind(pull.number).bind(time).bind(now).execute(db).await?;
    Ok(())
}
