//! Each message between the caller and the init has exactly one encoding, and one meaning.
#![no_main]

#[allow(dead_code, reason = "the limits are for the two ends")]
#[path = "../../crates/sandbox/init/wire.rs"]
mod wire;

use wire::{Order, Program, Reply, Request};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let readings = [
        Request::decode(data).map(|request| {
            let (header, [first, second]) = request.encode();
            [&header[..], first, second].concat()
        }),
        Program::decode(data).map(|(program, strings)| [&program.encode()[..], strings].concat()),
        Order::decode(data).map(|order| order.encode().to_vec()),
        Reply::decode(data).map(|reply| reply.encode().to_vec()),
    ];
    let encoded: Vec<_> = readings.into_iter().flatten().collect();
    assert!(encoded.is_empty() || encoded == [data], "{encoded:?}");
});
