//! Names that are safe in a path, a URL and a header.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, ensure};
use axum::http::HeaderName;
use fumehood::contain::RelPath;
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 100;

/// What a manifest calls its plugin.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PluginName(String);

/// A plugin's directory. Settings, secrets and data belong to this, which the plugin cannot change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct DirName(String);

/// A secret's key, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SecretKey(String);

impl PluginName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Where `install` puts it.
    pub fn dir_name(&self) -> DirName {
        DirName(self.0.clone())
    }
}

impl DirName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn path(&self) -> RelPath {
        RelPath::new(&self.0).expect("a directory's name is one plain component")
    }
}

impl SecretKey {
    pub const HEADER_PREFIX: &str = "x-plugin-secret-";

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn header(&self) -> HeaderName {
        format!("{}{self}", Self::HEADER_PREFIX)
            .parse()
            .expect("a key has only a header's characters")
    }
}

impl FromStr for PluginName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            is_made_of(text, b"_-"),
            "a name is 1 to {MAX_BYTES} of a-z, A-Z, 0-9, `_` and `-`"
        );
        Ok(Self(text.into()))
    }
}

impl FromStr for DirName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            is_made_of(text, b"_-.") && text.bytes().any(|byte| byte != b'.'),
            "a directory's name is 1 to {MAX_BYTES} of a-z, A-Z, 0-9, `_`, `-` and `.`, and not only dots"
        );
        Ok(Self(text.into()))
    }
}

impl FromStr for SecretKey {
    type Err = Error;

    /// The error does not repeat the text, which may be a misplaced value.
    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            is_made_of(text, b"_-"),
            "a key is 1 to {MAX_BYTES} of a-z, A-Z, 0-9, `_` and `-`; its value comes on standard input"
        );
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl TryFrom<String> for SecretKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for PluginName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Display for SecretKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

fn is_made_of(text: &str, punctuation: &[u8]) -> bool {
    (1..=MAX_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}
