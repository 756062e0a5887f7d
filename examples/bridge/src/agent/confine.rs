//! The sandbox for one session's agent.

use std::env;
use std::ffi::OsString;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use fumehood::agent::{Agent, Launcher, McpServer, Profile, Program, Tools};
use fumehood::{Command, Hood, Policy};
use serde_json::{Map, Value, json};

use super::SERVER;
use super::interpreter::Interpreter;
use super::settings::Settings;
use crate::session::Session;

const SYSTEM_PATH: [&str; 4] = ["/usr/local/bin", "/usr/bin", "/bin", "/run/current-system/sw/bin"];

// Both are in the sandbox's own `/tmp`.
const HOME: &str = "/tmp/agent/home";
const WORK_DIR: &str = "/tmp/agent/work";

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
    /// Reads the tool's name from a permission request.
    pub profile: Profile,
}

impl Confined {
    pub async fn start(settings: &Settings, session: &Arc<Session>) -> Result<Self> {
        let (program, profile) = (settings.program()?, settings.profile()?);
        let hood = start_hood(policy(settings, &program, profile.as_ref())?, session).await?;
        let listener = hood.listen(0)?;
        let url = format!("http://{}/mcp", listener.local_addr()?);
        let server = McpServer::http(SERVER, &url)?;

        let (mut command, variables, setup) = if let Some(profile) = profile {
            let profile = profile.with_mcp_server(server);
            let (command, acp) = Launcher::new(profile.clone(), program).acp(&hood).await?;
            let (directory, meta) = (acp.launch.current_dir.into(), acp.session_meta);
            let mcp_url = acp.list_servers_in_session.then_some(url);
            (command, acp.launch.env, Setup { directory, mcp_url, meta, profile })
        } else {
            hood.files().create_dir_all(HOME).await?;
            hood.files().create_dir_all(WORK_DIR).await?;
            let profile = Profile::new(Agent::Claude, Tools::None).with_mcp_server(server);
            let setup =
                Setup { directory: WORK_DIR.into(), mcp_url: Some(url), meta: Map::new(), profile };
            (hood.command(program.path()), [("HOME".into(), HOME.into())].into(), setup)
        };
        command.args(&settings.args).current_dir(&setup.directory).env_clear();
        command.env("PATH", search_path(settings)?).env("LANG", "C.UTF-8");
        for (name, value) in settings.env.iter().chain(&variables) {
            command.env(name, value);
        }
        Ok(Self { hood, command, listener, setup })
    }
}

/// The system's directories, after the interpreter's, where only the interpreter is visible.
fn search_path(settings: &Settings) -> Result<OsString> {
    let interpreter = settings.interpreter();
    let own = interpreter.as_ref().and_then(Interpreter::directory);
    Ok(env::join_paths(own.into_iter().chain(SYSTEM_PATH.map(Path::new)))?)
}

fn policy(settings: &Settings, program: &Program, profile: Option<&Profile>) -> Result<Policy> {
    // The toolchains would include every directory on the visitor's `PATH`, such as `~/bin`.
    let mut policy = Policy::system().without_toolchains().current_dir("/tmp");
    // This program is also the relay for agents that speak MCP only over standard input and output.
    policy = policy.read(env::current_exe()?);
    for path in settings.installation()?.iter().chain(&settings.read) {
        policy = policy.read(path);
    }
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
