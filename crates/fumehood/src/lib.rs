#![cfg_attr(feature = "hood", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "hood"), doc = "The parts of fumehood, each under its feature's name.")]
#![forbid(unsafe_code)]

#[cfg(feature = "agents")]
pub use fumehood_agents as agents;
#[cfg(feature = "contain")]
pub use fumehood_contain as contain;
#[cfg(feature = "egress")]
pub use fumehood_egress as egress;
#[cfg(feature = "gate")]
pub use fumehood_gate as gate;
#[cfg(feature = "osv")]
pub use fumehood_osv_tool as osv;
#[cfg(feature = "redact")]
pub use fumehood_redact as redact;
#[cfg(feature = "sandbox")]
pub use fumehood_sandbox as sandbox;
#[cfg(feature = "sanitize")]
pub use fumehood_sanitize as sanitize;
#[cfg(feature = "tools")]
pub use fumehood_tools as tools;
#[cfg(feature = "frame")]
pub use fumehood_untrusted_frame as frame;

#[cfg(all(feature = "redact", feature = "markdown"))]
pub use fumehood_sanitize::publish;

#[cfg(feature = "hood")]
pub use fumehood_hood::*;

#[cfg(all(feature = "hood", target_os = "linux"))]
pub use fumehood_fetch::checkout;
#[cfg(all(feature = "package", target_os = "linux"))]
pub use fumehood_fetch::package;

/// Lists and restores what was quarantined on a host with no broker.
#[cfg(all(feature = "hood", target_os = "linux"))]
pub mod quarantine {
    pub use fumehood_workspace::quarantine::{RestoreError, list, restore};
}

/// Review what commands did to a workspace before any of it reaches the workspace.
///
/// With [`Policy::stage`], commands and [`Hood::files`]
/// see a copy-on-write workspace, whose changes are kept in a directory of their own.
///
/// ```no_run
/// use fumehood::stage::{Conflicts, Stage};
/// use fumehood::{Hood, Policy};
///
/// # async fn review() -> Result<(), Box<dyn std::error::Error>> {
/// let hood = Hood::start(Policy::workspace("./repo").stage("../attempt")).await?;
/// hood.files().write("notes.txt", "done").await?;
/// drop(hood);
/// assert!(!std::fs::exists("repo/notes.txt")?);
///
/// let stage = Stage::open("attempt")?;
/// stage.write_diff(std::io::stdout())?;
/// stage.apply(Conflicts::Refuse)?;
/// assert_eq!(std::fs::read_to_string("repo/notes.txt")?, "done");
/// # Ok(())
/// # }
/// ```
#[cfg(all(feature = "hood", target_os = "linux"))]
pub mod stage {
    pub use fumehood_workspace::stage::{Action, Change, Conflicts, Error, Stage, Status};
}

/// Runs Claude Code, Codex or OpenCode in a [`Hood`], with a hardened [`Profile`](agent::Profile) and a
/// key that the agent never holds.
///
/// ```no_run
/// use fumehood::agent::{Agent, Launcher, Profile, Program, Tools};
/// use fumehood::{Hood, Policy};
/// use serde_json::json;
///
/// # async fn review(key: String) -> Result<(), Box<dyn std::error::Error>> {
/// let schema = json!({
///     "type": "object",
///     "properties": { "summary": { "type": "string" } },
///     "required": ["summary"],
///     "additionalProperties": false,
/// });
/// let profile = Profile::new(Agent::Codex, Tools::ReadOnly).with_schema(schema);
/// let launcher = Launcher::new(profile, Program::find(Agent::Codex)?);
///
/// let policy = launcher.confine(Policy::workspace("./repo"))?;
/// let hood = Hood::builder(policy).secret(launcher.key_variable(), key).start().await?;
/// let session = launcher.start(&hood).await?;
/// if let Err(warning) = session.version() {
///     eprintln!("{warning}");
/// }
/// let answer = session.ask("What does this project do?").await?;
/// println!("{}", hood.publishable(answer.structured.unwrap()["summary"].as_str().unwrap_or(""))?);
/// # Ok(()) }
/// ```
///
/// [`check`](agent::check()) tests an installed agent in a booby-trapped repository. [`ScriptedModel`](agent::ScriptedModel) is the model
/// that it uses, for your own tests.
#[cfg(all(feature = "agent", target_os = "linux"))]
pub mod agent {
    pub use fumehood_agents::*;
}
