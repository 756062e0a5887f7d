//! Checkouts of hostile repositories, from a git server on loopback.

#![cfg(target_os = "linux")]

mod contents;
mod origin;
mod transport;
