//! Runs Claude Code, Codex or OpenCode in a [`Hood`](crate::Hood), with a hardened [`Profile`] and a
//! key that the agent never holds.
//!
//! ```no_run
//! use fumehood::agent::{Agent, Launcher, Profile, Program, Tools};
//! use fumehood::{Hood, Policy};
//! use serde_json::json;
//!
//! # async fn review(key: String) -> Result<(), Box<dyn std::error::Error>> {
//! let schema = json!({
//!     "type": "object",
//!     "properties": { "summary": { "type": "string" } },
//!     "required": ["summary"],
//!     "additionalProperties": false,
//! });
//! let profile = Profile::new(Agent::Codex, Tools::ReadOnly).with_schema(schema);
//! let launcher = Launcher::new(profile, Program::find(Agent::Codex)?);
//!
//! let policy = launcher.confine(Policy::workspace("./repo"))?;
//! let hood = Hood::builder(policy).secret(launcher.key_variable(), key).start().await?;
//! let session = launcher.start(&hood).await?;
//! if let Err(warning) = session.version() {
//!     eprintln!("{warning}");
//! }
//! let answer = session.ask("What does this project do?").await?;
//! println!("{}", hood.publishable(answer.structured.unwrap()["summary"].as_str().unwrap_or(""))?);
//! # Ok(()) }
//! ```
//!
//! [`check()`] tests an installed agent in a booby-trapped repository. [`ScriptedModel`] is the model
//! that it uses, for your own tests.

mod check;
mod error;
mod launcher;
mod program;
mod read_tools;
mod scripted;
mod session;

pub use fumehood_agents::{
    AcpLaunch, Agent, Answer, Endpoint, Key, McpServer, OutputError, Profile, ProfileError, Tools,
    Unverified, Usage,
};

pub use self::check::{Attempt, CheckError, CheckReport, Effect, check};
pub use self::error::RunError;
pub use self::launcher::Launcher;
pub use self::program::{Program, ProgramError};
pub use self::scripted::{ModelRequest, Script, ScriptedModel};
pub use self::session::Session;
