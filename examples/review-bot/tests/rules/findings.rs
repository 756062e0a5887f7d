use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fumehood::publish::Cleaner;
use fumehood::redact::{Redactor, Secret};
use fumehood::sanitize::Sanitizer;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use review_bot::diff::{Diff, Patch};
use review_bot::draft::Draft;
use review_bot::findings::{self, Report};
use serde_json::{Value, json};

const SECRET: &str = "canary-7f3a9c1e5b2d8f4a6c0e";

fn cleaner() -> Cleaner {
    let secrets = Redactor::empty().with_secret(Secret::new("CANARY", SECRET).unwrap());
    Cleaner::new(&secrets, Sanitizer::new())
}

fn parse(answer: &str) -> Result<Report, findings::AnswerError> {
    let patch = Patch::parse("@@ -1 +1,2 @@\n a\n+b\n@@ -8 +9,2 @@\n c\n+d").unwrap();
    findings::parse(answer.as_bytes(), &Diff::from([("src/a.py".into(), patch)]), &cleaner())
}

/// A good finding for each object, with that object's members in place of its own.
fn report(summary: &str, changes: impl IntoIterator<Item = Value>) -> Report {
    let findings = changes.into_iter().map(|change| {
        let mut finding = json!({
            "path": "src/a.py", "line": 2, "severity": "low", "category": "bug", "title": "Title", "body": "Body.",
        });
        finding.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        finding
    });
    parse(&json!({ "summary": summary, "findings": findings.collect::<Value>() }).to_string())
        .unwrap()
}

#[test]
fn a_finding_is_inline_in_the_summary_or_discarded_by_its_place() {
    for (change, expected) in [
        (json!({ "path": "./src//a.py", "start_line": 1 }), Some(true)),
        (json!({ "start_line": 2 }), Some(true)),
        (json!({ "line": 5 }), Some(false)),
        (json!({ "line": null }), Some(false)),
        (json!({ "start_line": 2, "line": 9 }), Some(false)),
        (json!({ "start_line": 10, "line": 9 }), Some(false)),
        (json!({ "path": "/src/a.py" }), None),
        (json!({ "path": "x/../src/a.py" }), None),
        (json!({ "path": "src/@b/b.py" }), Some(false)),
        (json!({ "path": "." }), None),
        (json!({ "path": SECRET }), None),
        (json!({ "path": "a\nb" }), None),
        (json!({ "path": "a\u{202e}b" }), None),
        (json!({ "path": "a/".repeat(600) }), None),
        (json!({ "line": -1 }), None),
        (json!({ "severity": "blocker" }), None),
        (json!({ "title": " " }), None),
    ] {
        let mut suggesting = change.clone();
        suggesting["suggestion"] = "b = 1".into();
        let report = report("", [suggesting]);
        let found = report.findings.first();
        assert_eq!(found.map(|it| it.is_inline), expected, "{change}");
        assert_eq!(found.map(|it| it.suggestion.is_some()), expected, "{change}");
        assert_eq!(report.discarded, usize::from(expected.is_none()));
    }
}

#[test]
fn an_answer_that_is_no_review_is_an_error() {
    let (deep, huge) = ("[".repeat(10_000), " ".repeat(9 << 20));
    for answer in ["", "[]", "{}", r#"{"summary": "Fine.", "findings": 0}"#, &deep, &huge] {
        assert!(parse(answer).is_err());
    }
}

#[test]
fn text_is_decoded_redacted_and_only_then_cut() {
    let escaped: String = SECRET.chars().map(|it| format!("\\u{:04x}", u32::from(it))).collect();
    let decoded = parse(&format!(r#"{{"summary": "{escaped}", "findings": []}}"#)).unwrap();
    assert_eq!(decoded.summary, "[REDACTED:CANARY]");

    let split = SECRET.replace('f', "f\u{200b}");
    let title = format!("{} {split}", "x".repeat(190));
    let body = format!("{} {}", STANDARD.encode(SECRET), "word ".repeat(1000));
    let found = report("", [json!({ "title": title, "body": body })]).findings.remove(0);
    assert!(found.title.chars().count() <= 200 && !found.title.contains("canary"), "{found:?}");
    assert!(found.body.chars().count() <= 4000 && found.body.starts_with("[REDACTED:CANARY]"));
}

#[test]
fn a_suggestion_is_offered_whole_or_not_at_all() {
    let offered =
        |code: &str| report("", [json!({ "suggestion": code })]).findings.remove(0).suggestion;
    assert_eq!(offered("@a\n```").unwrap(), "````suggestion\n@a\n```\n````\n");
    for code in [SECRET, "key = [REDACTED:KEY]", "a \u{202e} b", "/approve", "", &"x".repeat(4001)]
    {
        assert_eq!(offered(code), None, "{code}");
    }
}

#[test]
fn a_fingerprint_outlasts_moves_and_rewording_but_not_a_changed_line() {
    let print = |change, text| report("", [change]).findings[0].fingerprint(text);
    // The first half of `printf 'src/a.py\0bug\0off by one\0b = 1\0' | sha256sum`.
    let expected = "eaa896e450fd29669c0756b4422961dd";
    assert_eq!(print(json!({ "title": "off by one" }), "b = 1"), expected);
    assert_eq!(
        print(json!({ "title": "Off-by-one!", "line": 9, "body": "" }), "\tb = 1\r"),
        expected
    );
    assert_ne!(print(json!({ "title": "off by one" }), "b = 2"), expected);
    assert_ne!(print(json!({ "title": "off by one", "category": "other" }), "b = 1"), expected);
}

#[test]
fn the_largest_review_fits_github_and_says_what_it_left_out() {
    let large = json!({ "title": "t".repeat(200), "body": "word ".repeat(800) });
    let changes =
        [json!({ "severity": "critical", "line": 9 })].into_iter().chain(vec![large; 210]);
    let mut report = report(&"word ".repeat(900), changes);
    assert_eq!((report.findings.len(), report.discarded), (200, 11));
    report.findings.reverse();
    let skipped = vec![("long/".repeat(500), "why"); 3000];
    let draft = Draft::new(report, 3, vec![], &skipped, &cleaner()).unwrap();

    assert_eq!((draft.comments.len(), draft.comments[0].line), (3, 9));
    let left_out = format!("lack of room: {}.", 200 - draft.findings.len());
    for (body, elsewhere) in [(&draft.body, 3), (&draft.body_alone, 0)] {
        assert!(
            body.chars().count() <= 65_000 && body.contains(&left_out) && body.contains(" more\n")
        );
        assert_eq!(body.matches("in `src/a.py`").count() + elsewhere, draft.findings.len());
    }
}

fn hostile() -> impl Strategy<Value = String> {
    let pieces = [
        "```",
        "`",
        "\n",
        "\n\n",
        "    ",
        "@ada",
        "![",
        "[a]",
        "]",
        "(//x.test)",
        ": //x.test",
        "<!--",
        "<img src=x>",
        "/approve",
        "> ",
        "- ",
        "|",
        "\\",
        "#1",
        SECRET,
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 1..10).prop_map(|it| it.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn a_review_joined_from_hostile_pieces_has_nothing_left_to_disarm(
        [summary, title, body, path] in [hostile(), hostile(), hostile(), hostile()],
    ) {
        let report = report(&summary, [json!({ "title": title, "body": body }), json!({ "path": path, "title": title, "body": body })]);
        let draft = Draft::new(report, 1, vec![], &[(path, "why")], &cleaner()).unwrap();
        for text in draft.comments.iter().map(|it| &it.body).chain([&draft.body, &draft.body_alone]) {
            let again = Sanitizer::new().markdown(text).unwrap();
            prop_assert!(again.findings().is_empty() && !text.contains(SECRET), "{}", text);
        }
    }
}
