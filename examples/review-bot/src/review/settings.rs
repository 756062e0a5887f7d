//! The operator's choices for every review, checked once at the start.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fumehood::agent::{Agent, Program};
use fumehood::publish::Cleaner;
use fumehood::redact::{Redactor, Secret};
use fumehood::sandbox::delegate_own_cgroup;
use fumehood::sanitize::Sanitizer;
use fumehood::{Backend, Policy};

use super::advisories::{Advisories, ScopedOsvArgs};
use super::scan::Scanner;
use crate::secrets;

const MEMORY_BYTES: u64 = 4 << 30;
const PIDS: u32 = 512;

#[derive(clap::Args)]
#[group(id = "review")]
#[command(next_help_heading = "Reviewing")]
pub struct Args {
    /// claude, codex or opencode. Except under `review`, a repository's config outranks it [default: claude]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<Agent>,
    /// An agent's executable, if it is not the one on PATH (repeatable)
    #[arg(long, value_name = "NAME=PATH")]
    program: Vec<String>,
    /// Pass one of your variables to the agent; a secret is refused (repeatable)
    #[arg(long, value_name = "NAME")]
    agent_env: Vec<String>,
    /// semgrep's or opengrep's executable
    #[arg(long, value_name = "PATH", requires = "rules")]
    scanner: Option<PathBuf>,
    /// The scanner's rules: a file or a directory
    #[arg(long, value_name = "PATH", requires = "scanner")]
    rules: Option<PathBuf>,
    /// Keep links to this host, or beneath this URL, live (repeatable)
    #[arg(long, value_name = "HOST[/PATH]")]
    allow_link: Vec<String>,
    /// For the scanner, and again for the agent
    #[arg(long, value_name = "TIME", default_value = "900s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Use Docker: run the agent and the scanner that this image has
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// With --image, a container runtime that the daemon knows, such as runsc
    #[arg(long, value_name = "NAME", requires = "image")]
    runtime: Option<String>,
    /// Do without the limits of 4 GiB and 512 pids
    #[arg(long)]
    danger_no_limits: bool,
    #[command(flatten)]
    osv: ScopedOsvArgs,
}

pub struct Reviewer {
    pub(super) agent: Agent,
    pub(super) programs: HashMap<Agent, Program>,
    pub(super) agent_env: Vec<String>,
    pub(super) scanner: Option<Scanner>,
    pub advisories: Advisories,
    /// What both sandboxes start from.
    pub(super) policy: Policy,
    secrets: Redactor,
    sanitizer: Sanitizer,
}

impl Reviewer {
    /// `secrets` are redacted along with those in the environment, and no sandbox sees the `private` paths.
    pub fn new(args: &Args, mut secrets: Vec<Secret>, private: Vec<PathBuf>) -> Result<Self> {
        secrets.extend(secrets::in_environment());
        let any_piece = Redactor::new().with_secrets(secrets.clone());
        for name in &args.agent_env {
            check_passable(name, &any_piece)?;
        }

        let mut policy = Policy::system().fall_back().timeout(args.timeout);
        for path in private {
            policy = policy.hide(path);
        }
        let mut programs = HashMap::new();
        if let Some(image) = &args.image {
            policy = policy.backend(Backend::Docker).image(image);
            programs.extend(Agent::ALL.iter().map(|agent| (*agent, Program::inside(agent.name()))));
        }
        if let Some(runtime) = &args.runtime {
            policy = policy.docker_runtime(runtime);
        }
        if !args.danger_no_limits {
            policy = policy.memory(MEMORY_BYTES).pids(PIDS);
        }
        if policy.needs_own_cgroup()
            && let Some(group) = delegate_own_cgroup()
        {
            policy = policy.cgroup(group);
        }
        for text in &args.program {
            let (name, path) = text.split_once('=').context("--program takes NAME=PATH")?;
            let program =
                if args.image.is_some() { Program::inside(path) } else { Program::at(path)? };
            programs.insert(name.parse()?, program);
        }
        let find_scanner = if args.image.is_some() { Scanner::inside } else { Scanner::on_host };
        let scanner = match (&args.scanner, &args.rules) {
            (Some(program), Some(rules)) => Some(find_scanner(program, rules)?),
            _ => None,
        };
        let mut sanitizer = Sanitizer::new();
        for rule in &args.allow_link {
            sanitizer = sanitizer.allow_link(rule)?;
        }
        Ok(Self {
            agent: args.agent.unwrap_or(Agent::Claude),
            programs,
            agent_env: args.agent_env.clone(),
            scanner,
            advisories: Advisories::new(&args.osv)?,
            policy,
            // A review is public, so masking a piece of a lasting secret would confirm a guess at it.
            secrets: Redactor::empty().with_secrets(secrets.into_iter().map(Secret::whole_only)),
            sanitizer,
        })
    }

    pub fn secrets(&self) -> &Redactor {
        &self.secrets
    }

    pub fn cleaner(&self, secrets: &Redactor) -> Cleaner {
        Cleaner::new(secrets, self.sanitizer.clone())
    }
}

fn check_passable(name: &str, secrets: &Redactor) -> Result<()> {
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    ensure!(
        is_name && !secrets.is_match(name),
        "--agent-env takes a variable's name, not its value"
    );
    let is_reserved =
        ["GH_", "GITHUB_", "PG", "REVIEW_BOT_"].iter().any(|start| name.starts_with(start));
    let holds_secret = env::var_os(name).is_some_and(|it| secrets.is_match(it.as_encoded_bytes()));
    ensure!(
        !is_reserved && !holds_secret,
        "--agent-env {name} is refused: the agent must hold no token, key or setting of the bot's"
    );
    Ok(())
}
