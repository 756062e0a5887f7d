//! `plugin-host allow` and `grant`.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use fumehood::egress::{AddressClass, Host, HostPattern, Rules};
use fumehood::redact::Secret;

use crate::store::{Plugin, Rights, Store};

#[derive(clap::Args)]
pub struct Hosts {
    /// Such as api.example.com, *.example.com or 127.0.0.1:5432
    hosts: Vec<HostPattern>,
    /// A host on your own network, such as nas.local:8080 or 192.168.1.20
    #[arg(long, value_name = "HOST")]
    private: Vec<HostPattern>,
}

#[derive(clap::Args)]
pub struct Grants {
    /// A file or directory to read. Key files beneath it look empty
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// A file or directory to change
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// A variable to set. With no value, it gets the one that it has here and now
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl Hosts {
    pub fn set(self, store: &Store, plugin: &Plugin) -> Result<()> {
        for pattern in &self.hosts {
            match pattern.host().and_then(Host::address).map(AddressClass::of) {
                None | Some(AddressClass::Public | AddressClass::Loopback) => {}
                Some(_) => bail!(
                    "{pattern} is not a public address; if you mean it, write --private {pattern}"
                ),
            }
        }
        let mut rules = Rules::new();
        (rules.allow, rules.allow_private) = (self.hosts, self.private);
        rules.validate()?;
        store.change(plugin, |settings| {
            (settings.hosts, settings.private_hosts) = (rules.allow, rules.allow_private);
            Ok(())
        })
    }
}

impl Grants {
    pub fn add(self, store: &Store, plugin: &Plugin) -> Result<()> {
        let read = self.read.iter().map(|path| store.path_grant(path, Rights::Read));
        let write = self.write.iter().map(|path| store.path_grant(path, Rights::Write));
        let paths = read.chain(write).collect::<Result<Vec<_>>>()?;
        let variables = self.env.iter().map(|text| variable(text)).collect::<Result<Vec<_>>>()?;
        store.change(plugin, |settings| {
            if paths.is_empty() && variables.is_empty() {
                settings.paths.clear();
                settings.env.clear();
            }
            for grant in paths {
                settings.paths.retain(|earlier| earlier.path != grant.path);
                settings.paths.push(grant);
            }
            for (name, value) in variables {
                settings.env.insert(name.into(), store.seal_variable(plugin, name, &value));
            }
            Ok(())
        })
    }
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// The error does not repeat the text, which may be a misplaced value.
fn variable(text: &str) -> Result<(&str, String)> {
    let (name, value) = text.split_once('=').map_or((text, None), |(name, it)| (name, Some(it)));
    ensure!(
        is_variable_name(name),
        "--env takes NAME=VALUE, with a name of letters, digits and `_`"
    );
    let value = value.map(String::from).or_else(|| env::var(name).ok());
    let value = value.context("a variable that --env names is not set here; write NAME=VALUE")?;
    // A key that cannot be redacted is refused now, and not at each start.
    Secret::in_variable(name, &value)?;
    Ok((name, value))
}
