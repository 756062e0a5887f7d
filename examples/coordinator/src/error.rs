//! Failures, by exit code. None holds a message body, or a peer's text outside a frame.

use fumehood::{contain, frame};
use rusqlite::ErrorCode;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Data(String),
    #[error("{0}")]
    Conflict(String),
}

impl Error {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Usage(_) => 2,
            Self::Data(_) => 4,
            Self::Conflict(_) => 5,
        }
    }

    pub fn no_identity() -> Self {
        Self::Usage("this needs --session and --generation, which `attach` prints".into())
    }

    pub fn corrupt() -> Self {
        Self::Data(
            "the store is corrupt, and was left as it is; rename its directory to start afresh \
             (`coordinator doctor` shows where it is)"
                .into(),
        )
    }

    /// The message, safe for a terminal.
    pub fn printable(&self) -> String {
        fumehood::sanitize::terminal(self.to_string().trim_end()).into_string()
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
        match (error.sqlite_error_code(), &error) {
            (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => {
                Self::Conflict("the store is locked by another process; try again".into())
            }
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (_, FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..)) => {
                Self::corrupt()
            }
            _ => Self::Failed(format!("cannot use the store: {error}")),
        }
    }
}

impl From<contain::Error> for Error {
    fn from(error: contain::Error) -> Self {
        match error.refusal() {
            Some(_) => Self::Data(error.to_string()),
            None => Self::Failed(error.to_string()),
        }
    }
}

impl From<frame::KeyError> for Error {
    fn from(error: frame::KeyError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
