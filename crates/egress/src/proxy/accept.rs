//! Accepting connections under the limits.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::delivery::Pending;
use super::gate::Gate;
use super::peer::Peer;
use super::{Event, Limit};

/// After a failed accept, such as for want of descriptors, trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

/// std listens with a queue of 128, and a client that overflows it waits a second or more.
const QUEUE_LENGTH: u16 = 4096;

/// Accepts until the proxy finishes. Dropping it ends its connections too.
pub(super) async fn run<F>(
    gate: Arc<Gate>,
    listener: TcpListener,
    mut queued: Pending,
    serve: impl Fn(Arc<Gate>, Peer) -> F,
) where
    F: Future<Output = ()> + Send + 'static,
{
    #[cfg(unix)]
    let _ = rustix::net::listen(&listener, QUEUE_LENGTH.into());
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            biased;
            Some(_) = connections.join_next() => continue,
            () = queued.until_finishing() => break,
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, _)) => admit(&gate, stream, &serve, &mut connections),
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
    // A client can have connected, written and ended before the runtime has noticed it.
    if let Ok(listener) = listener.into_std() {
        let last = listener.incoming().take(QUEUE_LENGTH.into()).map_while(Result::ok);
        last.flat_map(adopt).for_each(|stream| admit(&gate, stream, &serve, &mut connections));
    }
    drop(queued);
    while connections.join_next().await.is_some() {}
}

fn admit<F>(
    gate: &Arc<Gate>,
    stream: TcpStream,
    serve: impl Fn(Arc<Gate>, Peer) -> F,
    connections: &mut JoinSet<()>,
) where
    F: Future<Output = ()> + Send + 'static,
{
    // Only slower without it, and it fails only on a connection that is already gone.
    let _ = stream.set_nodelay(true);
    let peer = Peer::new(stream);
    let Some(slot) = gate.slots.take(&peer.activity) else {
        gate.emit(Event::LimitHit { limit: Limit::Connections });
        return;
    };
    let (gate, activity) = (gate.clone(), peer.activity.clone());
    let serving = Box::pin(serve(gate.clone(), peer));
    connections.spawn(async move {
        tokio::select! {
            biased;
            () = serving => {}
            () = activity.until_evicted() => {}
            () = activity.idle_for(gate.limits.idle_time) => {
                gate.emit(Event::LimitHit { limit: Limit::IdleTime });
            }
        }
        drop(slot);
    });
}

pub(super) fn adopt(stream: std::net::TcpStream) -> io::Result<TcpStream> {
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    stream.try_into()
}
