//! The protocol's errors.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use fumehood_hood::{Error, FileError, PolicyError};
use fumehood_redact::Redactor;
use serde_json::{Value, json};

/// A message can quote the request, which can be large.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

#[derive(Debug)]
pub(super) struct Failure {
    code: Code,
    message: String,
    /// A name, since the client's system may number them otherwise.
    errno: Option<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Code {
    NotJson = -32700,
    NotARequest = -32600,
    NoMethod = -32601,
    Invalid = -32602,
    Failed = 1,
    Denied = 2,
    Limit = 3,
    NoSession = 4,
    Cancelled = 5,
    Protocol = 6,
}

impl Failure {
    pub fn new(code: Code, message: impl Display) -> Self {
        Self { code, message: message.to_string(), errno: None }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(Code::Invalid, message)
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Code::Failed, message)
    }

    pub fn no_method(method: &str) -> Self {
        Self::new(Code::NoMethod, format_args!("there is no method {method:?}"))
    }

    pub fn redacted(self, redactor: &Redactor) -> Self {
        Self { message: redactor.redact(&self.message).into_owned(), ..self }
    }

    pub fn to_json(&self) -> Value {
        let message = &self.message[..self.message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let mut error = json!({ "code": self.code as i32, "message": message });
        if let Some(errno) = self.errno {
            error["data"] = json!({ "errno": errno });
        }
        error
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::failed(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match &error {
            Error::Policy(PolicyError::Wider { .. }) => Self::new(Code::Denied, error),
            Error::Policy(PolicyError::Host(_)) => Self::invalid(error),
            _ => Self::failed(error),
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        match &error {
            FileError::Io { cause, .. } => {
                Self { errno: Some(errno(cause)), ..Self::failed(&error) }
            }
            FileError::TooLarge { .. } => Self::new(Code::Limit, error),
            FileError::Denied { .. } | FileError::MarkerOverValue { .. } => {
                Self::new(Code::Denied, error)
            }
            _ => Self::failed(error),
        }
    }
}

fn errno(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::AlreadyExists => "EEXIST",
        ErrorKind::CrossesDevices => "EXDEV",
        ErrorKind::DirectoryNotEmpty => "ENOTEMPTY",
        ErrorKind::InvalidInput => "EINVAL",
        ErrorKind::IsADirectory => "EISDIR",
        ErrorKind::NotADirectory => "ENOTDIR",
        ErrorKind::NotFound => "ENOENT",
        ErrorKind::PermissionDenied => "EACCES",
        ErrorKind::ReadOnlyFilesystem => "EROFS",
        ErrorKind::StorageFull => "ENOSPC",
        _ => "EIO",
    }
}
