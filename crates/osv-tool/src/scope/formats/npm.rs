//! `package-lock.json` and `npm-shrinkwrap.json`, in versions 1 to 3, and what all lockfiles of npm packages share.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, Visitor};

use super::Entries;
use crate::scope::origin::{Origin, Pins, Registries};

#[derive(Deserialize)]
struct Lock {
    #[serde(rename = "lockfileVersion")]
    _version: u32,
    /// Versions 2 and 3, by install path.
    packages: Option<Entries<Installed>>,
    /// Version 1, by name.
    #[serde(default)]
    dependencies: Entries<Nested>,
}

#[derive(Deserialize)]
struct Installed {
    /// The real name, where it was installed under an alias.
    name: Option<String>,
    #[serde(default)]
    version: String,
    #[serde(default, deserialize_with = "address")]
    resolved: Option<String>,
    #[serde(default)]
    link: bool,
}

#[derive(Deserialize)]
struct Nested {
    #[serde(default)]
    version: String,
    #[serde(default, deserialize_with = "address")]
    resolved: Option<String>,
    #[serde(default)]
    dependencies: Entries<Nested>,
}

pub(super) fn read(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    let lock: Lock = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut pins = NpmPins::new(registries);
    match &lock.packages {
        Some(packages) => {
            for (path, package) in &packages.0 {
                add_installed(&mut pins, path, package);
            }
        }
        None => add_nested(&mut pins, &lock.dependencies),
    }
    Ok(pins.finish_by_sources())
}

fn add_installed(pins: &mut NpmPins<'_, '_>, path: &str, package: &Installed) {
    let installed_as = path
        .rsplit_once("node_modules/")
        .filter(|(parent, _)| parent.is_empty() || parent.ends_with('/'))
        .map(|(_, name)| name);
    let Some(name) = package.name.as_deref().or(installed_as) else { return };
    if installed_as.is_none() || package.link {
        pins.add_from(name, &package.version, Origin::Local);
    } else {
        pins.add(name, &package.version, package.resolved.as_deref());
    }
}

/// The JSON parser's nesting limit bounds this recursion.
fn add_nested(pins: &mut NpmPins<'_, '_>, dependencies: &Entries<Nested>) {
    for (name, package) in &dependencies.0 {
        let address = package.resolved.as_deref();
        match package.version.strip_prefix("npm:").map(split_specifier) {
            Some((name, version)) => pins.add(name, version, address),
            None if package.version.starts_with("file:") => pins.add_from(name, "", Origin::Local),
            None if package.version.contains(':') => pins.add_from(name, "", Origin::Elsewhere),
            None => pins.add(name, &package.version, address),
        }
        add_nested(pins, &package.dependencies);
    }
}

/// A URL or a path. Some releases of npm wrote `false`.
fn address<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    struct Address;

    impl Visitor<'_> for Address {
        type Value = Option<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a URL or a path")
        }

        fn visit_str<E: Error>(self, address: &str) -> Result<Self::Value, E> {
            Ok(Some(address.to_owned()))
        }

        fn visit_bool<E: Error>(self, _: bool) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
            Ok(None)
        }
    }
    from.deserialize_any(Address)
}

/// Splits `name@rest` or `@scope/name@rest`.
pub(super) fn split_specifier(specifier: &str) -> (&str, &str) {
    match specifier.match_indices('@').find(|&(at, _)| at > 0) {
        Some((at, _)) => (&specifier[..at], &specifier[at + 1..]),
        None => (specifier, ""),
    }
}

/// Collects npm packages, and judges each by the address of its tarball.
pub(super) struct NpmPins<'a, 'b> {
    registries: &'a mut Registries<'b>,
    with_source: Pins,
    without_source: Pins,
}

impl<'a, 'b> NpmPins<'a, 'b> {
    pub fn new(registries: &'a mut Registries<'b>) -> Self {
        Self { registries, with_source: Pins::default(), without_source: Pins::default() }
    }

    pub fn add(&mut self, name: &str, version: &str, tarball: Option<&str>) {
        let Some(url) = tarball.filter(|url| !url.is_empty()) else {
            return self.without_source.add(name, version, Origin::Unproven);
        };
        // A public tarball can be installed under a private name, so the URL has to hold this very name.
        let decoded = url.replace("%2f", "/").replace("%2F", "/");
        let origin = match decoded.rsplit_once(&format!("/{name}/-/")) {
            Some((registry, _)) => self.registries.origin(registry),
            None => Origin::of_non_registry(url),
        };
        // npm's own registry serves private scoped packages at the same addresses as public ones.
        let at_best = if name.starts_with('@') { Origin::Unproven } else { Origin::Public };
        self.add_from(name, version, origin.max(at_best));
    }

    pub fn add_from(&mut self, name: &str, version: &str, origin: Origin) {
        self.with_source.add(name, version, origin);
    }

    /// For a format that usually gives an address: a package with none may be bundled in any private one.
    pub fn finish_by_sources(mut self) -> Pins {
        if self.with_source.pins.iter().any(|pin| pin.origin == Origin::Elsewhere) {
            self.without_source.distrust_unproven();
        }
        self.finish()
    }

    /// For a format that usually gives no address: a package with none may be from any registry that the file names.
    pub fn finish_by_registries(mut self) -> Pins {
        if !self.registries.unlisted.is_empty() {
            self.without_source.distrust_unproven();
        }
        self.finish()
    }

    pub fn finish(mut self) -> Pins {
        self.with_source.pins.append(&mut self.without_source.pins);
        self.with_source
    }
}
