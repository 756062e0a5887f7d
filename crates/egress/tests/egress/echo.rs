//! What comes back from a key's host.

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::mpsc;

use crate::rig::{API, Network, Rig, Server, Wire, canary, get, key, ok, proxy};

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

fn rig_for(server: &Server, real: &str) -> Rig {
    Rig::start(&Network::to(server), proxy("allow api.example.test").key(key(real, API)))
}

/// Both ends of one brokered connection, after the request, so that a test can play the server.
struct Stage {
    rig: Rig,
    client: Wire,
    origin: Wire,
    _server: Server,
}

async fn stage(real: &str, headers: &str) -> Stage {
    let (sender, mut accepted) = mpsc::unbounded_channel();
    let server = Server::scripted(move |wire| {
        let _ = sender.send(wire);
        async {}
    });
    let rig = rig_for(&server, real);
    let mut client = rig.brokered(API).await;
    client.send(get(API, "/", headers)).await;
    let mut origin = accepted.recv().await.unwrap();
    let request = origin.message().await.unwrap();
    assert_eq!(request.header("accept-encoding"), Some("identity"));
    assert_eq!(request.header("sec-websocket-extensions"), None);
    Stage { rig, client, origin, _server: server }
}

#[tokio::test]
async fn an_echo_in_the_head_or_trailers_never_reaches_the_sandbox() {
    let real = canary().replace('/', "-");
    let mut it = stage(&real, "TE: trailers\r\nConnection: close\r\n").await;
    it.origin
        .send(format!(
            "HTTP/1.1 103 Hints\r\nLink: {real}\r\n\r\n\
         HTTP/1.1 401 Bad key {real}\r\nX-Seen: <{real}>\r\nX-{real}: 1\r\nTrailer: X-Late\r\n\
         Transfer-Encoding: chunked\r\n\r\n2;{real}\r\nno\r\n0\r\nX-Late: {real}\r\n\r\n"
        ))
        .await;
    let reply = String::from_utf8(it.client.rest().await).unwrap();
    assert!(
        reply.starts_with("HTTP/1.1 401 Unauthorized\r\n") && reply.ends_with("no\r\n0\r\n\r\n"),
        "{reply}"
    );
    assert!(reply.contains(&format!("X-Seen: <{}>", it.rig.placeholder())));
    assert!(!reply.to_lowercase().contains(&real.to_lowercase()));
}

#[tokio::test]
async fn an_echo_is_swapped_wherever_the_stream_is_cut() {
    for real in [canary(), format!("pass word!{}", canary())] {
        let mut it = stage(&real, "").await;
        let spellings = [real.clone(), real.replace('/', "\\/"), real.replace('/', "%2F")];
        let long_word = "x".repeat(1000);
        it.origin.send(CHUNKED).await;
        it.client.head().await.unwrap();
        let bulk = format!(",{real},{}", " ".repeat(12_000));
        let surroundings = [("\"", ""), (&long_word, ""), ("\"", &bulk)];
        for (spelling, (before, after)) in
            spellings.iter().flat_map(|text| surroundings.map(|around| (text, around)))
        {
            let fill = "*".repeat(spelling.len() - real.len());
            for cut in 1..spelling.len() {
                it.origin.send_chunk(format!("{before}{}", &spelling[..cut])).await;
                it.origin.send_chunk(format!("{}{after}\"\n", &spelling[cut..])).await;
                let mut line = Vec::new();
                while !line.ends_with(b"\n") {
                    line.extend(it.client.chunk().await.unwrap());
                }
                assert_eq!(
                    String::from_utf8(line).unwrap(),
                    format!("{before}{real}{fill}{after}\"\n").replace(&real, it.rig.placeholder())
                );
            }
        }
    }
}

#[tokio::test]
async fn an_echo_is_found_at_every_offset_of_a_long_reply() {
    let real = canary();
    let hex: String = real.bytes().map(|byte| format!("{byte:02x}")).collect();
    let wrapped = format!("{}\r\n{}", &real[..20], &real[20..]);
    let page = |echo: &str| -> String {
        let decoy = "w".repeat(50);
        (0..600).map(|offset| format!("{decoy}{}{echo},", " ".repeat(offset))).collect()
    };
    // Short enough to arrive in one piece, since a key is not held back across a line break.
    let bodies = [page(&real), page(&hex), format!("a {wrapped} b")];
    let server = Server::http(move |request| ok(&bodies[request.path().len() - 1]));
    let rig = rig_for(&server, &real);
    let placeholder = rig.placeholder();
    let mut wire = rig.brokered(API).await;
    for (path, expected) in [
        ("/", page(placeholder)),
        ("/x", page(&format!("{placeholder:*<78}"))),
        ("/xx", format!("a {placeholder}** b")),
    ] {
        assert!(wire.ask(get(API, path, "")).await.text() == expected, "{path}");
    }
}

#[tokio::test]
async fn an_echo_of_basic_credentials_does_not_give_the_key_back() {
    let (server, real) = (Server::http(|request| ok(&request.head)), canary());
    let rig = rig_for(&server, &real);
    let mut wire = rig.brokered(API).await;
    for user in ["a", "ab", "abc"] {
        let basic = |secret: &str| BASE64_STANDARD.encode(format!("{user}:{secret}"));
        let reply = wire
            .ask(get(API, "/", &format!("Authorization: Basic {}\r\n", basic(rig.placeholder()))))
            .await;
        assert!(server.take_requests()[0].head.contains(&basic(&real)));
        assert!(reply.text().contains(rig.placeholder()));
        assert!(
            !basic(&real).as_bytes()[8..]
                .windows(8)
                .any(|piece| reply.text().contains(str::from_utf8(piece).unwrap()))
        );
    }
}

#[tokio::test]
async fn a_right_guess_at_part_of_a_key_looks_like_a_wrong_one() {
    let real = canary();
    let mut it = stage(&real, "").await;
    it.origin.send(CHUNKED).await;
    it.client.head().await.unwrap();
    for length in 1..real.len() {
        for guess in [real[..length].to_owned(), real[length..].to_owned(), "z".repeat(length)] {
            // What is held back, and what then arrives, are the same for each.
            it.origin.send_chunk(format!("guess {guess}")).await;
            assert_eq!(it.client.chunk().await.unwrap(), b"guess ");
            it.origin.send_chunk("\n").await;
            assert_eq!(it.client.chunk().await.unwrap(), format!("{guess}\n").as_bytes());
        }
    }
}

#[tokio::test]
async fn a_reply_that_breaks_off_inside_a_key_gives_none_of_it() {
    let real = canary();
    let mut it = stage(&real, "").await;
    it.origin
        .send(format!("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nkey: {}", &real[..30]))
        .await;
    it.client.head().await.unwrap();
    assert_eq!(it.client.bytes(5).await.unwrap(), b"key: ");
    drop(it.origin);
    assert_eq!(it.client.rest().await, b"");
}

#[tokio::test]
async fn a_reply_with_no_length_that_ends_without_close_notify_shows_as_cut() {
    let real = canary();
    let mut it = stage(&real, "").await;
    it.origin.send(format!("HTTP/1.1 200 OK\r\n\r\nkey: {}", &real[..real.len() - 1])).await;
    it.client.head().await.unwrap();
    assert_eq!(it.client.chunk().await.unwrap(), b"key: ");
    drop(it.origin);
    // Neither the held bytes nor the last chunk.
    assert_eq!(it.client.rest().await, b"");
    assert!(it.rig.take_events().pop().unwrap().to_string().ends_with("its reply was truncated"));
}

#[tokio::test]
async fn a_reply_that_cannot_be_read_is_refused() {
    for head in [
        "200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 5",
        "200 OK\r\nContent-Encoding: identity\r\nContent-Encoding: br\r\nContent-Length: 5",
        "200 OK\r\nTransfer-Encoding: gzip, chunked",
        "200 OK\r\nContent-Type: application/json; charset=UTF-16\r\nContent-Length: 5",
        "200 OK\r\nContent-Type: text/plain;Charset=\"ibm037\"\r\nContent-Length: 5",
        "101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate",
        "101 OK\r\nConnection: upgrade\r\nUpgrade: other",
    ] {
        let asked = format!(
            "{UPGRADE}Accept-Encoding: gzip\r\nSec-WebSocket-Extensions: permessage-deflate\r\n"
        );
        let mut it = stage(&canary(), &asked).await;
        it.origin.send(format!("HTTP/1.1 {head}\r\n\r\n0\r\n\r\n")).await;
        assert_eq!(it.client.message().await.unwrap().status(), 502, "{head}");
    }
}

#[tokio::test]
async fn the_sandbox_cannot_ask_for_a_charset_and_ordinary_ones_pass() {
    for charset in ["UTF-8", "\"iso-8859-1\"", "binary"] {
        let server = Server::http(move |_| {
            let kind = format!("Content-Type: text/plain; charset={charset}");
            format!("HTTP/1.1 200 OK\r\n{kind}\r\nContent-Length: 2\r\n\r\nhi").into_bytes()
        });
        let rig = rig_for(&server, &canary());
        let mut wire = rig.brokered(API).await;
        assert_eq!(wire.ask(get(API, "/", "Accept-Charset: utf-16\r\n")).await.text(), "hi");
        assert_eq!(server.take_requests()[0].header("accept-charset"), None);
    }
}

#[tokio::test]
async fn replies_without_an_echo_arrive_unchanged() {
    let body: Vec<u8> =
        (0..300_000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let sent = body.clone();
    let server = Server::http(move |request| match request.path() {
        "/head" => b"HTTP/1.1 200 OK\r\nContent-Length: 77\r\n\r\n".into(),
        "/empty" => b"HTTP/1.1 204 No Content\r\n\r\n".into(),
        _ => ok(&sent),
    });
    let rig = rig_for(&server, &canary());
    let mut wire = rig.brokered(API).await;
    wire.send(get(API, "/head", "").replace("GET", "HEAD")).await;
    assert_eq!(wire.head().await.unwrap().header("content-length"), Some("77"));
    assert_eq!(wire.ask(get(API, "/empty", "")).await.status(), 204);
    let reply = wire.ask(get(API, "/", "")).await;
    assert!(reply.body == body && reply.header("content-length") == Some("300000"));
}

fn frame(first: u8, payload: &str) -> Vec<u8> {
    let length = match payload.len() {
        short @ ..126 => vec![short as u8],
        long => [&[127][..], &(long as u64).to_be_bytes()].concat(),
    };
    [&[first][..], &length, payload.as_bytes()].concat()
}

async fn read_frame(wire: &mut Wire) -> (u8, String) {
    let start = wire.bytes(2).await.unwrap();
    let length = match start[1] {
        126 => wire.bytes(2).await.unwrap(),
        127 => wire.bytes(8).await.unwrap(),
        short => vec![short],
    };
    let length = length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    (start[0], String::from_utf8(wire.bytes(length).await.unwrap()).unwrap())
}

#[tokio::test]
async fn an_echo_in_a_websocket_message_is_swapped() {
    let real = canary();
    let mut it = stage(&real, UPGRADE).await;
    let placeholder = it.rig.placeholder();
    it.origin
        .send(
            [format!("HTTP/1.1 101 OK\r\n{UPGRADE}\r\n").into_bytes(), frame(0x81, &real)].concat(),
        )
        .await;
    assert_eq!(it.client.head().await.unwrap().status(), 101);
    assert_eq!(read_frame(&mut it.client).await, (0x81, placeholder.into()));

    it.client.send(b"\x81\x82\0\0\0\0hi").await;
    assert_eq!(it.origin.bytes(8).await.unwrap(), b"\x81\x82\0\0\0\0hi");

    // Across two fragments, with a ping between them.
    it.origin
        .send(
            [
                frame(0x01, &format!("a {}", &real[..9])),
                frame(0x89, &real),
                frame(0x80, &real[9..]),
            ]
            .concat(),
        )
        .await;
    for expected in [(0x01, "a "), (0x89, placeholder), (0x80, placeholder)] {
        assert_eq!(read_frame(&mut it.client).await, (expected.0, expected.1.into()));
    }

    // Across the pieces of one long frame.
    let padding = " ".repeat(64 * 1024 - 9);
    it.origin.send(frame(0x82, &format!("{padding}{real}"))).await;
    assert!(read_frame(&mut it.client).await == (0x02, padding));
    assert_eq!(read_frame(&mut it.client).await, (0x80, placeholder.into()));

    it.origin.send(frame(0xc1, "marked as compressed")).await;
    assert_eq!(it.client.rest().await, b"");
}
