//! The files and variables that the operator has granted to one plugin.

use std::path::{self, Component, Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use fumehood::gate::SecretString;
use serde::{Deserialize, Serialize};

use super::{Plugin, Store};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PathGrant {
    pub rights: Rights,
    /// Absolute, as the operator named it.
    pub path: PathBuf,
    /// Where that led. A symlink that is put in its place later must not widen the grant.
    pub real: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rights {
    Read,
    Write,
}

impl Store {
    pub fn path_grant(&self, named: &Path, rights: Rights) -> Result<PathGrant> {
        let home = env::home_dir();
        // A shell leaves the `~` of `--read=~/notes` alone.
        let path = match named.strip_prefix("~").ok().zip(home.as_ref()) {
            Some((rest, home)) => home.join(rest),
            None => path::absolute(named)?,
        };
        let real = path.canonicalize().with_context(|| format!("cannot grant {named:?}"))?;
        let climbs = path.components().any(|part| part == Component::ParentDir);
        let path: PathBuf = if climbs { &real } else { &path }.components().collect();
        ensure!(path.to_str().and(real.to_str()).is_some(), "the path {real:?} is not UTF-8");

        // Around a directory that is only read, the state can be hidden.
        if rights == Rights::Write || real.starts_with(&self.path) {
            ensure!(
                !self.path.starts_with(&real) && !real.starts_with(&self.path),
                "{real:?} overlaps the state directory {:?}, which has every plugin's secrets; grant \
                 a narrower path",
                self.path
            );
        }
        let holds_home =
            home.and_then(|it| it.canonicalize().ok()).is_some_and(|it| it.starts_with(&real));
        ensure!(
            rights == Rights::Read || !holds_home,
            "a plugin that can write all of {real:?} can run anything as you; grant a narrower path"
        );
        Ok(PathGrant { rights, path, real })
    }

    pub fn seal_variable(&self, plugin: &Plugin, name: &str, value: &str) -> String {
        self.sealer.seal(&context(plugin, name), value)
    }

    pub fn open_variables<'a>(&self, plugin: &'a Plugin) -> Result<Vec<(&'a str, SecretString)>> {
        let open = |(name, sealed): (&'a String, &String)| {
            let value = self.sealer.open_text(&context(plugin, name), sealed);
            Ok((name.as_str(), value.with_context(|| format!("cannot open the variable {name}"))?))
        };
        plugin.settings.env.iter().map(open).collect()
    }
}

impl fmt::Display for PathGrant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.rights, self.path.display())
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Read { "read" } else { "write" })
    }
}

fn context<'a>(plugin: &'a Plugin, name: &'a str) -> [&'a str; 3] {
    [plugin.dir_name.as_str(), "env", name]
}
