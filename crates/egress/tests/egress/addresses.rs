//! Address classes: as a pure table, and through the fake resolver and dialer.

use fumehood_egress::AddressClass::{self, *};
use fumehood_egress::{Client, ClientError, Reason};

use crate::rig::{API, Network, OTHER_PUBLIC, PUBLIC, Rig, Server, get, proxy};

const TABLE: &[(AddressClass, &str)] = &[
    (Public, "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0"),
    (Public, "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255"),
    (Public, "192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255"),
    (Public, "2001:200:: 2001:db9:: 2003:: 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1"),
    (Loopback, "127.0.0.0 127.255.255.255 ::1 ::ffff:127.0.0.1 64:ff9b::127.0.0.1"),
    (Private, "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255"),
    (Private, "fc00:: fdff::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::192.168.0.1"),
    (
        LinkLocal,
        "169.254.0.0 169.254.255.255 fe80::1 febf::1 ::ffff:169.254.0.1 64:ff9b::169.254.0.1",
    ),
    (Shared, "100.64.0.0 100.127.255.255"),
    (Documentation, "192.0.2.1 198.51.100.1 203.0.113.255 2001:db8::1 3fff::1 3fff:fff::1"),
    (Multicast, "224.0.0.0 239.255.255.255 ff02::1 ff0e::1"),
    (Reserved, "0.0.0.0 0.255.255.255 192.0.0.8 192.88.99.1 198.18.0.0 198.19.255.255 240.0.0.0"),
    (Reserved, "255.255.255.255 :: 100::1 4000::1 5f00::1 2001:2::1 2001:1ff::1"),
    // IPv4 inside compatible, translated, local NAT64, 6to4 and Teredo addresses.
    (Reserved, "::127.0.0.1 ::11.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::10.0.0.1 2002:7f00:1::1"),
    (Reserved, "2002:b00:1::1 2001:0:b00:1::80ff:fffe"),
];

fn table() -> impl Iterator<Item = (AddressClass, &'static str)> {
    TABLE.iter().flat_map(|&(class, list)| list.split(' ').map(move |address| (class, address)))
}

#[test]
fn addresses_are_classified_to_the_edges_of_their_ranges() {
    for (class, address) in table() {
        assert_eq!(AddressClass::of(address.parse().unwrap()), class, "{address}");
    }
}

#[tokio::test]
async fn one_answer_that_is_not_public_refuses_the_name() {
    let server = Server::hello();
    let network = Network::to(&server);
    let rig = Rig::start(&network, proxy("allow *"));
    let client = Client::builder().transport(network.transport()).build().unwrap();
    assert_eq!(client.get("https://api.example.test/").send().await.unwrap().body, b"hello");
    network.take_dials();

    for (class, address) in table().filter(|(class, _)| !class.is_public()) {
        // Past the addresses that would be tried, too.
        network.name(API, &[&[PUBLIC; 20][..], &[address]].concat());
        let error = client.get("https://api.example.test/").send().await.unwrap_err();
        assert!(matches!(error, ClientError::Denied(Reason::NotPublic(found)) if found == class));
        assert_eq!(rig.wire().await.socks(API.as_bytes(), 443).await, 2, "{address}");
        assert_eq!(rig.take_reasons(), [Reason::NotPublic(class)]);
    }
    assert!(network.take_dials().is_empty());
}

#[tokio::test]
async fn literal_addresses_are_checked_too() {
    let network = Network::default();
    let client = Client::builder().transport(network.transport()).build().unwrap();
    for (_, address) in table().filter(|(class, _)| !class.is_public()) {
        let host = if address.contains(':') { format!("[{address}]") } else { address.into() };
        let error = client.get(&format!("https://{host}/")).send().await.unwrap_err();
        assert!(matches!(error, ClientError::Denied(_)), "{address}");
    }
    assert!(network.take_dials().is_empty() && network.take_queries().is_empty());
}

#[tokio::test]
async fn a_name_is_resolved_once_so_a_later_answer_cannot_rebind_it() {
    let server = Server::scripted(|mut wire| async move {
        wire.message().await;
        wire.send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").await;
    });
    let network = Network::to(&server);
    let rig = Rig::start(&network, proxy("allow api.example.test; request * api.example.test/**"));
    let mut wire = rig.brokered(API).await;
    network.name(API, &["10.0.0.1"]);
    for _ in 0..3 {
        assert_eq!(wire.ask(get(API, "/", "")).await.status(), 200);
    }
    assert_eq!(network.take_queries(), [API]);
    assert_eq!(network.take_dials(), ["11.0.0.1:443"; 3]);
}

#[tokio::test]
async fn the_next_checked_address_is_tried_when_one_refuses_or_is_silent() {
    let server = Server::hello();
    let network = Network::to(&server)
        .black_hole("2600::1")
        .name(API, &["2600::1", "2600::2", OTHER_PUBLIC, PUBLIC]);
    let rig = Rig::start(&network, proxy("allow api.example.test"));
    assert_eq!(
        rig.tunnel("api.example.test:80").await.ask(get(API, "/", "")).await.text(),
        "hello"
    );
    assert_eq!(
        network.take_dials(),
        ["[2600::1]:80", "11.0.0.2:80", "[2600::2]:80", "11.0.0.1:80"]
    );
}
