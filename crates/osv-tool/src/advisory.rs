//! One record, with its text cleaned and bounded.

use serde::Serialize;

use crate::record::{Entry, Event, Record};
use crate::text::{line, paragraphs};
use crate::{Id, Notice, Severity};

const MAX_SUMMARY_CHARS: usize = 200;
const MAX_DETAILS_CHARS: usize = 32_000;
const MAX_FIELD_CHARS: usize = 256;
const MAX_URL_CHARS: usize = 2_048;

/// One advisory.
///
/// # Security
///
/// Its text has no hidden or control characters, but strangers wrote it: frame it before a model reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Advisory {
    /// The record's own id.
    pub id: Id,
    /// Other ids of the same flaw.
    pub aliases: Vec<Id>,
    /// One line; the start of the details if the record has no summary.
    pub summary: String,
    /// The description, in Markdown, cut at 32,000 characters.
    pub details: String,
    /// The database's own rating, or else that of its CVSS score.
    pub severity: Option<Severity>,
    /// A CVSS vector.
    pub cvss: Option<String>,
    /// Set when the record is informational.
    pub notice: Option<Notice>,
    /// When it was published.
    pub published: Option<String>,
    /// When it last changed.
    pub modified: String,
    /// When it was retracted, if it was.
    pub withdrawn: Option<String>,
    /// The packages that it names.
    pub affected: Vec<AffectedPackage>,
    /// Links. None is fetched.
    pub references: Vec<String>,
}

/// A package that an [`Advisory`] names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AffectedPackage {
    /// As the record spells it, which need not be an [`Ecosystem`](crate::Ecosystem).
    pub ecosystem: String,
    /// The package's name.
    pub name: String,
    /// Affected intervals for people to read, such as `>=1.0.0 <1.6.1`.
    pub ranges: Vec<String>,
    /// Affected versions that the record lists one by one.
    pub versions: Vec<String>,
    /// Versions that fix it.
    pub fixed: Vec<String>,
}

/// What a list of findings shows of a record.
#[derive(Debug, Default)]
pub(crate) struct Headline {
    pub summary: String,
    pub severity: Option<Severity>,
    pub cvss: Option<String>,
    pub notice: Option<Notice>,
}

impl Advisory {
    pub(crate) fn new(record: &Record) -> Self {
        let entries: Vec<_> = record.affected.iter().collect();
        let Headline { summary, severity, cvss, notice } = Headline::new(record, &entries);
        Self {
            id: record.id.clone(),
            aliases: record.aliases().collect(),
            summary,
            details: paragraphs(record.details.as_deref().unwrap_or_default(), MAX_DETAILS_CHARS),
            severity,
            cvss,
            notice,
            published: record.published.as_deref().map(field),
            modified: field(&record.modified),
            withdrawn: record.withdrawn.as_deref().map(field),
            affected: entries.into_iter().filter_map(AffectedPackage::new).collect(),
            references: record
                .references
                .iter()
                .map(|link| line(&link.url, MAX_URL_CHARS))
                .collect(),
        }
    }
}

impl AffectedPackage {
    fn new(entry: &Entry) -> Option<Self> {
        let package = entry.package.as_ref()?;
        let ranges = || entry.ranges.iter().filter(|range| range.kind != "GIT");
        let events = ranges().flat_map(|range| &range.events);
        Some(Self {
            ecosystem: field(&package.ecosystem),
            name: field(&package.name),
            ranges: ranges().flat_map(|range| intervals(&range.events)).collect(),
            versions: entry.versions.iter().map(|version| field(version)).collect(),
            fixed: events.filter_map(|event| event.fixed.as_deref()).map(field).collect(),
        })
    }
}

impl Headline {
    pub fn new(record: &Record, entries: &[&Entry]) -> Self {
        let summary = record.summary.as_deref().filter(|summary| !summary.trim().is_empty());
        let specifics = entries.iter().map(|entry| &entry.database_specific);
        let ratings = specifics.clone().chain([&record.database_specific]);
        let rated = ratings.filter_map(|specific| severity(specific.severity.as_str()?)).max();
        let scores = entries.iter().flat_map(|entry| &entry.severity).chain(&record.severity);
        let mut vectors = scores.map(|score| &score.score).filter(|score| score.contains("AV:"));
        // One ordinary entry makes the record a vulnerability.
        let notices: Option<Vec<&str>> =
            specifics.map(|specific| specific.informational.as_str()).collect();
        Self {
            summary: line(
                summary.or(record.details.as_deref()).unwrap_or_default(),
                MAX_SUMMARY_CHARS,
            ),
            severity: rated.or_else(|| vectors.clone().filter_map(|it| cvss_severity(it)).max()),
            cvss: vectors.next().map(|vector| field(vector)),
            notice: notices.unwrap_or_default().first().map(|kind| match *kind {
                "unmaintained" => Notice::Unmaintained,
                "unsound" => Notice::Unsound,
                _ => Notice::Other,
            }),
        }
    }
}

fn severity(rating: &str) -> Option<Severity> {
    match rating.to_ascii_lowercase().as_str() {
        "low" => Some(Severity::Low),
        "moderate" | "medium" => Some(Severity::Moderate),
        "high" => Some(Severity::High),
        "critical" => Some(Severity::Critical),
        _ => None,
    }
}

/// `None` for a vector that is malformed or scores 0.
fn cvss_severity(vector: &str) -> Option<Severity> {
    severity(vector.trim().parse::<cvss::Cvss>().ok()?.severity().as_str())
}

/// The events as they were written, each `introduced` starting an interval.
fn intervals(events: &[Event]) -> Vec<String> {
    let mut intervals: Vec<String> = Vec::new();
    for event in events {
        intervals.extend(event.introduced.as_deref().map(|start| format!(">={}", field(start))));
        for (sign, end) in [("<", &event.fixed), ("<=", &event.last_affected), ("<", &event.limit)]
        {
            let Some(end) = end.as_deref().filter(|end| *end != "*") else { continue };
            let bound = format!("{sign}{}", field(end));
            match intervals.last_mut() {
                Some(open) => *open += &format!(" {bound}"),
                None => intervals.push(bound),
            }
        }
    }
    intervals
}

fn field(text: &str) -> String {
    line(text, MAX_FIELD_CHARS)
}
