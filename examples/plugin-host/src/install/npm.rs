//! A plugin's dependencies and build. The step that has a network runs none of the plugin's code,
//! and the steps that run its code have no network.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use fumehood::Policy;
use fumehood::contain::{RelPath, Root};
use serde_json::Value;
use url::Url;

use super::step;
use crate::log;

const MAX_PACKAGE_JSON_BYTES: u64 = 4 << 20;
const QUIET: &[&str] = &["--no-audit", "--no-fund", "--no-update-notifier"];
const NO_SCRIPTS: &[&str] = &[
    "--ignore-scripts",
    // Despite that option, npm runs `prepare` for a dependency that is a directory or a git repository.
    // It would look a bare name up in the plugin's own `node_modules/.bin`.
    "--script-shell=/bin/true",
    "--git=/bin/false",
];

pub struct Registry(Url);

impl Registry {
    pub fn parse(text: &str) -> Result<Self> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("the registry must be an http:// or https:// URL")?;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "the registry's URL must hold no user name or password: a plugin's build could read it"
        );
        Ok(Self(url))
    }

    /// Asks the operator's npm, away from any plugin's own settings.
    pub fn configured() -> Result<Self> {
        let mut npm = Command::new("npm");
        let output = npm.args(["config", "get", "registry"]).args(QUIET).current_dir("/").output();
        let output = output.context("cannot run npm, which this plugin needs")?;
        Self::parse(&String::from_utf8_lossy(&output.stdout))
            .context("cannot use npm's registry (name one with --registry)")
    }

    fn host_and_port(&self) -> String {
        let port = self.0.port_or_known_default().unwrap_or_default();
        format!("{}:{port}", self.0.host_str().unwrap_or_default())
    }
}

pub async fn install_and_build(files: &Root, policy: &Policy, registry: &Registry) -> Result<()> {
    let has_build = has_build_script(files).context("package.json")?;
    let registry_option = format!("--registry={}", registry.0);
    let npm = async |policy: Policy, verb: &[&str], options: &[&str]| {
        // Its own settings could name programs for npm to run.
        match files.remove_tree(&RelPath::new(".npmrc")?) {
            Err(error) if error.is_not_found() => {}
            removed => removed?,
        }
        let doing = format!("`npm {}`", verb.join(" "));
        log::note(format_args!("running {doing} in a sandbox"));
        step(&doing, policy, "npm", [verb, options, QUIET, &[&registry_option]].concat()).await
    };

    // The operator named it, so it may be a mirror with a private address.
    let online = policy.clone().allow_private(registry.host_and_port());
    let wanted = if has_build { "--include=dev" } else { "--omit=dev" };
    npm(online, &["install"], &[NO_SCRIPTS, &[wanted, "--fetch-retries=1"]].concat()).await?;
    if has_build {
        npm(policy.clone(), &["run", "build"], &[]).await?;
        npm(policy.clone(), &["prune"], &[NO_SCRIPTS, &["--omit=dev", "--offline"]].concat())
            .await?;
    }
    Ok(())
}

fn has_build_script(files: &Root) -> Result<bool> {
    let text = files.read_to_string(&RelPath::new("package.json")?, MAX_PACKAGE_JSON_BYTES)?;
    let package: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    Ok(package.pointer("/scripts/build").is_some_and(Value::is_string))
}
