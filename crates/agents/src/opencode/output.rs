//! The JSON Lines of `opencode run --format json`.

use serde::Deserialize;
use serde_json::Value;

use crate::answer::events;
use crate::{Answer, OutputError, Usage};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    StepStart {},
    Text { part: Text },
    StepFinish { part: Step },
    Error { error: Value },
}

#[derive(Deserialize)]
struct Text {
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    reason: String,
    tokens: Tokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input: u64,
    output: u64,
    cache: Cache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cache {
    read: u64,
    write: u64,
}

pub(crate) fn parse(stdout: &[u8]) -> Result<Answer, OutputError> {
    let mut last_step = Vec::new();
    let mut usage = Usage::default();
    for event in events(stdout) {
        match event {
            Event::StepStart {} => last_step.clear(),
            Event::Text { part } => last_step.push(part.text),
            Event::StepFinish { part: Step { reason, tokens } } => {
                usage.add(&[tokens.input, tokens.cache.read, tokens.cache.write], tokens.output);
                // What a model says before it calls a tool is not its answer.
                if reason == "tool-calls" {
                    last_step.clear();
                }
            }
            Event::Error { error } => {
                let reason = error["data"]["message"].as_str().or(error["name"].as_str());
                return Err(OutputError::failed(reason.unwrap_or("no reason given")));
            }
        }
    }
    if last_step.is_empty() {
        return Err(OutputError::NoAnswer);
    }
    Ok(Answer { text: last_step.join("\n"), structured: None, usage })
}
