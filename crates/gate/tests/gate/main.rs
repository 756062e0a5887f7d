//! The crate as its callers see it.

mod door;
mod limits;
mod pairing;
mod seal;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "jwt")]
mod signing;
#[cfg(unix)]
mod stores;
mod webhook;

use fumehood_gate::{Nonce, Origin};
use proptest::test_runner::{Config, RngSeed};

fn site(name: impl std::fmt::Display) -> Origin {
    format!("https://{name}.example").parse().unwrap()
}

fn nonce(number: u32) -> Nonce {
    format!("{number:022}").parse().unwrap()
}

fn repeatable() -> Config {
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
