//! Taking and renewing a claim.

use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Claim;
use crate::error::{Error, Result};
use crate::report::{self, CAUTION, Report};
use crate::resource::Resource;
use crate::screen::Screen;
use crate::session::{Caller, Identity};
use crate::store::{self, Store};

const LEASE_SECONDS: u32 = 1800;
const MAX_CLAIMS_EACH: usize = 1000;

/// Claim a file or directory before editing it, or renew your claim
#[derive(clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Take {
    /// `file:PATH` or `file:DIR/**`, absolute or from the top of the workspace
    #[arg(long)]
    resource: String,
    /// Let others hold shared claims on it too
    #[arg(long)]
    #[serde(default)]
    shared: bool,
    /// Seconds until the claim ends: 1,800 by default and at most
    #[arg(long, value_name = "SECONDS")]
    lease: Option<u32>,
    /// Have the edit hook deny others' edits until the claim ends; every live participant in the
    /// workspace must have the hook
    #[arg(long)]
    #[serde(skip)] // Not part of the MCP schema: claims made there stay advisory.
    guarded: bool,
}

pub fn take(store: &mut Store, identity: &Identity, take: Take) -> Result<Report> {
    let lease = take.lease.unwrap_or(LEASE_SECONDS);
    if !(1..=LEASE_SECONDS).contains(&lease) {
        return Err(Error::Data(format!("a lease is 1 to {LEASE_SECONDS} seconds")));
    }
    let (framer, mut screen) = (report::framer()?, Screen::new()?);
    screen.note_resource(&take.resource);
    match identity.act(store, |db, caller| try_take(db, caller, &take, lease))? {
        Outcome::Held { claim, warning } => {
            let frame = claim.frame(&framer);
            let mut report =
                Report::new(format!("Claimed as {}\n{frame}", claim.id), claim.json(&frame));
            if let Some(warning) = warning {
                report.line(&warning);
                report.json["warning"] = warning.into();
            }
            Ok(screen.report_redactions(report))
        }
        Outcome::BlockedBy(claim) => Err(Error::Conflict(format!(
            "another participant's claim is in the way. {CAUTION}\n{}",
            claim.frame(&framer)
        ))),
    }
}

/// Being blocked is not an `Err`, because the transaction must commit to record what was wanted.
enum Outcome {
    Held { claim: Claim, warning: Option<String> },
    BlockedBy(Claim),
}

fn try_take(db: &Connection, caller: &Caller, take: &Take, lease: u32) -> Result<Outcome> {
    let resource = Resource::parse(&take.resource, caller.workspace())?;
    let (mine, others): (Vec<_>, Vec<_>) =
        super::current(db)?.into_iter().partition(|claim| claim.holder == *caller.name());
    let blocks =
        |claim: &Claim| claim.resource.overlaps(&resource) && !(claim.shared && take.shared);
    if let Some(blocker) = others.into_iter().find(blocks) {
        super::want(db, caller, &resource)?;
        return Ok(Outcome::BlockedBy(blocker));
    }
    let renewed = mine.iter().find(|claim| claim.resource == resource);
    let was_guarded = renewed.is_some_and(|claim| claim.guarded);
    let (guarded, gaps) = (take.guarded || was_guarded, super::gaps(db)?);
    let is_unhooked = |gap: &super::Gap| !gap.has_hook && gap.workspace.overlaps(&resource);
    if guarded && !was_guarded && gaps.iter().any(is_unhooked) {
        return Err(Error::Conflict(
            "a live participant in this workspace has no edit hook, so the claim cannot be guarded; \
             `status` shows which. Leave out --guarded for an advisory claim"
                .into(),
        ));
    }
    let id = match renewed {
        Some(renewed) => renewed.id.clone(),
        None if mine.len() < MAX_CLAIMS_EACH => store::random_id(db, "c", 6)?,
        None => {
            let advice = "release some, or claim a directory with /**";
            return Err(Error::Data(format!("you hold {MAX_CLAIMS_EACH} claims; {advice}")));
        }
    };
    db.execute("DELETE FROM claims WHERE expires_at <= unixepoch()", [])?;
    db.execute(
        "REPLACE INTO claims VALUES (?1, ?2, ?3, ?4, ?5, ?6, unixepoch() + ?7)",
        (&id, caller.name(), &resource.path, resource.tree, take.shared, guarded, lease),
    )?;
    super::stop_wanting(db, caller, &resource)?;
    let claim = Claim {
        id,
        holder: caller.name().clone(),
        resource,
        shared: take.shared,
        guarded,
        seconds_left: lease.into(),
    };
    Ok(Outcome::Held { warning: claim.warning(&gaps), claim })
}
