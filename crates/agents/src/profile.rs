//! The choices for a run, and what follows from them for every agent.

use serde_json::Value;

use crate::{
    Agent, Endpoint, Key, Launch, McpServer, ProfileError, Site, Tools, claude, codex, opencode,
};

const DEFAULT_MAX_TURNS: u32 = 200;
const MAX_MODEL_BYTES: usize = 200;
/// Claude Code takes the schema as one argument, and Linux caps those at 128 KiB.
const MAX_SCHEMA_BYTES: usize = 100 << 10;

/// An agent, its tools, and how it reaches its model. It holds no key, so it is safe to print.
#[derive(Clone, Debug)]
#[must_use]
pub struct Profile {
    pub(crate) agent: Agent,
    pub(crate) tools: Tools,
    pub(crate) model: Option<String>,
    pub(crate) schema: Option<Value>,
    pub(crate) servers: Vec<McpServer>,
    pub(crate) resumes: Option<Conversation>,
    pub(crate) codex_features: Vec<String>,
    key: Option<Key>,
    endpoint: Option<Endpoint>,
    max_turns: Option<u32>,
    extra_args: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Conversation {
    Latest,
    Id(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Batch,
    Interactive,
}

impl Profile {
    /// The agent's default model, at its vendor, with an API key.
    pub fn new(agent: Agent, tools: Tools) -> Self {
        Self {
            agent,
            tools,
            model: None,
            schema: None,
            servers: Vec::new(),
            resumes: None,
            codex_features: Vec::new(),
            key: None,
            endpoint: None,
            max_turns: None,
            extra_args: Vec::new(),
        }
    }

    /// Names the model. For OpenCode, `openai/NAME` also makes OpenAI's key the default.
    pub fn with_model(mut self, name: impl Into<String>) -> Self {
        self.model = Some(name.into());
        self
    }

    /// Chooses among [`Agent::keys`].
    pub fn with_key(mut self, key: Key) -> Self {
        self.key = Some(key);
        self
    }

    /// Uses a gateway or a local model in place of the vendor.
    pub fn with_endpoint(mut self, endpoint: Endpoint) -> Self {
        self.endpoint = Some(endpoint);
        self
    }

    /// Asks for an answer that fits this JSON Schema of an object, of at most 100 KiB. OpenAI
    /// wants every property `required`, and `additionalProperties: false`.
    pub fn with_schema(mut self, schema: Value) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Adds an MCP server.
    pub fn with_mcp_server(mut self, server: McpServer) -> Self {
        self.servers.push(server);
        self
    }

    /// Caps the requests to the model: 200 by default, and no cap with [`Tools::All`]. Claude Code counts
    /// them itself. The others have no such setting, so `Session::ask` counts theirs at the proxy. A
    /// conversation has no cap.
    pub fn with_max_turns(mut self, turns: u32) -> Self {
        self.max_turns = Some(turns);
        self
    }

    /// Continues the latest conversation in this workspace. Only [`Tools::All`] keeps any.
    pub fn resuming(mut self) -> Self {
        self.resumes = Some(Conversation::Latest);
        self
    }

    /// Continues the conversation with this id, which the agent gave it.
    pub fn resuming_id(mut self, id: impl Into<String>) -> Self {
        self.resumes = Some(Conversation::Id(id.into()));
        self
    }

    /// Takes what `codex features list` printed, so that the features of a later release are
    /// switched off with the known ones.
    pub fn with_codex_features(mut self, listing: &str) -> Self {
        self.codex_features = codex::enabled_features(listing);
        self
    }

    /// Passes more arguments to the agent. They can undo everything that the profile does.
    pub fn danger_with_args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.extra_args.extend(args.into_iter().map(Into::into));
        self
    }

    /// The agent.
    pub fn agent(&self) -> Agent {
        self.agent
    }

    /// Its tools.
    pub fn tools(&self) -> Tools {
        self.tools
    }

    /// The kind of key that the agent will look for.
    pub fn key(&self) -> Key {
        self.key.unwrap_or_else(|| self.usable_keys()[0])
    }

    /// The agent's keys, less those that the model's name rules out.
    pub fn usable_keys(&self) -> &'static [Key] {
        let provider = self.model.as_deref().and_then(|model| model.split_once('/'));
        match (self.agent, provider) {
            (Agent::OpenCode, Some(("openai", _))) => &[Key::OpenAi],
            (Agent::OpenCode, Some(("anthropic", _))) => &[Key::Anthropic],
            _ => self.agent.keys(),
        }
    }

    /// Where the model is. Its [`authority`](Endpoint::authority) is the only host to allow.
    pub fn endpoint(&self) -> Endpoint {
        self.endpoint.clone().unwrap_or_else(|| Endpoint::of_vendor(self.key()))
    }

    /// Globs, from the workspace's root, of the files through which a repository configures or
    /// instructs this agent. The sandbox should hide them.
    pub fn hidden(&self) -> &'static [&'static str] {
        match (self.tools, self.agent) {
            (Tools::All, _) => &[],
            (_, Agent::Claude) => claude::HIDDEN,
            (_, Agent::Codex) => codex::HIDDEN,
            (_, Agent::OpenCode) => opencode::HIDDEN,
        }
    }

    /// Whether the agent can read the workspace only through an MCP server that you add. Codex
    /// reads with its shell, which it has only with [`Tools::All`].
    pub fn needs_read_tools(&self) -> bool {
        (self.agent, self.tools) == (Agent::Codex, Tools::ReadOnly)
    }

    /// A run that answers `prompt` and exits; [`parse`](Self::parse) reads its output. The prompt
    /// goes to standard input, so it can be long, and no option can hide in it.
    ///
    /// # Errors
    ///
    /// As [`validate`](Self::validate).
    pub fn launch(&self, site: &Site, prompt: &str) -> Result<Launch, ProfileError> {
        let mut launch = self.launch_in(Mode::Batch, site)?;
        launch.input = Some(match self.agent {
            Agent::OpenCode => opencode::input(self, site, prompt),
            Agent::Claude | Agent::Codex => prompt.into(),
        });
        Ok(launch)
    }

    /// A conversation in a terminal, which opens with `prompt` if there is one.
    ///
    /// # Errors
    ///
    /// As [`validate`](Self::validate); and if the profile has a schema, or lacks [`Tools::All`].
    pub fn interactive(&self, site: &Site, prompt: Option<&str>) -> Result<Launch, ProfileError> {
        if self.tools != Tools::All || self.schema.is_some() {
            return Err(ProfileError::Conflict("a conversation needs all tools and no schema"));
        }
        let mut launch = self.launch_in(Mode::Interactive, site)?;
        match (prompt, self.agent) {
            (None, _) => {}
            (Some(prompt), Agent::OpenCode) => launch.arg(format!("--prompt={prompt}")),
            (Some(prompt), Agent::Claude | Agent::Codex) => launch.args(["--", prompt]),
        }
        Ok(launch)
    }

    /// Checks the choices, as every launch does.
    ///
    /// # Errors
    ///
    /// If the key, model name or schema is unusable, two servers share a name, or there is nothing to resume.
    pub fn validate(&self) -> Result<(), ProfileError> {
        if !self.usable_keys().contains(&self.key()) {
            return Err(ProfileError::WrongKey(self.agent, self.key()));
        }
        if let Some(model) = self.model.as_ref().filter(|model| !is_plain_name(model)) {
            return Err(ProfileError::Model(model.clone()));
        }
        if let Some(schema) = &self.schema {
            if schema["type"] != "object" {
                return Err(ProfileError::Schema(r#"must have "type": "object""#));
            }
            if schema.to_string().len() > MAX_SCHEMA_BYTES {
                return Err(ProfileError::Schema("is over 100 KiB"));
            }
        }
        for (index, server) in self.servers.iter().enumerate() {
            if self.servers[..index].iter().any(|earlier| earlier.name == server.name) {
                return Err(ProfileError::McpServer(server.name.clone(), "is given twice"));
            }
        }
        if matches!(&self.resumes, Some(Conversation::Id(id)) if !is_plain_name(id)) {
            return Err(ProfileError::Conflict("that is not the id of a conversation"));
        }
        if self.resumes.is_some() && self.tools != Tools::All {
            return Err(ProfileError::Conflict("only a run with all tools can be resumed"));
        }
        Ok(())
    }

    pub(crate) fn max_turns(&self) -> Option<u32> {
        self.max_turns.or((self.tools != Tools::All).then_some(DEFAULT_MAX_TURNS))
    }

    /// The environment and directories that do not depend on the agent.
    pub(crate) fn bare_launch(&self, site: &Site) -> Result<Launch, ProfileError> {
        self.validate()?;
        let mut launch = Launch { current_dir: site.workspace.clone(), ..Launch::default() };
        launch.set("HOME", &site.home);
        if self.tools != Tools::All {
            // Agents look for configuration where they start, and in the directories above it.
            launch.current_dir = launch.directory(site.in_home("empty"));
            // They also run git, which can run programs that `.git/config` names.
            launch.set("GIT_DIR", site.in_home("no-repository"));
        }
        Ok(launch)
    }

    fn launch_in(&self, mode: Mode, site: &Site) -> Result<Launch, ProfileError> {
        let mut launch = self.bare_launch(site)?;
        match self.agent {
            Agent::Claude => claude::configure(self, mode, site, &mut launch),
            Agent::Codex => codex::configure(self, mode, site, &mut launch),
            Agent::OpenCode => opencode::configure(self, mode, site, &mut launch),
        }
        launch.args.extend_from_slice(&self.extra_args);
        Ok(launch)
    }
}

// A model's name often comes from a repository's configuration.
fn is_plain_name(name: &str) -> bool {
    name.len() <= MAX_MODEL_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-:/@[]".contains(&byte))
}
