//! Where packages come from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt};

use fumehood_hood::Policy;
use serde_json::Value;
use url::Url;

use super::PackageError;
use super::node::ask_host;

/// The servers that npm may reach. Parse a URL, or take those that are [`configured`](Self::configured).
#[derive(Clone, Debug)]
pub struct Registry {
    default: Url,
    /// By npm's key, `@scope:registry`. Without them, a private name would be looked up in public.
    scoped: BTreeMap<String, Url>,
    extra_cas: Vec<PathBuf>,
}

impl Registry {
    /// Asks the user's npm, away from any project's settings, for its registry, those of its scopes,
    /// and its `cafile`. No credential is taken.
    pub fn configured() -> Result<Self, PackageError> {
        let arguments = ["config", "list", "--json", "--no-update-notifier"];
        let settings: BTreeMap<String, Value> = ask_host("npm", &arguments)?;
        let text = |key: &str| settings.get(key).and_then(Value::as_str);
        // npm does not print a URL that holds a password.
        let mut registry: Self = text("registry").ok_or(HAS_PASSWORD)?.parse()?;
        for key in settings.keys().filter(|key| key.starts_with('@') && key.ends_with(":registry"))
        {
            registry.scoped.insert(key.clone(), parse_url(text(key).unwrap_or_default())?);
        }
        registry.extra_cas.extend(text("cafile").map(PathBuf::from).filter(|it| it.is_file()));
        Ok(registry)
    }

    /// The user named these, so they may be mirrors with private addresses.
    pub(super) fn grant(&self, mut policy: Policy) -> Policy {
        for url in self.scoped.values().chain([&self.default]) {
            let port = url.port_or_known_default().unwrap_or_default();
            policy = policy.allow_private(format!("{}:{port}", url.host_str().unwrap_or_default()));
        }
        for file in &self.extra_cas {
            policy = policy.extra_ca(file);
        }
        policy
    }

    pub(super) fn options(&self) -> impl Iterator<Item = String> {
        let scoped = self.scoped.iter().map(|(key, url)| format!("--{key}={url}"));
        scoped.chain([format!("--registry={}", self.default)])
    }
}

const HAS_PASSWORD: PackageError =
    PackageError::Registry("must hold no user name or password: a sandbox could read it");

impl FromStr for Registry {
    type Err = PackageError;

    fn from_str(text: &str) -> Result<Self, PackageError> {
        let named = env::var_os("NODE_EXTRA_CA_CERTS").map(PathBuf::from);
        let extra_cas = named.into_iter().filter(|file| file.is_file()).collect();
        Ok(Self { default: parse_url(text)?, scoped: BTreeMap::new(), extra_cas })
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.default.fmt(formatter)
    }
}

fn parse_url(text: &str) -> Result<Url, PackageError> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or(PackageError::Registry("must start with http:// or https://"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(HAS_PASSWORD);
    }
    Ok(url)
}
