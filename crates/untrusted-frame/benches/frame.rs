//! Times framing, beside HMAC-SHA-256 of the same bytes.

use std::hint::black_box;
use std::time::Instant;

use fumehood_untrusted_frame::{Attribution, Budget, Framer, Item, Untrusted, parse};
use hmac::{Hmac, KeyInit, Mac};

fn main() {
    let (keyed, fresh) = (Framer::new().unwrap(), Framer::fresh().unwrap());
    let marking = keyed.clone().datamark();
    let source = Attribution::new("benchmark");
    println!(
        "{:14} {:>8} {:>7} {:>7} {:>9} {:>7} {:>13}  (MB/s)",
        "body", "bytes", "keyed", "fresh", "datamark", "parse", "HMAC-SHA-256"
    );
    for (name, unit, sizes) in [
        ("Markdown", include_str!("../README.md"), &[4_000, 64_000, 1_000_000, 10_000_000][..]),
        ("Rust", include_str!("../src/projection.rs"), &[1_000_000]),
        ("HTML", "<li><a href=\"/docs/page\">A page</a> and <em>more</em></li>\n", &[1_000_000]),
        ("only brackets", "<[", &[1_000_000, 10_000_000]),
        ("only tokens", "<|im_start|>", &[1_000_000, 10_000_000]),
    ] {
        for &bytes in sizes {
            let text = unit.repeat(bytes / unit.len() + 1);
            let body = Untrusted::new(&text[..text.floor_char_boundary(bytes)]);
            let speed = |run: &dyn Fn()| {
                bytes as f64 / 1e6 / best_seconds((20_000_000 / bytes).max(5), run)
            };
            let [keyed_speed, fresh_speed, marking_speed] = [&keyed, &fresh, &marking]
                .map(|framer| speed(&|| drop(black_box(framer.frame(&source, &body)))));
            let frame = keyed.frame(&source, &body);
            let parsing = speed(&|| drop(black_box(parse(frame.as_str()))));
            let hmac = speed(&|| {
                black_box(
                    Hmac::<sha2::Sha256>::new_from_slice(&[0; 32])
                        .unwrap()
                        .chain_update(body.danger_raw())
                        .finalize(),
                );
            });
            println!(
                "{name:14} {bytes:8} {keyed_speed:7.0} {fresh_speed:7.0} {marking_speed:9.0} {parsing:7.0} {hmac:13.0}"
            );
        }
    }
    let body = Untrusted::new("A message of ordinary length. ".repeat(20));
    for count in [1_000, 10_000] {
        let items = || (0..count).map(|id| Item::framed(id, source.clone(), &body, "Run: inbox"));
        let seconds = best_seconds(5, &|| {
            drop(black_box(keyed.project(items(), &Budget::bytes(6000), "Run: inbox")))
        });
        println!("projecting {count} items into 6,000 bytes: {:.1} ms", seconds * 1e3);
    }
}

fn best_seconds(runs: usize, run: &dyn Fn()) -> f64 {
    let once = |_| {
        let start = Instant::now();
        run();
        start.elapsed().as_secs_f64()
    };
    (0..runs).map(once).fold(f64::MAX, f64::min)
}
