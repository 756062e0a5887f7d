//! Sending: check, redact, commit, and only then wake.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::address::Address;
use crate::error::{Error, Result};
use crate::message::{Content, Kind, Message, Obligation};
use crate::report::Report;
use crate::screen::{Field, Screen};
use crate::session::{Caller, Identity};
use crate::store::{self, Store};
use crate::{inbox, wake};

const MAX_RECIPIENTS: usize = 100;
const MAX_ARTIFACTS: usize = 32;

/// Send a message to other participants
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// A recipient's name; there may be several
    #[arg(long, required = true, value_name = "NAME")]
    to: Vec<String>,
    /// What sort of message it is
    #[arg(long, ignore_case = true)]
    kind: Kind,
    /// Up to 200 characters
    #[arg(long, allow_hyphen_values = true)]
    subject: String,
    /// Up to 4,000 characters
    #[arg(long, allow_hyphen_values = true)]
    body: String,
    /// What is owed. By default a reply to a question or request, and an acknowledgement of a handoff
    #[arg(long, ignore_case = true)]
    obligation: Option<Obligation>,
    /// A path, commit or URL to pass on as text; it is never opened
    #[arg(long = "artifact", value_name = "REFERENCE")]
    #[serde(default)]
    artifacts: Vec<String>,
    /// Sending again with the same key gives the first message's id and stores nothing
    #[arg(long, value_name = "KEY")]
    retry_key: Option<String>,
}

/// Answer a message that was sent to you, which also acknowledges it
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    /// The id of the message to answer
    #[arg(long, value_name = "ID")]
    message: String,
    /// Up to 4,000 characters
    #[arg(long, allow_hyphen_values = true)]
    body: String,
    /// Replying again with the same key gives the first reply's id and stores nothing
    #[arg(long, value_name = "KEY")]
    retry_key: Option<String>,
}

/// A message that is in the store, or will be when its transaction commits.
pub struct Posted {
    pub number: i64,
    pub id: String,
    pub recipients: BTreeSet<Address>,
    duplicate: bool,
}

pub fn send(store: &mut Store, identity: &Identity, send: Send) -> Result<Report> {
    if send.artifacts.len() > MAX_ARTIFACTS {
        return Err(Error::Data(format!("a message may have {MAX_ARTIFACTS} artifacts at most")));
    }
    let to = recipients(&send.to)?;
    let mut screen = Screen::new()?;
    let artifacts = send.artifacts.iter().map(|one| screen.check_and_redact(Field::Artifact, one));
    let content = Content {
        artifacts: artifacts.collect::<Result<Vec<_>>>()?.into(),
        kind: send.kind,
        obligation: send.obligation.unwrap_or(send.kind.usual_obligation()),
        subject: screen.check_and_redact(Field::Subject, &send.subject)?.into(),
        body: screen.check_and_redact(Field::Body, &send.body)?.into(),
        in_reply_to: None,
    };
    let key = send.retry_key.as_deref();
    let posted = identity.act(store, |db, caller| post(db, caller, to, &content, key))?;
    Ok(screen.report_redactions(announce(store, &posted)))
}

pub fn reply(store: &mut Store, identity: &Identity, reply: Reply) -> Result<Report> {
    let mut screen = Screen::new()?;
    let body = screen.check_and_redact(Field::Body, &reply.body)?;
    let posted = identity.act(store, |db, caller| {
        let original = inbox::find(db, caller, &reply.message)?;
        inbox::record_response(db, caller, &original, Obligation::Reply)?;
        // Quoting the subject would put one agent's words under another's name.
        let mut content = Content::plain(Kind::Answer, format!("Re: {}", original.id), body);
        content.in_reply_to = Some(original.id);
        post(db, caller, [original.sender].into(), &content, reply.retry_key.as_deref())
    })?;
    Ok(screen.report_redactions(announce(store, &posted)))
}

pub fn recipients(names: &[String]) -> Result<BTreeSet<Address>> {
    if !(1..=MAX_RECIPIENTS).contains(&names.len()) {
        return Err(Error::Data(format!("a message needs 1 to {MAX_RECIPIENTS} recipients")));
    }
    names.iter().map(|name| name.parse()).collect()
}

/// Stores a message and its receipts, in the caller's transaction.
pub fn post(
    db: &Connection,
    caller: &Caller,
    recipients: BTreeSet<Address>,
    content: &Content,
    retry_key: Option<&str>,
) -> Result<Posted> {
    if retry_key == Some("") {
        return Err(Error::Data("the retry key is empty".into()));
    }
    let retry_key = retry_key.map(store::sha256);
    if let Some((first, first_recipients)) = sent_before(db, caller, retry_key.as_deref())? {
        if first.content != *content || first_recipients != recipients {
            let id = first.id;
            return Err(Error::Conflict(format!(
                "that retry key was used for another message, {id}"
            )));
        }
        return Ok(Posted { number: first.number, id: first.id, recipients, duplicate: true });
    }
    let id = store::random_id(db, "m", 8)?;
    let number = db
        .prepare_cached(
            "INSERT INTO messages
             (id, sender, kind, obligation, subject, body, artifacts, in_reply_to, retry_key)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
        )?
        .insert((
            &id,
            caller.name(),
            content.kind,
            content.obligation,
            content.subject.danger_raw(),
            content.body.danger_raw(),
            json!(content.artifacts.danger_raw()).to_string(),
            &content.in_reply_to,
            retry_key,
        ))?;
    for recipient in &recipients {
        let sql = "INSERT INTO receipts (message, recipient, owed)
                   SELECT ?1, name, ?3 FROM participants WHERE name = ?2";
        if db.prepare_cached(sql)?.execute((number, recipient, content.obligation))? == 0 {
            return Err(Error::Data(format!(
                "no participant named `{}` has ever attached, so nothing was sent; `status` lists them",
                recipient.as_str()
            )));
        }
    }
    Ok(Posted { number, id, recipients, duplicate: false })
}

/// Wakes the recipients of a committed message, and reports it as sent.
pub fn announce(store: &mut Store, posted: &Posted) -> Report {
    wake::recipients(store, posted);
    let verb = if posted.duplicate { "Already sent as" } else { "Sent" };
    let json = json!({ "id": posted.id, "duplicate": posted.duplicate });
    Report::new(format!("{verb} {}", posted.id), json)
}

fn sent_before(
    db: &Connection,
    caller: &Caller,
    retry_key: Option<&str>,
) -> Result<Option<(Message, BTreeSet<Address>)>> {
    let sql =
        format!("SELECT {} FROM messages WHERE sender = ?1 AND retry_key = ?2", Message::COLUMNS);
    let found = db.prepare_cached(&sql)?.query_row((caller.name(), retry_key), Message::from_row);
    let Some(message) = found.optional()? else { return Ok(None) };
    let sql = "SELECT recipient FROM receipts WHERE message = ?1";
    let recipients = store::all_rows(db, sql, [message.number], |row| row.get(0))?;
    Ok(Some((message, recipients.into_iter().collect())))
}
