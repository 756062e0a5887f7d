//! Moving bytes between two sockets. An idle tunnel holds no buffer.

use std::io;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::hello;
use crate::Target;
use crate::proxy::delivery::Pending;
use crate::proxy::gate::Refusal;
use crate::proxy::peer::{Activity, Peer};

/// Which end of one direction failed.
pub(super) enum Broken {
    Source,
    Sink,
}

/// Which end is the sandbox's.
pub(super) enum Inside {
    Client(Pending),
    Server(Pending),
}

/// Where one direction goes. It is pending while it carries the sandbox's bytes.
struct Outlet<'a> {
    stream: WriteHalf<'a>,
    pending: Option<Pending>,
}

impl Drop for Outlet<'_> {
    fn drop(&mut self) {
        // `Proxy::finish` timed out. A reset tells the peer that the stream was truncated.
        if self.pending.as_ref().is_some_and(Pending::is_finishing) {
            let _ = self.stream.as_ref().set_zero_linger();
        }
    }
}

const BUFFER_BYTES: usize = 32 * 1024;

/// Runs until both directions end. With `named`, a TLS hello must be for that target.
pub(super) async fn join(
    peer: Peer,
    mut server: TcpStream,
    named: Option<&Target>,
    inside: Inside,
) -> Result<(), Refusal> {
    let Peer { stream: mut client, ahead, activity } = peer;
    let (mut from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let (pending_up, pending_down) = match inside {
        Inside::Client(pending) => (Some(pending), None),
        Inside::Server(pending) => (None, Some(pending)),
    };
    let to_server = Outlet { stream: to_server, pending: pending_up };
    let to_client = Outlet { stream: to_client, pending: pending_down };
    let up = async {
        let mut held = Vec::from(ahead);
        if let Some(target) = named {
            hello::check(&mut from_client, &mut held, target).await.map_err(Some)?;
        }
        direction(held, from_client, to_server, &activity).await
    };
    // It runs during the check too, because in some protocols the server speaks first.
    let down = direction(Vec::new(), from_server, to_client, &activity);
    match tokio::try_join!(up, down) {
        Ok(_) => Ok(()),
        Err(Some(refusal)) => Err(refusal),
        Err(None) => {
            // Passes the reset on, so that neither side takes a truncated stream for a whole one.
            let _ = (client.set_zero_linger(), server.set_zero_linger());
            Ok(())
        }
    }
}

async fn direction(
    first: Vec<u8>,
    from: ReadHalf<'_>,
    mut to: Outlet<'_>,
    activity: &Activity,
) -> Result<(), Option<Refusal>> {
    match copy(first, from.as_ref(), &mut to.stream, activity).await {
        Ok(()) => drop(to.stream.shutdown().await),
        // A peer that stopped reading may still have sent a reply, so the other direction goes on.
        Err(Broken::Sink) => {}
        Err(Broken::Source) => return Err(None),
    }
    to.pending = None;
    Ok(())
}

async fn copy(
    first: Vec<u8>,
    from: &TcpStream,
    to: &mut WriteHalf<'_>,
    activity: &Activity,
) -> Result<(), Broken> {
    to.write_all(&first).await.map_err(|_| Broken::Sink)?;
    drop(first);
    loop {
        from.readable().await.map_err(|_| Broken::Source)?;
        let mut buffer = Vec::with_capacity(BUFFER_BYTES);
        match from.try_read_buf(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(_) => to.write_all(&buffer).await.map_err(|_| Broken::Sink)?,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
            Err(_) => return Err(Broken::Source),
        }
        activity.note();
        #[cfg(target_os = "linux")]
        if buffer.len() == BUFFER_BYTES {
            drop(buffer);
            super::pipe::splice_burst(from, to.as_ref(), activity).await?;
        }
    }
}
