//! Sessions: who is asking, and whether that is still the participant's newest session.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension, Row};
use serde_json::json;

use crate::address::Address;
use crate::client::Conversation;
use crate::error::{Error, Result};
use crate::report::Report;
use crate::store::{self, Store, location};

/// SQL over `participants`: attached, and heard from or seen running in the last 1,800 s.
pub const IS_LIVE: &str = "(session IS NOT NULL AND seen_at > unixepoch() - 1800)";

/// What a caller presents.
#[derive(Clone)]
pub struct Identity {
    pub session: String,
    pub generation: String,
}

/// A caller whose identity was current in this transaction. Only this module makes one.
pub struct Caller {
    name: Address,
    workspace: PathBuf,
}

/// What opens a session, besides a name and a workspace.
#[derive(Default)]
pub struct Opener {
    /// The [key](Conversation::key) of the client's own session, if its hooks open this one.
    pub client: Option<String>,
    pub process: Option<String>,
    pub is_verified: bool,
}

impl Caller {
    pub fn name(&self) -> &Address {
        &self.name
    }

    pub fn workspace(&self) -> &Path {
        &self.workspace
    }
}

impl Identity {
    pub fn verify(&self, db: &Connection) -> Result<Caller> {
        let read = |row: &Row<'_>| {
            let caller = Caller { name: row.get(0)?, workspace: row.get::<_, String>(1)?.into() };
            Ok((caller, row.get::<_, bool>(2)?))
        };
        let sql = "SELECT name, workspace, seen_at < unixepoch() - 60 FROM participants
                   WHERE session = ?1 AND generation = ?2";
        let found = db
            .prepare_cached(sql)?
            .query_row((&self.session, &self.generation), read)
            .optional()?;
        let Some((caller, quiet_for_a_while)) = found else {
            return Err(Error::Conflict(
                "this session and generation are not current: they are mistyped, or the participant \
                 has detached or attached again"
                    .into(),
            ));
        };
        if quiet_for_a_while {
            db.execute(
                "UPDATE participants SET seen_at = unixepoch() WHERE name = ?1",
                [&caller.name],
            )?;
        }
        Ok(caller)
    }

    /// Runs `work` in the transaction that verifies this identity, so it cannot go stale midway.
    pub fn act<T>(
        &self,
        store: &mut Store,
        work: impl FnOnce(&Connection, &Caller) -> Result<T>,
    ) -> Result<T> {
        store.transact(|db| work(db, &self.verify(db)?))
    }

    /// The session that the hooks of `conversation` opened, if it is still current.
    pub fn of_client(db: &Connection, conversation: &Conversation) -> Result<Option<Self>> {
        // One that was opened with no process known is found by the id alone.
        let sql = "SELECT session, generation FROM participants
                   WHERE client = ?1 OR (client = ?2 AND process IS NULL) ORDER BY process IS NULL";
        let read = |row: &Row<'_>| Ok(Self { session: row.get(0)?, generation: row.get(1)? });
        Ok(db.query_row(sql, (conversation.key(), &conversation.id), read).optional()?)
    }

    /// As [`of_client`](Self::of_client), for an id that is only trusted to choose within its process.
    pub fn of_process(db: &Connection, conversation: &Conversation) -> Result<Option<Self>> {
        let sql = "SELECT session, generation FROM participants WHERE client = ?1 AND process = ?2";
        let read = |row: &Row<'_>| Ok(Self { session: row.get(0)?, generation: row.get(1)? });
        Ok(db.query_row(sql, (conversation.key(), &conversation.process), read).optional()?)
    }

    pub fn flags(&self) -> String {
        format!("--session {} --generation {}", self.session, self.generation)
    }
}

/// Opens a new session of `name`. It takes over the inbox and claims, and any older one goes stale.
pub fn open(db: &Connection, name: &Address, workspace: &str, opener: &Opener) -> Result<Identity> {
    let identity = Identity {
        session: store::random_id(db, "s", 6)?,
        generation: store::random_id(db, "g", 16)?,
    };
    db.execute("UPDATE participants SET client = NULL WHERE client = ?1", [&opener.client])?;
    db.execute(
        "INSERT INTO participants (name, session, generation, workspace, client, process, verified, seen_at)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, unixepoch())
         ON CONFLICT (name) DO UPDATE
         SET session = ?2, generation = ?3, workspace = ?4, client = ?5, process = ?6, verified = ?7,
             seen_at = unixepoch(), waiter = NULL, woken_for = 0",
        (name, &identity.session, &identity.generation, workspace, &opener.client, &opener.process, opener.is_verified),
    )?;
    Ok(identity)
}

/// Ends the session. The participant stays, so messages to it still queue.
pub fn close(db: &Connection, caller: &Caller) -> Result<Report> {
    let released = crate::work::clear(db, caller)?;
    db.execute("DELETE FROM wake_endpoints WHERE participant = ?1", [caller.name()])?;
    db.execute(
        "UPDATE participants
         SET session = NULL, generation = NULL, workspace = NULL, client = NULL, process = NULL
         WHERE name = ?1",
        [caller.name()],
    )?;
    let text = format!("Detached. Claims released: {released}.");
    Ok(Report::new(text, json!({ "released": released })))
}

pub fn attach(store: &mut Store, name: &str, workspace: Option<&Path>) -> Result<Identity> {
    let (name, workspace) = (name.parse()?, chosen_workspace(workspace)?);
    store.check_whole()?;
    store.transact(|db| open(db, &name, &workspace, &Opener::default()))
}

pub fn chosen_workspace(directory: Option<&Path>) -> Result<String> {
    directory.map_or_else(|| workspace_around(Path::new(".")), real_dir)
}

/// The checkout that holds `directory`, or else `directory` itself.
pub fn workspace_around(directory: &Path) -> Result<String> {
    let real = PathBuf::from(real_dir(directory)?);
    real_dir(location::repository_of(&real).unwrap_or(&real))
}

fn real_dir(directory: &Path) -> Result<String> {
    let real = directory.canonicalize().ok().filter(|real| real.is_dir());
    real.and_then(|real| real.into_os_string().into_string().ok()).ok_or_else(|| {
        Error::Data(format!("the workspace {directory:?} is not a directory with a UTF-8 path"))
    })
}
