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

    /// Warns if a guard cannot stop a participant who joined later without the hook, in one of
    /// the `unhooked` workspaces.
    pub fn warning(&self, unhooked: &[Resource]) -> Option<String> {
        (self.guarded && unhooked.iter().any(|workspace| workspace.overlaps(&self.resource)))
            .then(|| format!("{} does not stop a participant who has no edit hook.", self.id))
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

/// Others' claims on `file`, guarded ones first; none if the editor has a share in it.
pub fn against_edit(
    db: &Connection,
    editor: Option<&Caller>,
    file: &Resource,
) -> Result<Vec<Claim>> {
    let mut claims = current(db)?;
    claims.retain(|claim| claim.resource.overlaps(file));
    if claims.iter().any(|claim| Some(&claim.holder) == editor.map(Caller::name)) {
        claims.clear();
    }
    claims.sort_by_key(|claim| !claim.guarded);
    Ok(claims)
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

/// The workspaces of live participants whose edits no hook would stop.
pub fn unhooked_workspaces(db: &Connection) -> Result<Vec<Resource>> {
    let sql = format!("SELECT workspace FROM participants WHERE client IS NULL AND {IS_LIVE}");
    all_rows(db, &sql, [], |row| {
        Ok(Resource { path: without_tokens(&row.get::<_, String>(0)?), tree: true })
    })
}
