//! Moving bytes between two sockets. An idle tunnel holds no buffer.

use std::io;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::hello;
use crate::Target;
use crate::proxy::delivery::Pending;
use crate::proxy::gate::Refusal;
use crate::proxy::peer::{Activity, Peer};
use crate::proxy::socket::Socket;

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
    socket: Socket,
    pending: Option<Pending>,
    activity: &'a Activity,
}

impl Drop for Outlet<'_> {
    fn drop(&mut self) {
        // `Proxy::finish` timed out or the client was evicted, with bytes still to pass on.
        if self.pending.as_ref().is_some_and(|it| it.is_finishing() || self.activity.is_evicted()) {
            self.socket.reset_on_close();
        }
    }
}

const BUFFER_BYTES: usize = 32 * 1024;

/// Runs until both directions end. With `named`, a TLS hello must be for that target.
pub(super) async fn join(
    peer: Peer,
    server: TcpStream,
    named: Option<&Target>,
    inside: Inside,
) -> Result<(), Refusal> {
    let Peer { stream: client, ahead, activity } = peer;
    let server = Socket::new(server);
    let (pending_up, pending_down) = match inside {
        Inside::Client(pending) => (Some(pending), None),
        Inside::Server(pending) => (None, Some(pending)),
    };
    let to_server = Outlet { socket: server.clone(), pending: pending_up, activity: &activity };
    let to_client = Outlet { socket: client.clone(), pending: pending_down, activity: &activity };
    let up = async {
        let mut held = Vec::from(ahead);
        if let Some(target) = named {
            hello::check(&mut client.clone(), &mut held, target).await.map_err(Some)?;
        }
        direction(held, &client, to_server).await
    };
    // It runs during the check too, because in some protocols the server speaks first.
    let down = direction(Vec::new(), &server, to_client);
    match tokio::try_join!(up, down) {
        Ok(_) => Ok(()),
        Err(Some(refusal)) => Err(refusal),
        Err(None) => {
            client.reset_on_close();
            server.reset_on_close();
            Ok(())
        }
    }
}

async fn direction(
    first: Vec<u8>,
    from: &TcpStream,
    mut to: Outlet<'_>,
) -> Result<(), Option<Refusal>> {
    match copy(first, from, &mut to.socket, to.activity).await {
        Ok(()) => drop(to.socket.shutdown().await),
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
    to: &mut Socket,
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
            super::pipe::splice_burst(from, to, activity).await?;
        }
    }
}
