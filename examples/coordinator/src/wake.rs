//! Telling a recipient that asked for it that a message is waiting.

use std::path::PathBuf;

use rusqlite::OptionalExtension;
use serde_json::json;

use crate::address::Address;
use crate::error::{Error, Result};
use crate::idle;
use crate::receipt::{self, Failure};
use crate::report::Report;
use crate::send::Posted;
use crate::session::Identity;
use crate::store::Store;

/// Ask for one line on a Unix socket whenever a message arrives for this session
#[derive(clap::Args)]
pub struct Wake {
    /// A listening socket of yours, in a directory that only you can enter
    #[arg(long, requires = "pid", required_unless_present = "off")]
    socket: Option<PathBuf>,
    /// The process that listens on it
    #[arg(long, requires = "socket")]
    pid: Option<u32>,
    /// Withdraw this session's consent, also to the wake that `install --wake` set up
    #[arg(long, conflicts_with = "socket")]
    off: bool,
}

pub fn consent(store: &mut Store, identity: &Identity, wake: Wake) -> Result<Report> {
    identity.act(store, |db, caller| {
        db.execute("DELETE FROM wake_endpoints WHERE participant = ?1", [caller.name()])?;
        let Some((socket, pid)) = wake.socket.zip(wake.pid) else {
            idle::withdraw_consent(db, caller)?;
            return Ok(Report::new("This session will not be woken.", json!({ "wake": false })));
        };
        let socket = std::path::absolute(socket)?.into_os_string().into_string();
        let socket = socket.map_err(|_| Error::Data("the socket's path is not UTF-8".into()))?;
        db.execute(
            "INSERT INTO wake_endpoints VALUES (?1, ?2, ?3, ?4)",
            (caller.name(), &identity.session, &socket, endpoint::pin(&socket, pid)?),
        )?;
        Ok(Report::new("This session will be woken.", json!({ "wake": true })))
    })
}

/// All that a wake says. The store made the id, so no byte of it is a peer's.
pub fn line(message_id: &str) -> String {
    format!("coordinator: message {message_id} is waiting")
}

/// The message is already committed, so nothing that goes wrong here may fail the send.
pub fn recipients(store: &mut Store, posted: &Posted) {
    for recipient in &posted.recipients {
        let _ = wake(store, posted, recipient);
    }
}

/// The write lock keeps consent from being withdrawn between the check and the line, which never
/// blocks. A wake shows no body, so it does not advance the receipt.
fn wake(store: &mut Store, posted: &Posted, recipient: &Address) -> Result<()> {
    store.transact(|db| {
        let sql = "SELECT socket, pin, wake.session IS participants.session
                   FROM wake_endpoints AS wake JOIN participants ON name = participant WHERE name = ?1";
        let consent: Option<(String, String, bool)> =
            db.prepare_cached(sql)?.query_row([recipient], |row| row.try_into()).optional()?;
        let line = line(&posted.id) + "\n";
        let outcome = match consent {
            None => Ok(()),
            Some((_, _, false)) => Err(Failure::WakeSessionChanged),
            Some((socket, pin, true)) => endpoint::write(&socket, &pin, &line),
        };
        outcome.or_else(|why| receipt::fail(db, recipient, &[posted.number], why))
    })
}

#[cfg(target_os = "linux")]
mod endpoint {
    use std::io::Write;
    use std::path::Path;

    use fumehood::contain::{self, Name, Refusal, RelPath, Root, SocketPin};

    use crate::error::{Error, Result};
    use crate::receipt::Failure;

    pub fn pin(socket: &str, pid: u32) -> Result<String> {
        let pinned = locate(socket).and_then(|(directory, name)| directory.pin_socket(&name, pid));
        pinned.map(|pin| pin.to_string()).map_err(|error| {
            Error::Data(format!("cannot use that socket, whose directory is `.` here: {error}"))
        })
    }

    pub fn write(socket: &str, pin: &str, line: &str) -> Result<(), Failure> {
        let pin = SocketPin::parse(pin).ok_or(Failure::WakeSocketChanged)?;
        let stream =
            locate(socket).and_then(|(directory, name)| directory.connect_pinned(&name, &pin));
        let mut stream = stream.map_err(|error| match error.refusal() {
            Some(Refusal::OtherProcess) => Failure::WakeProcessChanged,
            Some(_) => Failure::WakeSocketChanged,
            None => Failure::WakeUnreachable,
        })?;
        stream.write_all(line.as_bytes()).map_err(|_| Failure::WakeUnreachable)
    }

    fn locate(socket: &str) -> Result<(Root, RelPath), contain::Error> {
        let socket = Path::new(socket);
        let name = Name::new(socket.file_name().unwrap_or_default())?;
        Ok((Root::open(socket.parent().unwrap_or(socket))?, name.into()))
    }
}

#[cfg(not(target_os = "linux"))]
mod endpoint {
    use crate::error::{Error, Result};
    use crate::receipt::Failure;

    pub fn pin(_: &str, _: u32) -> Result<String> {
        Err(Error::Usage("waking works only on Linux".into()))
    }

    pub fn write(_: &str, _: &str, _: &str) -> Result<(), Failure> {
        Err(Failure::WakeUnreachable)
    }
}
