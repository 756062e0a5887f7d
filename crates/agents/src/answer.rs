//! What an agent said in the end, read from its standard output.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Agent, Profile, claude, codex, opencode};

const MAX_REASON_CHARS: usize = 1000;

/// An agent's last word.
///
/// # Security
///
/// It is untrusted, and `structured` need not fit the schema: deserialise it into a type of your own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// The last message.
    pub text: String,
    /// The JSON object, which is always there if the profile has a schema.
    pub structured: Option<Value>,
    /// What the run used, by the agent's own account.
    pub usage: Usage,
}

/// Tokens, over all requests of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Read by the model, from its cache or not.
    pub input_tokens: u64,
    /// Written by the model.
    pub output_tokens: u64,
}

/// Why there is no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OutputError {
    /// The agent said why, in these untrusted words (at most 1,000 characters).
    #[error("the agent failed: {0:?}")]
    Failed(String),
    /// The output is cut short, or is not in the agent's format.
    #[error("the agent's output holds no final answer")]
    NoAnswer,
    /// The profile has a schema, and the answer is not a JSON object.
    #[error("the agent's answer is not the JSON object that was asked for")]
    NotStructured,
}

impl Profile {
    /// Reads the standard output of a run that was not interactive.
    ///
    /// # Errors
    ///
    /// If the agent failed, whatever its exit status, or gave no answer in the form asked for.
    pub fn parse(&self, stdout: &[u8]) -> Result<Answer, OutputError> {
        let mut answer = match self.agent {
            Agent::Claude => claude::parse(stdout),
            Agent::Codex => codex::parse(stdout),
            Agent::OpenCode => opencode::parse(stdout),
        }?;
        if self.schema.is_some() {
            let structured = answer.structured.filter(Value::is_object);
            let structured = structured.or_else(|| object_in(&answer.text));
            answer.structured = Some(structured.ok_or(OutputError::NotStructured)?);
        }
        Ok(answer)
    }
}

impl Usage {
    pub(crate) fn add(&mut self, input: &[u64], output: u64) {
        self.input_tokens = input.iter().fold(self.input_tokens, |sum, n| sum.saturating_add(*n));
        self.output_tokens = self.output_tokens.saturating_add(output);
    }
}

impl OutputError {
    pub(crate) fn failed(reason: &str) -> Self {
        Self::Failed(reason.chars().take(MAX_REASON_CHARS).collect())
    }
}

/// The lines that are events of a known kind. Agents print warnings among them, and add kinds.
pub(crate) fn events<T: DeserializeOwned>(stdout: &[u8]) -> impl Iterator<Item = T> {
    let stdout = stdout.strip_prefix("\u{feff}".as_bytes()).unwrap_or(stdout);
    stdout.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

/// A model that is only asked for JSON often puts a sentence or a code fence round it.
fn object_in(text: &str) -> Option<Value> {
    let fenced = text.find("```json").map(|fence| &text[fence..]);
    [Some(text), fenced].into_iter().flatten().find_map(|text| {
        let from_brace = &text[text.find('{')?..];
        serde_json::Deserializer::from_str(from_brace).into_iter().next()?.ok()
    })
}
