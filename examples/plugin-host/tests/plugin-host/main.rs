//! The `plugin-host` program, as operators, callers, browsers and plugins meet it.
#![cfg(target_os = "linux")]

mod browser;
mod frontend;
mod grants;
mod host;
mod install;
mod load;
mod manifests;
mod mocks;
mod network;
mod operator;
mod routes;
mod secrets;
mod servers;
mod update;
