//! How far each recipient has got with a message.

use rusqlite::Connection;
use serde::Serialize;

use crate::address::Address;
use crate::error::{Error, Result};
use crate::session::Caller;
use crate::store::all_rows;

const STATE_NAMES: [&str; 4] = ["queued", "offered", "retrieved", "acknowledged"];

#[derive(Clone, Copy)]
pub enum State {
    Queued = 0,
    /// The prompt hook wrote the whole frame.
    Offered = 1,
    /// The recipient asked for it, and it was written out.
    Retrieved = 2,
    Acknowledged = 3,
}

/// Why a message is still queued. The set is closed, so no path or peer text can get in.
#[derive(Clone, Copy)]
pub enum Failure {
    /// It does not fit in a prompt, so it waits behind the messages that may.
    OverBudget,
    /// Other messages took its room. It keeps its place for the next prompt.
    Deferred,
    OutputFailed,
    WakeSessionChanged,
    #[cfg(target_os = "linux")]
    WakeProcessChanged,
    #[cfg(target_os = "linux")]
    WakeSocketChanged,
    WakeUnreachable,
}

#[derive(Serialize)]
pub struct Receipt {
    pub recipient: Address,
    pub state: &'static str,
    pub error: Option<String>,
}

impl Failure {
    fn code(self) -> &'static str {
        match self {
            Self::OverBudget => "over_budget",
            Self::Deferred => "deferred",
            Self::OutputFailed => "output_failed",
            Self::WakeSessionChanged => "wake_session_changed",
            #[cfg(target_os = "linux")]
            Self::WakeProcessChanged => "wake_process_changed",
            #[cfg(target_os = "linux")]
            Self::WakeSocketChanged => "wake_socket_changed",
            Self::WakeUnreachable => "wake_unreachable",
        }
    }
}

/// Moves the caller's own receipts up to `state`. One that is already there or further stays.
pub fn advance(db: &Connection, caller: &Caller, messages: &[i64], state: State) -> Result<()> {
    for message in messages {
        db.prepare_cached(
            "UPDATE receipts SET state = ?3, error = NULL
             WHERE message = ?1 AND recipient = ?2 AND state < ?3",
        )?
        .execute((message, caller.name(), state as u8))?;
    }
    Ok(())
}

pub fn fail(db: &Connection, recipient: &Address, messages: &[i64], why: Failure) -> Result<()> {
    for message in messages {
        db.prepare_cached(
            "UPDATE receipts SET error = ?3
             WHERE message = ?1 AND recipient = ?2 AND state = 0 AND error IS NOT ?3",
        )?
        .execute((message, recipient, why.code()))?;
    }
    Ok(())
}

/// The receipts of message `id` that the caller may see: all as its sender, else its own.
pub fn visible_to(db: &Connection, caller: &Caller, id: &str) -> Result<Vec<Receipt>> {
    let sql = "SELECT recipient, state, error FROM messages JOIN receipts ON message = number
               WHERE id = ?1 AND ?2 IN (sender, recipient) ORDER BY recipient";
    let receipts = all_rows(db, sql, (id, caller.name()), |row| {
        let state = STATE_NAMES.get(usize::from(row.get::<_, u8>(1)?));
        let state = state.ok_or(rusqlite::types::FromSqlError::InvalidType)?;
        Ok(Receipt { recipient: row.get(0)?, state, error: row.get(2)? })
    })?;
    if receipts.is_empty() {
        return Err(Error::Data("you have sent or received no message with that id".into()));
    }
    Ok(receipts)
}
