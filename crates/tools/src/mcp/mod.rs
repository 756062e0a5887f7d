//! The Model Context Protocol: a [`Server`] for fumehood's tools, and a [`Wrapper`] for anyone else's.

mod accepted;
mod clean;
mod relay;
mod server;
mod wrapper;

pub use self::accepted::{Accepted, AcceptedError, Change};
pub use self::server::Server;
pub use self::wrapper::Wrapper;
