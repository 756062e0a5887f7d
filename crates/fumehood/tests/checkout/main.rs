//! Checkouts of hostile repositories, from a git server on loopback.

#![cfg(all(feature = "hood", target_os = "linux"))]

mod contents;
mod origin;
mod transport;
