//! The JSON Lines of `codex exec --json`.

use serde::Deserialize;

use crate::answer::events;
use crate::{Answer, OutputError, Usage};

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "item.completed")]
    Item { item: Item },
    #[serde(rename = "turn.completed")]
    Completed {
        #[serde(default)]
        usage: Usage,
    },
    #[serde(rename = "turn.failed")]
    Failed { error: Reason },
    /// Also sent before a retry, so it counts only if the turn never completes.
    #[serde(rename = "error")]
    Error(Reason),
}

// An item of the type `error` is only a warning.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    AgentMessage { text: String },
}

#[derive(Deserialize)]
struct Reason {
    message: String,
}

pub(crate) fn parse(stdout: &[u8]) -> Result<Answer, OutputError> {
    let mut message = None;
    let mut ending = Err(OutputError::NoAnswer);
    for event in events(stdout) {
        match event {
            Event::Item { item: Item::AgentMessage { text } } => message = Some(text),
            Event::Completed { usage } => ending = Ok(usage),
            Event::Failed { error } | Event::Error(error) => {
                ending = Err(OutputError::failed(&error.message));
            }
        }
    }
    let usage = ending?;
    Ok(Answer { text: message.ok_or(OutputError::NoAnswer)?, structured: None, usage })
}
