//! A policy means the same however it was saved, and after `policy show` has written it again.
#![no_main]

use fumehood::Policy;
use fumehood_fuzz::{assert_printable, resaved};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let policy = read(text);
    for other in resaved(text) {
        assert_eq!(read(&other), policy);
    }
    if let Some(policy) = policy {
        assert_eq!(read(&policy.to_toml().unwrap()), Some(policy));
    }
});

fn read(text: &str) -> Option<Policy> {
    let valid = Policy::from_toml(text).and_then(|policy| policy.validate().map(|()| policy));
    valid.inspect_err(|error| assert_printable(&error.to_string())).ok()
}
