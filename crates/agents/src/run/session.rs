//! An agent that is ready to run.

use std::io;

use crate::{Answer, OutputError, Site, Unverified};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

use super::{Launcher, RunError};
use fumehood_hood::{Command, Hood, Outcome, Output, Stdio};

const MAX_STDERR_CHARS: usize = 1000;

/// An agent in its hood, from [`Launcher::start`]. Its MCP servers run until this is dropped.
#[derive(Debug)]
pub struct Session<'hood> {
    pub(super) hood: &'hood Hood,
    pub(super) launcher: Launcher,
    pub(super) site: Site,
    pub(super) version: Result<&'static str, Unverified>,
    pub(super) _servers: JoinSet<io::Result<()>>,
}

impl Session<'_> {
    /// The agent's version.
    ///
    /// # Errors
    ///
    /// With a warning to show, if the profile was not verified with it. The session still works.
    pub fn version(&self) -> Result<&'static str, Unverified> {
        self.version.clone()
    }

    /// Runs the agent on `prompt`, under the policy's timeout. Dropping the future kills it.
    ///
    /// # Security
    ///
    /// The hood's secrets are redacted from the prompt and the answer. The answer is still untrusted:
    /// pass it through [`Hood::publishable`] before it is shown.
    ///
    /// # Errors
    ///
    /// If the agent fails, meets a limit, or gives no answer in the form asked for.
    pub async fn ask(&self, prompt: &str) -> Result<Answer, RunError> {
        let (profile, redactor) = (&self.launcher.profile, self.hood.redactor());
        let launch = profile.launch(&self.site, &redactor.redact(prompt))?;
        let mut command = self.launcher.command(self.hood, &launch).await?;
        let output = output_for(&mut command, &launch.input.unwrap_or_default()).await?;

        // JSON escapes could have carried a secret past the redactor, so it sees the decoded text too.
        match (output.outcome, profile.parse(&output.stdout.to_vec())) {
            (Outcome::Exited(0), Ok(mut answer)) => {
                answer.text = redactor.redact(&answer.text).into_owned();
                if let Some(json) = &mut answer.structured {
                    redactor.redact_json(json);
                }
                Ok(answer)
            }
            (Outcome::Exited(_), Err(OutputError::Failed(reason))) => {
                Err(OutputError::Failed(redactor.redact(&reason).into_owned()).into())
            }
            (Outcome::Exited(0), Err(error)) => Err(error.into()),
            _ => Err(ended(&output)),
        }
    }

    /// The command for a conversation, to run with [`Command::foreground`] or on a terminal of yours.
    ///
    /// # Errors
    ///
    /// Unless the profile has all tools and no schema; and if its settings cannot be written.
    pub async fn interactive(&self, prompt: Option<&str>) -> Result<Command, RunError> {
        let launch = self.launcher.profile.interactive(&self.site, prompt)?;
        self.launcher.command(self.hood, &launch).await
    }
}

pub(super) fn ended(output: &Output) -> RunError {
    let stderr = output.stderr.to_string();
    let stderr = stderr.trim();
    let start = stderr.char_indices().nth_back(MAX_STDERR_CHARS - 1).map_or(0, |(at, _)| at);
    RunError::Ended { outcome: output.outcome, stderr: stderr[start..].into() }
}

async fn output_for(command: &mut Command, input: &str) -> Result<Output, RunError> {
    command.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped).kill_on_drop(true);
    let mut child = command.spawn()?;
    let stdin = child.stdin.take();
    let feed = async move {
        // An agent that stops reading will say why in its output.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        std::future::pending().await
    };
    Ok(tokio::select! { output = child.wait_with_output() => output, never = feed => never }?)
}
