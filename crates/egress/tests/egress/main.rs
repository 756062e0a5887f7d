//! The crate as its users meet it, against servers that the tests start on loopback.

mod addresses;
mod asking;
mod aws;
mod broker;
mod client;
mod echo;
mod events;
mod fetch;
mod gzip;
mod hosts;
mod http2;
mod limits;
mod live;
#[cfg(target_os = "linux")]
mod load;
mod ports;
mod protocols;
mod ranges;
mod refresh;
mod request_rules;
mod rig;
mod streams;
mod tools;
mod upstream;
