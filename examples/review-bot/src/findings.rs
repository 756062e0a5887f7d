//! The agent's answer: checked against the diff, redacted and sanitized.

use fumehood::contain::RelPath;
use fumehood::publish::Cleaner;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::diff::Diff;

/// The most findings that are read from one answer.
pub const MAX_FINDINGS: usize = 200;
/// The most characters in a title.
pub const MAX_TITLE_CHARS: usize = 200;
/// The most characters in a summary, a body or a suggestion's code.
pub const MAX_TEXT_CHARS: usize = 4000;
/// The most bytes in an answer.
pub const MAX_ANSWER_BYTES: usize = 8 << 20;
const MAX_PATH_BYTES: usize = 1024;

/// What is left of an answer. Its text is Markdown that is safe to post.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The agent's view of the whole change.
    pub summary: String,
    /// In the agent's order.
    pub findings: Vec<Finding>,
    /// How many were malformed, named no path within the repository, or came after [`MAX_FINDINGS`].
    pub discarded: usize,
}

/// One remark on a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Normalised and relative. It may be outside the diff, for a file that the change breaks.
    pub path: String,
    /// The last line that it is about, in the new file.
    pub line: Option<u32>,
    /// The first, if that is an earlier one.
    pub start_line: Option<u32>,
    /// Whether GitHub takes a comment on those lines.
    pub is_inline: bool,
    /// How much it matters.
    pub severity: Severity,
    /// What kind of flaw it is.
    pub category: Category,
    /// One line.
    pub title: String,
    /// The explanation.
    pub body: String,
    /// A `suggestion` fence that replaces the lines. Only an inline finding has one.
    pub suggestion: Option<String>,
}

/// From least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

/// A kind of flaw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Category {
    Security,
    Bug,
    Regression,
    Performance,
    Other,
}

/// An answer that is no review. The message quotes none of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the agent's answer {0}")]
pub struct AnswerError(&'static str);

#[derive(Deserialize)]
struct Claimed {
    path: String,
    line: Option<u32>,
    start_line: Option<u32>,
    severity: Severity,
    category: Category,
    title: String,
    body: String,
    suggestion: Option<String>,
}

/// Reads an answer of the form that [`schema`] gives. Text that is too long is cut. A bad finding
/// is counted and skipped; the others are kept.
pub fn parse(json: &[u8], diff: &Diff, cleaner: &Cleaner) -> Result<Report, AnswerError> {
    if json.len() > MAX_ANSWER_BYTES {
        return Err(AnswerError("is over 8 MiB"));
    }
    let answer: Value = serde_json::from_slice(json).map_err(|_| AnswerError("is not JSON"))?;
    let (Some(summary), Some(claims)) = (answer["summary"].as_str(), answer["findings"].as_array())
    else {
        return Err(AnswerError("lacks a `summary` or a list of `findings`"));
    };
    let summary = cleaner.markdown(summary, MAX_TEXT_CHARS);
    let summary = summary.map_err(|_| AnswerError("has a summary that cannot be made safe"))?;
    let check = |claim| Claimed::deserialize(claim).ok()?.check(diff, cleaner);
    let findings: Vec<_> = claims.iter().take(MAX_FINDINGS).filter_map(check).collect();
    Ok(Report { summary, discarded: claims.len() - findings.len(), findings })
}

/// The JSON Schema of an answer. OpenAI wants every property required, so the optional ones take `null`.
pub fn schema() -> Value {
    let object = |properties: Value| {
        let names: Vec<_> = properties.as_object().into_iter().flat_map(|it| it.keys()).collect();
        json!({ "type": "object", "required": names, "properties": properties, "additionalProperties": false })
    };
    let text = |about: &str| json!({ "type": "string", "description": about });
    let optional =
        |kind: &str, about: &str| json!({ "type": [kind, "null"], "description": about });
    let finding = object(json!({
        "path": text("A file, from the repository's root"),
        "line": optional("integer", "The last line, numbered as in the new file"),
        "start_line": optional("integer", "The first line of a range within one hunk"),
        "severity": { "type": "string", "enum": ["info", "low", "medium", "high", "critical"] },
        "category": { "type": "string", "enum": ["security", "bug", "regression", "performance", "other"] },
        "title": text("One line of at most 200 characters"),
        "body": text("Markdown, at most 4,000 characters"),
        "suggestion": optional("string", "Code that replaces exactly those lines, with no fence"),
    }));
    object(json!({
        "summary": text("Markdown, at most 4,000 characters"),
        "findings": { "type": "array", "items": finding, "description": "At most 200" },
    }))
}

impl Finding {
    /// 32 hexadecimal digits that stay the same when the line moves or is indented, or the title's
    /// case or punctuation changes. `line_text` is the text of [`line`](Self::line).
    pub fn fingerprint(&self, line_text: &str) -> String {
        let title = self.title.to_lowercase();
        let words = title.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
        let title = words.collect::<Vec<_>>().join(" ");
        let parts = [&self.path, self.category.name(), &title, line_text.trim()];
        let hash =
            parts.iter().fold(Sha256::new(), |hash, it| hash.chain_update(it).chain_update([0]));
        hex::encode(&hash.finalize()[..16])
    }
}

impl Category {
    /// As in an answer.
    pub fn name(self) -> &'static str {
        match self {
            Self::Security => "security",
            Self::Bug => "bug",
            Self::Regression => "regression",
            Self::Performance => "performance",
            Self::Other => "other",
        }
    }
}

impl Claimed {
    fn check(self, diff: &Diff, cleaner: &Cleaner) -> Option<Finding> {
        let path = RelPath::new(&self.path).ok().filter(|path| !path.is_root())?;
        let path = path.as_path().to_str()?;
        let patch = diff.get(path);
        // A path outside the diff is the agent's own text, and is stored as it is.
        if patch.is_none() && (path.len() > MAX_PATH_BYTES || !cleaner.is_clean_line(path)) {
            return None;
        }
        let line = self.line.filter(|line| *line > 0);
        let is_inline = (patch.zip(line))
            .is_some_and(|(patch, last)| patch.has_range(self.start_line.unwrap_or(last), last));
        // An empty suggestion would delete the lines, and models write one when they mean none.
        let fits = |code: &String| (1..=MAX_TEXT_CHARS).contains(&code.chars().count());
        let suggestion = self.suggestion.filter(|code| is_inline && fits(code));
        Some(Finding {
            path: path.to_owned(),
            line,
            start_line: self.start_line.filter(|first| (1..line.unwrap_or(0)).contains(first)),
            is_inline,
            severity: self.severity,
            category: self.category,
            title: cleaner.line(&self.title, MAX_TITLE_CHARS).filter(|it| !it.trim().is_empty())?,
            body: cleaner.markdown(&self.body, MAX_TEXT_CHARS).ok()?,
            suggestion: suggestion.and_then(|code| cleaner.suggestion(&code)),
        })
    }
}
