//! Giving a claim up, and ending someone else's.

use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Claim;
use crate::error::{Error, Result};
use crate::message::{Content, Kind};
use crate::report::Report;
use crate::resource::Resource;
use crate::screen::{Field, Screen};
use crate::session::{Caller, Identity};
use crate::store::Store;
use crate::{send, wake};

/// Release one of your claims, or all of them if none is named
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[group(skip)]
pub struct Release {
    /// The resource, as it was claimed
    #[arg(long, group = "target")]
    resource: Option<String>,
    /// The claim's id
    #[arg(long, group = "target", value_name = "ID")]
    claim: Option<String>,
}

/// Offered on the command line only.
#[derive(clap::Args)]
pub struct Force {
    /// Rule out --force. The installed allow rule matches only commands that start `release --own`
    #[arg(long, conflicts_with_all = ["force", "authority", "reason"])]
    own: bool,
    /// End another participant's claim. It is recorded, and the holder is told
    #[arg(long, requires_all = ["authority", "reason", "target"])]
    force: bool,
    /// Who decided that
    #[arg(long, requires = "force", value_name = "WHO")]
    authority: Option<String>,
    /// Why
    #[arg(long, requires = "force", allow_hyphen_values = true)]
    reason: Option<String>,
}

pub fn own(store: &mut Store, identity: &Identity, release: Release) -> Result<Report> {
    identity.act(store, |db, caller| {
        let (mine, others): (Vec<_>, Vec<_>) = named(db, caller, &release)?
            .into_iter()
            .partition(|claim| claim.holder == *caller.name());
        if mine.is_empty() && (release.resource.is_some() || release.claim.is_some()) {
            return Err(if others.is_empty() {
                no_such_claim()
            } else {
                Error::Conflict("that claim is another participant's; ask its holder".into())
            });
        }
        remove(db, &mine)
    })
}

pub fn run(
    store: &mut Store,
    identity: &Identity,
    release: Release,
    force: Force,
) -> Result<Report> {
    let Some((authority, reason)) = force.authority.zip(force.reason) else {
        return own(store, identity, release);
    };
    let mut screen = Screen::new()?;
    let authority = screen.check_and_redact(Field::Authority, &authority)?;
    let reason = screen.check_and_redact(Field::Reason, &reason)?;
    let (report, notices) = identity.act(store, |db, caller| {
        let claims = named(db, caller, &release)?;
        if claims.is_empty() {
            return Err(no_such_claim());
        }
        let notices = claims.iter().map(|claim| record(db, caller, claim, &authority, &reason));
        let notices = notices.collect::<Result<Vec<_>>>()?;
        Ok((remove(db, &claims)?, notices))
    })?;
    for notice in &notices {
        wake::recipients(store, notice);
    }
    Ok(screen.report_redactions(report))
}

fn record(
    db: &Connection,
    caller: &Caller,
    claim: &Claim,
    authority: &str,
    reason: &str,
) -> Result<send::Posted> {
    db.execute(
        "INSERT INTO forced_releases (claim, holder, resource, released_by, authority, reason)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        (&claim.id, &claim.holder, claim.resource.to_string(), caller.name(), authority, reason),
    )?;
    let notice = Content::plain(
        Kind::Decision,
        format!("I released your claim {} by force", claim.id),
        format!("{}\nAuthority named: {authority}\nReason: {reason}", claim.resource),
    );
    send::post(db, caller, [claim.holder.clone()].into(), &notice, None)
}

/// The claims that `release` names, whoever holds them.
fn named(db: &Connection, caller: &Caller, release: &Release) -> Result<Vec<Claim>> {
    let resource = release.resource.as_ref().map(|text| Resource::parse(text, caller.workspace()));
    let resource = resource.transpose()?;
    let mut claims = super::current(db)?;
    claims.retain(|claim| {
        resource.as_ref().is_none_or(|resource| *resource == claim.resource)
            && release.claim.as_ref().is_none_or(|id| *id == claim.id)
    });
    Ok(claims)
}

fn remove(db: &Connection, claims: &[Claim]) -> Result<Report> {
    for claim in claims {
        db.execute("DELETE FROM claims WHERE id = ?1", [&claim.id])?;
    }
    let released = claims.len();
    Ok(Report::new(format!("Claims released: {released}."), json!({ "released": released })))
}

fn no_such_claim() -> Error {
    Error::Data("there is no such claim; its lease may have ended".into())
}
