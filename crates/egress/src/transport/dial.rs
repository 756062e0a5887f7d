//! From an allowed target to an open TCP connection.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{ConnectError, Transport, UpstreamProxy};
use crate::{Host, Reason, Rule, RuleKind, Rules, Target};

/// A target with its checked addresses. Only [`Transport::clear`] builds one, and only one can be
/// dialled, so there is no second lookup.
#[derive(Clone, Debug)]
pub(crate) struct Cleared {
    target: Target,
    /// Empty when the upstream proxy resolves the name.
    addresses: Vec<IpAddr>,
}

pub(crate) enum NotCleared {
    Denied(Reason),
    Failed(ConnectError),
}

/// How long an address has to answer before the next one is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES_TRIED: usize = 8;
/// A model can think for minutes in silence, and NATs and firewalls forget a silent connection.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

impl Cleared {
    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    pub(super) fn is_resolved_upstream(&self) -> bool {
        self.addresses.is_empty()
    }
}

impl Transport {
    /// Resolves `target`, which `rule` allowed, and checks every answer.
    pub(crate) async fn clear(
        &self,
        target: &Target,
        rule: &Rule,
        rules: &Rules,
    ) -> Result<Cleared, NotCleared> {
        let host = target.host();
        if host.address().is_none()
            && self.upstream_for(target).is_some_and(UpstreamProxy::resolves)
        {
            return Ok(Cleared { target: target.clone(), addresses: Vec::new() });
        }
        let addresses = self.addresses_of(host).await.map_err(NotCleared::Failed)?;
        let any_class = rule.kind == RuleKind::AllowPrivate || host.is_loopback();
        for &address in &addresses {
            rules.check_address(address, target.port(), any_class).map_err(NotCleared::Denied)?;
        }
        Ok(Cleared { target: target.clone(), addresses: alternate_families(addresses) })
    }

    pub(crate) async fn dial(&self, to: &Cleared) -> Result<TcpStream, ConnectError> {
        let port = to.target.port();
        let Some(upstream) = self.upstream_for(&to.target) else {
            return self.first_to_answer(&to.addresses, port).await.map_err(ConnectError::Dial);
        };
        if to.is_resolved_upstream() {
            return upstream.tunnel(self.dial_upstream(upstream).await?, &to.target).await;
        }
        let mut outcome = Err(ConnectError::Resolve);
        for &address in &to.addresses {
            let stream = self.dial_upstream(upstream).await?;
            outcome = upstream.tunnel(stream, &Target::new(address.into(), port)).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    pub(super) fn upstream_for(&self, target: &Target) -> Option<&UpstreamProxy> {
        self.upstream.as_deref().filter(|upstream| upstream.carries(target))
    }

    pub(super) async fn dial_upstream(
        &self,
        upstream: &UpstreamProxy,
    ) -> Result<TcpStream, ConnectError> {
        let at = upstream.address();
        let not_found = |_| ConnectError::UpstreamFailed(io::ErrorKind::HostUnreachable);
        let addresses = alternate_families(self.addresses_of(at.host()).await.map_err(not_found)?);
        self.first_to_answer(&addresses, at.port()).await.map_err(ConnectError::UpstreamFailed)
    }

    async fn addresses_of(&self, host: &Host) -> Result<Vec<IpAddr>, ConnectError> {
        if let Some(address) = host.address() {
            return Ok(vec![address]);
        }
        let answer = self.resolver.resolve(host.name().unwrap_or_default()).await;
        answer.ok().filter(|addresses| !addresses.is_empty()).ok_or(ConnectError::Resolve)
    }

    async fn first_to_answer(
        &self,
        addresses: &[IpAddr],
        port: u16,
    ) -> Result<TcpStream, io::ErrorKind> {
        let mut waiting = addresses.iter().map(|&address| SocketAddr::new(address, port));
        let mut attempts = JoinSet::new();
        let mut failure = io::ErrorKind::HostUnreachable;
        loop {
            if let Some(address) = waiting.next() {
                let dialer = self.dialer.clone();
                attempts.spawn(async move { dialer.dial(address).await });
            }
            let patience = if waiting.len() > 0 { HEAD_START } else { Duration::MAX };
            match timeout(patience, attempts.join_next()).await {
                Ok(Some(Ok(Ok(stream)))) => return configure(stream).map_err(|error| error.kind()),
                Ok(Some(Ok(Err(error)))) => failure = error.kind(),
                Ok(None) => return Err(failure),
                Ok(Some(Err(_))) | Err(_) => {}
            }
        }
    }
}

fn configure(stream: TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    let probes = TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE);
    SockRef::from(&stream).set_tcp_keepalive(&probes)?;
    Ok(stream)
}

/// Keeps the resolver's order within each family, so that a dead IPv6 route costs one head start.
fn alternate_families(addresses: Vec<IpAddr>) -> Vec<IpAddr> {
    let first_is_v6 = addresses.first().is_some_and(IpAddr::is_ipv6);
    let (preferred, other): (Vec<_>, Vec<_>) =
        addresses.into_iter().partition(|address| address.is_ipv6() == first_is_v6);
    (0..MAX_ADDRESSES_TRIED)
        .flat_map(|index| [preferred.get(index), other.get(index)])
        .flatten()
        .copied()
        .take(MAX_ADDRESSES_TRIED)
        .collect()
}
