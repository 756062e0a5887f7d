//! `agent.toml`: the visitor's choice of agent. No site has a say in it.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fumehood::Bytes;
use fumehood::agent::{Agent, Interpreter, Profile, Program, Tools};
use fumehood::package::Package;
use serde::Deserialize;

/// The adapters for which fumehood has a no-tools profile.
const PROFILES: [(&str, Agent); 2] = [
    ("@agentclientprotocol/claude-agent-acp", Agent::Claude),
    ("@agentclientprotocol/codex-acp", Agent::Codex),
];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    version: u32,
    /// Empty until [`with_package`](Self::with_package), if the file names none.
    #[serde(default)]
    program: PathBuf,
    /// Which of the installed package's programs to run.
    bin: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    /// The agent behind the adapter, if fumehood has a no-tools profile for it.
    profile: Option<Agent>,
    endpoint: Option<String>,
    #[serde(default)]
    pub read: Vec<PathBuf>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub allow: Vec<String>,
    /// The variable that holds each key, and the hosts that may receive it.
    #[serde(default)]
    pub keys: BTreeMap<String, Vec<String>>,
    pub memory: Option<Bytes>,
    pub pids: Option<u32>,
}

impl Settings {
    /// `text` is that of the file, if there is one.
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let Some(text) = text else { return Ok(Self::default()) };
        let mut settings: Self = toml::from_str(text)?;
        ensure!(settings.version == 1, "this release reads `version = 1`");
        for path in &mut settings.read {
            *path = absolute_path(path)?;
        }
        if settings.names_a_program() {
            settings.program = absolute_path(&settings.program)?;
            settings.check_endpoint()?;
        }
        Ok(settings)
    }

    pub fn names_a_program(&self) -> bool {
        !self.program.as_os_str().is_empty()
    }

    /// Takes the program from the package, and the profile from its name unless one is set.
    pub fn with_package(mut self, package: &Package) -> Result<Self> {
        self.program =
            package.program(self.bin.as_deref()).context("`bin` in agent.toml chooses")?;
        let name = package.release().name().as_str();
        let known = PROFILES.iter().find(|(adapter, _)| *adapter == name);
        self.profile = self.profile.or(known.map(|&(_, agent)| agent));
        self.check_endpoint()?;
        Ok(self)
    }

    /// This program itself, as the demo's agent.
    pub fn scripted() -> Result<Self> {
        Ok(Self {
            program: env::current_exe()?,
            args: vec!["scripted-agent".into()],
            ..Self::default()
        })
    }

    pub fn program(&self) -> Result<Program> {
        Ok(Program::at(&self.program)?)
    }

    /// Looks on the `PATH` in `env`, or else on the visitor's.
    pub fn interpreter(&self) -> Option<Interpreter> {
        let search_path = self.env.get("PATH").map(Into::into).or_else(|| env::var_os("PATH"));
        Interpreter::of(&self.program, &search_path.unwrap_or_default())
    }

    /// The program with its packages, and its interpreter with its libraries.
    pub fn installation(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.program()?.installation().to_vec();
        if let Some(interpreter) = self.interpreter() {
            paths.extend(interpreter.files());
        }
        Ok(paths)
    }

    /// The name of the agent behind the adapter, if it has a profile.
    pub fn product(&self) -> Option<&'static str> {
        match self.profile? {
            Agent::Claude => Some("Claude Code"),
            Agent::Codex => Some("Codex"),
            Agent::OpenCode => Some("OpenCode"),
            _ => None,
        }
    }

    pub fn program_path(&self) -> &Path {
        &self.program
    }

    /// The no-tools profile, with the first of its keys that the visitor has set.
    pub fn profile(&self) -> Result<Option<Profile>> {
        let Some(agent) = self.profile else { return Ok(None) };
        let mut profile = Profile::new(agent, Tools::None);
        if let Some(&key) = agent.keys().iter().find(|key| env::var_os(key.variable()).is_some()) {
            profile = profile.with_key(key);
        }
        if let Some(endpoint) = &self.endpoint {
            profile = profile.with_endpoint(endpoint.parse()?);
        }
        Ok(Some(profile))
    }

    fn check_endpoint(&self) -> Result<()> {
        if self.endpoint.is_some() && self.profile.is_none() {
            bail!("`endpoint` needs a `profile`; for another agent use `allow`, `keys` and `env`");
        }
        Ok(())
    }
}

/// A relative path would name different files from one start to the next.
fn absolute_path(path: &Path) -> Result<PathBuf> {
    if let Ok(rest) = path.strip_prefix("~") {
        return Ok(env::home_dir().context("there is no home directory for `~`")?.join(rest));
    }
    ensure!(path.is_absolute(), "{path:?} must start with `/` or `~/`");
    Ok(path.into())
}
