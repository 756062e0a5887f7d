//! The parts of `review-bot` that decide and do no I/O: what it reads from a pull request and from an
//! agent, and the review that it makes of them.
//!
//! ```
//! use fumehood::publish::Cleaner;
//! use review_bot::diff::{Diff, Patch};
//! use review_bot::findings;
//!
//! let diff = Diff::from([("a.py".into(), Patch::parse("@@ -0,0 +1 @@\n+eval(x)")?)]);
//! let answer = br#"{"summary": "Ask @ada.", "findings": [{"path": "./a.py", "line": 1,
//!     "severity": "high", "category": "security", "title": "Runs input", "body": ""}]}"#;
//! let report = findings::parse(answer, &diff, &Cleaner::default())?;
//! assert_eq!(report.summary, "Ask `@ada`.");
//! assert!(report.findings[0].is_inline);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

pub mod config;
pub mod diff;
pub mod draft;
pub mod findings;
pub mod selection;
pub mod terminal;
