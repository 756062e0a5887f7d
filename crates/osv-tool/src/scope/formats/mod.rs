//! One reader for each lockfile format. A reader reports what a file says, and decides nothing about scope.

mod bun;
mod gemfile;
mod go_mod;
mod npm;
mod pnpm;
mod requirements;
mod toml_locks;
mod yarn;

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error, MapAccess, Visitor};

use super::origin::{MAX_PACKAGES, Pins, Registries, TOO_MANY_PACKAGES};
use crate::Ecosystem;

/// Gives a file's packages, or where and why it is malformed.
pub(super) type Reader = fn(&str, &mut Registries<'_>) -> Result<Pins, String>;

/// How each format's file name ends, in lower case.
const FORMATS: &[(&str, Ecosystem, Reader)] = &[
    ("cargo.lock", Ecosystem::CratesIo, toml_locks::cargo),
    ("package-lock.json", Ecosystem::Npm, npm::read),
    ("npm-shrinkwrap.json", Ecosystem::Npm, npm::read),
    ("pnpm-lock.yaml", Ecosystem::Npm, pnpm::read),
    ("yarn.lock", Ecosystem::Npm, yarn::read),
    ("bun.lock", Ecosystem::Npm, bun::read),
    ("uv.lock", Ecosystem::PyPi, toml_locks::uv),
    ("poetry.lock", Ecosystem::PyPi, toml_locks::poetry),
    (".txt", Ecosystem::PyPi, requirements::read),
    (".mod", Ecosystem::Go, go_mod::read),
    ("gemfile.lock", Ecosystem::RubyGems, gemfile::read),
    ("gems.locked", Ecosystem::RubyGems, gemfile::read),
];

pub(super) fn of_file(name: &str) -> Option<(Ecosystem, Reader)> {
    let name = name.to_ascii_lowercase();
    let (_, ecosystem, reader) = FORMATS.iter().find(|(ending, ..)| name.ends_with(ending))?;
    Some((*ecosystem, *reader))
}

/// A map of packages, refused as soon as it has too many.
struct Entries<T>(Vec<(String, T)>);

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EntriesVisitor<T> {
    type Value = Entries<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of packages")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entries<T>, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            if entries.len() == MAX_PACKAGES {
                return Err(A::Error::custom(TOO_MANY_PACKAGES));
            }
            entries.push(entry);
        }
        Ok(Entries(entries))
    }
}

/// Each document of a YAML lockfile.
fn yaml_documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    // A package takes some 30 nodes. No package manager writes an alias.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_nodes: 4_000_000, max_events: 8_000_000, max_aliases: 0 },
    };
    // The parser's own message can quote a key, which may hold a registry's password.
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        format!("line {line}: it is not the YAML that its package manager writes, or is too large")
    })
}
