//! Checking that a TLS client asks for the host that it connected to.

use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::server_name;
use crate::proxy::gate::Refusal;
use crate::{Denial, Host, Reason, Target};

pub(super) const HANDSHAKE: u8 = 22;
pub(super) const UNREADABLE: Refusal = Refusal::Malformed("the TLS ClientHello cannot be read");

/// From ChangeCipherSpec to Heartbeat. Some servers skip the others while they wait for a hello.
const RECORD_TYPES: std::ops::RangeInclusive<u8> = 20..=24;
const MAX_HELLO_BYTES: usize = 64 * 1024;

/// Reads into `held` until it is plain that the client does not speak TLS, or that its hello names
/// `target`. Nothing may reach the server before then.
pub(super) async fn check(
    client: &mut (impl AsyncRead + Unpin),
    held: &mut Vec<u8>,
    target: &Target,
) -> Result<(), Refusal> {
    loop {
        match held[..] {
            [first, ..] if !RECORD_TYPES.contains(&first) => return Ok(()),
            // Off port 443, another protocol may begin with such a byte, as a length.
            [_, major, ..] if major != 3 && target.port() != 443 => return Ok(()),
            [_, _, ..] => break,
            _ => {}
        }
        if !read_more(client, held).await {
            return Ok(());
        }
    }
    if held[0] != HANDSHAKE {
        return Err(UNREADABLE);
    }
    let mut acceptor = Acceptor::default();
    let mut parsed = 0;
    loop {
        if parsed == held.len() && (parsed >= MAX_HELLO_BYTES || !read_more(client, held).await) {
            return Err(UNREADABLE);
        }
        parsed +=
            acceptor.read_tls(&mut &held[parsed..]).ok().filter(|&n| n > 0).ok_or(UNREADABLE)?;
        if let Some(accepted) = acceptor.accept().map_err(|_| UNREADABLE)? {
            check_name(accepted.client_hello().server_name(), target)?;
            return check_name(server_name::read(held).as_deref(), target);
        }
    }
}

pub(super) fn check_name(server_name: Option<&str>, target: &Target) -> Result<(), Refusal> {
    let agrees = |name| Host::parse(name).is_ok_and(|host| host.is_same_as(target.host()));
    if server_name.is_none_or(agrees) {
        return Ok(());
    }
    Err(Refusal::Denied(Denial::new(target, Reason::NameMismatch)))
}

async fn read_more(client: &mut (impl AsyncRead + Unpin), held: &mut Vec<u8>) -> bool {
    held.reserve(2048);
    client.read_buf(held).await.is_ok_and(|count| count > 0)
}
