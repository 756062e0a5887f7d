//! The agents, their keys and the three sets of tools.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::ProfileError;

/// A coding agent's command-line program.
///
/// ```
/// use fumehood_agents::Agent;
///
/// assert_eq!("Claude".parse(), Ok(Agent::Claude));
/// assert_eq!(Agent::OpenCode.name(), "opencode");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Agent {
    /// Anthropic's Claude Code.
    Claude,
    /// OpenAI's Codex.
    Codex,
    /// OpenCode.
    OpenCode,
}

/// Which of its built-in tools an agent keeps. The MCP servers of a profile come on top.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Tools {
    /// None, and nothing that the repository or the user configured.
    None,
    /// Reading and searching the workspace, and nothing that the repository or the user configured.
    #[default]
    ReadOnly,
    /// Everything, without asking, with the repository's instructions, hooks and plugins. Only the
    /// sandbox confines the agent.
    All,
}

/// A kind of credential, known by the variable that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Key {
    /// `ANTHROPIC_API_KEY`.
    Anthropic,
    /// `ANTHROPIC_AUTH_TOKEN`, which gateways take as a bearer token.
    AnthropicBearer,
    /// `CLAUDE_CODE_OAUTH_TOKEN`, which `claude setup-token` makes for a subscription.
    ClaudeSubscription,
    /// `CODEX_API_KEY`.
    Codex,
    /// `OPENAI_API_KEY`.
    OpenAi,
}

impl Agent {
    /// Every agent that has a profile.
    pub const ALL: &[Self] = &[Self::Claude, Self::Codex, Self::OpenCode];

    /// The agent's name, which is also its program's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
        }
    }

    /// The keys that it can use, the default first.
    pub fn keys(self) -> &'static [Key] {
        match self {
            Self::Claude => &[Key::Anthropic, Key::AnthropicBearer, Key::ClaudeSubscription],
            Self::Codex => &[Key::OpenAi, Key::Codex],
            Self::OpenCode => &[Key::Anthropic, Key::OpenAi],
        }
    }
}

impl Tools {
    /// `none`, `read-only` or `all`.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::ReadOnly => "read-only",
            Self::All => "all",
        }
    }
}

impl Key {
    /// The variable from which the agent reads it.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::AnthropicBearer => "ANTHROPIC_AUTH_TOKEN",
            Self::ClaudeSubscription => "CLAUDE_CODE_OAUTH_TOKEN",
            Self::Codex => "CODEX_API_KEY",
            Self::OpenAi => "OPENAI_API_KEY",
        }
    }

    /// The variable in which users of the vendor's SDK name another [`Endpoint`](crate::Endpoint).
    pub fn endpoint_variable(self) -> &'static str {
        if self.is_anthropic() { "ANTHROPIC_BASE_URL" } else { "OPENAI_BASE_URL" }
    }

    pub(crate) fn is_anthropic(self) -> bool {
        matches!(self, Self::Anthropic | Self::AnthropicBearer | Self::ClaudeSubscription)
    }
}

impl FromStr for Agent {
    type Err = ProfileError;

    fn from_str(text: &str) -> Result<Self, ProfileError> {
        let named = Self::ALL.iter().find(|agent| agent.name().eq_ignore_ascii_case(text.trim()));
        named.copied().ok_or_else(|| ProfileError::UnknownAgent(text.into()))
    }
}

impl FromStr for Tools {
    type Err = ProfileError;

    fn from_str(text: &str) -> Result<Self, ProfileError> {
        [Self::None, Self::ReadOnly, Self::All]
            .into_iter()
            .find(|tools| tools.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| ProfileError::UnknownTools(text.into()))
    }
}

impl TryFrom<String> for Agent {
    type Error = ProfileError;

    fn try_from(text: String) -> Result<Self, ProfileError> {
        text.parse()
    }
}

impl TryFrom<String> for Tools {
    type Error = ProfileError;

    fn try_from(text: String) -> Result<Self, ProfileError> {
        text.parse()
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl fmt::Display for Tools {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
