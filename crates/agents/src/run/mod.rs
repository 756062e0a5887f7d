//! Runs an agent in a `Hood`, with a hardened profile and a key that the agent never holds.

mod denials;
mod error;
mod http;
mod interpreter;
mod launcher;
mod program;
mod session;
mod user_settings;

pub use self::error::RunError;
pub use self::interpreter::Interpreter;
pub use self::launcher::Launcher;
pub use self::program::{Program, ProgramError};
pub use self::session::Session;

/// The MCP server that reads the workspace, for an agent that has no such tools of its own.
pub(crate) const FILES_SERVER: &str = "files";
