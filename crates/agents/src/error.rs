//! Why a profile cannot be made or launched.

use crate::{Agent, Key};

/// A choice that no launch can honour.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProfileError {
    /// No agent has this name.
    #[error("{0:?} is not a known agent; use claude, codex or opencode")]
    UnknownAgent(String),
    /// No set of tools has this name.
    #[error("{0:?} is not a set of tools; use none, read-only or all")]
    UnknownTools(String),
    /// The agent cannot use this kind of key.
    #[error("{0} cannot use {variable}", variable = .1.variable())]
    WrongKey(Agent, Key),
    /// The URL is left out, because it may hold a password.
    #[error("the model's base URL {0}")]
    Endpoint(&'static str),
    /// The name could be taken for an option, or is no model's.
    #[error("{0:?} is not a model name: use up to 200 letters, digits and `._-:/@[]`")]
    Model(String),
    /// An MCP server is badly described.
    #[error("the MCP server {0:?} {1}")]
    McpServer(String, &'static str),
    /// The schema cannot be passed on.
    #[error("the answer's schema {0}")]
    Schema(&'static str),
    /// Two settings exclude each other.
    #[error("{0}")]
    Conflict(&'static str),
}
