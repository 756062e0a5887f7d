//! Gzip files from a key's host.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::rig::{API, Network, Rig, Server, canary, get, key, noise, proxy};

fn gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// What arrives of `file`, sent in chunks of `size` bytes; whether it ended whole; and the last event.
async fn download(real: &str, file: Vec<u8>, size: usize) -> (Vec<u8>, bool, String) {
    let server = Server::scripted(move |mut wire| {
        let file = file.clone();
        async move {
            wire.message().await;
            wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n").await;
            for chunk in file.chunks(size) {
                wire.send_chunk(chunk).await;
                tokio::task::yield_now().await;
            }
            wire.send("0\r\n\r\n").await;
            wire.rest().await;
        }
    });
    let rig =
        Rig::start(&Network::to(&server), proxy("allow api.example.test").key(key(real, API)));
    let mut wire = rig.brokered(API).await;
    wire.send(get(API, "/", "")).await;
    let (mut received, mut is_whole) = (Vec::new(), false);
    if wire.head().await.is_some() {
        while !is_whole && let Some(chunk) = wire.chunk().await {
            is_whole = chunk.is_empty();
            received.extend(chunk);
        }
    }
    (received, is_whole, rig.take_events().pop().unwrap().to_string())
}

#[tokio::test]
async fn an_echo_inside_a_gzip_file_never_reaches_the_sandbox() {
    let real = canary();
    let text = [&noise(3000)[..], b" key: ", real.as_bytes(), b"\n", &noise(100)].concat();
    let across_members = [gzip(&text[..3020], 6), gzip(&text[3020..], 6)].concat();
    let padded = [gzip(&text, 6), vec![0; 512]].concat();
    for file in [gzip(&text, 0), gzip(&text, 9), across_members, padded] {
        for size in [1, 7, 1000, 100_000] {
            let (received, is_whole, event) = download(&real, file.clone(), size).await;
            assert!(!is_whole && event.contains("gzip file that holds the key"), "{size}: {event}");
            let mut readable = Vec::new();
            let _ = MultiGzDecoder::new(&received[..]).read_to_end(&mut readable);
            assert!(readable.len() <= 3006, "{size}: {} bytes can be read", readable.len());
        }
    }
}

#[tokio::test]
async fn a_gzip_file_without_an_echo_arrives_byte_for_byte() {
    let whole = gzip(&noise(20_000), 6);
    let files = [
        whole.clone(),
        [whole.clone(), whole.clone()].concat(),
        [whole.clone(), vec![0; 512]].concat(),
        whole[..300].to_vec(),
        [&[0x1f, 0x8b, 0x08, 0xff][..], &noise(500)].concat(),
        vec![0x1f, 0x8b],
    ];
    for file in files {
        for size in [2, 1000, 100_000] {
            let (received, is_whole, event) = download(&canary(), file.clone(), size).await;
            assert!(is_whole && received == file, "{} bytes by {size}: {event}", file.len());
        }
    }
}

#[tokio::test]
async fn a_gzip_file_that_is_damaged_after_an_echo_is_withheld() {
    let real = canary();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(format!("key: {real}\n").repeat(3).as_bytes()).unwrap();
    encoder.flush().unwrap();
    let file = [encoder.get_ref(), &b"\xff\xff error"[..]].concat();
    let (received, is_whole, event) = download(&real, file, 100_000).await;
    assert!(received.is_empty() && !is_whole && event.contains("gzip"), "{event}");
}
