//! Checks the size of free text and redacts it, before anything is stored.

use std::collections::BTreeSet;

use fumehood::frame::Attribution;
use fumehood::redact::Redactor;
use sha2::{Digest, Sha256};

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
    /// The switch is a variable, not an option, so that the installed allow rules do not match it.
    pub fn new() -> Result<Self> {
        let setting = std::env::var_os("COORDINATOR_REDACT").unwrap_or_default();
        let redactor = match setting.to_ascii_lowercase().to_str() {
            Some("" | "on") => Redactor::new(),
            Some("off") => Redactor::empty(),
            _ => return Err(Error::Usage("COORDINATOR_REDACT must be `on` or `off`".into())),
        };
        Ok(Self { redactor, removed: BTreeSet::new() })
    }

    pub fn check_and_redact(&mut self, field: Field, text: &str) -> Result<String> {
        let (name, max_chars) = match field {
            Field::Subject => ("subject", 200),
            Field::Body => ("body", 4000),
            Field::Artifact => ("artifact reference", Attribution::MAX_CHARS),
            Field::Summary => ("summary", 1000),
            Field::Authority => ("authority", 200),
            Field::Reason => ("reason", 1000),
        };
        let length = text.chars().count();
        if length > max_chars {
            return Err(Error::Data(format!(
                "the {name} has {length} characters; the limit is {max_chars}"
            )));
        }
        if text.trim().is_empty() {
            return Err(Error::Data(format!("the {name} is empty")));
        }
        self.removed.extend(self.redactor.find(text).iter().map(|found| found.name().to_owned()));
        Ok(self.redactor.redact(text).into_owned())
    }

    /// Remembers what [`without_tokens`] takes out of a resource.
    pub fn note_resource(&mut self, resource: &str) {
        let redactor = Redactor::new();
        let found = resource.split('/').flat_map(|name| redactor.find(name));
        self.removed.extend(found.map(|found| found.name().to_owned()));
    }

    /// Tells the sender which kinds of secret its peers will not see.
    pub fn report_redactions(self, mut report: Report) -> Report {
        let removed = Vec::from_iter(self.removed);
        if !removed.is_empty() {
            report.line(&format!("Redacted before storing: {}.", removed.join(", ")));
        }
        report.json["redacted"] = removed.into();
        report
    }
}

/// Redacts a path name by name, and adds a short hash to each that changed, so that paths still
/// equal and contain each other just as the real ones do. No switch turns it off: a participant who
/// spelled paths differently would miss others' claims.
pub fn without_tokens(path: &str) -> String {
    let redactor = Redactor::new();
    let names = path.split('/').map(|name| match redactor.redact(name) {
        same if same == name => name.to_owned(),
        redacted => {
            let hash = Sha256::digest(name);
            format!("{redacted}#{:08x}", u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
        }
    });
    names.collect::<Vec<_>>().join("/")
}
