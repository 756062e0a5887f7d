//! `.review-bot.yml`, which is only ever read from the base commit.

use fumehood::agents::{Agent, Profile, Tools};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Deserializer};
use serde_saphyr::UserMessageFormatter;

use crate::findings::Severity;

/// Its path in a repository.
pub const FILE: &str = ".review-bot.yml";
/// The most bytes that it may have.
pub const MAX_BYTES: usize = 64 << 10;

const MAX_COMMENTS: usize = 50;
const MAX_INSTRUCTION_CHARS: usize = 4000;

/// A repository's choices.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The format's version, which is 1 if it is left out.
    version: u32,
    /// Whether to review at all.
    pub enabled: bool,
    /// In place of the operator's choice.
    pub agent: Option<Agent>,
    /// In place of the agent's default.
    pub model: Option<String>,
    /// Whether to review a draft.
    pub review_drafts: bool,
    /// Findings below this are left out.
    pub min_severity: Severity,
    /// Findings past this many go in the summary.
    pub max_comments: usize,
    /// Files past this many are not reviewed.
    pub max_files: usize,
    /// A file is not reviewed if it would take the total of added and removed lines past this.
    pub max_changed_lines: usize,
    /// Files that match are not reviewed.
    pub ignore: Ignore,
    /// What the maintainers want looked at.
    #[serde(deserialize_with = "or_empty")]
    pub instructions: String,
    /// Whether to run the operator's scanner, if there is one.
    pub sast: bool,
}

/// Globs. One with no `/` before its end matches at any depth, and a directory matches all beneath it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Option<Vec<String>>")]
pub struct Ignore(GlobSet);

/// What is wrong with the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{FILE} cannot be used: {0}")]
pub struct ConfigError(String);

impl Default for Config {
    fn default() -> Self {
        Self {
            version: 1,
            enabled: true,
            agent: None,
            model: None,
            review_drafts: false,
            min_severity: Severity::Low,
            max_comments: 20,
            max_files: 100,
            max_changed_lines: 3000,
            ignore: Ignore::default(),
            instructions: String::new(),
            sast: true,
        }
    }
}

impl Config {
    /// Reads the file. An unknown or repeated key and a second document are errors.
    pub fn parse(bytes: &[u8]) -> Result<Self, ConfigError> {
        Self::read(bytes).map_err(ConfigError)
    }

    fn read(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_BYTES {
            return Err("it is over 64 KiB".into());
        }
        let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8; save it as that")?;
        let config = serde_saphyr::from_str::<Option<Self>>(text);
        let config = config
            .map_err(|error| error.without_snippet().render_with_formatter(&UserMessageFormatter))?
            .unwrap_or_default();
        let mut profile = Profile::new(config.agent.unwrap_or(Agent::Claude), Tools::ReadOnly);
        if let Some(model) = &config.model {
            profile = profile.with_model(model);
        }
        profile.validate().map_err(|error| error.to_string())?;
        Err(if config.version != 1 {
            format!("it has version {}, and this program knows only version 1", config.version)
        } else if config.max_comments > MAX_COMMENTS {
            format!("`max_comments` is over {MAX_COMMENTS}")
        } else if config.instructions.chars().count() > MAX_INSTRUCTION_CHARS {
            "`instructions` is over 4,000 characters".into()
        } else {
            return Ok(config);
        })
    }
}

impl Ignore {
    /// Whether a glob matches `path`.
    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}

impl TryFrom<Option<Vec<String>>> for Ignore {
    type Error = String;

    fn try_from(patterns: Option<Vec<String>>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns.iter().flatten() {
            if pattern.starts_with('!') {
                return Err(format!("{pattern:?} starts with `!`, and `ignore` has no exceptions"));
            }
            let pattern = pattern.trim_end_matches('/');
            let glob = match pattern.contains('/') {
                true => pattern.trim_start_matches("./").trim_start_matches('/').to_owned(),
                false => format!("**/{pattern}"),
            };
            for glob in [format!("{glob}/**"), glob] {
                let built = GlobBuilder::new(&glob).literal_separator(true).build();
                set.add(
                    built.map_err(|error| format!("{pattern:?} is no glob: {}", error.kind()))?,
                );
            }
        }
        set.build().map(Self).map_err(|error| error.to_string())
    }
}

/// For a key whose value has been commented out.
fn or_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
