//! The server name as a ClientHello spells it.
//!
//! rustls reports a name that is an IP address as no name at all, yet a server that routes by name
//! may connect to that address.

use super::hello::HANDSHAKE;

const EXTENSION: &[u8] = &[0, 0];
const HOST_NAME: &[u8] = &[0];

/// `records` start with a hello that rustls has accepted, so it has at most one name.
pub(super) fn read(mut records: &[u8]) -> Option<String> {
    let mut handshake = Vec::new();
    while let Some([HANDSHAKE, _, _]) = records.split_off(..3)
        && let Some(fragment) = counted(&mut records, 2)
    {
        handshake.extend(fragment);
    }
    let hello = &mut counted(&mut handshake.get(1..)?, 3)?;
    let _version_and_random = hello.split_off(..34)?;
    let _session = counted(hello, 1)?;
    let _cipher_suites = counted(hello, 2)?;
    let _compression = counted(hello, 1)?;
    let extensions = &mut counted(hello, 2)?;
    while extensions.split_off(..2)? != EXTENSION {
        counted(extensions, 2)?;
    }
    let names = counted(&mut counted(extensions, 2)?, 2)?;
    Some(String::from_utf8_lossy(counted(&mut names.strip_prefix(HOST_NAME)?, 2)?).into_owned())
}

/// Takes a length of `width` bytes, and then that many.
fn counted<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length =
        bytes.split_off(..width)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    bytes.split_off(..length)
}
