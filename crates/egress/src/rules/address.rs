//! Which addresses are public, after IANA's special-purpose address registries.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// What kind of network an address belongs to.
///
/// An IPv4 address inside a mapped or NAT64 address has its own class. Compatible, 6to4 and Teredo
/// addresses are never public.
///
/// ```
/// use fumehood_egress::AddressClass;
///
/// assert_eq!(AddressClass::of("64:ff9b::10.0.0.1".parse()?), AddressClass::Private);
/// assert!(AddressClass::of("2600::1".parse()?).is_public());
/// # Ok::<(), std::net::AddrParseError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AddressClass {
    /// Reachable across the internet.
    Public,
    /// This machine.
    Loopback,
    /// A private or unique-local network.
    Private,
    /// The local link, where cloud metadata services live.
    LinkLocal,
    /// A carrier's or an overlay network's shared space.
    Shared,
    /// Set aside for examples.
    Documentation,
    /// A multicast group.
    Multicast,
    /// Unspecified, broadcast, unassigned, or set aside for a protocol.
    Reserved,
}

use AddressClass::{
    Documentation, LinkLocal, Loopback, Multicast, Private, Public, Reserved, Shared,
};

const V4: &[([u8; 4], u32, AddressClass)] = &[
    ([0, 0, 0, 0], 8, Reserved), // Linux connects 0.0.0.0 to this machine
    ([10, 0, 0, 0], 8, Private),
    ([100, 64, 0, 0], 10, Shared),
    ([127, 0, 0, 0], 8, Loopback),
    ([168, 63, 129, 16], 32, Reserved), // Azure's host agent, at a public-looking address
    ([169, 254, 0, 0], 16, LinkLocal),
    ([172, 16, 0, 0], 12, Private),
    ([192, 0, 0, 0], 24, Reserved), // protocol assignments
    ([192, 0, 2, 0], 24, Documentation),
    ([192, 88, 99, 0], 24, Reserved), // 6to4 relays
    ([192, 168, 0, 0], 16, Private),
    ([198, 18, 0, 0], 15, Reserved), // benchmarking
    ([198, 51, 100, 0], 24, Documentation),
    ([203, 0, 113, 0], 24, Documentation),
    ([224, 0, 0, 0], 4, Multicast),
    ([240, 0, 0, 0], 4, Reserved), // with the broadcast address
];

/// The first match wins, and what matches nothing is reserved.
const V6: &[([u16; 2], u32, AddressClass)] = &[
    ([0x2001, 0], 23, Reserved), // protocol assignments, with Teredo
    ([0x2001, 0xdb8], 32, Documentation),
    ([0x2002, 0], 16, Reserved), // 6to4
    ([0x3fff, 0], 20, Documentation),
    ([0x2000, 0], 3, Public),
    ([0xfc00, 0], 7, Private),
    ([0xfe80, 0], 10, LinkLocal),
    ([0xfec0, 0], 10, Private), // site-local
    ([0xff00, 0], 8, Multicast),
];

impl AddressClass {
    /// Classifies `address`, with no I/O.
    pub fn of(address: IpAddr) -> Self {
        match destination(address) {
            IpAddr::V4(address) => of_v4(address),
            IpAddr::V6(address) => of_v6(address),
        }
    }

    /// Whether this is [`AddressClass::Public`].
    pub fn is_public(self) -> bool {
        self == Public
    }
}

/// The IPv4 address that a mapped or NAT64 address leads to; any other address as it is.
pub(super) fn destination(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if matches!(v6.segments(), [0x64, 0xff9b, 0, 0, 0, 0, _, _]) => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

fn of_v4(address: Ipv4Addr) -> AddressClass {
    V4.iter()
        .find(|(network, bits, _)| {
            shares_prefix(address.to_bits(), u32::from_be_bytes(*network), *bits)
        })
        .map_or(Public, |entry| entry.2)
}

fn of_v6(address: Ipv6Addr) -> AddressClass {
    if address.is_loopback() {
        return Loopback;
    }
    let top = (address.to_bits() >> 96) as u32;
    V6.iter()
        .find(|([high, low], bits, _)| {
            shares_prefix(top, u32::from(*high) << 16 | u32::from(*low), *bits)
        })
        .map_or(Reserved, |entry| entry.2)
}

fn shares_prefix(address: u32, network: u32, bits: u32) -> bool {
    (address ^ network).leading_zeros() >= bits
}

impl fmt::Display for AddressClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Public => "public",
            Loopback => "loopback",
            Private => "private",
            LinkLocal => "link-local",
            Shared => "shared",
            Documentation => "documentation",
            Multicast => "multicast",
            Reserved => "reserved",
        })
    }
}
