//! Which release of each agent the profiles are known to hold for.

use crate::Agent;

/// A warning: the installed agent is not the release that its profile was tested with.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{agent} is {found}, but its profile was verified with {verified}",
    found = .found.as_ref().map_or("of an unknown version".into(), |it| format!("version {it}")),
    verified = .agent.verified_version().unwrap_or("no version"),
)]
#[non_exhaustive]
pub struct Unverified {
    /// The agent.
    pub agent: Agent,
    /// The version that it reported, if any.
    pub found: Option<String>,
}

impl Agent {
    /// The release that the profiles were run against in a booby-trapped repository, if any was.
    pub fn verified_version(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("2.1.358"),
            Self::Codex => Some("0.169.0"),
            Self::OpenCode => None,
        }
    }

    /// Reads what `PROGRAM --version` printed, and gives the version if it is the verified one.
    ///
    /// ```
    /// use fumehood_agents::Agent;
    ///
    /// assert_eq!(Agent::Codex.check_version("codex-cli 0.169.0\n"), Ok("0.169.0"));
    /// let warning = Agent::Codex.check_version("codex-cli 0.170.0\n").unwrap_err();
    /// assert_eq!(warning.found.as_deref(), Some("0.170.0"));
    /// ```
    ///
    /// # Errors
    ///
    /// With a warning for the user, if it is any other.
    pub fn check_version(self, printed: &str) -> Result<&'static str, Unverified> {
        let found = printed.split_whitespace().find_map(as_version);
        let verified = self.verified_version().filter(|verified| found == Some(verified));
        verified.ok_or_else(|| Unverified { agent: self, found: found.map(Into::into) })
    }
}

fn as_version(word: &str) -> Option<&str> {
    let word = word.strip_prefix('v').unwrap_or(word);
    let is_version = word.len() <= 64
        && word.starts_with(|first: char| first.is_ascii_digit())
        && word.contains('.')
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-+".contains(&byte));
    is_version.then_some(word)
}
