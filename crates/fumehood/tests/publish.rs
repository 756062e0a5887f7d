//! Redacting and sanitizing must not undo each other.
#![cfg(all(feature = "redact", feature = "markdown"))]

use fumehood::publish::{Error, Publishable, publishable};
use fumehood::redact::{Redactor, Secret};
use fumehood::sanitize::{Kind, MAX_MARKDOWN_BYTES, Sanitizer};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const HALVES: [&str; 2] = ["canary7Qx", "Zp4wombat"];

fn redactor() -> Redactor {
    Redactor::empty().with_secret(Secret::new("KEY", HALVES.concat()).unwrap())
}

fn publish(markdown: &str) -> Publishable {
    publishable(&redactor(), &Sanitizer::new(), markdown).unwrap()
}

#[test]
fn a_secret_put_together_by_sanitizing_is_redacted() {
    for glue in ["\u{1}", "\u{202E}", "&#8203;", "&shy;", "\x1b[31m", "\u{E0041}"] {
        let published = publish(&format!("It is {}.", HALVES.join(glue)));
        assert_eq!(published.as_str(), "It is [REDACTED:KEY].", "{glue:?}");
        assert_eq!(published.redacted().collect::<Vec<_>>(), ["KEY"]);
    }
}

#[test]
fn a_secret_with_a_hidden_character_in_code_is_redacted_and_not_spelled_out() {
    for glue in ["\u{1}", "\u{202E}", "\x1b[31m", "\u{E0041}", "\u{3164}"] {
        assert_eq!(
            publish(&format!("`{}`", HALVES.join(glue))).as_str(),
            "`[REDACTED:KEY]`",
            "{glue:?}"
        );
    }
}

#[test]
fn an_image_made_by_redacting_is_disarmed() {
    let published = publish(&format!("!{}(//host.example/x)", HALVES.concat()));
    assert_eq!(published.as_str(), "REDACTED:KEY (`//host.example/x`)");
    assert_eq!(published.found().collect::<Vec<_>>(), [Kind::Image]);
}

#[test]
fn a_marker_that_reads_as_a_definition_is_still_displayed() {
    assert_eq!(
        publish(&format!("{}: expired", HALVES.concat())).as_str(),
        "\\[REDACTED:KEY]: expired"
    );
}

#[test]
fn the_cap_does_not_leave_part_of_a_secret() {
    let capped = Sanitizer::new().max_chars(8);
    assert_eq!(
        publishable(&redactor(), &capped, &HALVES.join("&#8203;")).unwrap().as_str(),
        "[REDACT…"
    );
}

#[test]
fn markdown_over_the_limit_is_not_published() {
    let result = publishable(&redactor(), &Sanitizer::new(), &"a".repeat(MAX_MARKDOWN_BYTES + 1));
    assert!(matches!(result, Err(Error::TooLarge(_))));
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn neither_step_changes_what_is_published(
        pieces in prop::collection::vec(prop::sample::select(vec![
            HALVES[0], HALVES[1], "canary7QxZp4wombat", "&#8203;", "\u{1}", "!", "(//host.example)", ": x", "`", "\n", " ", "@", "[", "]",
        ]), 0..16),
        cap in 0..120_usize,
    ) {
        let (redactor, sanitizer) = (redactor(), Sanitizer::new().max_chars(cap));
        let published = publishable(&redactor, &sanitizer, &pieces.concat()).unwrap().into_string();
        prop_assert!(!redactor.is_match(&published) && published.chars().count() <= cap);
        prop_assert_eq!(sanitizer.markdown(&published).unwrap().into_string(), published);
    }
}

#[test]
fn a_secret_split_by_a_direction_mark_or_a_tag_is_redacted() {
    let redactor = Redactor::new().with_secret(Secret::new("DB", "red-fox!owl7Qx").unwrap());
    for markdown in ["שלום red-\u{200E}fox!owl7Qx", "שלום red-fox<u>!</u>owl7Qx"] {
        let safe = publishable(&redactor, &Sanitizer::new(), markdown).unwrap();
        assert_eq!(safe.as_str(), "שלום [REDACTED:DB]");
    }
}
