//! The MCP servers that a profile gives its agent.

use url::Url;

use crate::ProfileError;

const MAX_NAME_BYTES: usize = 32;

/// An MCP server, all of whose tools the agent may call without asking.
///
/// ```
/// use fumehood_agents::McpServer;
///
/// assert_eq!(McpServer::http("osv", "http://127.0.0.1:4000/mcp")?.name(), "osv");
/// assert!(McpServer::http("osv,Bash", "http://127.0.0.1:4000/mcp").is_err());
/// # Ok::<(), fumehood_agents::ProfileError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpServer {
    pub(crate) name: String,
    pub(crate) transport: Transport,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    Http(String),
    Stdio { program: String, args: Vec<String> },
}

impl McpServer {
    /// A server that speaks Streamable HTTP at `url`, as seen from the sandbox.
    ///
    /// # Errors
    ///
    /// If `url` is not HTTP, or `name` is not 1 to 32 lower-case letters and digits.
    pub fn http(name: &str, url: &str) -> Result<Self, ProfileError> {
        match Url::parse(url) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                Self::new(name, Transport::Http(url.into()))
            }
            _ => Err(ProfileError::McpServer(name.into(), "needs an http or https URL")),
        }
    }

    /// A server that the agent starts, in its own sandbox and perhaps with its environment.
    ///
    /// # Errors
    ///
    /// If `name` is not 1 to 32 lower-case letters and digits.
    pub fn stdio(
        name: &str,
        program: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, ProfileError> {
        let args = args.into_iter().map(Into::into).collect();
        Self::new(name, Transport::Stdio { program: program.into(), args })
    }

    /// The name that its tools' names start with.
    pub fn name(&self) -> &str {
        &self.name
    }

    // Names become parts of permission patterns, in which each agent gives punctuation its own meaning.
    fn new(name: &str, transport: Transport) -> Result<Self, ProfileError> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            let why = "needs a name of 1 to 32 lower-case letters and digits";
            return Err(ProfileError::McpServer(name.into(), why));
        }
        Ok(Self { name: name.into(), transport })
    }
}
