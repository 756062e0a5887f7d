//! `bun.lock`: JSON with trailing commas.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, SeqAccess, Visitor};

use super::Entries;
use super::npm::{NpmPins, split_specifier};
use crate::scope::origin::{Origin, Pins, Registries};

#[derive(Deserialize)]
struct Lock {
    #[serde(rename = "lockfileVersion")]
    _version: u32,
    #[serde(default)]
    packages: Entries<Locked>,
}

/// The start of an array whose other items depend on the package's source.
struct Locked {
    /// `name@version` or `name@protocol:reference`, under the real name.
    specifier: String,
    /// For a registry's package, the tarball's address. It is empty for the default registry.
    address: Option<String>,
}

pub(super) fn read(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    // The parser's own message can quote a value, which may hold a registry's password.
    let lock: Lock =
        jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| {
            let line = error.line_display();
            format!("line {line}: it is not the JSON that Bun writes, or has too many packages")
        })?;
    let mut pins = NpmPins::new(registries);
    for (_, Locked { specifier, address }) in &lock.packages.0 {
        let (name, reference) = split_specifier(specifier);
        let is_path = reference.starts_with(['.', '/'])
            || ["workspace:", "file:", "link:", "root:"].iter().any(|it| reference.starts_with(it));
        match address {
            Some(address) => pins.add(name, reference, Some(address)),
            None if is_path => pins.add_from(name, "", Origin::Local),
            None => pins.add_from(name, "", Origin::Elsewhere),
        }
    }
    // Bun gives the address of every other registry, so using one casts no doubt on the default.
    Ok(pins.finish())
}

impl<'de> Deserialize<'de> for Locked {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(LockedVisitor)
    }
}

struct LockedVisitor;

impl<'de> Visitor<'de> for LockedVisitor {
    type Value = Locked;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array that starts with name@version")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Locked, A::Error> {
        let specifier: String =
            items.next_element()?.ok_or_else(|| A::Error::invalid_length(0, &self))?;
        let from_registry = semver::Version::parse(split_specifier(&specifier).1).is_ok();
        let address = if from_registry { items.next_element()? } else { None };
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(Locked { specifier, address })
    }
}
