//! The policy as a TOML file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fumehood_egress::{ParseError, RulesError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Policy;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// A policy that cannot be read or makes no sense.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum PolicyError {
    #[error("cannot read the policy {path:?}: {cause}{}", fix_for(cause))]
    Read { path: PathBuf, cause: io::Error },
    #[error("the policy {path:?} is not valid: {cause}")]
    InFile { path: PathBuf, cause: Box<PolicyError> },
    /// It shows the line, with control characters escaped.
    #[error("{0}")]
    Syntax(String),
    #[error("the policy cannot be written as TOML: {0}")]
    Unwritable(String),
    #[error("{text:?} is not {wanted}")]
    Amount { text: String, wanted: &'static str },
    #[error(transparent)]
    Host(#[from] ParseError),
    #[error(transparent)]
    Rules(#[from] RulesError),
    #[error("an image, a runtime or a Docker network needs the docker backend")]
    NeedsDocker,
    #[error(
        "with Landlock and no broker, or a container for each command, a sandbox has no loopback of its own, so \
         it cannot allow hosts, broker secrets or publish ports; use the native backend"
    )]
    NeedsLoopback,
    #[error("only the `workspace` preset has a workspace; grant the directory like any other")]
    NeedsWorkspacePreset,
    #[error(
        "port {0} cannot be both published and allowed: publish it for a server inside, or allow it \
         for one outside"
    )]
    PublishedAndAllowed(u16),
    #[error("{key:?} asks for more than the ceiling allows")]
    Wider { key: String },
    #[error("{0}")]
    Conflict(&'static str),
}

/// How to mend a path that the system refused, to follow the cause. Other causes hold their own fix.
pub(crate) fn fix_for(cause: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match cause.kind() {
        NotFound | NotADirectory => "; correct the path, or create what is missing",
        IsADirectory => "; name a file",
        AlreadyExists => "; name a directory",
        InvalidData => "; save it as UTF-8",
        _ if cause.raw_os_error().is_some() => "; name a path that you can use",
        _ => "",
    }
}

/// The version of the file format, which is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "i64", into = "i64")]
#[schemars(extend("const" = 1))]
pub(super) struct Version;

impl TryFrom<i64> for Version {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        match number {
            1 => Ok(Self),
            _ => Err(format!("this fumehood reads `version = 1`, not {number}; a newer one may")),
        }
    }
}

impl From<Version> for i64 {
    fn from(_: Version) -> Self {
        1
    }
}

impl Policy {
    /// Reads a policy file of at most 4 MiB, which a sandbox then cannot change.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, PolicyError> {
        Ok(Self::load_with_text(path.as_ref())?.0)
    }

    pub(super) fn load_with_text(path: &Path) -> Result<(Self, String), PolicyError> {
        let read = || {
            let mut text = String::new();
            File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)?;
            if text.len() as u64 > MAX_FILE_BYTES {
                return Err(io::Error::other("it is larger than 4 MiB"));
            }
            Ok((text, std::path::absolute(path)?))
        };
        let (text, source) =
            read().map_err(|cause| PolicyError::Read { path: path.into(), cause })?;
        let in_file = |cause| PolicyError::InFile { path: path.into(), cause: Box::new(cause) };
        let policy = Self::from_toml(&text).map_err(in_file)?;
        Ok((policy.with(|policy| policy.context.sources = vec![source]), text))
    }

    /// Parses a policy. An unknown key is an error that shows its line.
    pub fn from_toml(text: &str) -> Result<Self, PolicyError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<Version>,
        }
        let syntax = |error: toml::de::Error| {
            // The cause can quote a key that holds a line feed.
            let message =
                error.to_string().replace(error.message(), &error.message().replace('\n', "\\n"));
            PolicyError::Syntax(fumehood_sanitize::terminal(message.trim_end()).into_string())
        };
        // The parser would keep the CR of each line in a multi-line string.
        let text = &text.replace("\r\n", "\n");
        // The version comes first, so that a newer file is not blamed for its newer keys.
        if toml::from_str::<Versioned>(text).map_err(syntax)?.version.is_none() {
            return Err(PolicyError::Conflict(
                "it has no version; make its first line `version = 1`",
            ));
        }
        toml::from_str(text).map_err(syntax)
    }

    /// The policy as a file.
    pub fn to_toml(&self) -> Result<String, PolicyError> {
        self.validate()?;
        toml::to_string(self).map_err(|error| PolicyError::Unwritable(error.to_string()))
    }

    /// The JSON Schema of the policy file, for editors.
    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }
}
