//! Saying what you are working on, and that you have finished.

use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::claim::{self, MAX_WANTS};
use crate::error::{Error, Result};
use crate::message::{Content, Kind};
use crate::report::Report;
use crate::resource::Resource;
use crate::screen::{Field, Screen};
use crate::send;
use crate::session::{Caller, Identity};
use crate::store::Store;

/// Say what you are working on
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Work {
    /// Up to 1,000 characters, shown to everyone in `status`
    #[arg(long, allow_hyphen_values = true)]
    summary: String,
    /// `file:PATH` or `file:DIR/**` that you mean to edit; you are told of others' claims on it
    #[arg(long = "resource", value_name = "RESOURCE")]
    #[serde(default)]
    resources: Vec<String>,
}

/// End your work: release your claims, and hand off to others if you name them
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finish {
    /// Who takes over
    #[arg(long, value_name = "NAME")]
    #[serde(default)]
    to: Vec<String>,
    /// The handoff: what is done and what is left, in up to 4,000 characters
    #[arg(long, allow_hyphen_values = true)]
    summary: Option<String>,
}

pub fn start(store: &mut Store, identity: &Identity, work: Work) -> Result<Report> {
    if work.resources.len() > MAX_WANTS {
        return Err(Error::Data(format!(
            "name {MAX_WANTS} resources at most; /** matches a whole directory"
        )));
    }
    let mut screen = Screen::new()?;
    let summary = screen.check_and_redact(Field::Summary, &work.summary)?;
    for resource in &work.resources {
        screen.note_resource(resource);
    }
    let conflicts = identity.act(store, |db, caller| {
        set_intent(db, caller, Some(&summary))?;
        for resource in &work.resources {
            claim::want(db, caller, &Resource::parse(resource, caller.workspace())?)?;
        }
        claim::conflicts(db, caller)
    })?;
    let ids: Vec<_> = conflicts.into_iter().map(|claim| claim.id).collect();
    let mut report = Report::new("Noted.", json!({ "conflicts": ids }));
    if !ids.is_empty() {
        report.line(&format!("Others' claims are in the way; see `status`: {}", ids.join(", ")));
    }
    Ok(screen.report_redactions(report))
}

pub fn finish(store: &mut Store, identity: &Identity, finish: Finish) -> Result<Report> {
    let mut screen = Screen::new()?;
    let handoff = match (&finish.to[..], &finish.summary) {
        ([], None) => None,
        (names @ [_, ..], Some(summary)) => {
            let body = screen.check_and_redact(Field::Body, summary)?;
            Some((send::recipients(names)?, Content::plain(Kind::Handoff, "Handoff".into(), body)))
        }
        _ => return Err(Error::Usage("a handoff needs both a recipient and a summary".into())),
    };
    let (released, posted) = identity.act(store, |db, caller| {
        let posted = handoff.map(|(to, content)| send::post(db, caller, to, &content, None));
        Ok((clear(db, caller)?, posted.transpose()?))
    })?;
    let mut report = match posted {
        Some(posted) => send::announce(store, &posted),
        None => Report::new("Finished.", json!({})),
    };
    report.line(&format!("Claims released: {released}."));
    report.json["released"] = released.into();
    Ok(screen.report_redactions(report))
}

/// Drops the caller's intent and claims, and counts the claims.
pub fn clear(db: &Connection, caller: &Caller) -> Result<usize> {
    set_intent(db, caller, None)?;
    let sql = "DELETE FROM claims WHERE holder = ?1 AND expires_at > unixepoch()";
    Ok(db.execute(sql, [caller.name()])?)
}

fn set_intent(db: &Connection, caller: &Caller, summary: Option<&str>) -> Result<()> {
    db.execute("UPDATE participants SET intent = ?2 WHERE name = ?1", (caller.name(), summary))?;
    db.execute("DELETE FROM wants WHERE participant = ?1", [caller.name()])?;
    Ok(())
}
