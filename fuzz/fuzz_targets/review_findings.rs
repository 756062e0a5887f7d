//! Whatever the agent answers, each finding has a relative path, an inline one names lines of one
//! hunk of the diff, and no text holds the secret or live markup.
#![no_main]
#![allow(dead_code, reason = "the bot uses the rest of its modules")]

// The bot's package would bring a database and a Docker client into this build.
#[path = "../../examples/review-bot/src/diff.rs"]
mod diff;
#[path = "../../examples/review-bot/src/findings.rs"]
mod findings;

use std::sync::LazyLock;

use fumehood::publish::Cleaner;
use fumehood::redact::{Redactor, Secret};
use fumehood::sanitize::Sanitizer;
use fumehood_fuzz::assert_inert;

const SECRET: &str = "canary-7f3a9c1e";

static CLEANER: LazyLock<Cleaner> = LazyLock::new(|| {
    let secrets = Redactor::empty().with_secret(Secret::new("K", SECRET).unwrap());
    Cleaner::new(&secrets, Sanitizer::new())
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let patch = diff::Patch::parse("@@ -1 +1,2 @@\n a\n+b\n@@ -4 +5,2 @@\n c\n+d").unwrap();
    let diff = diff::Diff::from([("a.py".into(), patch)]);
    let Ok(report) = findings::parse(data, &diff, &CLEANER) else { return };
    assert_postable(&report.summary);
    for finding in report.findings {
        assert!(finding.path == "a.py" || !finding.is_inline);
        assert!(!finding.path.starts_with('/') && !finding.path.contains(SECRET));
        let lines = (finding.start_line, finding.line);
        let in_a_hunk =
            matches!(lines, (None, Some(1 | 2 | 5 | 6)) | (Some(1), Some(2)) | (Some(5), Some(6)));
        assert!(in_a_hunk || !finding.is_inline);
        assert!(finding.is_inline || finding.suggestion.is_none());
        assert!(!finding.title.contains(['\r', '\n']));
        assert_postable(&format!("Title: {}", finding.title));
        assert_postable(&finding.body);
        finding.suggestion.iter().for_each(|fence| assert_postable(fence));
    }
});

fn assert_postable(markdown: &str) {
    assert!(!markdown.contains(SECRET), "{markdown:?}");
    assert_inert(markdown);
}
