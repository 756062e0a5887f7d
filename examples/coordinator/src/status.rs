//! Who is here and what is claimed. It shows no session, generation, endpoint or message body.

use fumehood::frame::{Attribution, Framer, Untrusted};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::report::{self, CAUTION, Report};
use crate::screen::without_tokens;
use crate::session::{IS_LIVE, Identity};
use crate::store::{Store, all_rows};
use crate::{claim, receipt};

const DETACHED_SHOWN: usize = 20;
const FORCED_RELEASES_SHOWN: usize = 10;

/// Show participants, their work and their claims
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// Show instead the receipts of this message, which you sent or received
    #[arg(long, value_name = "ID")]
    message: Option<String>,
}

pub fn show(store: &mut Store, identity: Option<&Identity>, status: Status) -> Result<Report> {
    let framer = report::framer()?;
    let sections = store.transact(|db| {
        let caller = identity.map(|identity| identity.verify(db)).transpose()?;
        Ok(match (&status.message, caller) {
            (None, _) => vec![
                ("participants", participants(db, &framer)?),
                ("claims", claims(db, &framer)?),
                ("forced_releases", forced_releases(db, &framer)?),
            ],
            (Some(id), Some(caller)) => {
                let receipts = receipt::visible_to(db, &caller, id)?;
                vec![("receipts", receipts.iter().map(|one| describe(one, &framer)).collect())]
            }
            (Some(_), None) => return Err(Error::no_identity()),
        })
    })?;
    let mut report = Report::new(CAUTION, json!({}));
    for (name, entries) in sections {
        report.line(&format!("{}: {}", name.replace('_', " "), entries.len()));
        for entry in &entries {
            let lines = [&entry["frame"], &entry["warning"]];
            lines.into_iter().filter_map(Value::as_str).for_each(|line| report.line(line));
        }
        report.json[name] = entries.into();
    }
    Ok(report)
}

fn participants(db: &Connection, framer: &Framer) -> Result<Vec<Value>> {
    let sql = format!(
        "SELECT name, {IS_LIVE} AS live, client IS NOT NULL, workspace, intent, verified FROM participants
         WHERE live OR name IN
             (SELECT name FROM participants WHERE NOT {IS_LIVE} ORDER BY seen_at DESC LIMIT {DETACHED_SHOWN})
         ORDER BY live DESC, name"
    );
    all_rows(db, &sql, [], |row| {
        let (name, live, hooked): (String, bool, bool) = (row.get(0)?, row.get(1)?, row.get(2)?);
        let text = |column| row.get::<_, Option<String>>(column).map(Option::unwrap_or_default);
        let hook = match (hooked, row.get(5)?) {
            (false, _) => "no",
            (true, false) => "unverified",
            (true, true) => "yes",
        };
        let header = Attribution::new("a participant")
            .with("name", &name)
            .with("presence", if live { "live" } else { "away" })
            .with("edit-hook", hook)
            .with("workspace", without_tokens(&text(3)?));
        let frame = framer.frame(&header, &Untrusted::new(text(4)?));
        Ok(json!({ "name": name, "live": live, "edit_hook": hooked, "frame": frame.as_str() }))
    })
}

fn claims(db: &Connection, framer: &Framer) -> Result<Vec<Value>> {
    let gaps = claim::gaps(db)?;
    let describe = |claim: &claim::Claim| {
        let mut json = claim.json(&claim.frame(framer));
        if let Some(warning) = claim.warning(&gaps) {
            json["warning"] = warning.into();
        }
        json
    };
    Ok(claim::current(db)?.iter().map(describe).collect())
}

fn forced_releases(db: &Connection, framer: &Framer) -> Result<Vec<Value>> {
    let sql = format!(
        "SELECT claim, holder, resource, released_by, authority, reason,
                strftime('%FT%TZ', released_at, 'unixepoch')
         FROM forced_releases ORDER BY rowid DESC LIMIT {FORCED_RELEASES_SHOWN}"
    );
    all_rows(db, &sql, [], |row| {
        let text = |column| row.get::<_, String>(column);
        let header = Attribution::new("a forced release")
            .with("claim", text(0)?)
            .with("holder", text(1)?)
            .with("resource", text(2)?)
            .with("released-by", text(3)?)
            .with("authority-named", text(4)?)
            .with("at", text(6)?);
        let frame = framer.frame(&header, &Untrusted::new(text(5)?));
        Ok(json!({ "claim": text(0)?, "released_by": text(3)?, "frame": frame.as_str() }))
    })
}

fn describe(receipt: &receipt::Receipt, framer: &Framer) -> Value {
    let header = Attribution::new("a receipt")
        .with("recipient", receipt.recipient.as_str())
        .with("state", receipt.state);
    let error = Untrusted::new(receipt.error.as_deref().unwrap_or_default());
    let mut json = json!(receipt);
    json["frame"] = framer.frame(&header, &error).as_str().into();
    json
}
