//! A loopback and unix sockets of the sandbox's own, where there is no network namespace.
//!
//! The broker makes each socket, and keeps a copy until it is connected or listens. Containers refuse
//! `pidfd_getfd`, so there is no other way to make those calls on it. An address that a command names
//! is only ever looked up in the table of the sandbox's own servers: the kernel is given what the
//! table holds.
//!
//! - `address`: what a command wrote
//! - `table`: the sockets and the servers
//! - `port`: the host's port behind one of the sandbox's
//! - `calls`, `server`, `client`: answer a command
//! - `udp`: sockets that carry nothing
//! - `caller`: the caller's own listeners and connections

mod address;
mod caller;
mod calls;
mod client;
mod port;
mod server;
mod state;
mod table;
mod udp;

pub(super) use self::calls::SocketCall;
pub(crate) use self::state::Network;
