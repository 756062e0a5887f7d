//! The `review-bot` program, against a mock GitHub and a mock OSV on loopback.
#![cfg(target_os = "linux")]

mod api;
mod docker;
mod faults;
mod github;
mod hostile;
mod local;
mod repo;
mod webhooks;
mod world;
