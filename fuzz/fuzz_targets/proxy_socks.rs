//! The proxy dials only for a whole SOCKS5 CONNECT, to the host that it names, and passes on only
//! what follows it.
#![no_main]

use std::net::SocketAddr;

use fumehood::egress::Host;
use fumehood_fuzz::proxy::{API, Exchange, OPEN, exchange};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Exchange { reply, delivered } = exchange(&[&[5], data].concat());
    let Some((asked, payload)) = allowed_request(data) else {
        assert!(delivered.is_empty() && !reply.starts_with(&[5, 0, 5, 0]), "{reply:?}");
        return;
    };
    assert!(!delivered.is_empty());
    for (address, received) in delivered {
        assert_eq!(address, asked);
        assert!(address.ip() == API || payload.starts_with(&received), "{received:?}");
    }
});

/// A second reading of RFC 1928, from after the first byte. No address is allowed, only names.
fn allowed_request(data: &[u8]) -> Option<(SocketAddr, &[u8])> {
    let (methods, rest) = counted(data)?;
    let [5, 1, _, 3, rest @ ..] = rest else { return None };
    let (name, rest) = counted(rest)?;
    let (port, payload) = rest.split_first_chunk()?;
    let address = match str::from_utf8(name).ok()?.parse::<Host>().ok()?.name()? {
        "open.test" => OPEN,
        "api.test" => API,
        _ => return None,
    };
    let port = u16::from_be_bytes(*port);
    (methods.contains(&0) && matches!(port, 80 | 443)).then_some(((address, port).into(), payload))
}

fn counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (count, rest) = bytes.split_first()?;
    rest.split_at_checked(usize::from(*count))
}
