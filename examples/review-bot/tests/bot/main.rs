//! The `review-bot` program, against a mock GitHub and a mock OSV on loopback.
#![cfg(target_os = "linux")]

mod api;
mod coverage;
mod docker;
mod faults;
mod github;
mod hostile;
mod load;
mod local;
mod parts;
#[path = "../postgres/mod.rs"]
mod postgres;
mod repo;
mod running;
mod webhooks;
mod world;
