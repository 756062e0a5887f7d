//! The no-tools profile for an agent that is driven over the Agent Client Protocol.

use serde_json::{Map, Value, json};

use crate::{Agent, Launch, Profile, ProfileError, Site, Tools, claude, codex, opencode};

/// How to start an ACP adapter and open its session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AcpLaunch {
    /// The adapter's environment, files and directory. The program and its arguments are yours.
    pub launch: Launch,
    /// The `_meta` of `session/new`.
    pub session_meta: Map<String, Value>,
    /// Whether the profile's MCP servers must also be listed in `session/new`. If not, `launch`
    /// has them already, and listing them would replace their settings.
    pub list_servers_in_session: bool,
}

impl Profile {
    /// Settings that leave the agent's ACP adapter with the profile's MCP servers and nothing else.
    ///
    /// ```
    /// use fumehood_agents::{Agent, McpServer, Profile, Site, Tools};
    ///
    /// let page = McpServer::http("webmcp", "http://127.0.0.1:4000/mcp")?;
    /// let profile = Profile::new(Agent::Claude, Tools::None).with_mcp_server(page);
    /// let acp = profile.acp(&Site::new("/empty", "/home/agent"))?;
    /// assert_eq!(acp.session_meta["claudeCode"]["options"]["allowedTools"][0], "mcp__webmcp");
    /// # Ok::<(), fumehood_agents::ProfileError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`validate`](Self::validate); and unless the profile has [`Tools::None`].
    pub fn acp(&self, site: &Site) -> Result<AcpLaunch, ProfileError> {
        if self.tools != Tools::None {
            return Err(ProfileError::Conflict("an ACP adapter has only the no-tools profile"));
        }
        let mut launch = self.bare_launch(site)?;
        let mut session_meta = Map::new();
        match self.agent {
            Agent::Claude => {
                claude::set_environment(self, site, &mut launch);
                let options = claude::sdk_options(self);
                session_meta.insert("claudeCode".into(), json!({ "options": options }));
            }
            Agent::Codex => {
                codex::make_home(self, site, &mut launch);
                let servers = json!({ "mcp_servers": codex::mcp_servers(self) });
                launch.set("CODEX_CONFIG", servers.to_string());
                // The adapter sets the sandbox for each turn from its own mode, whatever the config says.
                launch.set("INITIAL_AGENT_MODE", "read-only");
            }
            Agent::OpenCode => opencode::set_environment(self, site, &mut launch),
        }
        Ok(AcpLaunch { launch, session_meta, list_servers_in_session: self.agent == Agent::Claude })
    }
}
