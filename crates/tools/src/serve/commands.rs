//! `command.run` and `tool.call`.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fumehood_hood::{Command, Hood, Outcome, SpawnError, Stdio};
use fumehood_sandbox::Captured;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::Result;
use super::client::Output;
use super::failure::{Code, Failure};
use crate::Tools;

/// Both streams at this size, in base64, fit one message.
const MAX_OUTPUT_BYTES: usize = 32 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Run {
    argv: Vec<String>,
    directory: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    input: Option<String>,
    timeout: Option<f64>,
    max_output: Option<usize>,
    #[serde(default)]
    merge_output: bool,
    #[serde(default)]
    stream: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolCall {
    name: String,
    #[serde(default)]
    arguments: Value,
    #[serde(default)]
    stream: bool,
}

pub(super) async fn run(hood: &Hood, asked: Run, output: impl FnOnce(usize) -> Output) -> Result {
    let cap = asked.max_output.unwrap_or(Captured::DEFAULT_CAP);
    if cap > MAX_OUTPUT_BYTES {
        return Err(Failure::new(Code::Limit, "`max_output` is at most 32 MiB"));
    }
    let input = asked.input.as_ref().map(|text| BASE64_STANDARD.decode(text)).transpose();
    let input =
        input.map_err(|why| Failure::invalid(format_args!("`input` is not base64: {why}")))?;
    let mut captured = [(); 2].map(|()| Captured::with_cap(cap));
    let mut output = output(if asked.stream { MAX_OUTPUT_BYTES } else { 0 });
    let mut sink = |stream: usize, bytes: &[u8]| {
        captured[stream].push(bytes);
        output.send(["stdout", "stderr"][stream], bytes);
    };

    let outcome = match prepare(hood, &asked)?.spawn() {
        Ok(mut child) => {
            let stdin = child.stdin.take();
            // A command need not read all of its input.
            let feed = async move {
                if let Some((mut stdin, input)) = stdin.zip(input) {
                    let _ = stdin.write_all(&input).await;
                }
                std::future::pending().await
            };
            tokio::select! {
                outcome = child.wait_with(|stream, bytes| sink(stream as usize, bytes)) => outcome?,
                never = feed => never,
            }
        }
        // As a shell has it.
        Err(error @ (SpawnError::NotFound { .. } | SpawnError::NotExecutable { .. })) => {
            let line = format!("{}\n", hood.redactor().redact(&error.to_string()));
            sink(usize::from(!asked.merge_output), line.as_bytes());
            Outcome::Exited(if matches!(error, SpawnError::NotFound { .. }) { 127 } else { 126 })
        }
        Err(error @ SpawnError::Invalid(_)) => return Err(Failure::invalid(error)),
        Err(error @ SpawnError::Ended) => return Err(Failure::new(Code::NoSession, error)),
        Err(error) => return Err(Failure::failed(error)),
    };
    let omitted: u64 = captured.iter().map(Captured::omitted).sum();
    let [stdout, stderr] = captured.map(|it| BASE64_STANDARD.encode(it.to_vec()));
    Ok(json!({
        "status": outcome.shell_status(),
        "outcome": outcome,
        "stdout": stdout,
        "stderr": stderr,
        "omitted": omitted,
    }))
}

pub(super) async fn call_tool(
    tools: &Tools,
    asked: ToolCall,
    output: impl FnOnce(usize) -> Output,
) -> Result {
    let mut output = output(if asked.stream { MAX_OUTPUT_BYTES } else { 0 });
    let on_output = |text: &str| output.send("stdout", text.as_bytes());
    Ok(json!(tools.call_streaming(&asked.name, asked.arguments, on_output).await))
}

fn prepare(hood: &Hood, asked: &Run) -> Result<Command> {
    let (program, arguments) =
        asked.argv.split_first().ok_or_else(|| Failure::invalid("`argv` is empty"))?;
    let mut command = hood.command(program);
    command.args(arguments).stdout(Stdio::Piped).stderr(Stdio::Piped).kill_on_drop(true);
    for (name, value) in &asked.env {
        command.env(name, value);
    }
    if let Some(directory) = &asked.directory {
        command.current_dir(directory);
    }
    if asked.input.is_some() {
        command.stdin(Stdio::Piped);
    }
    if asked.merge_output {
        command.merge_output();
    }
    if let Some(seconds) = asked.timeout {
        let time = Duration::try_from_secs_f64(seconds).ok().filter(|time| time.as_millis() > 0);
        let time = time.ok_or_else(|| Failure::invalid("`timeout` is 0.001 seconds or more"))?;
        command.timeout(time.min(hood.timeout().unwrap_or(time)));
    }
    Ok(command)
}
