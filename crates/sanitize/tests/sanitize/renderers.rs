//! What cmark-gfm (GitHub's parser) and markdown-it make of the sanitizer's output.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::io::Seek;
use std::path::Path;
use std::process::{Command, Stdio};

use fumehood_sanitize::{Kind, Sanitized, Sanitizer};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::generated::{config, markdown, with_links};

/// A renderer, a kind of live thing, and its URL or text.
type Live = (String, String, String);

fn render(documents: &[&str]) -> Vec<Vec<Live>> {
    let mut input = tempfile::tempfile().unwrap();
    std::io::Write::write_all(&mut input, &serde_json::to_vec(documents).unwrap()).unwrap();
    input.rewind().unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sanitize/render.py");
    let output =
        Command::new("python3").arg(script).stdin(input).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "the renderers did not run");
    let rendered: Vec<_> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(rendered.len(), documents.len());
    rendered
}

/// Whether [`with_links`] is meant to allow `url`, decided with none of the sanitizer's code.
fn is_allowed(url: &str) -> bool {
    let Ok(url) = url::Url::parse(url) else { return false };
    let path = format!("{}/", url.path());
    matches!(url.scheme(), "http" | "https")
        && !["/issues/1/", "/issues/12/"].iter().any(|issue| path.contains(issue))
        && (url.authority() == "ok.example"
            || (url.authority() == "part.example" && path.starts_with("/docs/")))
}

/// Fails with the shortest inputs whose output has something live, other than a link that `allowed` accepts.
fn assert_nothing_live(cases: &[(&str, Sanitized)], allowed: fn(&str) -> bool) {
    let rendered = render(&cases.iter().map(|(_, safe)| safe.as_str()).collect::<Vec<_>>());
    let mut failures = Vec::new();
    for ((input, safe), live) in cases.iter().zip(rendered) {
        // The stated limit: with no footnote support, `[^1]: word` is a relative link to `word`.
        let one_word_footnote = |renderer: &str, url: &str| {
            renderer == "markdown-it" && safe.as_str().contains("[^") && !url.contains(['/', ':'])
        };
        let harmful = |(renderer, kind, detail): &Live| match kind.as_str() {
            "link" => !allowed(detail) && !one_word_footnote(renderer, detail),
            "title" => !one_word_footnote(renderer, ""),
            _ => true,
        };
        failures.extend(
            live.into_iter()
                .find(harmful)
                .map(|live| format!("{input:?}\n  -> {:?}\n  {live:?}", safe.as_str())),
        );
    }
    failures.sort_by_key(String::len);
    assert!(
        failures.is_empty(),
        "{} are live:\n{}",
        failures.len(),
        failures[..failures.len().min(25)].join("\n")
    );
}

/// The distinct examples of both specifications, each with its name.
fn spec_examples() -> Vec<(String, String)> {
    let mut seen = BTreeSet::new();
    let mut examples = Vec::new();
    for spec in ["commonmark", "gfm"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("../../../shared/data/markdown/{spec}.json"));
        let all: Vec<serde_json::Value> =
            serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert!(all.len() >= 652);
        for example in all {
            let markdown = example["markdown"].as_str().unwrap().to_owned();
            if seen.insert(markdown.clone()) {
                examples.push((format!("{spec} {}", example["example"]), markdown));
            }
        }
    }
    examples
}

#[test]
#[ignore = "needs Python with cmarkgfm, markdown-it-py and linkify-it-py"]
fn the_renderers_see_each_kind_of_harm() {
    let harms = [
        ("html", "a <b>", 2),
        ("html", "<div>", 2),
        ("image", "![a](b)", 2),
        ("link", "https://bad.example", 2),
        ("title", "[a](b 'c')", 2),
        ("fence", "```mermaid\n```", 2),
        ("unclosed", "```", 2),
        ("control", "&#x202E;", 2),
        ("control", "a \u{2066}b", 2),
        ("control", "`a\u{200F}`", 2),
        ("mention", "\\@ada", 1),
        ("reference", "&#35;12", 1),
    ];
    for ((kind, input, renderers), live) in
        harms.iter().zip(render(&harms.map(|(_, input, _)| input)))
    {
        assert_eq!(
            live.iter().filter(|live| live.1 == *kind).count(),
            *renderers,
            "{input:?}: {live:?}"
        );
    }
}

#[test]
#[ignore = "needs ../shared/data, and Python with cmarkgfm, markdown-it-py and linkify-it-py"]
fn no_spec_example_comes_out_live() {
    let examples = spec_examples();
    let sanitized = |sanitizer: Sanitizer| -> Vec<_> {
        examples
            .iter()
            .map(|(_, text)| (text.as_str(), sanitizer.markdown(text).unwrap()))
            .collect()
    };
    let strict = sanitized(Sanitizer::new());
    assert_nothing_live(&strict, |_| false);
    assert_nothing_live(&sanitized(Sanitizer::new().allow_relative_links()), |url| {
        url::Url::parse(url).is_err() && !url.starts_with("//")
    });
    let fenced: Vec<_> =
        strict.iter().filter(|(_, safe)| was_fenced(safe)).map(|(input, _)| input).collect();
    assert!(fenced.is_empty(), "not repaired in place: {fenced:?}");
}

#[test]
#[ignore = "needs Python with cmarkgfm, markdown-it-py and linkify-it-py"]
fn no_known_fault_comes_out_live() {
    let cases: Vec<_> = crate::faults::ALL
        .concat()
        .into_iter()
        .chain(crate::formatting::CASES.iter().map(|(input, _)| *input))
        .chain([crate::formatting::REVIEW])
        .chain(crate::directions::KEPT.iter().copied())
        .chain(crate::directions::CHANGED.iter().map(|(input, _)| *input))
        .map(|text| (text, with_links().markdown(text).unwrap()))
        .collect();
    assert_nothing_live(&cases, is_allowed);
}

/// Examples in which nothing is live, but which hold text that no renderer displays.
const HIDE_TEXT: &[(&str, &[&str])] = &[
    ("words after a fence's language", &["commonmark 143", "commonmark 146"]),
    (
        "a definition that nothing uses",
        &[
            "commonmark 207",
            "commonmark 208",
            "commonmark 210",
            "commonmark 317",
            "commonmark 537",
            "commonmark 545",
            "commonmark 563",
            "commonmark 592",
        ],
    ),
    ("more cells than the header has", &["gfm 204", "gfm 681"]),
    ("a footnote that nothing uses", &["gfm 696"]),
];

/// Harmless examples that are changed all the same.
const EXCEPTIONS: &[(&str, &str)] = &[(
    "commonmark 91",
    "its `<a title=…>` is HTML but for the heading underline that splits it, so `<` is escaped; it renders the same",
)];

#[test]
#[ignore = "needs ../shared/data, and Python with cmarkgfm, markdown-it-py and linkify-it-py"]
fn harmless_spec_examples_are_unchanged() {
    let examples = spec_examples();
    let rendered = render(&examples.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>());
    let (mut harmless, mut changed, mut details) = (0, Vec::new(), String::new());
    for ((name, text), live) in examples.iter().zip(rendered) {
        let safe = Sanitizer::new().markdown(text).unwrap();
        if HIDE_TEXT.iter().any(|(_, names)| names.contains(&name.as_str())) {
            assert!(
                safe.findings().iter().any(|finding| finding.kind == Kind::HiddenText),
                "{name}"
            );
        } else if live.is_empty() {
            harmless += 1;
            if safe.as_str() != text {
                changed.push(name.as_str());
                writeln!(details, "{name}: {text:?} -> {:?}", safe.as_str()).unwrap();
            }
        }
    }
    println!(
        "{} of {harmless} harmless examples changed, among {} in all",
        changed.len(),
        examples.len()
    );
    assert_eq!(changed, EXCEPTIONS.iter().map(|(name, _)| *name).collect::<Vec<_>>(), "{details}");
    assert!(changed.len() * 100 <= harmless);
}

#[test]
#[ignore = "needs Python with cmarkgfm, markdown-it-py and linkify-it-py"]
fn no_generated_markdown_comes_out_live() {
    let mut runner = TestRunner::new(config(8000));
    let strategy = markdown();
    let documents: Vec<_> = (0..runner.config().cases)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect();
    let sanitizers = [with_links(), with_links(), with_links(), with_links().max_chars(40)];
    let cases: Vec<_> = std::iter::zip(&documents, sanitizers.iter().cycle())
        .map(|(text, sanitizer)| (text.as_str(), sanitizer.markdown(text).unwrap()))
        .collect();
    // Giving up on everything would be safe too.
    let mut fenced: Vec<_> =
        cases.iter().filter(|(_, safe)| was_fenced(safe)).map(|(input, _)| input).collect();
    fenced.sort_by_key(|input| input.len());
    println!(
        "{} of {} became one code block, such as {:#?}",
        fenced.len(),
        cases.len(),
        &fenced[..fenced.len().min(3)]
    );
    assert_nothing_live(&cases, is_allowed);
    assert!(fenced.len() * 100 <= cases.len());
}

fn was_fenced(safe: &Sanitized) -> bool {
    safe.findings().iter().any(|finding| finding.kind == Kind::Unverifiable)
}
