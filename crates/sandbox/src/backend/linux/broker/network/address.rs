//! A `struct sockaddr`, read and written.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, c_int, sa_family_t, sockaddr_un};
use rustix::io::{Errno, Result};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Address {
    Inet(SocketAddr),
    Path(PathBuf),
    /// A unix socket's name that is no file.
    Abstract(Vec<u8>),
    /// Asks for an abstract name to be chosen.
    Unnamed,
    Netlink,
}

impl Address {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
        let port = |rest: &[u8]| u16::from_be_bytes([rest[0], rest[1]]);
        Ok(match (c_int::from(sa_family_t::from_ne_bytes(*family)), rest) {
            (AF_INET, _) => {
                let fields = rest.first_chunk::<14>().ok_or(Errno::INVAL)?;
                let ip = Ipv4Addr::new(fields[2], fields[3], fields[4], fields[5]);
                Self::Inet((ip, port(fields)).into())
            }
            (AF_INET6, _) => {
                let ip = rest.get(6..).and_then(<[u8]>::first_chunk::<16>).ok_or(Errno::INVAL)?;
                Self::Inet((Ipv6Addr::from(*ip), port(rest)).into())
            }
            (AF_UNIX, _) if bytes.len() > size_of::<sockaddr_un>() => return Err(Errno::INVAL),
            (AF_UNIX, []) => Self::Unnamed,
            (AF_UNIX, [0, name @ ..]) => Self::Abstract(name.to_vec()),
            (AF_UNIX, path) => {
                let end = path.iter().position(|byte| *byte == 0).unwrap_or(path.len());
                Self::Path(OsStr::from_bytes(&path[..end]).into())
            }
            (AF_NETLINK, _) => Self::Netlink,
            _ => return Err(Errno::AFNOSUPPORT),
        })
    }

    /// As `getsockname` gives it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (family, fields) = match self {
            Self::Inet(SocketAddr::V4(at)) => {
                (AF_INET, [&at.port().to_be_bytes()[..], &at.ip().octets(), &[0; 8]].concat())
            }
            Self::Inet(SocketAddr::V6(at)) => {
                let port = at.port().to_be_bytes();
                (AF_INET6, [&port[..], &[0; 4], &at.ip().octets(), &[0; 4]].concat())
            }
            Self::Path(path) => (AF_UNIX, [path.as_os_str().as_bytes(), &[0]].concat()),
            Self::Abstract(name) => (AF_UNIX, [&[0], &name[..]].concat()),
            Self::Unnamed => (AF_UNIX, Vec::new()),
            Self::Netlink => (AF_NETLINK, vec![0; 10]),
        };
        [&(family as sa_family_t).to_ne_bytes()[..], &fields].concat()
    }
}

#[cfg(test)]
#[test]
fn address_is_read_as_written_and_no_part_of_one_panics() {
    for address in [
        Address::Inet("127.0.0.2:8000".parse().unwrap()),
        Address::Inet("[::1]:443".parse().unwrap()),
        Address::Path("/run/socket".into()),
        Address::Abstract(b"a\0b".to_vec()),
        Address::Unnamed,
        Address::Netlink,
    ] {
        let bytes = address.to_bytes();
        (0..bytes.len()).for_each(|length| drop(Address::parse(&bytes[..length])));
        assert_eq!(Address::parse(&bytes), Ok(address));
    }
}
