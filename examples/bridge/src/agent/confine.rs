//! The sandbox for one session's agent.

use std::env;
use std::ffi::OsString;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fumehood::agent::{Interpreter, Launcher, McpServer, Profile, Program};
use fumehood::{Backend, Command, Hood, Policy};
use serde_json::{Map, Value, json};

use super::SERVER;
use super::settings::Settings;
use crate::session::Session;

const SYSTEM_PATH: [&str; 4] = ["/usr/local/bin", "/usr/bin", "/bin", "/run/current-system/sw/bin"];

pub struct Confined {
    pub hood: Hood,
    pub command: Command,
    /// On the sandbox's loopback, for the page's tools.
    pub listener: TcpListener,
    pub setup: Setup,
}

/// What `session/new` needs.
pub struct Setup {
    pub directory: PathBuf,
    /// Absent if the agent's own settings already name the server.
    pub mcp_url: Option<String>,
    pub meta: Map<String, Value>,
}

impl Confined {
    pub async fn start(settings: &Settings, session: &Arc<Session>) -> Result<Self> {
        let (program, profile) = (settings.program()?, settings.profile()?);
        let hood = start_hood(policy(settings, &program, profile.as_ref())?, session).await?;
        let listener = hood.listen(0)?;
        let url = format!("http://{}/mcp", listener.local_addr()?);

        let (mut command, variables, setup) = if let Some(profile) = profile {
            let profile = profile.with_mcp_server(McpServer::http(SERVER, &url)?);
            let (command, acp) = Launcher::new(profile, program).acp(&hood).await?;
            let (directory, meta) = (acp.launch.current_dir.into(), acp.session_meta);
            let mcp_url = acp.list_servers_in_session.then_some(url);
            (command, acp.launch.env, Setup { directory, mcp_url, meta })
        } else {
            let (home, directory) = (empty_directory(&hood).await?, empty_directory(&hood).await?);
            let setup = Setup { directory: directory.into(), mcp_url: Some(url), meta: Map::new() };
            (hood.command(program.path()), [("HOME".into(), home)].into(), setup)
        };
        command.args(&settings.args).current_dir(&setup.directory).env_clear();
        command.env("PATH", search_path(settings)?).env("LANG", "C.UTF-8");
        if let Some(directory) = hood.variable("TMPDIR") {
            command.env("TMPDIR", directory);
        }
        for (name, value) in settings.env.iter().chain(&variables) {
            command.env(name, value);
        }
        Ok(Self { hood, command, listener, setup })
    }
}

/// The agent's command, in a sandbox that has its installation and nothing more.
pub async fn offline(settings: &Settings) -> Result<(Hood, Command)> {
    let hood = Hood::start(installation_policy(settings)?).await?;
    let mut command = hood.command(settings.program()?.path());
    command.args(&settings.args).env_clear().env("HOME", empty_directory(&hood).await?);
    command.env("PATH", search_path(settings)?);
    for (name, value) in &settings.env {
        command.env(name, value);
    }
    Ok((hood, command))
}

pub fn warn_of_weaker_sandbox() {
    if Backend::for_this_host() == Backend::Landlock {
        eprintln!(
            "bridge: this host forbids user namespaces, so the agent gets the Landlock backend: \
             it can see which of your files exist, and local programs can reach a server that it starts"
        );
    }
}

/// A new one, private to the sandbox.
async fn empty_directory(hood: &Hood) -> Result<String> {
    let made = hood.command("mktemp").arg("-d").output().await?;
    ensure!(made.outcome.success(), "cannot make a directory in the sandbox: {}", made.stderr);
    Ok(made.stdout.to_string().trim_end().into())
}

/// The system's directories, after the interpreter's, where only the interpreter is visible.
fn search_path(settings: &Settings) -> Result<OsString> {
    let interpreter = settings.interpreter();
    let own = interpreter.as_ref().and_then(Interpreter::directory);
    Ok(env::join_paths(own.into_iter().chain(SYSTEM_PATH.map(Path::new)))?)
}

fn installation_policy(settings: &Settings) -> Result<Policy> {
    // The toolchains would include every directory on the visitor's `PATH`, such as `~/bin`.
    let mut policy = Policy::system().fall_back().without_toolchains().current_dir("/usr");
    for path in settings.installation()?.iter().chain(&settings.read) {
        policy = policy.read(path);
    }
    Ok(policy)
}

fn policy(settings: &Settings, program: &Program, profile: Option<&Profile>) -> Result<Policy> {
    // This program is also the relay for agents that speak MCP only over standard input and output.
    let mut policy = installation_policy(settings)?.read(env::current_exe()?);
    for hosts in &settings.allow {
        policy = policy.allow(hosts);
    }
    for (name, hosts) in &settings.keys {
        policy = policy.secret(name, hosts);
    }
    if let Some(bytes) = settings.memory {
        policy = policy.memory(bytes.into());
    }
    if let Some(count) = settings.pids {
        policy = policy.pids(count);
    }
    match profile {
        Some(profile) => Ok(Launcher::new(profile.clone(), program.clone()).confine(policy)?),
        None => Ok(policy),
    }
}

async fn start_hood(policy: Policy, session: &Arc<Session>) -> Result<Hood> {
    let names: Vec<_> = policy.secret_names().map(str::to_owned).collect();
    let mut builder = Hood::builder(policy);
    for name in names {
        let key = env::var(&name).ok().with_context(|| format!("set {name} to the model's key"))?;
        builder = builder.secret(name, key);
    }
    let session = Arc::clone(session);
    let log = move |event: &fumehood::Event| {
        session.record_agent_event("sandbox", json!({ "detail": event.to_string() }));
    };
    Ok(builder.on_event(log).start().await?)
}
