#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod clock;
mod door;
mod limits;
mod origin;
mod pairing;
mod passes;
mod private_file;
#[cfg(feature = "relay")]
mod relay;
mod seal;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "jwt")]
mod signing;
mod sites;
mod token;
mod webhook;

use clock::SystemClock;
pub use clock::{Clock, ManualClock};
pub use door::{Access, Caller, Door, Guarded, TokenShown};
pub use limits::{OverLimit, RateLimit, Slot, Slots};
pub use origin::{InvalidOrigin, Origin};
pub use pairing::{Claim, Decision, InvalidNonce, Nonce, Pairing, PairingError, Question};
pub use passes::Passes;
pub use private_file::StoreError;
#[cfg(feature = "relay")]
pub use relay::{Relay, RelayError, SecretHeaders, Secrets};
pub use seal::{SealError, Sealer};
pub use secrecy::{ExposeSecret, SecretSlice, SecretString};
#[cfg(feature = "server")]
pub use server::serve;
#[cfg(feature = "jwt")]
pub use signing::{SigningError, SigningKey};
pub use sites::{Site, Sites};
pub use token::{Token, TokenHash};
pub use webhook::{Verified, WebhookError, WebhookSecret};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No update in this crate can panic half-way, so the state behind a poisoned lock is still whole.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
