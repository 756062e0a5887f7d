//! What the operator has decided about one plugin: `settings/DIR.json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use fumehood::contain::{Existing, RelPath};
use fumehood::egress::HostPattern;
use fumehood::gate::{ExposeSecret, SecretString};
use fumehood::redact::Secret;
use serde::{Deserialize, Serialize};

use super::{DirName, PathGrant, Plugin, SecretKey, Store};

/// All of a plugin's secret headers together. Node refuses a request whose head is over 16 KiB.
pub const MAX_SECRETS_BYTES: usize = 12 << 10;
const MAX_FILE_BYTES: u64 = 1 << 20;
const VERSION: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    version: u64,
    pub enabled: bool,
    pub hosts: Vec<HostPattern>,
    /// Hosts that may have a private address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private_hosts: Vec<HostPattern>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathGrant>,
    /// Sealed, since a variable often holds a key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Sealed, each for this plugin and its key.
    pub secrets: BTreeMap<SecretKey, String>,
    /// Absent for a plugin that was copied in by hand, or installed by 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// Where a plugin was installed from, and so where `update` looks.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Git(String),
    /// An absolute path.
    Local(PathBuf),
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

impl Settings {
    pub fn all_hosts(&self) -> impl Iterator<Item = &HostPattern> {
        self.hosts.iter().chain(&self.private_hosts)
    }

    /// Whether both give a server the same sandbox.
    pub fn grants_like(&self, other: &Self) -> bool {
        (&self.hosts, &self.private_hosts, &self.paths, &self.env)
            == (&other.hosts, &other.private_hosts, &other.paths, &other.env)
    }
}

impl Store {
    /// Changes the settings as they are now, and not as `plugin` last saw them.
    pub fn change(
        &self,
        plugin: &Plugin,
        change: impl FnOnce(&mut Settings) -> Result<()>,
    ) -> Result<()> {
        let _lock = self.lock_for_change()?;
        let current =
            self.reload(plugin).context("the plugin was removed or replaced meanwhile")?;
        let mut settings = current.settings;
        change(&mut settings)?;
        self.write_settings(&plugin.dir_name, &settings)
    }

    /// The caller holds the lock for changes.
    pub(super) fn record_source(&self, dir_name: &DirName, source: Source) -> Result<()> {
        let mut settings = self.read_settings(dir_name)?;
        // JSON cannot hold a path that is not UTF-8; `update` then asks for it.
        let is_storable = !matches!(&source, Source::Local(path) if path.to_str().is_none());
        settings.source = is_storable.then_some(source);
        self.write_settings(dir_name, &settings)
    }

    fn write_settings(&self, dir_name: &DirName, settings: &Settings) -> Result<()> {
        let text = serde_json::to_string_pretty(settings)? + "\n";
        Ok(self.settings.write(&file_of(dir_name)?, text, Existing::Replace)?)
    }

    pub fn set_secret(&self, plugin: &Plugin, key: &SecretKey, value: &SecretString) -> Result<()> {
        // A value that cannot be redacted is refused now, and not at each RPC.
        Secret::new(key.as_str(), value.clone())?;
        let value = value.expose_secret();
        ensure!(
            value.bytes().all(|byte| matches!(byte, b' '..=b'~')),
            "a secret travels in a header, so it must be one line of ASCII; encode it as base64"
        );
        self.change(plugin, |settings| {
            let mut bytes = key.header().as_str().len() + value.len();
            for (other, sealed) in settings.secrets.iter().filter(|(other, _)| *other != key) {
                // One that no longer opens must not keep the operator from setting any again.
                let value = self.open_secret(plugin, other, sealed).unwrap_or_default();
                bytes += other.header().as_str().len() + value.expose_secret().len();
            }
            ensure!(
                bytes <= MAX_SECRETS_BYTES,
                "a plugin's secrets may have {MAX_SECRETS_BYTES} bytes in all"
            );
            settings.secrets.insert(key.clone(), self.sealer.seal(&context(plugin, key), value));
            Ok(())
        })
    }

    /// The plugin's secrets, by key.
    pub fn open_secrets<'a>(&self, plugin: &'a Plugin) -> Result<Vec<(&'a str, SecretString)>> {
        let secrets = plugin.settings.secrets.iter();
        secrets
            .map(|(key, sealed)| Ok((key.as_str(), self.open_secret(plugin, key, sealed)?)))
            .collect()
    }

    fn open_secret(&self, plugin: &Plugin, key: &SecretKey, sealed: &str) -> Result<SecretString> {
        let value = self.sealer.open_text(&context(plugin, key), sealed);
        value.with_context(|| format!("cannot open the secret {key}"))
    }

    pub(super) fn read_settings(&self, dir_name: &DirName) -> Result<Settings> {
        let file = file_of(dir_name)?;
        match self.settings.read_to_string(&file, MAX_FILE_BYTES) {
            Err(error) if error.is_not_found() => {
                Ok(Settings { version: VERSION, enabled: true, ..Settings::default() })
            }
            text => parse(&text?).with_context(|| format!("its settings, {file}")),
        }
    }
}

pub(super) fn file_of(dir_name: &DirName) -> Result<RelPath> {
    Ok(RelPath::new(format!("{}.json", dir_name.as_str()))?)
}

fn parse(text: &str) -> Result<Settings> {
    let text = text.trim_start_matches('\u{feff}');
    let damaged = |cause| anyhow!("the file is damaged ({cause}); restore or delete it");
    let Versioned { version } = serde_json::from_str(text).map_err(damaged)?;
    ensure!(version == VERSION, "this release reads version {VERSION}, not {version}; upgrade");
    serde_json::from_str(text).map_err(damaged)
}

fn context<'a>(plugin: &'a Plugin, key: &'a SecretKey) -> [&'a str; 2] {
    [plugin.dir_name.as_str(), key.as_str()]
}
