//! The configured agent, and whether it is still exactly the one that passed `bridge test`.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::settings::Settings;
use crate::state::StateDir;

const SETTINGS: &str = "agent.toml";
pub(super) const TESTED: &str = "agent.tested";

pub struct Installed {
    settings: Settings,
    /// The settings as written; `None` for the scripted agent, which is part of this program.
    text: Option<String>,
    tested: PathBuf,
}

impl Installed {
    pub fn load(state: &StateDir) -> Result<Self> {
        let text = state.read(SETTINGS)?;
        let settings = match &text {
            Some(text) => {
                Settings::parse(text).with_context(|| format!("in {:?}", state.path(SETTINGS)))?
            }
            None => Settings::scripted()?,
        };
        Ok(Self { settings, text, tested: state.path(TESTED) })
    }

    pub fn require_tested(&self) -> Result<()> {
        if self.text.is_some() {
            let tested = std::fs::read_to_string(&self.tested).unwrap_or_default();
            ensure!(
                tested == self.fingerprint()?,
                "the agent or its settings have not passed `bridge test` as they are now; run it, \
                 and if the settings changed, start the bridge again"
            );
        }
        Ok(())
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes with the settings and with any installed file. Change times stand in for contents:
    /// an installation can have hundreds of megabytes, and is checked for every session.
    pub(super) fn fingerprint(&self) -> Result<String> {
        let mut hash = Sha256::new_with_prefix(self.text.as_deref().unwrap_or_default());
        let program = self.settings.program()?;
        for top in program.installation().iter().chain(&self.settings.read) {
            for entry in WalkDir::new(top).sort_by_file_name() {
                let entry = entry.context("cannot read the agent's installation")?;
                let file = entry.metadata()?;
                hash.update(entry.path().as_os_str().as_bytes());
                hash.update(format!("\0{} {} {}\0", file.len(), file.ctime(), file.ctime_nsec()));
            }
        }
        let digits: String = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(format!("v1 {digits}\n"))
    }
}

impl fmt::Display for Installed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text {
            Some(_) => self.settings.program_path().display().fmt(f),
            None => {
                let settings = self.tested.with_file_name(SETTINGS);
                write!(f, "a scripted stand-in; name a real one in {}", settings.display())
            }
        }
    }
}
