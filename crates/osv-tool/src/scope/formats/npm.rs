//! `package-lock.json` and `npm-shrinkwrap.json`, in versions 1 to 3.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::origin::{Origin, Pins, Registries};

#[derive(Deserialize)]
struct Lock {
    #[serde(rename = "lockfileVersion")]
    _version: u32,
    /// Versions 2 and 3, by install path.
    packages: Option<BTreeMap<String, Installed>>,
    /// Version 1, by name.
    #[serde(default)]
    dependencies: BTreeMap<String, Nested>,
}

#[derive(Deserialize)]
struct Installed {
    /// The real name, where it was installed under an alias.
    name: Option<String>,
    #[serde(default)]
    version: String,
    /// A URL or a path; some releases of npm wrote `false`.
    #[serde(default)]
    resolved: Value,
    #[serde(default)]
    link: bool,
}

#[derive(Deserialize)]
struct Nested {
    #[serde(default)]
    version: String,
    #[serde(default)]
    resolved: Value,
    #[serde(default)]
    dependencies: BTreeMap<String, Nested>,
}

pub(super) fn read(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    let lock: Lock = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut reader = Reader { registries, shown: Pins::default(), silent: Pins::default() };
    match &lock.packages {
        Some(packages) => {
            packages.iter().for_each(|(path, package)| reader.installed(path, package))
        }
        None => reader.nested(&lock.dependencies),
    }
    let Reader { mut shown, mut silent, .. } = reader;
    if shown.pins.iter().any(|pin| pin.origin == Origin::Elsewhere) {
        silent.distrust_unproven();
    }
    shown.pins.append(&mut silent.pins);
    Ok(shown)
}

struct Reader<'a, 'b> {
    registries: &'a mut Registries<'b>,
    shown: Pins,
    /// Entries with no `resolved`: bundled ones, or all of them under `omit-lockfile-registry-resolved`.
    silent: Pins,
}

impl Reader<'_, '_> {
    fn installed(&mut self, path: &str, package: &Installed) {
        let directory =
            path.rsplit_once("node_modules/").filter(|(up, _)| up.is_empty() || up.ends_with('/'));
        let Some(name) = package.name.as_deref().or(directory.map(|(_, name)| name)) else { return };
        if directory.is_none() || package.link {
            self.shown.add(name, &package.version, Origin::Local);
        } else {
            self.add(name, &package.version, &package.resolved);
        }
    }

    /// The JSON parser's nesting limit bounds this recursion.
    fn nested(&mut self, dependencies: &BTreeMap<String, Nested>) {
        for (name, package) in dependencies {
            match package.version.strip_prefix("npm:").and_then(|alias| alias.rsplit_once('@')) {
                Some((name, version)) => self.add(name, version, &package.resolved),
                None if package.version.starts_with("file:") => {
                    self.shown.add(name, "", Origin::Local)
                }
                None if package.version.contains(':') => {
                    self.shown.add(name, "", Origin::Elsewhere)
                }
                None => self.add(name, &package.version, &package.resolved),
            }
            self.nested(&package.dependencies);
        }
    }

    fn add(&mut self, name: &str, version: &str, resolved: &Value) {
        let Some(url) = resolved.as_str().filter(|url| !url.is_empty()) else {
            return self.silent.add(name, version, Origin::Unproven);
        };
        // A public tarball can be installed under a private name, so the URL has to hold this very name.
        let origin =
            match url.replace("%2f", "/").replace("%2F", "/").rsplit_once(&format!("/{name}/-/")) {
                Some((registry, _)) => self.registries.origin(registry),
                None => Origin::of_non_registry(url),
            };
        // npm's own registry serves private scoped packages at the same addresses as public ones.
        let floor = if name.starts_with('@') { Origin::Unproven } else { Origin::Public };
        self.shown.add(name, version, origin.max(floor));
    }
}
