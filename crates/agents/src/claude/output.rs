//! The one `result` line of `--output-format=json`.

use serde::Deserialize;
use serde_json::Value;

use crate::answer::events;
use crate::{Answer, OutputError};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Result {
        subtype: String,
        is_error: bool,
        result: Option<String>,
        structured_output: Option<Value>,
        #[serde(default)]
        errors: Vec<String>,
        #[serde(default)]
        usage: Tokens,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    cache_read_input_tokens: u64,
    output_tokens: u64,
}

pub(crate) fn parse(stdout: &[u8]) -> Result<Answer, OutputError> {
    let Event::Result { subtype, is_error, result, structured_output, errors, usage } =
        events(stdout).last().ok_or(OutputError::NoAnswer)?;
    // A failed request is reported with the subtype `success`.
    if is_error || subtype != "success" {
        let reason = result.or(errors.into_iter().next()).unwrap_or(subtype);
        return Err(OutputError::failed(&reason));
    }
    let text = result.unwrap_or_default();
    let mut answer = Answer { text, structured: structured_output, ..Answer::default() };
    let input =
        [usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens];
    answer.usage.add(&input, usage.output_tokens);
    Ok(answer)
}
