//! Asking the agent, in its sandbox.

use std::path::Path;

use anyhow::{Context, Result};
use fumehood::agent::{Launcher, Profile, Program, Tools};
use fumehood::redact::Redactor;
use fumehood::{Hood, Policy, Preset};
use review_bot::config::Config;
use review_bot::findings;

use super::{Reviewer, Unreviewable};
use crate::log_line;
use crate::secrets::variable;

/// How an agent reaches its model.
pub(super) struct Access {
    key: String,
    /// The host and port of the operator's gateway, if one is named.
    gateway: Option<String>,
}

impl Access {
    /// The operator chose the gateway, so its address may be private, as one in a cluster is.
    fn confine(&self, launcher: &Launcher, mut policy: Policy) -> Result<Policy> {
        if let Some(gateway) = &self.gateway {
            policy = policy.allow_private(gateway);
        }
        Ok(launcher.confine(policy)?)
    }
}

impl Reviewer {
    /// Fails now if no review with this config could run.
    pub async fn check(&self, config: &Config) -> Result<()> {
        let (launcher, access) = self.launcher(config)?;
        let empty = tempfile::tempdir()?;
        let policy = self.policy.clone().preset(Preset::Workspace).workspace_dir(empty.path());
        let hood = Hood::builder(access.confine(&launcher, policy)?);
        let hood = hood
            .secret(launcher.key_variable(), access.key)
            .start()
            .await
            .context("cannot start a sandbox")?;
        let launcher = launcher.osv(self.advisories.for_nothing()?);
        launcher.start(&hood).await.context("cannot run the agent")?;
        if self.policy.has_fallen_back() {
            let gaps: Vec<_> = hood.enforcement().gaps.iter().map(|gap| gap.name).collect();
            log_line(format_args!(
                "this host forbids namespaces, so sandboxes use the landlock backend; gaps: {}",
                gaps.join(", ")
            ));
        }
        Ok(())
    }

    /// The agent that `config` asks for.
    pub(super) fn launcher(&self, config: &Config) -> Result<(Launcher, Access)> {
        let agent = config.agent.unwrap_or(self.agent);
        let mut profile = Profile::new(agent, Tools::ReadOnly).with_schema(findings::schema());
        if let Some(model) = &config.model {
            profile = profile.with_model(model);
        }
        let (profile, key) = model_access(profile)?;
        let program = self.programs.get(&agent).cloned().map_or_else(|| Program::find(agent), Ok);
        let program = program.map_err(|error| Unreviewable(error.to_string()))?;
        // A plain HTTP one is on loopback, which its host rule opens already.
        let is_gateway = variable(profile.key().endpoint_variable()).is_some()
            && profile.endpoint().as_str().starts_with("https:");
        let gateway = is_gateway.then(|| profile.endpoint().authority().to_owned());
        Ok((Launcher::new(profile, program), Access { key, gateway }))
    }

    /// The agent's JSON. Dropping the future ends the sandbox.
    pub(super) async fn ask(
        &self,
        launcher: Launcher,
        access: Access,
        checkout: &Path,
        prompt: &str,
        secrets: &Redactor,
    ) -> Result<String> {
        let mut policy = self.policy.clone().preset(Preset::Workspace).workspace_dir(checkout);
        for name in &self.agent_env {
            policy = policy.pass_env(name);
        }
        let policy = access.confine(&launcher, policy)?;
        let hood = Hood::builder(policy).redactor(secrets.clone());
        let hood = hood.secret(launcher.key_variable(), access.key).start().await?;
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

/// The profile with the operator's kind of key and gateway, and that key.
pub fn model_access(mut profile: Profile) -> Result<(Profile, String)> {
    let keys = profile.usable_keys();
    let found = keys.iter().find_map(|key| Some((*key, variable(key.variable())?)));
    let (kind, key) = found.ok_or_else(|| {
        let names: Vec<_> = keys.iter().map(|key| key.variable()).collect();
        let agent = profile.agent();
        Unreviewable(format!("{agent} has no key; give review-bot {}", names.join(" or ")))
    })?;
    if let Some(url) = variable(kind.endpoint_variable()) {
        profile = profile.with_endpoint(url.parse()?);
    }
    Ok((profile.with_key(kind), key))
}
