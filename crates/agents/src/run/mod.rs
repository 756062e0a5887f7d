//! Runs an agent in a `Hood`, with a hardened profile and a key that the agent never holds.

mod denials;
mod error;
mod http;
mod launcher;
mod program;
pub(crate) mod read_tools;
mod session;
mod user_settings;

pub use self::error::RunError;
pub use self::launcher::Launcher;
pub use self::program::{Program, ProgramError};
pub use self::session::Session;
