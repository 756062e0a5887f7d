//! Leases on files.

pub mod release;
pub mod take;

use fumehood::frame::{Attribution, Frame, Framer, Untrusted};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::address::Address;
use crate::error::Result;
use crate::resource::Resource;
use crate::screen::without_tokens;
use crate::session::{Caller, IS_LIVE};
use crate::store::all_rows;

/// Past this many, the oldest resources that a participant has asked for are forgotten.
pub const MAX_WANTS: usize = 100;

pub struct Claim {
    pub id: String,
    pub holder: Address,
    pub resource: Resource,
    pub shared: bool,
    pub guarded: bool,
    pub seconds_left: i64,
}

/// A live participant whose edits no hook is known to stop.
pub struct Gap {
    participant: Address,
    pub workspace: Resource,
    /// If so, its client is a version that the adapter was not verified with.
    pub has_hook: bool,
}

impl Claim {
    pub fn attribution(&self) -> Attribution {
        Attribution::new("a claim").with("id", &self.id).with("holder", self.holder.as_str()).with(
            "terms",
            format!("{}, {}, {} s left", self.mode(), self.enforcement(), self.seconds_left),
        )
    }

    /// A file name is a peer's text too, so it goes inside a frame.
    pub fn body(&self) -> Untrusted<String> {
        self.resource.to_string().into()
    }

    pub fn frame(&self, framer: &Framer) -> Frame {
        framer.frame(&self.attribution(), &self.body())
    }

    pub fn json(&self, frame: &Frame) -> Value {
        json!({
            "id": self.id,
            "holder": self.holder,
            "mode": self.mode(),
            "enforcement": self.enforcement(),
            "seconds_left": self.seconds_left,
            "frame": frame.as_str(),
        })
    }

    /// Warns if a guard may not stop someone in its workspace.
    pub fn warning(&self, gaps: &[Gap]) -> Option<String> {
        let near = gaps.iter().filter(|gap| self.guarded && gap.workspace.overlaps(&self.resource));
        let worst =
            near.filter(|gap| gap.participant != self.holder).min_by_key(|gap| gap.has_hook)?;
        Some(match worst.has_hook {
            false => format!("{} does not stop a participant who has no edit hook.", self.id),
            true => format!(
                "{} may not stop a participant whose client is a version that the edit hook was not \
                 verified with.",
                self.id
            ),
        })
    }

    fn mode(&self) -> &'static str {
        if self.shared { "shared" } else { "exclusive" }
    }

    fn enforcement(&self) -> &'static str {
        if self.guarded { "guarded" } else { "advisory" }
    }
}

/// Every claim whose lease is still running.
pub fn current(db: &Connection) -> Result<Vec<Claim>> {
    let sql = "SELECT id, holder, path, tree, shared, guarded, expires_at - unixepoch() FROM claims
               WHERE expires_at > unixepoch() ORDER BY rowid";
    all_rows(db, sql, [], |row| {
        Ok(Claim {
            id: row.get(0)?,
            holder: row.get(1)?,
            resource: Resource { path: row.get(2)?, tree: row.get(3)? },
            shared: row.get(4)?,
            guarded: row.get(5)?,
            seconds_left: row.get(6)?,
        })
    })
}

/// Others' claims on `files`, guarded ones first; none for a file in which the editor has a share.
pub fn against_edit(
    db: &Connection,
    editor: Option<&Caller>,
    files: &[Resource],
) -> Result<Vec<Claim>> {
    let (own, mut others): (Vec<_>, Vec<_>) =
        current(db)?.into_iter().partition(|claim| Some(&claim.holder) == editor.map(Caller::name));
    let is_foreign = |file: &&Resource| !own.iter().any(|claim| claim.resource.overlaps(file));
    let files: Vec<_> = files.iter().filter(is_foreign).collect();
    others.retain(|claim| files.iter().any(|file| claim.resource.overlaps(file)));
    others.sort_by_key(|claim| !claim.guarded);
    Ok(others)
}

/// Others' claims on what the caller wants.
pub fn conflicts(db: &Connection, caller: &Caller) -> Result<Vec<Claim>> {
    let sql = "SELECT path, tree FROM wants WHERE participant = ?1";
    let wants = all_rows(db, sql, [caller.name()], |row| {
        Ok(Resource { path: row.get(0)?, tree: row.get(1)? })
    })?;
    if wants.is_empty() {
        return Ok(Vec::new());
    }
    let mut claims = current(db)?;
    claims.retain(|claim| {
        claim.holder != *caller.name() && wants.iter().any(|want| want.overlaps(&claim.resource))
    });
    Ok(claims)
}

pub fn want(db: &Connection, caller: &Caller, resource: &Resource) -> Result<()> {
    let name = caller.name();
    db.execute("REPLACE INTO wants VALUES (?1, ?2, ?3)", (name, &resource.path, resource.tree))?;
    let sql = format!(
        "DELETE FROM wants WHERE rowid IN
         (SELECT rowid FROM wants WHERE participant = ?1 ORDER BY rowid DESC LIMIT -1 OFFSET {MAX_WANTS})"
    );
    db.execute(&sql, [name])?;
    Ok(())
}

fn stop_wanting(db: &Connection, caller: &Caller, resource: &Resource) -> Result<()> {
    let sql = "DELETE FROM wants WHERE participant = ?1 AND path = ?2 AND tree = ?3";
    db.execute(sql, (caller.name(), &resource.path, resource.tree))?;
    Ok(())
}

pub fn gaps(db: &Connection) -> Result<Vec<Gap>> {
    let sql = format!(
        "SELECT name, workspace, client IS NOT NULL FROM participants
         WHERE (client IS NULL OR NOT verified) AND {IS_LIVE}"
    );
    all_rows(db, &sql, [], |row| {
        let workspace = Resource { path: without_tokens(&row.get::<_, String>(1)?), tree: true };
        Ok(Gap { participant: row.get(0)?, workspace, has_hook: row.get(2)? })
    })
}
