//! The messages between the caller and the init.

use std::ffi::CString;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::wire::{Order, Reply, Request};

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_decodes_has_exactly_one_encoding(
        kind in 0_u64..28,
        words in prop::array::uniform3(prop_oneof![4 => Just(0), 1 => Just(1), 1 => any::<u64>()]),
        tail in prop_oneof![Just(vec![]), prop::collection::vec(0_u8..3, 0..5)],
    ) {
        let message = [[kind].iter().chain(&words).flat_map(|word| word.to_le_bytes()).collect(), tail].concat();
        let request = Request::decode(&message).map(|request| request.encode());
        let encodings = [
            request.map(|(header, [first, second])| [&header[..], first, second].concat()),
            Order::decode(&message).map(|order| order.encode().to_vec()),
            Reply::decode(&message).map(|reply| reply.encode().to_vec()),
        ];
        prop_assert!(encodings.iter().flatten().all(|encoding| *encoding == message));
    }

    #[test]
    fn paths_survive_the_trip(from: CString, to: CString) {
        let request = Request::Rename { from: &from, to: &to };
        let (header, [first, second]) = request.encode();
        let message = [&header[..], first, second].concat();
        prop_assert_eq!(Request::decode(&message), Some(request));
    }
}
