//! Invariants, over texts spliced together from secrets, pieces of them and what can confuse a reader.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use fumehood_redact::{Pattern, Redactor, Secret};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::check::streamed;
use crate::context::CASES;
use crate::samples;

const VALUES: [&str; 5] = [
    "q7Zp2mXw9Lk4Rt8vBn3Hs6Jd",
    "aaaaaaab",
    "p@ss \"w/0\\rd\"&é%41",
    "line one\nline two",
    "whole-only-value",
];

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    let [in_part @ .., whole] = VALUES.map(|value| Secret::new("K", value).unwrap());
    let pattern = Pattern::new("acme", r"acme_[0-9]{4}").unwrap();
    Redactor::new().with_secrets(in_part).with_secret(whole.whole_only()).with_pattern(pattern)
});

static SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let tokens = samples::tokens(&mut Rng::with_seed(11)).into_iter().map(|token| token.text());
    let values = VALUES.repeat(8).into_iter().chain(["acme_1234"]).map(String::from);
    let spell = |plain: String| {
        let escaped = plain.escape_default().to_string();
        let encoded = STANDARD.encode(&plain);
        [
            samples::wrap(&encoded, 60, "\n"),
            encoded,
            samples::hex(plain.as_bytes()),
            escaped,
            plain.clone(),
            plain,
        ]
    };
    let spelled = tokens.filter(|token| token.len() < 150).chain(values).flat_map(spell);
    let contexts = CASES.iter().map(|case| case.replace('§', "Xk9fLw7Rz4pB2mQv8sT1"));
    spelled.chain(contexts.cycle().take(CASES.len() * 8)).collect()
});

const GLUE: &[&str] = &[
    " ", "\n", "\r\n", "\n  ", "\n12: ", "\\", "\\n", "\\\\", "\\u00", "%", "%2", "%41", "&",
    "&amp;", "&#", "\x1b", "\x1b[", "\x1b[0m", "\u{200b}", "é", "—", "=", ".", "-", "_", ":", "@",
    "/", "\"", "a", "0", "", "\0", "'", ",", "[", "]",
];

fn text() -> impl Strategy<Value = String> {
    let secret = || select(&**SECRETS);
    let cut = |text: &str, at: Index| text.floor_char_boundary(at.index(text.len() + 1));
    let piece = prop_oneof![
        4 => select(GLUE).prop_map(String::from),
        2 => secret(),
        1 => (secret(), any::<Index>()).prop_map(move |(it, at)| it[..cut(&it, at)].to_owned()),
        1 => (secret(), any::<Index>()).prop_map(move |(it, at)| it[cut(&it, at)..].to_owned()),
        3 => (secret(), any::<Index>(), select(GLUE)).prop_map(move |(mut it, at, glue)| {
            it.insert_str(cut(&it, at), glue);
            it
        }),
    ];
    vec(piece, 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn output_does_not_depend_on_chunking(text in text(), size in 2..90usize) {
        let whole = (REDACTOR.redact(&text).as_bytes().to_vec(), REDACTOR.find(&text));
        for size in [1, size] {
            let (out, findings) = streamed(&REDACTOR, text.as_bytes().chunks(size));
            prop_assert_eq!(&findings, &whole.1);
            prop_assert_eq!(&out, &whole.0);
        }
    }

    #[test]
    fn redacting_twice_changes_nothing(text in text()) {
        let once = REDACTOR.redact(&text);
        prop_assert_eq!(REDACTOR.redact(&once), &*once);
    }

    #[test]
    fn no_value_survives_whatever_is_around_it(before in text(), value in select(&VALUES), after in text()) {
        let (start, end) = (before.len() as u64, (before.len() + value.len()) as u64);
        let findings = REDACTOR.find([&before, value, &after].concat());
        prop_assert!(findings.iter().any(|it| it.span().start <= start && end <= it.span().end));
    }

    #[test]
    fn bytes_outside_findings_are_unchanged(text in text()) {
        let mut expected = text.clone();
        for finding in REDACTOR.find(&text).iter().rev() {
            let span = finding.span().start as usize..finding.span().end as usize;
            expected.replace_range(span, &format!("[REDACTED:{}]", finding.name()));
        }
        prop_assert_eq!(REDACTOR.redact(&text), expected);
    }

    #[test]
    fn clean_input_is_unchanged(
        glue in vec(select(GLUE), 0..60),
        bytes in vec(any::<u8>(), 0..300),
        size in 1..40usize,
    ) {
        let input = [glue.concat().as_bytes(), &bytes].concat();
        prop_assert_eq!(streamed(&REDACTOR, input.chunks(size)).0, input);
    }

    #[test]
    fn json_stays_valid(first in text(), second in text()) {
        let document = serde_json::json!({ "a": first, "b": [second] }).to_string();
        let out = REDACTOR.redact(&document);
        prop_assert!(serde_json::from_str::<serde_json::Value>(&out).is_ok(), "{}", out);
    }

    #[test]
    fn release_empties_the_stream_and_never_shows_a_whole_value(text in text(), size in 1..40usize) {
        let (mut stream, mut out) = (REDACTOR.stream(), Vec::new());
        for piece in text.as_bytes().chunks(size) {
            stream.push(piece, &mut out);
            stream.release(&mut out);
            prop_assert_eq!(stream.held(), 0);
        }
        let out = String::from_utf8_lossy(&out);
        prop_assert!(!VALUES.iter().any(|value| out.contains(value)));
    }
}
