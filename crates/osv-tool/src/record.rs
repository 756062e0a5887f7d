//! The parts of the OSV schema that are read. Everything here is untrusted.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::package::PackageKey;
use crate::{Ecosystem, Id};

#[derive(Debug, Deserialize)]
pub(crate) struct Record {
    pub id: Id,
    pub modified: String,
    pub published: Option<String>,
    pub withdrawn: Option<String>,
    pub summary: Option<String>,
    pub details: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    aliases: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub severity: Vec<Score>,
    #[serde(default, deserialize_with = "or_empty")]
    pub affected: Vec<Entry>,
    #[serde(default, deserialize_with = "or_empty")]
    pub references: Vec<Reference>,
    #[serde(default, deserialize_with = "or_empty")]
    pub database_specific: DatabaseSpecific,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Entry {
    pub package: Option<Named>,
    #[serde(default, deserialize_with = "or_empty")]
    pub ranges: Vec<Range>,
    #[serde(default, deserialize_with = "or_empty")]
    pub versions: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub severity: Vec<Score>,
    #[serde(default, deserialize_with = "or_empty")]
    pub database_specific: DatabaseSpecific,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Named {
    pub ecosystem: String,
    pub name: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Range {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub events: Vec<Event>,
}

/// The schema allows one field an event, but published records sometimes hold two.
#[derive(Debug, Deserialize)]
pub(crate) struct Event {
    pub introduced: Option<String>,
    pub fixed: Option<String>,
    pub last_affected: Option<String>,
    pub limit: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Score {
    #[serde(default)]
    pub score: String,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Reference {
    #[serde(default)]
    pub url: String,
}

/// Each database gives these fields the type it likes.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct DatabaseSpecific {
    #[serde(default)]
    pub severity: Value,
    #[serde(default)]
    pub informational: Value,
}

impl Record {
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let mut record: Self = serde_json::from_slice(json)?;
        // Some encoders write a time that is not set as an empty string.
        record.withdrawn = record.withdrawn.filter(|time| !time.trim().is_empty());
        Ok(record)
    }

    /// Aliases that are not ids could not be fetched, so they are left out.
    pub fn aliases(&self) -> impl Iterator<Item = Id> {
        self.aliases.iter().filter_map(|alias| alias.parse().ok())
    }

    pub fn entries_for(&self, package: &PackageKey) -> impl Iterator<Item = &Entry> {
        self.affected.iter().filter(move |entry| {
            entry
                .package()
                .is_some_and(|(ecosystem, name)| PackageKey::new(ecosystem, name) == *package)
        })
    }

    /// Orders copies of one record. Without its `Z`, a time sorts below the same time with a fraction.
    pub fn revision(&self) -> &str {
        self.modified.trim_end_matches('Z')
    }
}

impl Entry {
    pub fn package(&self) -> Option<(Ecosystem, &str)> {
        let named = self.package.as_ref()?;
        Some((Ecosystem::named(&named.ecosystem)?, &named.name))
    }
}

/// Go's encoder writes an empty list as `null`.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
