//! Reading and acknowledging. Every query here is limited to the caller's own receipts.

use rusqlite::{Connection, OptionalExtension};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::message::{Message, Obligation};
use crate::receipt::{self, State};
use crate::report::{self, CAUTION, Report};
use crate::session::{Caller, Identity};
use crate::store::{Store, all_rows};

const PAGE: usize = 20;
/// Claude Code shortens a command's output past 30,000 characters, which would cut a frame and hide
/// messages that then count as retrieved.
const PAGE_BYTES: usize = 24_000;

/// Read your unread messages and those you still owe a response, up to 20 at a time
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inbox {
    /// Read only the message with this id, whatever its state
    #[arg(long, value_name = "ID")]
    message: Option<String>,
}

/// Acknowledge a message that was sent to you
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ack {
    /// The message's id
    #[arg(long, value_name = "ID")]
    message: String,
}

/// Hands the messages to `deliver`, and marks them retrieved only if that succeeds.
pub fn read(
    store: &mut Store,
    identity: &Identity,
    inbox: Inbox,
    deliver: impl FnOnce(Report) -> Result<()>,
) -> Result<()> {
    let mut messages = identity.act(store, |db, caller| match &inbox.message {
        Some(id) => Ok(vec![find(db, caller, id)?]),
        None => pending(db, caller),
    })?;
    let length = page_length(&messages)?;
    let more = messages.len() > length;
    messages.truncate(length);
    let delivered = deliver(describe(&messages, more)?);
    let numbers: Vec<_> = messages.iter().map(|message| message.number).collect();
    identity.act(store, |db, caller| match delivered {
        Ok(()) => receipt::advance(db, caller, &numbers, State::Retrieved),
        Err(_) => receipt::fail(db, caller.name(), &numbers, receipt::Failure::OutputFailed),
    })?;
    delivered
}

pub fn acknowledge(store: &mut Store, identity: &Identity, ack: Ack) -> Result<Report> {
    identity.act(store, |db, caller| {
        let message = find(db, caller, &ack.message)?;
        record_response(db, caller, &message, Obligation::Acknowledge)?;
        let json = json!({ "id": message.id, "state": "acknowledged" });
        Ok(Report::new(format!("Acknowledged {}", message.id), json))
    })
}

/// Someone else's message looks the same as one that does not exist.
pub fn find(db: &Connection, caller: &Caller, id: &str) -> Result<Message> {
    let found = db.query_row(&select("id = ?2"), (caller.name(), id), Message::from_row);
    found.optional()?.ok_or_else(|| Error::Data("no message with that id was sent to you".into()))
}

/// Records an acknowledgement or a reply. An acknowledgement does not count as an owed reply.
pub fn record_response(
    db: &Connection,
    caller: &Caller,
    message: &Message,
    with: Obligation,
) -> Result<()> {
    db.execute(
        "UPDATE receipts SET owed = 'none'
         WHERE message = ?1 AND recipient = ?2 AND owed IN ('acknowledge', ?3)",
        (message.number, caller.name(), with),
    )?;
    receipt::advance(db, caller, &[message.number], State::Acknowledged)
}

/// The oldest messages whose receipt is at `state`.
pub fn with_state(
    db: &Connection,
    caller: &Caller,
    state: State,
    limit: usize,
) -> Result<Vec<Message>> {
    let sql = select(&format!("state = ?2 ORDER BY message LIMIT {limit}"));
    all_rows(db, &sql, (caller.name(), state as u8), Message::from_row)
}

/// The oldest queued messages that have not been found too large for a prompt: first up to `limit`
/// that are owed a reply, and then others, to make up `limit`.
pub fn within_budget(db: &Connection, caller: &Caller, limit: usize) -> Result<Vec<Message>> {
    let mut messages = Vec::new();
    for wanted in ["owed != 'none' AND owed = 'reply'", "owed != 'reply'"] {
        let room = limit - messages.len();
        let sql = select(&format!(
            "{wanted} AND state = ?2 AND error IS NOT 'over_budget' ORDER BY message LIMIT {room}"
        ));
        messages.extend(all_rows(
            db,
            &sql,
            (caller.name(), State::Queued as u8),
            Message::from_row,
        )?);
    }
    Ok(messages)
}

/// Messages that still need the response `wanted`: the least seen first, then the oldest.
pub fn owed(
    db: &Connection,
    caller: &Caller,
    wanted: Obligation,
    limit: usize,
) -> Result<Vec<(Message, bool)>> {
    let sql =
        select(&format!("owed != 'none' AND owed = ?2 ORDER BY state, message LIMIT {limit}"));
    all_rows(db, &sql, (caller.name(), wanted), |row| {
        Ok((Message::from_row(row)?, row.get::<_, u8>("state")? == State::Queued as u8))
    })
}

/// Unread messages first, so that old obligations cannot hide them. There may be more than a page.
fn pending(db: &Connection, caller: &Caller) -> Result<Vec<Message>> {
    let mut messages = with_state(db, caller, State::Offered, PAGE + 1)?;
    messages.extend(with_state(db, caller, State::Queued, PAGE + 1)?);
    messages.sort_by_key(|message| message.number);
    let sql = select(&format!("owed != 'none' AND state >= ?2 ORDER BY message LIMIT {PAGE} + 1"));
    messages.extend(all_rows(
        db,
        &sql,
        (caller.name(), State::Retrieved as u8),
        Message::from_row,
    )?);
    Ok(messages)
}

/// How many of `messages` fit on a page. The first always does, so that the inbox drains.
fn page_length(messages: &[Message]) -> Result<usize> {
    let framer = report::framer()?;
    let mut bytes = 0;
    let fitting = messages.iter().take(PAGE).take_while(|message| {
        bytes += framer.frame(&message.attribution(), &message.content.body).as_str().len();
        bytes <= PAGE_BYTES
    });
    Ok(fitting.count().max(1))
}

fn select(condition: &str) -> String {
    format!(
        "SELECT {}, state FROM receipts JOIN messages ON number = message
         WHERE recipient = ?1 AND {condition}",
        Message::COLUMNS
    )
}

fn describe(messages: &[Message], more: bool) -> Result<Report> {
    let framer = report::framer()?;
    let heading = if messages.is_empty() { "No messages are waiting." } else { CAUTION };
    let mut report = Report::new(heading, json!({ "more": more }));
    let listed = messages.iter().map(|message| {
        let content = &message.content;
        let frame = framer.frame(&message.attribution(), &content.body);
        report.line(frame.as_str());
        json!({
            "id": message.id,
            "sender": message.sender,
            "kind": content.kind,
            "obligation": content.obligation,
            "in_reply_to": content.in_reply_to,
            "frame": frame.as_str(),
        })
    });
    report.json["messages"] = listed.collect();
    if more {
        report.line("More are waiting. Deal with these, then read the inbox again.");
    }
    Ok(report)
}
