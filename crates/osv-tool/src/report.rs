//! The answer to a query.

use std::fmt;

use serde::Serialize;
use serde::ser::SerializeStruct;

use crate::{Ecosystem, Gap, Id};

/// What is known about one version of one package.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The package's ecosystem.
    pub ecosystem: Ecosystem,
    /// The name that was looked up.
    pub name: String,
    /// The version that was looked up.
    pub version: String,
    /// Whether a lockfile or an advisory shows that the package exists. OSV gives the same empty answer for a
    /// misspelt name as for a package with no advisories.
    pub name_confirmed: bool,
    /// For a Go package, the modules that the answer comes from: the locked one that holds it or, with no scope, each
    /// one above it that has findings.
    pub modules: Vec<String>,
    /// One for each flaw, gravest first; notices and then withdrawn records come last.
    pub findings: Vec<Finding>,
    /// Why there may be more findings than these.
    pub gaps: Vec<Gap>,
}

/// A report in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::exhaustive_enums, reason = "callers should handle each of the three by name")]
pub enum Status {
    /// The source was read to the end, and no advisory in force holds this version.
    Clean,
    /// An advisory in force, or a notice, holds this version.
    Affected,
    /// Nothing was found, but the search was not whole. Do not treat this as clean.
    Incomplete,
}

/// One flaw, merged from all the records that are aliases of each other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The id of the record that the summary comes from.
    pub id: Id,
    /// The flaw's other ids.
    pub aliases: Vec<Id>,
    /// One line of untrusted text, without hidden characters. Empty if the record could not be fetched.
    pub summary: String,
    /// The gravest rating that any of the records gives.
    pub severity: Option<Severity>,
    /// A CVSS vector.
    pub cvss: Option<String>,
    /// Later versions that fix it, lowest first.
    pub fixed: Vec<String>,
    /// Set when the records are informational.
    pub notice: Option<Notice>,
    /// The records were retracted, so this finding does not make the version affected.
    pub withdrawn: bool,
}

/// A database's own rating of a flaw or, where it gives none, that of its CVSS score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Low.
    Low,
    /// Moderate, or medium.
    Moderate,
    /// High.
    High,
    /// Critical.
    Critical,
}

/// The kind of an informational record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Notice {
    /// The package is no longer maintained.
    Unmaintained,
    /// Safe code can cause undefined behaviour through the package.
    Unsound,
    /// Any other notice.
    Other,
}

impl Report {
    /// Affected if any finding is in force; otherwise incomplete if there is any gap; otherwise clean.
    pub fn status(&self) -> Status {
        if self.findings.iter().any(|finding| !finding.withdrawn) {
            Status::Affected
        } else if self.gaps.is_empty() {
            Status::Clean
        } else {
            Status::Incomplete
        }
    }
}

impl Serialize for Report {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Explained<'a> {
            #[serde(flatten)]
            gap: &'a Gap,
            message: String,
        }
        let gaps: Vec<_> =
            self.gaps.iter().map(|gap| Explained { gap, message: gap.to_string() }).collect();
        let mut report =
            serializer.serialize_struct("Report", 7 + usize::from(!self.modules.is_empty()))?;
        report.serialize_field("status", &self.status())?;
        report.serialize_field("ecosystem", &self.ecosystem)?;
        report.serialize_field("name", &self.name)?;
        report.serialize_field("version", &self.version)?;
        report.serialize_field("name_confirmed", &self.name_confirmed)?;
        if !self.modules.is_empty() {
            report.serialize_field("modules", &self.modules)?;
        }
        report.serialize_field("findings", &self.findings)?;
        report.serialize_field("gaps", &gaps)?;
        report.end()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Clean => "clean",
            Self::Affected => "affected",
            Self::Incomplete => "incomplete",
        })
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Low => "low",
            Self::Moderate => "moderate",
            Self::High => "high",
            Self::Critical => "critical",
        })
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unmaintained => "notice: unmaintained",
            Self::Unsound => "notice: unsound",
            Self::Other => "notice",
        })
    }
}
