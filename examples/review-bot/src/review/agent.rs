//! Asking the agent, in its sandbox.

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use fumehood::agent::{Launcher, Profile, Program, Tools};
use fumehood::redact::Redactor;
use fumehood::{Hood, Preset};
use review_bot::config::Config;
use review_bot::findings;

use super::{Reviewer, Unreviewable};
use crate::log_line;

impl Reviewer {
    /// Fails now if no review with this config could run.
    pub async fn check(&self, config: &Config) -> Result<()> {
        let (launcher, key) = self.launcher(config)?;
        let hint = match self.policy.needs_own_cgroup() {
            true => "cannot start a sandbox with its limits (--danger-no-limits does without them)",
            false => "cannot start a sandbox",
        };
        let empty = tempfile::tempdir()?;
        let policy = self.policy.clone().preset(Preset::Workspace).workspace_dir(empty.path());
        let hood = Hood::builder(launcher.confine(policy)?);
        let hood = hood.secret(launcher.key_variable(), key).start().await.context(hint)?;
        launcher.start(&hood).await.context("cannot run the agent")?;
        Ok(())
    }

    /// The agent that `config` asks for, and its key.
    pub(super) fn launcher(&self, config: &Config) -> Result<(Launcher, String)> {
        let agent = config.agent.unwrap_or(self.agent);
        let mut profile = Profile::new(agent, Tools::ReadOnly).with_schema(findings::schema());
        if let Some(model) = &config.model {
            profile = profile.with_model(model);
        }
        let keys = profile.usable_keys();
        let found = keys.iter().find_map(|key| Some((*key, variable(key.variable())?)));
        let (kind, key) = found.ok_or_else(|| {
            let names: Vec<_> = keys.iter().map(|key| key.variable()).collect();
            Unreviewable(format!("{agent} has no key; give review-bot {}", names.join(" or ")))
        })?;
        if let Some(url) = variable(kind.endpoint_variable()) {
            profile = profile.with_endpoint(url.parse()?);
        }
        let program = self.programs.get(&agent).cloned().map_or_else(|| Program::find(agent), Ok);
        let program = program.map_err(|error| Unreviewable(error.to_string()))?;
        Ok((Launcher::new(profile.with_key(kind), program), key))
    }

    /// The agent's JSON. Dropping the future ends the sandbox.
    pub(super) async fn ask(
        &self,
        launcher: Launcher,
        key: String,
        checkout: &Path,
        prompt: &str,
        secrets: &Redactor,
    ) -> Result<String> {
        let mut policy = self.policy.clone().preset(Preset::Workspace).workspace_dir(checkout);
        for name in &self.agent_env {
            policy = policy.pass_env(name);
        }
        let policy = launcher.confine(policy)?;
        let hood = Hood::builder(policy).redactor(secrets.clone());
        let hood = hood.secret(launcher.key_variable(), key).start().await?;
        let session = launcher.start(&hood).await?;
        if let Err(warning) = session.version() {
            log_line(warning);
        }
        let answer = session.ask(prompt).await;
        for event in &hood.events().list {
            log_line(event);
        }
        Ok(answer?.structured.unwrap_or_default().to_string())
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
