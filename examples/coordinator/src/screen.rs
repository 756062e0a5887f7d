//! The way in for free text: size limits, then redaction, before anything is stored.

use std::collections::BTreeSet;

use fumehood::frame::Attribution;
use fumehood::redact::Redactor;

use crate::error::{Error, Result};
use crate::report::Report;

#[derive(Clone, Copy)]
pub enum Field {
    Subject,
    Body,
    Artifact,
    Summary,
    Authority,
    Reason,
}

/// Screens the text of one request, and remembers what it took out.
pub struct Screen {
    redactor: Redactor,
    removed: BTreeSet<String>,
}

impl Screen {
    /// The switch is a variable, not an option, so that the installed allow rules do not cover it.
    pub fn new() -> Result<Self> {
        let setting = std::env::var_os("COORDINATOR_REDACT").unwrap_or_default();
        let redactor = match setting.to_ascii_lowercase().to_str() {
            Some("" | "on") => Redactor::new(),
            Some("off") => Redactor::empty(),
            _ => return Err(Error::Usage("COORDINATOR_REDACT must be `on` or `off`".into())),
        };
        Ok(Self { redactor, removed: BTreeSet::new() })
    }

    pub fn pass(&mut self, field: Field, text: &str) -> Result<String> {
        let (name, most) = match field {
            Field::Subject => ("subject", 200),
            Field::Body => ("body", 4000),
            Field::Artifact => ("artifact reference", Attribution::MAX_CHARS),
            Field::Summary => ("summary", 1000),
            Field::Authority => ("authority", 200),
            Field::Reason => ("reason", 1000),
        };
        let length = text.chars().count();
        if length > most {
            return Err(Error::Data(format!(
                "the {name} has {length} characters; the limit is {most}"
            )));
        }
        if text.trim().is_empty() {
            return Err(Error::Data(format!("the {name} is empty")));
        }
        self.removed.extend(self.redactor.find(text).iter().map(|found| found.name().to_owned()));
        Ok(self.redactor.redact(text).into_owned())
    }

    /// Tells the sender which kinds of secret its peers will not see.
    pub fn tell(self, mut report: Report) -> Report {
        let removed = Vec::from_iter(self.removed);
        if !removed.is_empty() {
            report.line(&format!("Redacted before storing: {}.", removed.join(", ")));
        }
        report.json["redacted"] = removed.into();
        report
    }
}
