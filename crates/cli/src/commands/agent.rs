//! `fumehood agent`.

use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use fumehood::agent::{self, Agent, Key, Launcher, Profile, Program, RunError, Session, Tools};
use fumehood::frame::{Attribution, Framer, Untrusted};
use fumehood::osv::{Database, Osv};
use fumehood::{EndingSignals, Outcome, Policy, UserDirectories, sanitize};
use tokio::io::AsyncWriteExt;

use super::control::{self, Grants};
use super::notices::When;
use super::options::Options;
use super::session;
use crate::say;

const MAX_INPUT_BYTES: u64 = 8 << 20;
const SUCCESS: Outcome = Outcome::Exited(0);
const FAILURE: Outcome = Outcome::Exited(1);

/// Run Claude Code, Codex or OpenCode in the sandbox, with a key that it never holds
///
/// With `--tools all` and a terminal, the agent's own interface opens. Otherwise it answers once, and
/// the exit status is 0 for an answer, 1 for none and 124 for a timeout.
#[derive(clap::Args)]
#[command(mut_args = conflict_with_check)]
pub struct Args {
    /// claude, codex or opencode
    #[arg(value_name = "NAME")]
    agent: Agent,
    /// What to ask; standard input is added to it as untrusted text, or stands in for it
    prompt: Option<String>,
    /// With --tools all, more arguments for the agent
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
    /// read-only or none, for a repository that you do not trust; or all, for everyday work
    #[arg(long, default_value_t)]
    tools: Tools,
    /// Test the installed agent against a scripted model in a booby-trapped repository
    #[arg(long)]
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
    /// Cap the requests to the model [default: 200, or none with --tools all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Continue this project's latest conversation, or the one with this id
    #[arg(long, visible_alias = "continue", value_name = "ID", require_equals = true)]
    #[allow(clippy::option_option, reason = "it is how clap spells an optional value")]
    resume: Option<Option<String>>,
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
    let outcome = if args.check {
        session::block_on(check(&args))?
    } else {
        session::block_on(launch(&args))?
    };
    Ok(outcome.shell_status().into())
}

async fn check(args: &Args) -> Result<Outcome> {
    // Only the kind of the user's key is used: an agent can behave differently with each.
    let key = first_set(args.agent.keys()).unwrap_or(args.agent.keys()[0]);
    let program = args.host_program()?;
    let mut signals = EndingSignals::catch()?;
    let report = match signals.race(agent::check(args.agent, args.tools, key, &program)).await {
        Ok(report) => report?,
        Err(signalled) => return Ok(signalled),
    };
    write!(io::stdout(), "{}", sanitize::terminal(&report.to_string()))?;
    Ok(if report.passed() { SUCCESS } else { FAILURE })
}

async fn launch(args: &Args) -> Result<Outcome> {
    args.agent.check_provider()?;
    let (policy, grants) = match args.tools {
        Tools::All => {
            (args.options.everyday_policy()?.undo_by_default(), args.options.everyday_grants())
        }
        _ => (args.options.policy()?, Grants::Refused),
    };
    let launcher = args.launcher(&policy)?;
    let policy = launcher.confine(policy)?;
    let question = if args.is_conversation() { None } else { Some(args.question()?) };
    let when = if question.is_some() { When::AtOnce } else { When::AtTheEnd };
    let home =
        if args.tools == Tools::All { session::Home::Rescued } else { session::Home::Dropped };

    session::with_hood(&policy, when, home, async |hood, signals| {
        let _control = control::listen(hood, &policy, grants);
        for name in args.agent.variables_not_carried().filter(|name| hood.variable(name).is_none())
        {
            say(format_args!("your {name} does not apply inside"));
        }
        let agent = match signals.race(launcher.start(hood)).await {
            Ok(started) => started?,
            Err(signalled) => return Ok(signalled),
        };
        if let Err(warning) = agent.version()
            && !policy.is_quiet()
        {
            say(format_args!("{warning}; `fumehood agent {} --check` tests this one", args.agent));
        }
        match &question {
            Some(question) => signals.race(answer(&agent, question)).await.unwrap_or_else(Ok),
            None => {
                let mut command = agent.interactive(args.prompt.as_deref()).await?;
                session::foreground(hood, &mut command, signals, &policy).await
            }
        }
    })
    .await
}

/// Asks once, and prints the answer.
async fn answer(agent: &Session<'_>, question: &str) -> Result<Outcome> {
    let error = match agent.ask(question).await {
        Ok(answer) => {
            let text = answer.structured.map_or(answer.text, |json| format!("{json:#}"));
            // Through tokio, so that a reader that stalls does not keep a signal from ending the run.
            let mut stdout = tokio::io::stdout();
            stdout
                .write_all(format!("{}\n", sanitize::terminal(text.trim_end())).as_bytes())
                .await?;
            stdout.flush().await?;
            return Ok(SUCCESS);
        }
        Err(error) => error,
    };
    let outcome = match &error {
        RunError::Ended { outcome: Outcome::TimedOut, .. } => Outcome::TimedOut,
        RunError::Ended { .. }
        | RunError::Output(_)
        | RunError::KeyRejected { .. }
        | RunError::OutOfTurns(_) => FAILURE,
        _ => return Err(error.into()),
    };
    say(error);
    Ok(outcome)
}

impl Args {
    fn host_program(&self) -> Result<Program> {
        Ok(match &self.program {
            Some(path) => Program::at(path)?,
            None => Program::find(self.agent)?,
        })
    }

    fn launcher(&self, policy: &Policy) -> Result<Launcher> {
        let program = if policy.capabilities().image {
            Program::inside(self.program.clone().unwrap_or_else(|| self.agent.name().into()))
        } else {
            self.host_program()?
        };
        let homes = UserDirectories::current().state().join("agents");
        let mut launcher =
            Launcher::new(self.profile()?, program).keep_state_in(homes).user_settings();
        if let Some(path) = &self.choices.osv_db {
            launcher = launcher.osv(Osv::offline(Database::open(path)?));
        }
        Ok(launcher)
    }

    fn profile(&self) -> Result<Profile> {
        let choices = &self.choices;
        let mut profile = Profile::new(self.agent, self.tools);
        if let Some(model) = &choices.model {
            profile = profile.with_model(model);
        }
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
            ensure!(!self.is_conversation(), "a conversation cannot cap its turns; use --timeout");
            profile = profile.with_max_turns(turns);
        }
        profile = match &choices.resume {
            Some(Some(id)) => profile.resuming_id(id),
            Some(None) => profile.resuming(),
            None => profile,
        };
        ensure!(
            self.arguments.is_empty() || self.tools == Tools::All,
            "arguments after -- go to the agent and could undo its profile, so they need --tools all; \
             give a prompt before them, or on standard input"
        );
        Ok(profile.with_key(key).danger_with_args(choices.danger_arg.iter().chain(&self.arguments)))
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

/// `--check` uses a policy and a model of its own.
fn conflict_with_check(argument: clap::Arg) -> clap::Arg {
    let applies = ["agent", "tools", "check", "program"].contains(&argument.get_id().as_str());
    if applies { argument } else { argument.conflicts_with("check") }
}

fn first_set(keys: &[Key]) -> Option<Key> {
    let is_set = |key: &Key| env::var_os(key.variable()).is_some_and(|it| !it.is_empty());
    // Claude Code prefers a gateway's token to an API key.
    keys.iter().copied().filter(is_set).min_by_key(|key| *key != Key::AnthropicBearer)
}

fn read_json(path: &Path) -> Result<serde_json::Value> {
    let text = fs::read_to_string(path)?;
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
}
