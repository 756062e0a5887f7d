//! `fumehood agent`.

use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use fumehood::agent::{self, Agent, Answer, Key, Launcher, Profile, Program, RunError, Tools};
use fumehood::frame::{Attribution, Framer, Untrusted};
use fumehood::osv::{Database, Osv};
use fumehood::{Outcome, sanitize};
use tokio::signal::unix::{SignalKind, signal};

use super::options::Options;
use crate::say;

const MAX_INPUT_BYTES: u64 = 8 << 20;

/// Run Claude Code, Codex or OpenCode in the sandbox, with a key that it never holds
///
/// With `--tools all` and a terminal, the agent's own interface opens. Otherwise it answers once, and
/// the exit status is 0 for an answer, 1 for none and 124 for a timeout.
#[derive(clap::Args)]
pub struct Args {
    /// claude, codex or opencode
    #[arg(value_name = "NAME")]
    agent: Agent,
    /// What to ask; standard input is added to it as untrusted text, or stands in for it
    prompt: Option<String>,
    /// read-only or none, for a repository that you do not trust; or all, for everyday work
    #[arg(long, default_value_t)]
    tools: Tools,
    /// Test the installed agent against a scripted model in a booby-trapped repository
    #[arg(long, conflicts_with_all = ["prompt", "Choices", "Options"])]
    check: bool,
    /// The agent's executable [default: NAME, on PATH]
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
struct Choices {
    /// The model's name
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A gateway or a local model [default: $ANTHROPIC_BASE_URL or $OPENAI_BASE_URL, or the vendor]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Print a JSON answer of this JSON Schema
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Cap the requests to the model; Codex has no such setting
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Continue this project's latest conversation
    #[arg(long, visible_alias = "continue")]
    resume: bool,
    /// Answer once, even in a terminal
    #[arg(long)]
    print: bool,
    /// Give the agent advisory tools that answer from this OSV export
    #[arg(long, value_name = "PATH")]
    osv_db: Option<PathBuf>,
    /// Pass an argument to the agent, which can undo its profile (repeatable)
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    danger_arg: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let program =
        if !args.check && args.options.policy()?.requested_backend() == fumehood::Backend::Docker {
            Program::inside(args.program.clone().unwrap_or_else(|| args.agent.name().into()))
        } else {
            args.program.as_ref().map_or_else(|| Program::find(args.agent), Program::at)?
        };
    let runtime = super::run::runtime()?;
    let status = if args.check {
        runtime.block_on(check(&args, &program))
    } else {
        runtime.block_on(launch(&args, program))
    };
    runtime.shutdown_background();
    status
}

async fn check(args: &Args, program: &Program) -> Result<ExitCode> {
    // Only the kind of the user's key is used: an agent can behave differently with each.
    let key = first_set(args.agent.keys()).unwrap_or(args.agent.keys()[0]);
    let report = agent::check(args.agent, args.tools, key, program).await?;
    write!(io::stdout(), "{}", sanitize::terminal(&report.to_string()))?;
    Ok(if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn launch(args: &Args, program: Program) -> Result<ExitCode> {
    let mut launcher = Launcher::new(args.profile()?, program);
    launcher = state_folder().into_iter().fold(launcher, Launcher::keep_state_in);
    if let Some(path) = &args.choices.osv_db {
        launcher = launcher.osv(Osv::offline(Database::open(path)?));
    }
    let policy = launcher.confine(args.options.policy()?)?;
    let question = if args.is_conversation() { None } else { Some(args.question()?) };

    let hood = super::run::start(super::run::builder(&policy)?, &policy).await?;
    let session = launcher.start(&hood).await?;
    if let (Err(warning), false) = (session.version(), policy.is_quiet()) {
        say(warning);
    }
    let Some(question) = question else {
        let outcome = session.interactive(args.prompt.as_deref()).await?.foreground().await?;
        return Ok(ExitCode::from(outcome.shell_status()));
    };
    // Dying of the signal would leave in place any protected name that the agent made.
    tokio::select! {
        answer = session.ask(&question) => report(answer),
        number = ending_signal() => Ok(ExitCode::from(Outcome::Signalled(number?).shell_status())),
    }
}

impl Args {
    fn profile(&self) -> Result<Profile> {
        let choices = &self.choices;
        let mut profile = Profile::new(self.agent, self.tools);
        profile = choices.model.iter().fold(profile, Profile::with_model);
        let key = first_set(profile.usable_keys()).with_context(|| {
            let names: Vec<_> = profile.usable_keys().iter().map(|key| key.variable()).collect();
            format!("{} has no key; export {}", self.agent, names.join(" or "))
        })?;
        let from_variable = env::var(key.endpoint_variable()).ok().filter(|url| !url.is_empty());
        if let Some(url) = choices.base_url.clone().or(from_variable) {
            profile = profile.with_endpoint(url.parse()?);
        }
        if let Some(path) = &choices.schema {
            let schema = read_json(path).with_context(|| format!("cannot use {path:?}"))?;
            profile = profile.with_schema(schema);
        }
        if let Some(turns) = choices.max_turns {
            ensure!(
                self.agent != Agent::Codex && !self.is_conversation(),
                "neither Codex nor a conversation can cap its turns; use --timeout"
            );
            profile = profile.with_max_turns(turns);
        }
        profile = if choices.resume { profile.resuming() } else { profile };
        Ok(profile.with_key(key).danger_with_args(&choices.danger_arg))
    }

    fn is_conversation(&self) -> bool {
        let answers_once = self.choices.print || self.choices.schema.is_some();
        let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        self.tools == Tools::All && has_terminal && !answers_once
    }

    fn question(&self) -> Result<String> {
        let mut input = Vec::new();
        if !io::stdin().is_terminal() {
            io::stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut input)?;
            ensure!(input.len() as u64 <= MAX_INPUT_BYTES, "standard input is over 8 MiB");
        }
        let input = String::from_utf8_lossy(&input).into_owned();
        let question = match &self.prompt {
            None => input,
            Some(prompt) if input.trim().is_empty() => prompt.clone(),
            Some(prompt) => {
                let framer = Framer::new()?;
                let frame = framer.frame(&Attribution::new("stdin"), &Untrusted::new(input));
                format!("{prompt}\n\n{}\n\n{}", framer.preamble(), frame.as_str())
            }
        };
        ensure!(
            !question.trim().is_empty(),
            "there is no prompt; give one, or use --tools all in a terminal for a conversation"
        );
        Ok(question)
    }
}

fn report(answer: Result<Answer, RunError>) -> Result<ExitCode> {
    let error = match answer {
        Ok(answer) => {
            let text = answer.structured.map_or(answer.text, |json| format!("{json:#}"));
            writeln!(io::stdout(), "{}", sanitize::terminal(text.trim_end()))?;
            return Ok(ExitCode::SUCCESS);
        }
        Err(error) => error,
    };
    let status = match &error {
        RunError::Ended { outcome: Outcome::TimedOut, .. } => Outcome::TimedOut.shell_status(),
        RunError::Ended { .. } | RunError::Output(_) => 1,
        _ => return Err(error.into()),
    };
    say(error);
    Ok(ExitCode::from(status))
}

async fn ending_signal() -> io::Result<i32> {
    let caught = async |kind: SignalKind| {
        signal(kind)?.recv().await;
        io::Result::Ok(kind.as_raw_value())
    };
    tokio::select! {
        number = caught(SignalKind::interrupt()) => number,
        number = caught(SignalKind::terminate()) => number,
    }
}

fn first_set(keys: &[Key]) -> Option<Key> {
    keys.iter().copied().find(|key| env::var_os(key.variable()).is_some_and(|it| !it.is_empty()))
}

fn read_json(path: &Path) -> Result<serde_json::Value> {
    let text = fs::read_to_string(path)?;
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}

fn state_folder() -> Option<PathBuf> {
    let named = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let folder = named.or_else(|| Some(env::home_dir()?.join(".local/state")))?;
    Some(folder.join("fumehood/agents"))
}
