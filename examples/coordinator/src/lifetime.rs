//! A session lasts as long as its process, and nothing but `attach` takes its name before then.

use rusqlite::Connection;

use crate::address::Address;
use crate::error::Result;
use crate::process;
use crate::session::{self, IS_LIVE, Identity};
use crate::store::{self, all_rows};

/// Detaches each session whose process has ended. One whose process runs counts as heard from.
pub fn follow_processes(db: &Connection) -> Result<()> {
    let sql = "SELECT session, generation, process FROM participants
               WHERE session IS NOT NULL AND process IS NOT NULL";
    let sessions: Vec<(String, String, String)> = all_rows(db, sql, [], |row| row.try_into())?;
    for (session, generation, process) in sessions {
        let Some(is_running) = process::is_running(&process) else { continue };
        let caller = Identity { session, generation }.verify(db)?;
        if !is_running {
            session::close(db, &caller)?;
        }
    }
    Ok(())
}

/// A name's live session.
pub struct Holder {
    pub is_hooked: bool,
    pub process: Option<String>,
}

pub fn holder(db: &Connection, name: &Address) -> Result<Option<Holder>> {
    let sql = format!(
        "SELECT client IS NOT NULL, process FROM participants WHERE name = ?1 AND {IS_LIVE}"
    );
    let read =
        |row: &rusqlite::Row<'_>| Ok(Holder { is_hooked: row.get(0)?, process: row.get(1)? });
    Ok(all_rows(db, &sql, [name], read)?.pop())
}

/// For one who finds `name` in use, as a client does that inherited it from the one that started it.
pub fn name_beside(db: &Connection, name: &Address) -> Result<Address> {
    store::random_id(db, &format!("{:.55}", name.as_str()), 4)?.parse()
}
