//! Titles, terminal output, plain prose and the code helpers.

use fumehood_sanitize::{
    Sanitizer, SuggestionError, code_block, code_span, plain, sanitize, suggestion, terminal, title,
};

#[test]
fn a_title_is_one_line_of_plain_text_with_no_entities() {
    for (input, expected) in [
        ("Vec<T> & a < b, *really*", "Vec<T> & a < b, *really*"),
        ("\u{FEFF} two\r\n\tlines\u{2028}or\u{202E} three\n", "two lines or three"),
        ("Fix `@dataclass` use", "Fix `@dataclass` use"),
        ("cc @ada, fixes #12", "cc `@ada`, fixes `#12`"),
        ("a ` before @ada", "a ` before ``@ada``"),
        ("` `` ``` @ada", "' '' ''' `@ada`"),
        ("@\u{200B}ada", "`@ada`"),
        ("see https://github.com/o/r/pull/3", "see `https://github.com/o/r/pull/3`"),
    ] {
        assert_eq!(title(input).as_str(), expected);
    }
    assert_eq!(Sanitizer::new().allow_references().title("@a #1").as_str(), "`@a` #1");
    assert_eq!(Sanitizer::new().max_chars(10).title("a `b @ada c` d").as_str(), "a `b …");
}

#[test]
fn terminal_output_cannot_drive_the_terminal() {
    for (input, expected) in [
        ("\x1b[1;31mred\x1b[0m\ttab\r\n", "red\ttab\r\n"),
        ("\x1b[2Jcleared", "⟨U+001B⟩[2Jcleared"),
        ("\x1b]52;c;aGk=\x07", "⟨U+001B⟩]52;c;aGk=⟨U+0007⟩"),
        ("\x1b]8;;https://a.example\x1b\\", "⟨U+001B⟩]8;;https://a.example⟨U+001B⟩\\"),
        ("bad\rgood\x08", "bad⟨U+000D⟩good⟨U+0008⟩"),
        ("\u{9B}2J \u{202E} \x7f \x1b", "⟨U+009B⟩2J ⟨U+202E⟩ ⟨U+007F⟩ ⟨U+001B⟩"),
    ] {
        assert_eq!(terminal(input).as_str(), expected);
    }
}

#[test]
fn invisible_characters_stay_only_where_a_script_needs_them() {
    let scotland = "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}";
    for needed in [
        "می\u{200C}خواهم",
        "API\u{200C}ها",
        "क्\u{200D}ष",
        "👩🏽\u{200D}💻",
        "❤\u{FE0F}\u{200D}🔥",
        "1\u{FE0F}\u{20E3}",
        "葛\u{E0100}",
        "שלום\u{200F}!",
        scotland,
    ] {
        assert_eq!(plain(needed).as_str(), needed);
    }
    for (input, expected) in [
        ("a\u{200D}b\u{200C}c\u{AD}d\u{2060}e\u{3164}", "abcde"),
        ("😀\u{FE0F}\u{FE01}\u{E0105}", "😀\u{FE0F}"),
        ("م\u{200C}\u{200D}\u{200C}م", "م\u{200C}م"),
        ("🏴\u{E0067}\u{E006F}\u{E007F}", "🏴"),
        ("1\u{FE0F}2", "12"),
        ("\x1b]0;unfinished title", "]0;unfinished title"),
    ] {
        assert_eq!(plain(input).as_str(), expected);
    }
}

#[test]
fn past_ten_thousand_edits_of_a_kind_one_finding_spans_the_rest() {
    let log = format!("{}\x07", "\x1b[0mok\n".repeat(10_005));
    let safe = terminal(&log);
    let places: Vec<_> =
        safe.findings()[9_999..].iter().map(|it| (it.line, it.range.len())).collect();
    assert_eq!(places, [(10_000, 4), (10_001, 4 * 7 + 4), (10_006, 1)]);
}

#[test]
fn a_cut_splits_no_grapheme() {
    let cut = |max| Sanitizer::new().max_chars(max).plain("a👩\u{200D}💻bc").into_string();
    assert_eq!([0, 1, 4, 5, 6].map(cut), ["", "…", "a…", "a👩\u{200D}💻…", "a👩\u{200D}💻bc"]);
}

#[test]
fn code_cannot_close_its_span_or_fence() {
    assert_eq!(code_span("`a`\n\u{202E}").as_str(), "`` `a` ⟨U+202E⟩ ``");
    assert_eq!(code_block("mermaid", "a ```` b").as_str(), "`````text\na ```` b\n`````\n");
    assert_eq!(code_block("x\n@ada", "").as_str(), "```text\n```\n");
    let every_run: String = (1..=90).map(|len| format!("{} @ada ", "`".repeat(len))).collect();
    let longest = format!("{}\n@ada\n", "`".repeat(300));
    for code in [code_span(&every_run), code_block("", &longest)] {
        assert_eq!(sanitize(code.as_str()).unwrap().as_str(), code.as_str());
    }
}

#[test]
fn a_suggestion_is_refused_rather_than_edited() {
    assert_eq!(
        suggestion("```\r\n@a <b>\n").unwrap().as_str(),
        "````suggestion\n```\r\n@a <b>\n````\n"
    );
    assert_eq!(suggestion("").unwrap().as_str(), "```suggestion\n```\n");
    assert_eq!(suggestion("ab\u{202E}"), Err(SuggestionError::HiddenCharacter { offset: 2 }));
    assert_eq!(suggestion(&"`".repeat(255)), Err(SuggestionError::TooManyBackticks));
}
