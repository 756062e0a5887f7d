//! The `bridge` program, as sites, visitors and agents meet it.
#![cfg(target_os = "linux")]

mod agents;
mod browser;
mod load;
mod pairing;
mod running;
mod sessions;
mod site;
mod trial;
