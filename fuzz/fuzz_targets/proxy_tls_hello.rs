//! A TLS hello gets through a tunnel only if, read by a second parser, it names no other host.
#![no_main]

use fumehood_fuzz::proxy::exchange;

const HANDSHAKE: u8 = 22;
const SERVER_NAME: &[u8] = &[0, 0];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let sent = [b"CONNECT open.test:443 HTTP/1.1\r\n\r\n", data].concat();
    let [(_, received)] = &exchange(&sent).delivered[..] else { panic!("not one connection") };
    assert!(data.starts_with(received));
    if received.len() > 1 && received[0] == HANDSHAKE {
        for name in server_names(&handshake(received)).expect("a whole hello") {
            let name = String::from_utf8_lossy(name).to_ascii_lowercase();
            assert_eq!(name.strip_suffix('.').unwrap_or(&name), "open.test");
        }
    }
});

/// The contents of the handshake records at the start, joined.
fn handshake(mut records: &[u8]) -> Vec<u8> {
    let mut joined = Vec::new();
    while let Some([HANDSHAKE, _, _]) = take(&mut records, 3)
        && let Some(fragment) = counted(&mut records, 2)
    {
        joined.extend(fragment);
    }
    joined
}

/// Every host name in a ClientHello (RFC 8446 section 4.1.2, and RFC 6066 section 3).
fn server_names(mut message: &[u8]) -> Option<Vec<&[u8]>> {
    let [1] = take(&mut message, 1)? else { return None };
    let hello = &mut counted(&mut message, 3)?;
    let _version_and_random = take(hello, 34)?;
    let _session_suites_and_compression =
        [counted(hello, 1)?, counted(hello, 2)?, counted(hello, 1)?];
    let (mut extensions, mut names) = (counted(hello, 2).unwrap_or_default(), Vec::new());
    while !extensions.is_empty() {
        let (kind, mut body) = (take(&mut extensions, 2)?, counted(&mut extensions, 2)?);
        let mut list = if kind == SERVER_NAME { counted(&mut body, 2)? } else { &[] };
        while let Some([0]) = take(&mut list, 1) {
            names.push(counted(&mut list, 2)?);
        }
    }
    Some(names)
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    bytes.split_off(..count)
}

fn counted<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let count = take(bytes, width)?.iter().fold(0, |count, &byte| count << 8 | usize::from(byte));
    take(bytes, count)
}
