//! `fumehood serve`.

use std::env;
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args as _;
use clap::parser::ValueSource;
use fumehood::tools::serve::Server;
use fumehood::{EndingSignals, Policy, Preset, sandbox};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite, stdin, stdout};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::options::Options;
use super::session;

/// Commands inherit the limit, and some are slow under a huge one.
const DESCRIPTORS: u64 = 65_536;

/// Serve sandboxes and the text guards as JSON-RPC on standard input and output
///
/// With no other option than --max-sessions, the client chooses each session's policy. Otherwise the options make a
/// policy that the client can only narrow. Your everyday policy is not read.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// How many sessions may be open at once
    #[arg(long, value_name = "N", default_value_t = Server::DEFAULT_MAX_SESSIONS, help_heading = "Limits")]
    max_sessions: usize,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut server = Server::new().max_sessions(args.max_sessions).fall_back();
    let policy = args.options.named_policy(Preset::Workspace)?;
    session::say_if_fallen_back(&policy);
    if has_policy_option() {
        server = with_ceiling(server, policy)?;
    }
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = DESCRIPTORS.min(maximum.unwrap_or(u64::MAX));
    setrlimit(Resource::Nofile, Rlimit { current: current.map(|it| it.max(wanted)), maximum })?;
    session::block_on(async {
        let (input, output) = streams();
        match EndingSignals::catch()?.race(server.serve_stream(input, output)).await {
            Ok(served) => Ok(served.map(|()| ExitCode::SUCCESS)?),
            Err(signalled) => Ok(signalled.shell_status().into()),
        }
    })
}

/// Tokio's own streams hand each read and write to another thread, which a pipe does not need.
fn streams() -> (Box<dyn AsyncRead + Unpin>, Box<dyn AsyncWrite + Unpin>) {
    let input = stdin().as_fd().try_clone_to_owned().and_then(Receiver::from_owned_fd);
    let output = stdout().as_fd().try_clone_to_owned().and_then(Sender::from_owned_fd);
    (
        match input {
            Ok(pipe) => Box::new(pipe),
            Err(_) => Box::new(stdin()),
        },
        match output {
            Ok(pipe) => Box::new(pipe),
            Err(_) => Box::new(stdout()),
        },
    )
}

/// An option that only repeats a default, such as `--preset workspace`, still asks for a ceiling.
fn has_policy_option() -> bool {
    let given =
        Args::augment_args(clap::Command::new("serve")).get_matches_from(env::args_os().skip(1));
    let options = Options::augment_args(clap::Command::new("options"));
    let mut ids = options.get_arguments().map(|option| option.get_id().as_str());
    ids.any(|id| given.value_source(id) == Some(ValueSource::CommandLine))
}

fn with_ceiling(mut server: Server, mut policy: Policy) -> Result<Server> {
    if policy.needs_own_cgroup()
        && let Some(cgroup) = sandbox::delegate_own_cgroup()
    {
        policy = policy.cgroup(cgroup);
    }
    // A mistake in it is the operator's to hear of now, and not each client's later.
    policy.find_workspace().context("the ceiling cannot be used")?;
    for (name, value) in session::secrets(&policy)? {
        server = server.secret(name, value);
    }
    Ok(server.ceiling(policy))
}
