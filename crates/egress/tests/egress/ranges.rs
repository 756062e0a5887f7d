//! Ranged reads from a key's host.

use crate::rig::{API, Message, Network, Rig, Server, canary, get, key, noise, proxy};

fn rig_for(server: &Server, real: &str) -> Rig {
    Rig::start(&Network::to(server), proxy("allow api.example.test").key(key(real, API)))
}

fn reply(status: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

/// Answers as RFC 9110 says, but with at most `most` bytes at once.
fn serve_range(file: &[u8], request: &Message, most: usize) -> Vec<u8> {
    let Some(range) = request.header("x-ms-range").or(request.header("range")) else {
        return reply("200 OK", "", file);
    };
    let total = file.len();
    let (first, last) = match range.strip_prefix("bytes=").unwrap().split_once('-').unwrap() {
        ("", length) => (total.saturating_sub(length.parse().unwrap()), total),
        (first, last) => (first.parse().unwrap(), last.parse().unwrap_or(total)),
    };
    if first >= total {
        return reply("416 No", &format!("Content-Range: bytes */{total}\r\n"), b"no");
    }
    let last = last.min(total - 1).min(first.saturating_add(most - 1));
    let headers = format!("Content-Range: bytes {first}-{last}/{total}\r\nContent-MD5: wide\r\n");
    reply("206 Partial", &headers, &file[first..=last])
}

#[tokio::test]
async fn a_ranged_read_gets_what_the_server_would_have_sent() {
    for size in [100, 50_000, 700_000] {
        let file = noise(size);
        let served = file.clone();
        let server = Server::http(move |request| serve_range(&served, request, usize::MAX));
        let network = Network::to(&server);
        let rig = Rig::start(&network, proxy("allow api.example.test").key(key(&canary(), API)));
        let mut wire = rig.brokered(API).await;
        let ranges = "0-0 0-9 5-14 99-99 100-100 20000-20009 49990-60000 50000- 30000- 0- 4096-4097 \
            1-600000 -1 -10 -45000 -999999 900000-900001 7-9223372036854775807";
        for (name, range) in
            ranges.split_whitespace().flat_map(|it| [("Range", it), ("x-ms-range", it)])
        {
            let head = get(API, "/", &format!("{name}: bytes={range}\r\n"));
            let got = wire.ask(&head).await;
            let direct = serve_range(&file, &Message { head, body: Vec::new() }, usize::MAX);
            let direct =
                crate::rig::Wire::new(std::io::Cursor::new(direct)).message().await.unwrap();
            assert_eq!(got.status(), direct.status(), "{range} of {size}");
            assert_eq!(got.header("content-range"), direct.header("content-range"));
            if got.status() == 206 {
                assert!(got.body == direct.body, "{range} of {size}");
            }
        }
        let part = wire.ask(get(API, "/", "Range: bytes=3-4\r\n")).await;
        assert_eq!(part.header("content-md5"), None);
        assert_eq!(network.take_dials().len(), 1, "the margins were read to their end");
    }
}

#[tokio::test]
async fn the_sandbox_cannot_ask_for_part_of_an_echo() {
    let real = canary();
    let padding = " ".repeat(9000);
    let escaped = real.replace('/', "%2F");
    let file = format!("{real}{padding}{escaped}{padding}{real}");
    let size = file.len();
    let server = Server::http(move |request| serve_range(file.as_bytes(), request, usize::MAX));
    let rig = rig_for(&server, &real);
    let placeholder = rig.placeholder();
    let masked = format!("{placeholder}{padding}{placeholder}**{padding}{placeholder}");
    let mut wire = rig.brokered(API).await;
    assert_eq!(wire.ask(get(API, "/", "")).await.text(), masked);
    for first in (0..50).chain(9030..9090).chain(size - 50..size - 2) {
        let range = format!("Range: bytes={first}-{}\r\n", first + 2);
        assert_eq!(wire.ask(get(API, "/", &range)).await.text(), &masked[first..first + 3]);
    }
    assert_eq!(wire.ask(get(API, "/", "Range: bytes=-5\r\n")).await.text(), &masked[size - 5..]);
    let several = wire.ask(get(API, "/", "Range: bytes=0-2,3-5\r\n")).await;
    assert_eq!((several.status(), several.text()), (200, &*masked));
}

#[tokio::test]
async fn a_server_that_sends_less_than_the_wider_range_shows_no_part_of_a_key() {
    let real = canary();
    let file = format!("{}{real}{}", " ".repeat(9990), " ".repeat(9000));
    let server = Server::http(move |request| serve_range(file.as_bytes(), request, 10_000));
    let rig = rig_for(&server, &real);
    let shorter = rig.brokered(API).await.ask(get(API, "/", "Range: bytes=0-\r\n")).await;
    assert_eq!(shorter.header("content-range"), Some("bytes 0-5903/19029"));
    assert_eq!(shorter.text(), " ".repeat(5904));
}

#[tokio::test]
async fn a_partial_reply_that_cannot_be_checked_is_refused() {
    for (range, content_range, status) in [
        ("bytes=9000-9002", "Content-Range: bytes 9000-9002/20000\r\n", 502),
        ("bytes=0-2", "Content-Range: bytes 0-2/20000\r\n", 502),
        ("bytes=0-2", "Content-Type: multipart/byteranges; boundary=b\r\n", 502),
        // A server that ignores the unit.
        ("octets=0-2", "Content-Range: bytes 0-2/20000\r\n", 502),
        ("items=0-2", "Content-Range: items 0-2/20000\r\n", 206),
    ] {
        let server = Server::http(move |_| reply("206 Partial", content_range, b"abc"));
        let rig = rig_for(&server, &canary());
        let request = get(API, "/", &format!("Range: {range}\r\n"));
        assert_eq!(rig.brokered(API).await.ask(request).await.status(), status, "{range}");
    }
}

#[tokio::test]
async fn a_whole_file_in_answer_to_the_wider_range_is_cut_unless_it_has_changed() {
    let server = Server::http(|_| reply("200 OK", "", b"0123456789"));
    let rig = rig_for(&server, &canary());
    let mut wire = rig.brokered(API).await;
    let part = wire.ask(get(API, "/", "Range: bytes=2-4\r\n")).await;
    assert_eq!((part.status(), part.text()), (206, "234"));
    let changed = wire.ask(get(API, "/", "Range: bytes=2-4\r\nIf-Range: \"old\"\r\n")).await;
    assert_eq!((changed.status(), changed.text()), (200, "0123456789"));
}

#[tokio::test]
async fn the_range_of_a_write_is_not_widened() {
    let server = Server::hello();
    let rig = rig_for(&server, &canary());
    let write =
        get(API, "/", "x-ms-range: bytes=0-1\r\nContent-Length: 2\r\n").replace("GET", "PUT");
    assert_eq!(rig.brokered(API).await.ask(write + "hi").await.status(), 200);
    assert_eq!(server.take_requests()[0].header("x-ms-range"), Some("bytes=0-1"));
}
