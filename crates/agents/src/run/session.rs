//! An agent that is ready to run.

use std::io;

use crate::{Agent, Answer, OutputError, Site, Unverified};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

use super::{Launcher, RunError};
use fumehood_egress::proxy::{Event as Network, Limit};
use fumehood_hood::{Command, Event, Hood, Outcome, Output, Stdio, Subscription};

const MAX_STDERR_CHARS: usize = 1000;
/// How the paths of the model APIs end. A 401 from another path need not mean that the key is wrong.
const MODEL_PATHS: [&str; 3] = ["/messages", "/responses", "/chat/completions"];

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

    /// Runs the agent on `prompt`, under the policy's timeout. Dropping the future kills it. Turns
    /// that the proxy counts are shared by the questions that one hood answers at once.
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
        let input = launch.input.unwrap_or_default();
        let turns = profile.max_turns().filter(|_| profile.agent() != Agent::Claude);
        self.hood.limit_secret(self.launcher.key_variable(), turns.map(u64::from));
        let output = tokio::select! {
            biased;
            error = self.cause_to_stop(self.hood.subscribe()) => return Err(error),
            output = output_for(&mut command, &input) => output?,
        };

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
        self.hood.limit_secret(self.launcher.key_variable(), None);
        self.launcher.command(self.hood, &launch).await
    }

    /// Waits for a refusal that the agent would only keep trying against.
    async fn cause_to_stop(&self, mut events: Subscription) -> RunError {
        let (profile, variable) = (&self.launcher.profile, self.launcher.key_variable());
        while let Some(event) = events.next().await {
            match event {
                Event::Network(Network::KeyRejected { key, target, request, .. })
                    if key == variable && MODEL_PATHS.iter().any(|end| request.ends_with(end)) =>
                {
                    return RunError::KeyRejected { variable, host: target.to_string() };
                }
                Event::Network(Network::LimitHit { limit: Limit::KeyRequests, .. }) => {
                    return RunError::OutOfTurns(profile.max_turns().unwrap_or_default());
                }
                _ => {}
            }
        }
        std::future::pending().await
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
