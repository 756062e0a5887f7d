//! A review as it will be posted.

use std::cmp::Reverse;

use fumehood::publish::{self, Cleaner};
use serde::{Deserialize, Serialize};

use crate::findings::{Finding, Report};

/// GitHub takes 65,536 characters. The rest is room for a marker.
const MAX_BODY_CHARS: usize = 65_000;
/// These three leave room for a summary and notes. They count bytes, which are no fewer than characters.
const HEADING_BYTES: usize = 25_000;
const FINDING_BYTES: usize = 45_000;
const SKIPPED_BYTES: usize = 10_000;

/// Text that is safe to post, in the two forms that may be needed. Both name the same findings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Draft {
    /// The summary, and the findings that are not comments.
    pub body: String,
    /// The inline comments.
    pub comments: Vec<Comment>,
    /// The summary and all findings, for when GitHub refuses the comments.
    pub body_alone: String,
    /// Most severe first.
    pub findings: Vec<Finding>,
}

/// A comment on lines of the new file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comment {
    /// The file.
    pub path: String,
    /// The last line.
    pub line: u32,
    /// The first line, if there are several.
    pub start_line: Option<u32>,
    /// Markdown.
    pub body: String,
}

impl Draft {
    /// Lays out a report. `notes` are the bot's own sentences, and `skipped` the files not reviewed.
    pub fn new(
        report: Report,
        max_comments: usize,
        mut notes: Vec<String>,
        skipped: &[(String, &str)],
        cleaner: &Cleaner,
    ) -> Result<Self, publish::Error> {
        let Report { summary, mut findings, discarded } = report;
        findings.sort_by_key(|finding| Reverse(finding.severity));
        let headings = findings.iter().map(|finding| placed_heading(finding, cleaner));
        let unlisted = findings.split_off(fitting(headings, HEADING_BYTES).len()).len();
        if unlisted > 0 {
            notes.push(format!("Findings left out for lack of room: {unlisted}."));
        }
        if discarded > 0 {
            notes.push(format!("Findings discarded as malformed: {discarded}."));
        }
        notes.extend(not_reviewed(skipped, cleaner));

        let (mut comments, mut others) = (Vec::new(), Vec::new());
        for finding in &findings {
            match finding.line.filter(|_| finding.is_inline && comments.len() < max_comments) {
                Some(line) => comments.push(comment(finding, line, cleaner)?),
                None => others.push(finding),
            }
        }
        // The notes come first, so that no text of the agent's can push them out or swallow them.
        let body = |findings: Vec<&Finding>| {
            let parts = ["## Automated review".into(), notes.join("\n\n"), summary.clone()];
            let parts = parts.into_iter().chain(listed(&findings, cleaner));
            let parts: Vec<_> = parts.filter(|part| !part.trim().is_empty()).collect();
            cleaner.markdown(&parts.join("\n\n"), MAX_BODY_CHARS)
        };
        let (body, body_alone) = (body(others)?, body(findings.iter().collect())?);
        Ok(Self { body, comments, body_alone, findings })
    }

    /// Says that there is no review, and why.
    pub fn notice(reason: &str, cleaner: &Cleaner) -> Result<Self, publish::Error> {
        let note = format!("**This commit was not reviewed:** {}", cleaner.plain(reason, 1000));
        Self::new(Report::default(), 0, vec![note], &[], cleaner)
    }
}

fn comment(finding: &Finding, line: u32, cleaner: &Cleaner) -> Result<Comment, publish::Error> {
    let text = format!("{}: {}\n\n{}", label(finding), finding.title, finding.body);
    let text = cleaner.markdown(text.trim_end(), MAX_BODY_CHARS / 2)?;
    let body = match &finding.suggestion {
        Some(fence) => format!("{text}\n\n{fence}"),
        None => text,
    };
    Ok(Comment { path: finding.path.clone(), line, start_line: finding.start_line, body })
}

fn label(finding: &Finding) -> String {
    format!("**{:?}, {}**", finding.severity, finding.category.name())
}

fn placed_heading(finding: &Finding, cleaner: &Cleaner) -> String {
    let lines = match (finding.start_line, finding.line) {
        (Some(first), Some(last)) => format!(", lines {first} to {last}"),
        (_, Some(line)) => format!(", line {line}"),
        _ => String::new(),
    };
    format!("{} in {}{lines}: {}", label(finding), cleaner.path(&finding.path), finding.title)
}

/// Every heading, and as many bodies as there is room for.
fn listed(findings: &[&Finding], cleaner: &Cleaner) -> Vec<String> {
    let headings: Vec<_> = findings.iter().map(|it| placed_heading(it, cleaner)).collect();
    let room = FINDING_BYTES.saturating_sub(headings.iter().map(String::len).sum());
    let mut bodies = fitting(findings.iter().map(|it| it.body.clone()), room).into_iter();
    headings.into_iter().flat_map(|heading| [heading, bodies.next().unwrap_or_default()]).collect()
}

fn not_reviewed(skipped: &[(String, &str)], cleaner: &Cleaner) -> Option<String> {
    let lines = skipped.iter().map(|(path, why)| format!("- {} ({why})", cleaner.path(path)));
    let mut lines = fitting(lines, SKIPPED_BYTES);
    if lines.len() < skipped.len() {
        lines.push(format!("- and {} more", skipped.len() - lines.len()));
    }
    // The rule ends the list, which an indented summary would otherwise continue.
    (!lines.is_empty()).then(|| format!("Not reviewed:\n\n{}\n\n---", lines.join("\n")))
}

fn fitting(texts: impl Iterator<Item = String>, mut room: usize) -> Vec<String> {
    let take = |text: String| {
        room = room.checked_sub(text.len() + 2)?;
        Some(text)
    };
    texts.map_while(take).collect()
}
