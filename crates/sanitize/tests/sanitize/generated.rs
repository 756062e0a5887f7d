//! Properties of generated Markdown.

use fumehood_sanitize::{Action, Kind, Sanitizer, code_block, code_span, sanitize};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

/// Pieces of syntax, and things that must never come out live.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n", "\n", "\n", "\n\n", "\n\n", "\r\n", "\r", " ", " ", " ", "  ", "    ", "\t", "\n    ", "\n  ", "\n> ", "\n- ",
    "a", "word", "é", "1", "x", "\u{A0}", "😀", "> ", ">", "- ", "* ", "1. ", "2) ", "# ", "---", "===", "- [x] ", "[ ] ",
    "`", "`", "`", "``", "```", "\n```\n", "~~~", "\n~~~\n", "```suggestion", "mermaid", "*", "**", "_", "~~", "$", "\\", "\\",
    "|", "|", " | ", "\\|", "\n-|-\n", "\n|-|\n", "a|b\n-|-\n", ":-", "[", "[", "]", "]", "(", ")", "](", "![", "!", "]: ", ":",
    "\"", "'", " \"title\"", ".", "/", "//", "[r]", "\n[r]: ", "[r]: https://ok.example/r\n", "[^n]", "\n[^n]: ", "[a](/b)",
    "<", "<b>", "</b>", "<div>", "<div", "<pre>", "<source ", "<!--", "-->", "<?", "<![CDATA[", "<a href=\"", "<img src=x>",
    "`<b>`", "`<b>`", "`@ada`", "`a|<b>`", "`![a](b)`", "@", "@ada", "@org/team", "#", "#12", "GH-1", "o/r#1", "/approve",
    "&", "&amp;", "&lt;", "&#64;", "&#00000064;", "&commat;", "&#8203;", "&#x202E;", "&#10;", "&#96;", "&colon;", ";",
    "http://", "https://bad.example/x", "www.", "www.bad.example", "bad.example", "me@bad.example", "mailto:", "javascript:x",
    "https://ok.example", "https://ok.example/x", "<https://ok.example/x>", "<https://bad.example>", "/issues/1", "/..",
    "https://part.example/docs", "[a](https://ok.example/x)", "](https://ok.example/x)", "[a](https://bad.example)",
    "![a](https://ok.example/i)", "\u{202E}", "\u{200B}", "\u{200D}", "\u{1B}[31m", "\0", "\u{C}", "\u{FEFF}", "\u{E0041}",
    "\n>     ", "\n>\t", "\n   ", "\n\t", "\n1. ", "\n10. ", "\n-", "\n>", "\n===\n", "\n\n    <b>", "\n  ```\n", "```\n<b>\n```",
    "~~~\n<b>\n~~~", "`a\n<b>`", "[r][]", "![r]", "[^n]: a b\n", "[r]: <https://ok.example>", "(<", ">)", "<a b", "=", "\u{3000}",
    "<details>", "</details>", "<summary>", "</summary>", "<br>", "<kbd>", "</kbd>", "<sub>", "</sub>", "<li>", "</a>", "<i>a</i>",
    "<a href='https://ok.example'>", "<code>&lt;b>&#10;</code>", "<span hidden></span>", "[#1](https://bad.example)", "@@a",
    "ש", "ש ", "\u{200F}", "\u{200E}", "\u{2066}", "\u{2069}", "ש \u{2066}a", "b\u{2069} ", "&rlm;", "&#x2066;",
];

pub fn markdown() -> impl Strategy<Value = String> {
    // Drawing each document from a few pieces makes them meet far more often than drawing from all.
    let few = prop::collection::vec(select(PIECES), 3..14);
    let picks = prop::collection::vec(any::<prop::sample::Index>(), 1..28);
    (few, picks).prop_map(|(few, picks)| picks.iter().map(|pick| *pick.get(&few)).collect())
}

pub fn with_links() -> Sanitizer {
    Sanitizer::new().allow_link("ok.example").unwrap().allow_link("part.example/docs").unwrap()
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` ask for a longer or a different run.
pub fn config(cases: u32) -> Config {
    let given = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { given.cases } else { cases },
        rng_seed: if given.rng_seed == RngSeed::Random {
            RngSeed::Fixed(4)
        } else {
            given.rng_seed
        },
        failure_persistence: None,
        ..given
    }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn sanitizing_twice_changes_nothing(text in markdown()) {
        for sanitizer in [Sanitizer::new(), with_links().allow_relative_links()] {
            let once = sanitizer.markdown(&text).unwrap().into_string();
            prop_assert_eq!(sanitizer.markdown(&once).unwrap().into_string(), once);
        }
        let sanitizer = Sanitizer::new();
        let (title, terminal, plain) = (sanitizer.title(&text), sanitizer.terminal(&text), sanitizer.plain(&text));
        prop_assert_eq!(sanitizer.title(title.as_str()).into_string(), title.into_string());
        prop_assert_eq!(sanitizer.terminal(terminal.as_str()).into_string(), terminal.into_string());
        prop_assert_eq!(sanitizer.plain(plain.as_str()).into_string(), plain.into_string());
    }

    #[test]
    fn output_never_passes_its_cap_and_stays_safe(text in markdown(), cap in 0..90_usize) {
        let capped = with_links().max_chars(cap);
        let markdown = capped.markdown(&text).unwrap().into_string();
        prop_assert_eq!(&with_links().markdown(&markdown).unwrap().into_string(), &markdown);
        let title = capped.title(&text).into_string();
        prop_assert_eq!(&with_links().title(&title).into_string(), &title);
        for output in [markdown, title, capped.terminal(&text).into(), capped.plain(&text).into()] {
            prop_assert!(output.chars().count() <= cap, "{output:?}");
        }
    }

    #[test]
    fn every_change_has_a_finding_inside_the_input(text in markdown()) {
        let safe = with_links().markdown(&text).unwrap();
        let changes = safe.findings().iter().filter(|finding| finding.action != Action::Kept).count();
        prop_assert_eq!(changes == 0, safe.as_str() == text);
        for finding in safe.findings() {
            prop_assert!(text.get(finding.range.clone()).is_some(), "{finding:?}");
            prop_assert_eq!(finding.line, 1 + text[..finding.range.start].matches('\n').count());
        }
    }

    #[test]
    fn any_text_is_sanitized_without_a_panic(text in "\\PC{0,40}|(?s:.{0,40})") {
        let once = sanitize(&text).unwrap().into_string();
        prop_assert!(!once.contains(|c: char| c.is_control() && !"\t\r\n".contains(c)));
        prop_assert_eq!(sanitize(&once).unwrap().into_string(), once);
    }

    #[test]
    fn with_commands_broken_in_code_nothing_is_left_to_find(text in markdown()) {
        let once = fumehood_sanitize::Sanitizer::new().break_commands_in_code().markdown(&text).unwrap();
        let again = sanitize(once.as_str()).unwrap();
        prop_assert!(again.findings().is_empty(), "{:?}", again);
    }

    #[test]
    fn code_helpers_make_code_that_needs_no_repair(text in markdown(), language in markdown()) {
        for code in [code_span(&text), code_block(&language, &text)] {
            let again = sanitize(code.as_str()).unwrap();
            prop_assert_eq!(again.as_str(), code.as_str());
            prop_assert!(again.findings().iter().all(|finding| finding.kind == Kind::Command));
        }
    }
}
