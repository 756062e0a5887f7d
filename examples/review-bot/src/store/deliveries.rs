//! What webhooks change. They can arrive twice, late, or out of order.

use anyhow::Result;
use fumehood::checkout::CommitId;
use fumehood::gate::Token;
use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

use super::Store;
use crate::github::PullId;

/// `time` is the pull request's `updated_at`, whose text sorts by time.
pub enum Event {
    Queue { pull: PullId, head: CommitId, time: String },
    Cancel { pull: PullId, time: String },
    Uninstall { installation: i64 },
    RemoveRepositories { installation: i64, ids: Vec<i64> },
}

impl Store {
    /// Records a delivery and acts on it, both or neither. It is false for one that was seen before.
    pub fn deliver(&self, id: &str, body: &[u8], event: &Event, now: i64) -> Result<bool> {
        let hash = Sha256::digest(body);
        self.change(|db| {
            let sql = "INSERT OR IGNORE INTO deliveries VALUES (?1, ?2, ?3)";
            let is_new = db.execute(sql, (id, &hash[..], now))? == 1;
            if is_new {
                apply(db, event, now)?;
            }
            Ok(is_new)
        })
    }
}

fn apply(db: &Connection, event: &Event, now: i64) -> Result<()> {
    match event {
        Event::Queue { pull, head, time } => queue(db, pull, head, time, now)?,
        Event::Cancel { pull, time } => cancel(db, pull, time, now)?,
        Event::Uninstall { installation } => {
            db.execute("DELETE FROM installations WHERE id = ?1", [installation])?;
        }
        Event::RemoveRepositories { installation, ids } => {
            for table in ["reviews", "packages"] {
                let sql = format!(
                    "DELETE FROM {table}
                     WHERE installation = ?1 AND repository_id IN (SELECT value FROM json_each(?2))"
                );
                db.execute(&sql, (installation, serde_json::to_string(ids)?))?;
            }
        }
    }
    Ok(())
}

fn queue(db: &Connection, pull: &PullId, head: &CommitId, time: &str, now: i64) -> Result<()> {
    let PullId { installation, repository_id, repository, number } = pull;
    let marker = Token::generate().expose().replace('-', "_");
    db.execute("INSERT OR IGNORE INTO installations (id) VALUES (?1)", [installation])?;
    db.execute(
        "INSERT INTO reviews
             (installation, repository_id, repository, number, head, event_time, marker, due_at, changed_at)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8)
         ON CONFLICT DO UPDATE SET
             installation = ?1, repository = ?3, event_time = max(event_time, ?6), events = events + 1,
             attempts = iif(status IN ('skipped', 'cancelled'), 0, attempts),
             status = iif(status IN ('skipped', 'cancelled'), 'queued', status)",
        params![installation, repository_id, repository.as_str(), number, head.as_str(), time, marker, now],
    )?;
    // This commit's own row is no older than `time`, so only those that it replaces are cancelled.
    cancel(db, pull, time, now)
}

/// A running review keeps its `due_at`, so that a revived one waits until its old worker has stopped.
/// A review queued in the same second may be newer than this event, so it is not cancelled here.
/// Its worker asks GitHub whether it is still wanted.
fn cancel(db: &Connection, pull: &PullId, time: &str, now: i64) -> Result<()> {
    let sql = "UPDATE reviews SET status = 'cancelled', changed_at = ?4,
             agent_runs = iif(status = 'running', max(agent_runs - 1, 0), agent_runs)
         WHERE repository_id = ?1 AND number = ?2 AND status IN ('queued', 'running') AND event_time < ?3";
    db.execute(sql, (pull.repository_id, pull.number, time, now))?;
    Ok(())
}
