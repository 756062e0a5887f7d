//! The caller's own patterns.

use fumehood_redact::{Kind, Pattern, Redactor};

use crate::check::{assert_leaves, assert_masks, redacted};

fn matching(regex: &str) -> Redactor {
    Redactor::empty().with_pattern(Pattern::new("K", regex).unwrap())
}

#[test]
fn pattern_is_masked_with_its_boundaries_and_anchors() {
    let redactor = matching(r"(?i)\bacme_\d{4,}\b");
    assert_masks(&redactor, "ACME_123456");
    assert_leaves(&redactor, "xacme_1234 acme_123 acme_1234x");
    assert_eq!(redactor.find("acme_1234")[0].kind(), Kind::Pattern);
    let out = redacted(&matching("^pin=.+$"), "a pin=1\r\npin=é2\r\nb");
    assert_eq!(out, "a pin=1\r\n[REDACTED:K]\r\nb");
    assert_masks(&matching("clé-."), "clé-é");
}

#[test]
fn pattern_holds_back_only_its_possible_start() {
    let (mut stream, mut out) = (matching(r"acme_\d{4}").stream(), Vec::new());
    stream.push(b"one acme_x two acme_1", &mut out);
    assert_eq!(out, b"one acme_x two ");
}

#[test]
fn pattern_that_fails_late_is_not_retried_from_every_byte() {
    // Quadratic work here would take minutes.
    let text = format!("{} ", "ab".repeat(20_000)).repeat(3);
    assert_eq!(matching(r"\w+@corp").redact(&text), text);
}

#[test]
fn pattern_that_stays_undecided_fails_closed() {
    let out = matching(r"key=\w+;").redact(&format!("key={};", "z".repeat(50_000))).into_owned();
    assert!(out.starts_with("[REDACTED:K]") && out.len() < 1000);
}

#[test]
fn bad_pattern_is_refused_with_the_cause_and_without_its_text() {
    for (regex, cause) in [
        ("hunter2(", "unclosed group"),
        ("(hunter2)?", "it matches empty text"),
        (r"hunter2\p{Greek}", "Unicode not allowed here"),
        ("hunter2(a{1000}){1000}", "exceeded"),
    ] {
        let message = Pattern::new("mine", regex).unwrap_err().to_string();
        assert!(message.starts_with("the pattern mine cannot be used: "), "{message}");
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}
