//! `Cargo.lock`, `uv.lock` and `poetry.lock`: lists of `[[package]]` tables that differ in how they give a source.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::scope::origin::{Origin, Pins, Registries};

/// How Cargo writes its default registry, whichever protocol or mirror it fetched from.
const CARGO_DEFAULT_INDEX: &str = "https://github.com/rust-lang/crates.io-index";

/// The parser takes over 20 times the size of its input, so it is given one package at a time, of at most this size.
const MAX_TABLE_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
struct Lock<Source> {
    package: Option<Vec<Locked<Source>>>,
    version: Option<IgnoredAny>,
    metadata: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Locked<Source> {
    name: String,
    /// uv leaves it out for a workspace member whose version is dynamic.
    #[serde(default)]
    version: String,
    source: Option<Source>,
}

pub(super) fn cargo(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    read(text, |source: Option<String>| {
        match source.as_deref().map(|source| source.split_once('+')) {
            None => Origin::Local,
            Some(Some(("registry", CARGO_DEFAULT_INDEX))) => Origin::Public,
            Some(Some(("registry" | "sparse", url))) => registries.origin(url),
            Some(_) => Origin::Elsewhere,
        }
    })
}

pub(super) fn uv(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    #[derive(Deserialize)]
    struct Source {
        registry: Option<String>,
        git: Option<IgnoredAny>,
        url: Option<IgnoredAny>,
    }
    read(text, |source| match source {
        Some(Source { registry: Some(url), .. }) => registries.origin(&url),
        Some(Source { git: Some(_), .. } | Source { url: Some(_), .. }) => Origin::Elsewhere,
        _ => Origin::Local,
    })
}

pub(super) fn poetry(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    #[derive(Deserialize)]
    struct Source {
        #[serde(rename = "type", default)]
        kind: String,
        #[serde(default)]
        url: String,
    }
    read(text, |source: Option<Source>| match source {
        // Poetry writes a source for everything but PyPI itself.
        None => Origin::Public,
        Some(source) => match source.kind.as_str() {
            "legacy" => registries.origin(&source.url),
            "directory" | "file" => Origin::Local,
            _ => Origin::Elsewhere,
        },
    })
}

fn read<Source: DeserializeOwned>(
    text: &str,
    mut origin: impl FnMut(Option<Source>) -> Origin,
) -> Result<Pins, String> {
    let (mut pins, mut is_lockfile) = (Pins::default(), false);
    let line_at = |at: usize| text.as_bytes()[..at].split(|&byte| byte == b'\n').count();
    let later_starts = text.match_indices("\n[[package]]").map(|(newline, _)| newline + 1);
    let mut start = 0;
    for end in later_starts.chain([text.len()]) {
        if end - start > MAX_TABLE_BYTES {
            return Err(format!("line {}: one package takes over 4 MiB", line_at(start)));
        }
        // The parser's own message quotes the line, which may hold a registry's password.
        let lock: Lock<Source> = toml::from_str(&text[start..end]).map_err(|error| {
            let at = start + error.span().map_or(0, |span| span.start);
            format!("line {}: {}", line_at(at.min(end)), error.message())
        })?;
        is_lockfile |= lock.package.is_some() || lock.version.is_some() || lock.metadata.is_some();
        for package in lock.package.unwrap_or_default() {
            pins.add(&package.name, &package.version, origin(package.source));
        }
        start = end;
    }
    if is_lockfile { Ok(pins) } else { Err("it has no [[package]] tables".to_owned()) }
}
