//! What an agent gets of its user's own settings.

use std::env;
use std::path::Path;

use fumehood_hood::Policy;

use super::RunError;
use crate::{Agent, Profile, Tools};

struct Settings {
    /// Variables that choose a model or an account, and hold no credential.
    variables: &'static [&'static str],
    /// Variables that send the prompt to a provider whose sign-in is not brokered.
    other_providers: &'static [&'static str],
    /// What an administrator has set, which applies whatever the tools.
    managed: &'static [&'static str],
    /// Instructions and skills. Files of settings are not here, since they hold keys.
    instructions: &'static [&'static str],
    /// Variables that change results and are not passed on unless the policy names them.
    not_carried: &'static [&'static str],
}

#[rustfmt::skip]
const CLAUDE: Settings = Settings {
    variables: &[
        "ANTHROPIC_MODEL", "ANTHROPIC_SMALL_FAST_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_BETAS",
        "CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
        "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "MAX_THINKING_TOKENS", "DISABLE_PROMPT_CACHING",
        "API_TIMEOUT_MS",
    ],
    other_providers: &["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"],
    managed: &["/etc/claude-code"],
    instructions: &[
        "~/.claude/CLAUDE.md", "~/.claude/rules", "~/.claude/skills", "~/.claude/commands", "~/.claude/agents",
    ],
    not_carried: &["ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CONFIG_DIR"],
};

#[rustfmt::skip]
const CODEX: Settings = Settings {
    variables: &["OPENAI_ORGANIZATION", "OPENAI_PROJECT"],
    other_providers: &[],
    managed: &[],
    instructions: &[
        "~/.codex/AGENTS.md", "~/.codex/AGENTS.override.md", "~/.codex/prompts", "~/.codex/skills",
        "~/.agents/skills",
    ],
    not_carried: &["CODEX_HOME"],
};

const OPENCODE: Settings = Settings {
    variables: &[],
    other_providers: &[],
    managed: &[],
    instructions: &["~/.config/opencode/AGENTS.md", "~/.claude/CLAUDE.md", "~/.claude/skills"],
    not_carried: &[],
};

impl Agent {
    /// Fails if this process's variables tell the agent to use a cloud provider, whose prompts would
    /// otherwise go to the vendor.
    pub fn check_provider(self) -> Result<(), RunError> {
        let is_on = |name: &&&str| {
            let value = env::var(name).unwrap_or_default().trim().to_ascii_lowercase();
            !["", "0", "false", "no", "off"].contains(&&*value)
        };
        match of(self).other_providers.iter().find(is_on) {
            Some(variable) => Err(RunError::OtherProvider { variable }),
            None => Ok(()),
        }
    }

    /// The variables of this process that the agent would go by outside, and that are not passed on.
    pub fn variables_not_carried(self) -> impl Iterator<Item = &'static str> {
        of(self).not_carried.iter().copied().filter(|name| is_set(name))
    }
}

pub(super) fn add(profile: &Profile, mut policy: Policy) -> Result<Policy, RunError> {
    profile.agent().check_provider()?;
    let settings = of(profile.agent());
    for name in settings.variables.iter().filter(|name| is_set(name)) {
        policy = policy.pass_env(*name);
    }
    let instructions = if profile.tools() == Tools::All { settings.instructions } else { &[] };
    for path in settings.managed.iter().chain(instructions) {
        policy = policy.read_without_keys(Path::new(path));
    }
    Ok(policy)
}

fn of(agent: Agent) -> &'static Settings {
    match agent {
        Agent::Claude => &CLAUDE,
        Agent::Codex => &CODEX,
        Agent::OpenCode => &OPENCODE,
    }
}

fn is_set(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty())
}
