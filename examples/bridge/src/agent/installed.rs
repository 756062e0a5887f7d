//! The configured agent, and whether it is still exactly the one that passed `bridge test`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use fumehood::package::{Fingerprint, Release};

use super::package;
use super::settings::Settings;
use crate::state::StateDir;

pub(super) const SETTINGS: &str = "agent.toml";
pub(super) const TESTED: &str = "agent.tested";

pub struct Installed {
    settings: Settings,
    source: Source,
    /// The settings as written.
    text: String,
    tested: PathBuf,
}

enum Source {
    /// This program, which needs no test.
    Scripted,
    Program,
    Package(Release),
}

impl Installed {
    pub fn load(state: &StateDir) -> Result<Self> {
        let text = state.read(SETTINGS)?;
        let in_settings = || format!("in {:?}", state.path(SETTINGS));
        let settings = Settings::parse(text.as_deref()).with_context(in_settings)?;
        let (settings, source) = if settings.names_a_program() {
            (settings, Source::Program)
        } else if let Some(package) = package::current(state)? {
            (settings.with_package(&package)?, Source::Package(package.release().clone()))
        } else if text.is_some() {
            bail!("{}: name a `program`, or run `bridge install`", in_settings());
        } else {
            (Settings::scripted()?, Source::Scripted)
        };
        Ok(Self { settings, source, text: text.unwrap_or_default(), tested: state.path(TESTED) })
    }

    pub fn require_tested(&self) -> Result<()> {
        if !matches!(self.source, Source::Scripted) {
            let tested = std::fs::read_to_string(&self.tested).unwrap_or_default();
            ensure!(
                tested == self.fingerprint()?,
                "the agent or its settings have not passed `bridge test` as they are now; run it, \
                 and after `bridge install` or a change of settings, start the bridge again"
            );
        }
        Ok(())
    }

    /// What sites and the approval page call it. A path would give away the visitor's name.
    pub fn name(&self) -> String {
        let file = self.settings.program_path().file_name().unwrap_or_default();
        match (self.settings.product(), &self.source) {
            (Some(product), _) => product.into(),
            (None, Source::Scripted) => "Scripted stand-in".into(),
            (None, Source::Program) => file.to_string_lossy().into(),
            (None, Source::Package(release)) => release.name().to_string(),
        }
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes with the settings and with any installed file.
    pub(super) fn fingerprint(&self) -> Result<String> {
        let program = self.settings.program()?;
        let files = program.installation().iter().chain(&self.settings.read);
        let fingerprint = Fingerprint::of(&self.text, files);
        Ok(format!("{}\n", fingerprint.context("cannot read the agent's installation")?))
    }
}

impl fmt::Display for Installed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Scripted => {
                f.write_str("a scripted stand-in; `bridge install` adds a real one")
            }
            Source::Program => self.settings.program_path().display().fmt(f),
            Source::Package(release) => release.fmt(f),
        }
    }
}
