//! `yarn.lock`: Yarn 1's own syntax, and the YAML of Yarn 2 and later.

use serde::Deserialize;

use super::npm::{NpmPins, split_specifier};
use super::{Entries, yaml_documents};
use crate::scope::origin::{Origin, Pins, Registries};

pub(super) fn read(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    let pins = NpmPins::new(registries);
    if text.lines().any(|line| line.trim_end() == "__metadata:") {
        read_berry(text, pins)
    } else {
        read_classic(text, pins)
    }
}

/// A package of Yarn 1: a line of the specifiers that it satisfies, then indented fields.
struct ClassicEntry<'a> {
    line: usize,
    specifier: &'a str,
    version: Option<&'a str>,
    resolved: Option<&'a str>,
}

fn read_classic(text: &str, mut pins: NpmPins<'_, '_>) -> Result<Pins, String> {
    let mut entry: Option<ClassicEntry<'_>> = None;
    for (number, line) in (1..).zip(text.lines().map(str::trim_end)) {
        let content = line.trim_start();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let indent = &line[..line.len() - content.len()];
        match (indent, content.strip_suffix(':'), &mut entry) {
            ("", Some(specifiers), _) => {
                let specifier = specifiers.split(", ").next().unwrap_or("").trim_matches('"');
                let next = ClassicEntry { line: number, specifier, version: None, resolved: None };
                if let Some(finished) = entry.replace(next) {
                    finished.add_to(&mut pins)?;
                }
            }
            ("  ", _, Some(entry)) => match content.split_once(' ') {
                Some(("version", value)) => entry.version = Some(value.trim_matches([' ', '"'])),
                Some(("resolved", value)) => entry.resolved = Some(value.trim_matches([' ', '"'])),
                _ => {}
            },
            ("    ", _, Some(_)) => {}
            _ => return Err(format!("line {number}: it is neither a package nor a field of one")),
        }
    }
    match entry {
        Some(last) => last.add_to(&mut pins)?,
        None if text.contains("yarn lockfile v1") => {}
        None => return Err("it has no packages, and no `yarn lockfile v1` comment".to_owned()),
    }
    Ok(pins.finish_by_sources())
}

impl ClassicEntry<'_> {
    fn add_to(self, pins: &mut NpmPins<'_, '_>) -> Result<(), String> {
        let version = self
            .version
            .ok_or_else(|| format!("line {}: the package has no version", self.line))?;
        let (name, range) = split_specifier(self.specifier);
        let name = range.strip_prefix("npm:").map_or(name, |alias| split_specifier(alias).0);
        match self.resolved {
            Some(url) => pins.add(name, version, Some(url)),
            // Yarn records an address for everything that it fetched.
            None => pins.add_from(name, version, Origin::Local),
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct BerryEntry {
    version: String,
    /// `name@protocol:reference`, under the real name. Only `__metadata` has none.
    resolution: Option<String>,
}

fn read_berry(text: &str, mut pins: NpmPins<'_, '_>) -> Result<Pins, String> {
    let documents: Vec<Entries<BerryEntry>> = yaml_documents(text)?;
    let entries = documents.iter().flat_map(|entries| &entries.0);
    for (_, entry) in entries.filter(|(key, _)| key != "__metadata") {
        let resolution = entry.resolution.as_deref().ok_or("a package has no `resolution`")?;
        let (name, reference) = split_specifier(resolution);
        match reference.split(':').next() {
            Some("npm") => pins.add(name, &entry.version, archive_url(reference).as_deref()),
            // What is patched has an entry of its own.
            Some("patch") => {}
            Some("workspace" | "file" | "link" | "portal" | "exec") => {
                pins.add_from(name, &entry.version, Origin::Local);
            }
            _ => pins.add_from(name, &entry.version, Origin::Elsewhere),
        }
    }
    Ok(pins.finish_by_registries())
}

/// The address in `npm:1.0.0::__archiveUrl=...`, which Yarn adds where a registry's tarball is not in the usual place.
fn archive_url(reference: &str) -> Option<String> {
    let (_, parameters) = reference.split_once("::")?;
    let mut parameters = url::form_urlencoded::parse(parameters.as_bytes());
    parameters.find(|(name, _)| name == "__archiveUrl").map(|(_, url)| url.into_owned())
}
