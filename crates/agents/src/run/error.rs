//! Why an agent gave no answer.

use std::io;

use crate::{OutputError, ProfileError};

use fumehood_hood::{FileError, Outcome, SpawnError};

/// A run that could not start, or ended with no answer. The agent's words in it are redacted, and
/// escaped when it is printed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The profile cannot be launched.
    #[error(transparent)]
    Profile(#[from] ProfileError),
    /// Read-only tools were asked for, and there is no workspace to read and guard.
    #[error("read-only tools need the `workspace` preset; use that, or give the agent no tools")]
    NoWorkspace,
    /// The agent's configuration could not be written.
    #[error("cannot write the agent's settings: {0}")]
    File(#[from] FileError),
    /// The agent's kept state cannot be updated without losing it.
    #[error("the agent's own {path:?} is not JSON ({cause}); mend or remove it in the kept home")]
    #[non_exhaustive]
    State {
        /// The file, as the agent sees it.
        path: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The program could not be started.
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    /// A socket, a pipe or the sandbox failed.
    #[error("cannot run the agent: {0}")]
    Io(#[from] io::Error),
    /// The agent crashed, or met a limit.
    #[error("the agent {outcome}{}", last_words(.stderr))]
    #[non_exhaustive]
    Ended {
        /// How it ended.
        outcome: Outcome,
        /// The last 1,000 characters of its standard error.
        stderr: String,
    },
    /// The user's variables choose a provider that fumehood cannot sign in to.
    #[error(
        "{variable} is set, but that provider is not supported, and the prompt would go elsewhere; unset it to use a key and a base URL"
    )]
    #[non_exhaustive]
    OtherProvider {
        /// The variable that chooses it.
        variable: &'static str,
    },
    /// The model's host answered 401. The agent was ended, since it would try again for minutes.
    #[error(
        "{host} rejected the key in {variable} with status 401; check the key and the base URL"
    )]
    #[non_exhaustive]
    KeyRejected {
        /// The key's variable.
        variable: &'static str,
        /// The model's host and port.
        host: String,
    },
    /// The agent had no answer after this many requests to its model, and was ended.
    #[error("the agent had no answer after its {0} turns")]
    OutOfTurns(u32),
    /// The agent reported a failure, or printed no answer.
    #[error(transparent)]
    Output(#[from] OutputError),
}

fn last_words(stderr: &str) -> String {
    if stderr.is_empty() { String::new() } else { format!(", saying {stderr:?}") }
}
