//! The proxy that is a sandbox's only way out, and the key broker in it.
//!
//! Start at [`Proxy`]; the [crate's manual](crate) has a whole example.

mod accept;
mod ask;
mod broker;
mod builder;
mod delivery;
mod environment;
mod event;
mod fetch;
mod gate;
mod limits;
mod live;
mod peer;
mod slots;
mod socket;
mod socks;
mod trust_store;
mod tunnel;
mod web;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

pub use ask::Answer;
pub use broker::{Credential, Key};
pub use builder::{ProxyBuilder, ProxyError};
pub use environment::Inside;
pub use event::{Event, Place};
pub use fetch::{FetchError, Page};
use gate::Gate;
pub use limits::{Limit, Limits};
use peer::Peer;
use tokio::task::JoinSet;
use tokio::time::timeout;
pub use trust_store::TrustStore;

use crate::{Rules, Target};

/// Carries one sandbox's connections under its rules. Dropping it ends every task and connection,
/// and closes its listeners.
///
/// # Security
///
/// The proxy asks its clients for no password: whoever can reach a listener has the sandbox's hosts
/// and the use of its keys. Make the listeners inside the sandbox's network namespace.
pub struct Proxy {
    gate: Arc<Gate>,
    listeners: Mutex<JoinSet<()>>,
}

impl Proxy {
    /// Starts from these rules, no keys and the default limits.
    pub fn builder(rules: Rules) -> ProxyBuilder {
        ProxyBuilder::new(rules)
    }

    fn new(gate: Gate) -> Self {
        Self { gate: Arc::new(gate), listeners: Mutex::default() }
    }

    /// Serves CONNECT, plain HTTP and SOCKS5 on `listener`, on the current tokio runtime, which
    /// needs its I/O and time drivers. A client that connected earlier is served too.
    pub fn serve(&self, listener: TcpListener) -> io::Result<()> {
        self.listen(listener, |gate, mut peer| async move {
            match timeout(gate.limits.head_time, peer.look_ahead(1)).await {
                Ok(Ok([socks::VERSION, ..])) => socks::serve(&gate, peer).await,
                Ok(Ok([_, ..])) => web::http1::serve_proxy(&gate, peer).await,
                _ => {}
            }
        })
    }

    /// Carries each connection of `listener` to `port`, one of [`Rules::loopback_ports`]: as raw
    /// TCP, or as HTTP or HTTPS if a key or a request rule names that port.
    pub fn forward(&self, listener: TcpListener, port: SocketAddr) -> io::Result<()> {
        if !self.rules().loopback_ports().contains(&port) {
            let message = format!("{port} is not a loopback port that the rules grant");
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        // As the rule spells it, since a certificate may be for `localhost` and not its address.
        let rule = self.rules().allowing_rule(&port.into()).ok();
        let host = rule.and_then(|rule| rule.pattern.host().cloned()).unwrap_or(port.ip().into());
        let target = Target::new(host, port.port());
        self.listen(listener, move |gate, peer| {
            let (target, pending) = (target.clone(), gate.delivery.pending());
            async move {
                match gate.open(&target, &peer.activity).await {
                    Ok((cleared, server)) => {
                        tunnel::carry(&gate, peer, cleared, server, pending).await
                    }
                    Err(refusal) => drop(gate.report(&refusal)),
                }
            }
        })
    }

    /// Joins each connection of `listener` to a stream from `connect_inside`, under the limits on
    /// connections, connecting and idle time. A client is closed if that fails.
    pub fn publish<F>(
        &self,
        listener: TcpListener,
        connect_inside: impl Fn() -> F + Send + Sync + 'static,
    ) -> io::Result<()>
    where
        F: Future<Output = io::Result<TcpStream>> + Send + 'static,
    {
        self.listen(listener, move |gate, peer| {
            let connecting = timeout(gate.limits.connect_time, connect_inside());
            let pending = gate.delivery.pending();
            async move {
                if let Ok(Ok(inside)) = connecting.await
                    && let Ok(inside) = accept::adopt(inside)
                {
                    tunnel::publish(peer, inside, pending).await;
                }
            }
        })
    }

    /// Flushes what the sandbox sent through tunnels and forwarded or published ports. Call it once
    /// the sandbox's processes have ended. It also closes the listeners, including any added later.
    ///
    /// It does not wait for replies. It does wait for a peer that is slow to accept or to read, so
    /// give it a timeout. Dropping the proxy then resets each peer that has not received everything.
    pub async fn finish(&self) {
        self.gate.delivery.finish().await;
    }

    /// The certificate of this proxy's CA, which the sandbox must trust. There is none when
    /// there is no key and no request rule, unless [`ProxyBuilder::expect_keys`] was called.
    pub fn ca_pem(&self) -> Option<&str> {
        self.gate.ca.as_ref().map(|ca| ca.pem())
    }

    /// From now on, lets the key called `name` go into at most this many requests, or with `None` into
    /// any number. Later ones are refused. Requests with a safe method, such as GET, do not count.
    pub fn limit_key(&self, name: &str, requests: Option<u64>) {
        self.gate.broker.limit(name, requests);
    }

    /// What the sandbox holds in place of the key called `name`.
    pub fn placeholder(&self, name: &str) -> Option<&str> {
        self.gate.broker.placeholders().find(|(key, _)| *key == name).map(|(_, text)| text)
    }

    fn listen<F>(
        &self,
        listener: TcpListener,
        serve: impl Fn(Arc<Gate>, Peer) -> F + Send + 'static,
    ) -> io::Result<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let runtime = tokio::runtime::Handle::try_current().map_err(io::Error::other)?;
        listener.set_nonblocking(true)?;
        let accepting = accept::run(
            self.gate.clone(),
            listener.try_into()?,
            self.gate.delivery.pending(),
            serve,
        );
        self.listeners.lock().unwrap_or_else(PoisonError::into_inner).spawn_on(accepting, &runtime);
        Ok(())
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("rules", &self.rules()).finish_non_exhaustive()
    }
}
