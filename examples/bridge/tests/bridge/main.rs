//! The `bridge` program, as sites, visitors and agents meet it.
#![cfg(target_os = "linux")]

mod agents;
mod browser;
mod desktop;
mod install;
mod load;
mod pairing;
mod protocol;
mod running;
mod sessions;
mod site;
mod stored;
mod trial;
mod vibe;
