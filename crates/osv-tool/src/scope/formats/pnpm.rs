//! `pnpm-lock.yaml`, in versions 5, 6 and 9. It gives a registry's address only where that cannot be derived.

use serde::Deserialize;

use super::npm::{NpmPins, split_specifier};
use super::{Entries, yaml_documents};
use crate::scope::origin::{Origin, Pins, Registries};

#[derive(Deserialize)]
struct Lock {
    #[serde(rename = "lockfileVersion")]
    version: Option<String>,
    #[serde(default)]
    packages: Entries<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    /// These two are given where the key does not hold them.
    name: Option<String>,
    version: Option<String>,
    resolution: Resolution,
}

#[derive(Deserialize)]
struct Resolution {
    #[serde(rename = "type")]
    kind: Option<String>,
    tarball: Option<String>,
}

pub(super) fn read(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    let documents: Vec<Lock> = yaml_documents(text)?;
    if documents.is_empty() {
        return Err("it has no `lockfileVersion`".to_owned());
    }
    let mut pins = NpmPins::new(registries);
    for lock in documents {
        let format = lock.version.ok_or("it has no `lockfileVersion`")?;
        let split_key = match format.split('.').next() {
            Some("5") => split_slashed_key,
            Some("6" | "7" | "9") => split_key,
            _ => return Err("its `lockfileVersion` is not 5, 6 or 9".to_owned()),
        };
        for (key, package) in &lock.packages.0 {
            let (key_name, key_version) = split_key(key.strip_prefix('/').unwrap_or(key));
            let name = package.name.as_deref().unwrap_or(key_name);
            let version = package.version.as_deref().unwrap_or(key_version);
            let Resolution { kind, tarball } = &package.resolution;
            match kind.as_deref() {
                Some("directory") => pins.add_from(name, version, Origin::Local),
                Some(_) => pins.add_from(name, version, Origin::Elsewhere),
                // Before version 9, a key that starts with a host names a registry other than the default.
                None if tarball.is_none() && package.name.is_some() && !key.starts_with('/') => {
                    pins.add_from(name, version, Origin::Elsewhere);
                }
                None => pins.add(name, version, tarball.as_deref()),
            }
        }
    }
    Ok(pins.finish_by_registries())
}

/// `name@1.0.0(peer@2.0.0)`.
fn split_key(key: &str) -> (&str, &str) {
    let (name, version) = split_specifier(key);
    (name, version.split('(').next().unwrap_or(version))
}

/// `name/1.0.0_peer@2.0.0`.
fn split_slashed_key(key: &str) -> (&str, &str) {
    let (name, version) = key.rsplit_once('/').unwrap_or((key, ""));
    (name, version.split('_').next().unwrap_or(version))
}
