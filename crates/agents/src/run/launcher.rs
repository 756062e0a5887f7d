//! Joins a profile to a policy, and then to the hood that enforces it.

use std::io;
use std::path::PathBuf;

use crate::{AcpLaunch, Agent, Launch, McpServer, Profile, Site, Tools};
use fumehood_osv_tool::{Osv, Server as OsvServer};
use sha2::{Digest, Sha256};
use tokio::task::JoinSet;

use super::denials::{self, Denials};
use super::session::{Session, ended};
use super::{FILES_SERVER, Program, RunError, http, user_settings};
use fumehood_hood::{Command, FileError, Hood, Policy, Preset};

const DEFAULT_OUTPUT_CAP: usize = 8 << 20;

/// An installed agent, its profile, and the host-side tools that it gets.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launcher {
    pub(super) profile: Profile,
    pub(super) program: Program,
    pub(super) output_cap: usize,
    osv: Option<Osv>,
    state: Option<PathBuf>,
    has_user_settings: bool,
}

impl Launcher {
    /// Runs `program` as the profile's agent.
    pub fn new(profile: Profile, program: Program) -> Self {
        let output_cap = DEFAULT_OUTPUT_CAP;
        Self { profile, program, output_cap, osv: None, state: None, has_user_settings: false }
    }

    /// Gives the agent the model and account that this process's variables choose, and the machine's
    /// managed settings. With [`Tools::All`] it also reads its user's own instructions and skills.
    ///
    /// # Security
    ///
    /// The files are read-only, and one that may hold a key is withheld and reported as a gap.
    pub fn user_settings(self) -> Self {
        Self { has_user_settings: true, ..self }
    }

    /// Gives the agent the MCP server `osv`. It runs in this process, so the sandbox needs no host for it.
    pub fn osv(self, osv: Osv) -> Self {
        Self { osv: Some(osv), ..self }
    }

    /// With [`Tools::All`], keeps the sandbox's home beneath `directory`, unless the policy keeps it
    /// elsewhere. Each agent gets one for each workspace, so no repository can leave a hook for another.
    pub fn keep_state_in(self, directory: impl Into<PathBuf>) -> Self {
        Self { state: Some(directory.into()), ..self }
    }

    /// How much of the agent's output is kept, half from each end; 8 MiB by default.
    pub fn output_cap(self, bytes: usize) -> Self {
        Self { output_cap: bytes, ..self }
    }

    /// The name under which [`HoodBuilder::secret`](fumehood_hood::HoodBuilder::secret) must get the key.
    pub fn key_variable(&self) -> &'static str {
        self.profile.key().variable()
    }

    /// Adds to `policy` the agent's installation, its model's host and its brokered key. Without
    /// [`Tools::All`] it also makes the workspace read-only and hides [`Profile::hidden`] in it.
    ///
    /// # Errors
    ///
    /// If the profile is invalid, or has read-only tools while the policy has no workspace.
    pub fn confine(&self, policy: Policy) -> Result<Policy, RunError> {
        self.profile.validate()?;
        let endpoint = self.profile.endpoint();
        let mut policy = self
            .program
            .grant_installation(policy)
            .allow(endpoint.authority())
            .secret(self.key_variable(), [endpoint.authority()]);
        if self.has_user_settings {
            policy = user_settings::add(&self.profile, policy)?;
        }
        match (self.profile.tools(), policy.requested_preset()) {
            (Tools::All, _) => self.with_kept_home(policy),
            (_, Preset::Workspace) => {
                for name in self.profile.hidden() {
                    policy = policy.hide(name);
                }
                Ok(policy.protect("."))
            }
            (Tools::None, _) => Ok(policy),
            _ => Err(RunError::NoWorkspace),
        }
    }

    /// Asks the agent for its version and starts its MCP servers, in a hood whose policy came from
    /// [`confine`](Self::confine). The agent's project is the hood's working directory.
    ///
    /// # Errors
    ///
    /// If the program does not run there.
    pub async fn start<'hood>(&self, hood: &'hood Hood) -> Result<Session<'hood>, RunError> {
        let mut launcher = self.clone();
        let site = self.site(hood).await?;
        let agent = self.profile.agent();
        let version = agent.check_version(&self.probe(hood, &["--version"]).await?);
        if version.is_err() && agent == Agent::Codex && self.profile.tools() != Tools::All {
            let features = self.probe(hood, &["features", "list"]).await?;
            launcher.profile = launcher.profile.with_codex_features(&features);
        }

        let mut servers = JoinSet::new();
        if let Some(osv) = &self.osv {
            let listener = launcher.listen_as(hood, "osv")?;
            servers.spawn(OsvServer::new(osv.clone())?.serve_http(listener));
        }
        if self.profile.needs_read_tools() {
            let listener = launcher.listen_as(hood, FILES_SERVER)?;
            let tools = fumehood_tools::Tools::read_only(hood).map_err(io::Error::other)?;
            servers.spawn(http::serve(fumehood_tools::mcp::Server::new(tools), listener));
        }
        if self.profile.tools() == Tools::All {
            let listener = launcher.listen_as(hood, denials::SERVER)?;
            servers.spawn(http::serve(Denials::new(hood), listener));
        }
        Ok(Session { hood, launcher, site, version, _servers: servers })
    }

    /// Prepares the program as an Agent Client Protocol adapter, with the settings of
    /// [`Profile::acp`]. Add its arguments, and pipe its input and output.
    ///
    /// # Errors
    ///
    /// Unless the profile has [`Tools::None`]; and if its settings cannot be written.
    pub async fn acp(&self, hood: &Hood) -> Result<(Command, AcpLaunch), RunError> {
        let acp = self.profile.acp(&self.site(hood).await?)?;
        Ok((self.command(hood, &acp.launch).await?, acp))
    }

    /// Makes the launch's directories and files through the sandbox, since a kept home may hold symlinks.
    pub(super) async fn command(&self, hood: &Hood, launch: &Launch) -> Result<Command, RunError> {
        let files = hood.files();
        for directory in &launch.directories {
            files.create_dir_all(directory).await?;
        }
        for file in &launch.files {
            let existing = match files.read(file.path()).await {
                Err(FileError::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                    Vec::new()
                }
                // So is one that a private home lacks. If it is really withheld, the write fails too.
                Err(FileError::Denied(_)) => Vec::new(),
                existing => existing?,
            };
            let contents = file.contents(&existing).map_err(|cause| RunError::State {
                path: file.path().into(),
                cause: cause.to_string(),
            })?;
            files.write(file.path(), contents).await?;
        }
        let mut command = hood.command(self.program.path());
        command.args(&launch.args).current_dir(&launch.current_dir).output_cap(self.output_cap);
        for (name, value) in &launch.env {
            command.env(name, value);
        }
        Ok(command)
    }

    fn with_kept_home(&self, policy: Policy) -> Result<Policy, RunError> {
        let (Some(state), None) = (&self.state, policy.kept_home()) else { return Ok(policy) };
        let project = match policy.find_workspace().map_err(io::Error::other)? {
            Some(workspace) => workspace,
            None => std::env::current_dir()?,
        };
        let hash = Sha256::digest(project.as_os_str().as_encoded_bytes());
        let name: String = hash[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(policy.home(state.join(self.profile.agent().name()).join(name)))
    }

    /// Only a run with all tools uses the sandbox's home, where an earlier one may have left hooks.
    async fn site(&self, hood: &Hood) -> Result<Site, RunError> {
        let [program, argument] = if self.profile.tools() == Tools::All {
            ["printenv", "HOME"]
        } else {
            ["mktemp", "-d"]
        };
        let home = printed_by(hood.command(program).arg(argument)).await?;
        let project = hood.current_dir().to_str().ok_or_else(|| {
            io::Error::other(format!("the name of {:?} is not UTF-8", hood.current_dir()))
        })?;
        let mut site = Site::new(project, home.trim_end_matches('\n'));
        if let Some(placeholder) = hood.placeholder(self.key_variable()) {
            site = site.placeholder(placeholder);
        }
        Ok(site)
    }

    /// Runs the agent where neither the repository nor a kept home can configure it.
    async fn probe(&self, hood: &Hood, arguments: &[&str]) -> Result<String, RunError> {
        let empty = printed_by(hood.command("mktemp").arg("-d")).await?;
        let empty = empty.trim_end_matches('\n');
        let mut command = hood.command(self.program.path());
        printed_by(command.args(arguments).current_dir(empty).env("HOME", empty)).await
    }

    fn listen_as(&mut self, hood: &Hood, name: &str) -> Result<std::net::TcpListener, RunError> {
        let listener = hood.listen(0)?;
        let server = McpServer::http(name, &format!("http://{}/mcp", listener.local_addr()?))?;
        self.profile = self.profile.clone().with_mcp_server(server);
        Ok(listener)
    }
}

async fn printed_by(command: &mut Command) -> Result<String, RunError> {
    let output = command.output().await?;
    if output.outcome.success() { Ok(output.stdout.to_string()) } else { Err(ended(&output)) }
}
