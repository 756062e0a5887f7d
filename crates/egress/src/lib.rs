#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod client;
#[cfg(feature = "proxy")]
pub mod proxy;
mod rules;
mod transport;

pub use client::{Client, ClientBuilder, ClientError, Request, Response};
/// The `http` crate, whose status and header types a [`Response`] holds.
pub use http;
pub use rules::{
    AddressClass, Decision, Denial, Host, HostPattern, ParseError, Reason, RequestRule, Rule,
    RuleKind, Rules, RulesError, Target,
};
pub use transport::{
    BoxFuture, ConnectError, Dialer, Resolver, Transport, TransportError, UpstreamProxy,
};
