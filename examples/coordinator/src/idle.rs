//! The hook that waits in the background, and wakes an idle client when a message comes for it.

use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::client::{self, Client, Conversation};
use crate::error::{Error, Result};
use crate::receipt::{self, Failure};
use crate::session::{Caller, Identity};
use crate::store::{self, BusyTimeout, Store};
use crate::{report, wake};

/// It looks in the store, since a sender in a client's sandbox can reach no socket.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A client starts this hook together with the one that attaches.
const ATTACH_GRACE: Duration = Duration::from_secs(10);
/// Claude Code shows the model the standard error of an `asyncRewake` hook that exits with this.
const REWAKE: u8 = 2;

enum Found {
    Nothing,
    /// Its number and id.
    Message(i64, String),
    /// The session has ended or withdrawn its consent, or a newer hook waits for it.
    Dismissed,
}

pub fn wait(client: Client, conversation: &Conversation) -> Result<ExitCode> {
    if !client.can_be_woken() {
        return Ok(ExitCode::SUCCESS);
    }
    let mut store = Store::open(BusyTimeout::Verb)?;
    let started = Instant::now();
    let (identity, waiter) = loop {
        match store.transact(|db| take_over(db, conversation))? {
            Some(taken) => break taken,
            None if started.elapsed() > ATTACH_GRACE => return Ok(ExitCode::SUCCESS),
            None => sleep(POLL_INTERVAL),
        }
    };
    let (number, id) = loop {
        sleep(POLL_INTERVAL);
        let found = store.transact(|db| match identity.verify(db) {
            Ok(caller) => look(db, &caller, &waiter),
            Err(_) => Ok(Found::Dismissed),
        });
        match found {
            Ok(Found::Message(number, id)) => break (number, id),
            Ok(Found::Dismissed) => return Ok(ExitCode::SUCCESS),
            // The store was locked.
            Ok(Found::Nothing) | Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error),
        }
    };
    let line = wake::line(&id);
    if client == Client::Claude {
        report::print_error(&line);
        return Ok(REWAKE.into());
    }
    let mut queue = client::codex(conversation);
    queue.arg("queue").arg(format!("--thread={}", conversation.id)).args(["--message", &line]);
    if !queue.output().is_ok_and(|output| output.status.success()) {
        identity.act(&mut store, |db, caller| {
            receipt::fail(db, caller.name(), &[number], Failure::WakeUnreachable)
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn withdraw_consent(db: &Connection, caller: &Caller) -> Result<()> {
    db.execute("UPDATE participants SET waiter = 'off' WHERE name = ?1", [caller.name()])?;
    Ok(())
}

/// The end of each turn starts another of these hooks, and only the newest goes on waiting.
fn take_over(db: &Connection, conversation: &Conversation) -> Result<Option<(Identity, String)>> {
    let Some(identity) = Identity::of_client(db, conversation)? else { return Ok(None) };
    let waiter = store::random_id(db, "w", 8)?;
    let sql = "UPDATE participants SET waiter = ?2 WHERE session = ?1 AND waiter IS NOT 'off'";
    db.execute(sql, (&identity.session, &waiter))?;
    Ok(Some((identity, waiter)))
}

/// No message wakes a session twice, or a model that leaves one unread would never rest.
fn look(db: &Connection, caller: &Caller, waiter: &str) -> Result<Found> {
    let sql = "SELECT 1 FROM participants WHERE name = ?1 AND waiter = ?2";
    if !db.prepare_cached(sql)?.exists((caller.name(), waiter))? {
        return Ok(Found::Dismissed);
    }
    let sql = "SELECT number, id FROM receipts JOIN messages ON number = message
               WHERE recipient = ?1 AND state = 0
                 AND message > (SELECT woken_for FROM participants WHERE name = ?1)
               ORDER BY message DESC LIMIT 1";
    let newest: Vec<(i64, String)> =
        store::all_rows(db, sql, [caller.name()], |row| row.try_into())?;
    let Some((number, id)) = newest.into_iter().next() else { return Ok(Found::Nothing) };
    db.execute("UPDATE participants SET woken_for = ?2 WHERE name = ?1", (caller.name(), number))?;
    Ok(Found::Message(number, id))
}
