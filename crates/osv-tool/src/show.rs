//! Reports and advisories as text for people.

use std::fmt::{self, Display, Formatter};

use crate::text::list;
use crate::{Advisory, AffectedPackage, Finding, Report, Status};

/// A verdict, a table of the findings, and a line for each gap.
impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.verdict())?;
        if !self.findings.is_empty() {
            writeln!(f)?;
            write_table(f, &self.findings)?;
        }
        self.gaps.iter().try_for_each(|gap| writeln!(f, "not checked: {gap}"))
    }
}

fn write_table(f: &mut Formatter<'_>, findings: &[Finding]) -> fmt::Result {
    let heading = ["ID", "SEVERITY", "FIXED IN", "SUMMARY"].map(String::from);
    let rows: Vec<_> = findings.iter().map(Finding::columns).collect();
    let width = |column: usize| rows.iter().chain([&heading]).map(|row| row[column].len()).max();
    let [id_width, rating_width, fixed_width] = [0, 1, 2].map(|column| width(column).unwrap_or(0));
    let line = |[id, rating, fixed, summary]: &[String; 4]| {
        format!("{id:id_width$}  {rating:rating_width$}  {fixed:fixed_width$}  {summary}")
    };
    writeln!(f, "{}", line(&heading))?;
    for (row, finding) in rows.iter().zip(findings) {
        writeln!(f, "{}", line(row).trim_end())?;
        if !finding.aliases.is_empty() {
            writeln!(f, "  also {}", list(&finding.aliases, 6))?;
        }
    }
    Ok(())
}

impl Report {
    /// One line, with no word in it that a record chose.
    pub(crate) fn verdict(&self) -> String {
        let in_force = self.findings.iter().filter(|finding| !finding.withdrawn);
        let notices = in_force.clone().filter(|finding| finding.notice.is_some()).count();
        let counts = [
            (in_force.count() - notices, "advisory", "advisories"),
            (notices, "notice", "notices"),
        ];
        let counted = counts
            .iter()
            .filter(|(n, ..)| *n > 0)
            .map(|(n, one, many)| format!("{n} {}", if *n == 1 { one } else { many }));
        let counted = counted.collect::<Vec<_>>().join(" and ");
        let claim = match self.status() {
            Status::Affected if self.gaps.is_empty() => format!("has {counted}"),
            Status::Affected => format!("has {counted}, and may have more"),
            Status::Incomplete => "could not be fully checked; do not treat it as clean".to_owned(),
            Status::Clean if self.name_confirmed => "has no known advisory".to_owned(),
            Status::Clean => "has no known advisory (nor would a misspelt name)".to_owned(),
        };
        let Self { ecosystem, name, version, .. } = self;
        let through = match self.modules.as_slice() {
            [] => String::new(),
            modules => format!(", as a package of the module {},", modules.join(" or ")),
        };
        format!("{}: {ecosystem} {name} {version}{through} {claim}", self.status())
    }
}

impl Finding {
    /// The id, the rating, the nearest fixes and the summary.
    pub(crate) fn columns(&self) -> [String; 4] {
        let rating = match (self.withdrawn, self.notice, self.severity) {
            (true, ..) => "withdrawn".to_owned(),
            (_, Some(notice), _) => notice.to_string(),
            (.., Some(severity)) => severity.to_string(),
            _ => "unrated".to_owned(),
        };
        let fixed =
            if self.fixed.is_empty() { "none known".to_owned() } else { list(&self.fixed, 3) };
        [self.id.to_string(), rating, fixed, self.summary.clone()]
    }
}

/// Labelled lines, then the details. Long lists are shortened.
impl Display for Advisory {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.id, self.summary)?;
        let labelled = [
            ("withdrawn", self.withdrawn.clone()),
            ("kind", self.notice.map(|notice| notice.to_string())),
            ("aliases", Some(list(&self.aliases, 12))),
            ("severity", self.severity.map(|severity| severity.to_string())),
            ("cvss", self.cvss.clone()),
            ("published", self.published.clone()),
            ("modified", Some(self.modified.clone())),
        ];
        for (label, value) in labelled {
            if let Some(value) = value.filter(|value| !value.is_empty()) {
                writeln!(f, "{label}: {value}")?;
            }
        }
        const MAX_PACKAGES: usize = 20;
        for package in self.affected.iter().take(MAX_PACKAGES) {
            writeln!(f, "affects: {package}")?;
        }
        if self.affected.len() > MAX_PACKAGES {
            writeln!(f, "affects: {} more", self.affected.len() - MAX_PACKAGES)?;
        }
        if !self.references.is_empty() {
            writeln!(f, "references: {}", list(&self.references, 5))?;
        }
        if self.details.is_empty() { Ok(()) } else { writeln!(f, "\n{}", self.details) }
    }
}

impl Display for AffectedPackage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let versions = if self.ranges.is_empty() { &self.versions } else { &self.ranges };
        write!(f, "{} {} {}", self.ecosystem, self.name, list(versions, 12))?;
        if self.fixed.is_empty() {
            Ok(())
        } else {
            write!(f, "; fixed in {}", list(&self.fixed, 12))
        }
    }
}
