//! Bundler's `Gemfile.lock`: a section for each source, with its addresses and then its gems.

use crate::scope::origin::{Origin, Pins, Registries};

/// The section that is being read.
#[derive(Clone, Copy)]
enum Section {
    /// A gem server, and the least public of its addresses so far.
    Server(Option<Origin>),
    OtherSource(Origin),
    /// Platforms, checksums and the like.
    NoSource,
}

pub(super) fn read(text: &str, registries: &mut Registries<'_>) -> Result<Pins, String> {
    let mut pins = Pins::default();
    let (mut section, mut is_lockfile) = (Section::NoSource, false);
    for (number, line) in (1..).zip(text.lines().map(str::trim_end)) {
        let content = line.trim_start();
        let indent = &line[..line.len() - content.len()];
        let origin = match (indent, section) {
            _ if content.is_empty() => continue,
            ("", _) => {
                section = Section::named(content)
                    .ok_or_else(|| format!("line {number}: it is not the name of a section"))?;
                is_lockfile |= matches!(content, "GEM" | "DEPENDENCIES");
                continue;
            }
            // A gem's own dependencies are ranges, and each has a line of its own.
            (_, Section::NoSource) | ("      ", _) | ("  ", Section::OtherSource(_)) => continue,
            ("  ", Section::Server(origin)) => {
                // Old releases list several servers in one section, and a gem may be from any of them.
                let remote =
                    content.strip_prefix("remote:").map(|url| registries.origin(url.trim()));
                section = Section::Server(origin.max(remote));
                continue;
            }
            ("    ", Section::Server(origin)) => origin.unwrap_or(Origin::Local),
            ("    ", Section::OtherSource(origin)) => origin,
            _ => return Err(format!("line {number}: it is not indented by 2, 4 or 6 spaces")),
        };
        let (name, version) = content
            .strip_suffix(')')
            .and_then(|gem| gem.split_once(" ("))
            .ok_or_else(|| format!("line {number}: a gem must be written as `name (version)`"))?;
        // A platform follows the version: `1.13.0-x86_64-linux`.
        pins.add(name, version.split('-').next().unwrap_or(version), origin);
    }
    if is_lockfile { Ok(pins) } else { Err("it has no GEM or DEPENDENCIES section".to_owned()) }
}

impl Section {
    fn named(heading: &str) -> Option<Self> {
        Some(match heading {
            "GEM" => Self::Server(None),
            "PATH" => Self::OtherSource(Origin::Local),
            "GIT" | "PLUGIN SOURCE" => Self::OtherSource(Origin::Elsewhere),
            _ if heading.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b' ') => {
                Self::NoSource
            }
            _ => return None,
        })
    }
}
