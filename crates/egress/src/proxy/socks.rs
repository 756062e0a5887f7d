//! SOCKS5 (RFC 1928): CONNECT, with no authentication.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::gate::{Gate, Refusal};
use super::peer::Peer;
use super::{Limit, tunnel};
use crate::{ConnectError, Host, Target};

pub(super) const VERSION: u8 = 5;

const NO_AUTHENTICATION: u8 = 0;
const NO_ACCEPTABLE_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

const SUCCEEDED: u8 = 0;
const GENERAL_FAILURE: u8 = 1;
const NOT_ALLOWED: u8 = 2;
const HOST_UNREACHABLE: u8 = 4;
const CONNECTION_REFUSED: u8 = 5;

pub(super) async fn serve(gate: &Arc<Gate>, mut peer: Peer) {
    let opened = match timeout(gate.limits.head_time, read_request(&mut peer)).await {
        Ok(Ok(Ok(target))) => gate.open(&target, &peer.activity).await,
        Ok(Ok(Err(cause))) => Err(Refusal::Malformed(cause)),
        Ok(Err(_)) => return,
        Err(_) => Err(Refusal::Limit(Limit::HeadTime)),
    };
    let code = opened.as_ref().map_or_else(
        |refusal| {
            gate.report(refusal);
            code_for(refusal)
        },
        |_| SUCCEEDED,
    );
    // The bound address is left as zeros: it would tell the sandbox about the host's network.
    let replied = peer.write_all(&[VERSION, code, 0, IPV4, 0, 0, 0, 0, 0, 0]).await;
    if let (Ok(()), Ok((cleared, server))) = (replied, opened) {
        tunnel::carry(gate, peer, cleared, server, gate.delivery.pending()).await;
    }
}

async fn read_request(peer: &mut Peer) -> io::Result<Result<Target, &'static str>> {
    let [_version] = read_array(peer).await?;
    if !read_counted(peer).await?.contains(&NO_AUTHENTICATION) {
        peer.write_all(&[VERSION, NO_ACCEPTABLE_METHOD]).await?;
        return Err(io::ErrorKind::Unsupported.into());
    }
    peer.write_all(&[VERSION, NO_AUTHENTICATION]).await?;

    let [version, command, _, kind] = read_array(peer).await?;
    let host = match kind {
        IPV4 => Ok(IpAddr::from(read_array::<4>(peer).await?).into()),
        IPV6 => Ok(IpAddr::from(read_array::<16>(peer).await?).into()),
        NAME => str::from_utf8(&read_counted(peer).await?)
            .map_or(Err("the host is not UTF-8"), Host::parse),
        _ => return Ok(Err("the SOCKS address type is unknown")),
    };
    let port = peer.read_u16().await?;
    Ok(match (version, command, port) {
        (VERSION, CONNECT, 0) => Err("a port is a number from 1 to 65535"),
        (VERSION, CONNECT, _) => host.map(|host| Target::new(host, port)),
        _ => Err("of SOCKS5, only CONNECT is served"),
    })
}

async fn read_array<const N: usize>(peer: &mut Peer) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    peer.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn read_counted(peer: &mut Peer) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; peer.read_u8().await?.into()];
    peer.read_exact(&mut bytes).await?;
    Ok(bytes)
}

fn code_for(refusal: &Refusal) -> u8 {
    match refusal {
        Refusal::Denied(_) => NOT_ALLOWED,
        Refusal::Failed(_, ConnectError::Dial(io::ErrorKind::ConnectionRefused)) => {
            CONNECTION_REFUSED
        }
        Refusal::Failed(..) => HOST_UNREACHABLE,
        Refusal::Malformed(_) | Refusal::Limit(_) => GENERAL_FAILURE,
    }
}
