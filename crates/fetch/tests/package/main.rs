//! Package installs, with the real npm and a mock registry.
#![cfg(target_os = "linux")]

mod failures;
mod installing;
mod process;
mod registry;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use fumehood_fetch::package::{Npm, Package, PackageError, Slot};
use fumehood_hood::Policy;
use serde_json::{Value, json};
use tempfile::TempDir;

use self::registry::MockRegistry;

struct Lab {
    registry: MockRegistry,
    npm: Npm,
    slot: Slot,
    directory: TempDir,
}

impl Lab {
    fn new() -> Self {
        let (registry, directory) = (MockRegistry::start(), tempfile::tempdir().unwrap());
        let npm = Npm::new(registry.url.parse().unwrap(), Policy::system()).unwrap();
        let slot = Slot::open(directory.path().join("slot")).unwrap();
        Self { registry, npm, slot, directory }
    }

    /// Publishes a version of `tool` that prints its version.
    fn publish(&self, version: &str) {
        self.registry.publish(&manifest("tool", version), format!("#!/bin/sh\necho {version}\n"));
    }

    async fn install(&self, release: &str) -> Result<Package, PackageError> {
        let staged = self.slot.stage(&self.npm, &release.parse()?).await?;
        self.npm.trial(staged.package(), None, ["--version"]).await?;
        staged.switch()
    }

    /// What the current `tool` prints.
    fn running(&self) -> String {
        assert!(self.slot.current().unwrap().unwrap().is_unchanged().unwrap());
        let output = Command::new(self.slot.current_path().join("node_modules/.bin/tool")).output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().into()
    }

    /// The versions that are on disk, whole or not.
    fn kept(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path("slot/versions")).unwrap().flatten();
        let directories = entries.filter(|entry| entry.path().is_dir());
        let mut versions: Vec<String> =
            directories.map(|entry| entry.file_name().to_str().unwrap()[..5].into()).collect();
        versions.sort();
        versions
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}

fn manifest(name: &str, version: &str) -> Value {
    json!({ "name": name, "version": version, "bin": "./program" })
}
