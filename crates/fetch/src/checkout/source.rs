//! Where a repository is, and which commit is meant.

use std::ffi::OsString;
use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::git::Git;
use super::{CheckoutError, Limits};

const MAX_URL_BYTES: usize = 2048;

/// A repository to fetch from.
///
/// ```
/// use fumehood_fetch::checkout::Source;
///
/// assert!(Source::remote("git@git.example.com:acme/app.git").is_ok());
/// assert!(Source::remote("ext::sh -c date").is_err());
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) location: OsString,
    pub(super) protocol: Protocol,
    pub(super) token: Option<SecretString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Https,
    LoopbackHttp,
    Ssh,
    File,
}

/// A whole SHA-1 commit id, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CommitId(String);

impl Source {
    /// Takes `https://HOST/PATH` or `git@HOST:PATH`, and nothing else.
    ///
    /// HTTPS honours the proxy variables and `GIT_SSL_CAINFO`. SSH uses the user's own keys, agent and
    /// known hosts, and fails where it would ask.
    pub fn remote(url: &str) -> Result<Self, CheckoutError> {
        let (protocol, parts) = match (url.strip_prefix("https://"), url.strip_prefix("git@")) {
            (Some(rest), _) => (Protocol::Https, rest.split_once('/')),
            (_, Some(rest)) => (Protocol::Ssh, rest.split_once(':')),
            _ => return Err(CheckoutError::Url("must start with https:// or git@")),
        };
        Self::checked(url, protocol, parts)
    }

    /// Takes `http://127.0.0.1:PORT/PATH`.
    ///
    /// # Security
    ///
    /// This is for a mock or a local mirror that the operator chose. It gets the token in the clear.
    pub fn danger_loopback(url: &str) -> Result<Self, CheckoutError> {
        let parts = url.strip_prefix("http://").and_then(|rest| rest.split_once('/'));
        match parts.and_then(|(host, _)| host.parse::<SocketAddr>().ok()) {
            Some(at) if at.ip().is_loopback() => Self::checked(url, Protocol::LoopbackHttp, parts),
            _ => Err(CheckoutError::Url("must be http://127.0.0.1:PORT/PATH")),
        }
    }

    /// The repository whose top directory this is. Only what is committed there is fetched.
    pub fn local(directory: impl AsRef<Path>) -> Result<Self, CheckoutError> {
        let location = std::path::absolute(directory)?.into();
        Ok(Self { location, protocol: Protocol::File, token: None })
    }

    /// Over HTTP, signs in with this as the password of `x-access-token`, as GitHub expects.
    #[must_use]
    pub fn token(self, token: impl Into<SecretString>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// The commit that a branch, a tag or any other revision names in a [local](Self::local) repository.
    pub async fn resolve(&self, revision: &str) -> Result<CommitId, CheckoutError> {
        let commit = format!("{revision}^{{commit}}");
        let missing = || format!("the repository has no commit named {revision:?}");
        self.ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", &commit], missing).await
    }

    /// Where two commits of a [local](Self::local) repository parted.
    pub async fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<CommitId, CheckoutError> {
        let missing = || format!("{a} and {b} have no common ancestor in the repository");
        self.ask(&["merge-base", a.as_str(), b.as_str()], missing).await
    }

    /// The token as it is sent.
    pub(super) fn credentials(&self) -> Option<SecretString> {
        let token = self.token.as_ref()?.expose_secret();
        Some(STANDARD.encode(format!("x-access-token:{token}")).into())
    }

    /// Neither question makes git run anything that the repository's own configuration names.
    async fn ask(
        &self,
        arguments: &[&str],
        missing: impl FnOnce() -> String,
    ) -> Result<CommitId, CheckoutError> {
        if self.protocol != Protocol::File {
            return Err(CheckoutError::Url(
                "must be a local directory for its revisions to be read",
            ));
        }
        let directory = PathBuf::from(&self.location);
        let mut git = Git::new(Limits::default());
        git.command.env("GIT_CEILING_DIRECTORIES", directory.parent().unwrap_or(&directory));
        git.command.arg("-C").arg(&directory);
        match git.line(arguments).await {
            Err(CheckoutError::Git(words)) if words.is_empty() => {
                Err(CheckoutError::Revision(missing()))
            }
            line => line?.parse(),
        }
    }

    fn checked(
        url: &str,
        protocol: Protocol,
        parts: Option<(&str, &str)>,
    ) -> Result<Self, CheckoutError> {
        let made_of = |text: &str, marks: &str| {
            text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
        };
        let mistake = match parts {
            _ if url.len() > MAX_URL_BYTES => "is longer than 2,048 bytes",
            None | Some(("", _) | (_, "")) => "must name a host and a path",
            Some((host, _)) if host.contains('@') => "must not hold a user name or password",
            Some((host, _)) if host.starts_with('-') || !made_of(host, ".-_:[]") => {
                "has a host that is not a name or an address"
            }
            Some((_, path)) if path.starts_with(['-', ':']) || !made_of(path, "./-_~%+") => {
                "has a path with more than letters, digits and `./-_~%+`, or that starts with `-`"
            }
            Some(_) => return Ok(Self { location: url.into(), protocol, token: None }),
        };
        Err(CheckoutError::Url(mistake))
    }
}

impl CommitId {
    /// Its 40 digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for CommitId {
    type Err = CheckoutError;

    fn from_str(text: &str) -> Result<Self, CheckoutError> {
        let is_whole = text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_whole.then(|| Self(text.to_ascii_lowercase())).ok_or(CheckoutError::CommitId)
    }
}

impl TryFrom<String> for CommitId {
    type Error = CheckoutError;

    fn try_from(text: String) -> Result<Self, CheckoutError> {
        text.parse()
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
