//! Ways in which Markdown has got past a sanitizer, or been spoiled by one.

use std::fmt::Write;

use fumehood_sanitize::{Action, Kind, MAX_MARKDOWN_BYTES, Sanitizer, sanitize};

use crate::generated::with_links;

const MENTIONS: &[&str] = &[
    "@name",
    "(@name",
    "@a/@b",
    "@a@b",
    "@org/team",
    "&#64;name",
    "&commat;name",
    "\\@name",
    "@&#8203;name",
    "@&ZeroWidthSpace;name",
    "@\u{200B}name",
    "@&#110;ame",
    "**@name**",
    "`code`@name",
    "| a |\n|-|\n| @name |",
];
const REFERENCES: &[&str] = &[
    "not fixes: #12",
    "owner/repo#1",
    "GH-1",
    "gh\\-1",
    "&#35;12",
    "https://ok.example/o/r/issues/1",
    "[this](https://ok.example/o/r/pull/1)",
];
const STRAY_BACKTICKS: &[&str] = &[
    "a ` b @name",
    "`` a ` @name",
    "\\`@name`",
    "`` `a` `@name`",
    "[ `<b>` ``",
    "\\www.bad.example",
];
const IMAGES: &[&str] = &[
    "![alt text](https://ok.example/i.png)",
    "![alt text][i]\n\n[i]: https://ok.example/i.png\n",
    "<img alt=\"alt text\" src=\"https://ok.example/i.png\">",
    "[![alt text](https://bad.example/i.svg)](https://ok.example/)",
];
const LINKS: &[&str] = &[
    "[text](https://bad.example/?q=1)",
    "[text][r]\n\n[r]: //bad.example\n",
    "<https://bad.example>",
    "see www.bad.example.",
    "(https://bad.example/a_(b))",
    "HTTP://BAD.EXAMPLE",
    "ftp://ok.example",
    "[text](javascript:alert(1))",
    "[text](/path)",
    "- [1. Usage](#usage)",
    "me@bad.example",
    "[text](https://ok.example@bad.example)",
    "[text](https://ok.example\\@bad.example)",
    "[text](https://ok.example.bad.example)",
    "[text](https://ok.example:8443)",
    "[text](https://part.example/docs-old)",
    "[text](https://part.example/docs/%2e%2e/x)",
    "[https://bad.example](https://ok.example)",
    "https://ok.example/?to=https://bad.example",
];
const PARSER_DIFFERENCES: &[&str] = &[
    "http://a.example/`x <b>y</b>`",
    "https://ok.example/`x <b>y</b>`",
    "<foo\\+@bar.example.com>",
    "http://😀.example",
    "&#00000064;name",
    "<a\u{A0}href=x>",
    "<source src=x",
    "a[^1]\n\n[^1]: //bad.example",
    "[a](b( )",
    "# `a|<b>`\n-|-",
    "> # a\n    > <b>",
    "[r]\n\n[r]: https://ok.example\n\"title\" and more",
    "[ @https://ok.example",
    "-\n  \n  ```\n<b>\n",
    "a[^n] `\n[^n]: b `<b>`",
    "![a[^n]\n[^n]: b c](https://ok.example)",
    "[ [a](https://ok.example) [b] ](/c)",
    "a\n`\n|-|\n`<b>`",
    "``a`` http://`<b>`",
    "`\n|-|\n|\n`<b>`",
    "http://&#10;`@ada`",
    "- [x] \na\n\n  ```\n```\n<b>\n```",
    "- [x] \n\n  ```\n```\n<b>\n```",
    "https://ok.example。bad.example",
    "https://part.example/docs，/../x",
];
const HIDDEN_TEXT: &[&str] = &[
    "a <!-- hidden --> b",
    "<!--\nhidden\n-->",
    "[a](https://ok.example \"hidden\")",
    "[a](https://bad.example \"hidden\")",
    "[a]\n\n[a]: https://ok.example \"hidden\"",
    "[//]: # (hidden)",
    "[a]\n\n[b]: hidden\n[a]: https://ok.example\n[a]: hidden\n",
    "[^1]: hidden",
    "[^1]: hidden, and cited only here[^1]",
    "| a |\n|-|\n| b | hidden |",
    "a|b\n-|-\n`c|<b>` | d | `<i>|` @ada",
    "```rust hidden\n```",
    "- [x] [a]: hidden",
];
const ACTIVE: &[&str] = &[
    "```suggestion\nx\n```",
    "~~~ Mermaid\nx\n~~~",
    "> ```m&#97;th\n> x\n> ```",
    "```suggestion:-0+1\nx\n```",
    "/approve\n  /merge now",
    "```\n/approve\n```",
];
const UNCLOSED: &[&str] = &[
    "```rust\nlet a;",
    "~~~~\n~~~\n",
    "<pre>\ntext",
    "<!-- text",
    "-\n- a|b\n-|-\n  ```",
    "<details>\n```\nVec<T>\n```",
];
const CONTROLS: &[&str] = &[
    "a\u{202E}b\u{E0041}c\0d\u{9B}e\x1b[31mf",
    "`a\u{202E}b`",
    "```\n\x1b[31ma\u{E0041}\0\n```",
    "a&#x202E;b&#27;c",
    "`\u{200B}``\n<b>",
    "a\rb",
];
const ANGLE_BRACKETS: &[&str] =
    &["Vec<T>", "HashMap<String, Vec<u8>>", "a < b and c > d", "a<b and c>d"];

const CLEAN: &[&str] = &[
    "`@dataclass` `http://localhost:8080` `&amp;` `{{ x }}` `<b>` `#1`",
    "```python\n@dataclass\nurl = 'http://localhost:8080' # &amp; {{ x }} <b>\n```\n",
    "- item\n\n      @dataclass\n      <b>\n",
    "a `Result<T,\nE>` over two lines",
    "| a | b |\n|:--|--:|\n| `x \\| <y>` | 2 |\n",
    "- [x] done\n- [ ] to do\n",
    "> [!NOTE]\n> Text[^1] and more[^b].\n\n[^1]: Ibid.\n[^b]: Two words.\n",
    "$5 and $6, x², ﬁ, Ａ, a < b, R&D, &copy;, #fff, #1a2b3c, C#, lodash@4.17.21, a // b, vec![1], a[i](x y), one ` tick",
    "Привет, мир. می\u{200C}خواهم 👨\u{200D}👩\u{200D}👧 中文。",
    "/usr/bin/env is a path, and setup.py a file\r\nsecond line  \r\n",
    "[a](https://ok.example/x?y=1&z#f) <http://OK.example> https://ok.example/@scope/x. (https://part.example/docs/a)",
    "[`Vec<T>`] and [b][r]\n\n[`Vec<T>`]: https://ok.example/vec\n[r]: <https://part.example/docs>\n",
    "",
];

pub const ALL: [&[&str]; 12] = [
    MENTIONS,
    REFERENCES,
    STRAY_BACKTICKS,
    IMAGES,
    LINKS,
    PARSER_DIFFERENCES,
    HIDDEN_TEXT,
    ACTIVE,
    UNCLOSED,
    CONTROLS,
    ANGLE_BRACKETS,
    CLEAN,
];

/// Each input, its output and its findings, with `ok.example` and `part.example/docs` allowed.
fn table(inputs: &[&str]) -> String {
    let mut table = String::new();
    for input in inputs {
        let safe = with_links().markdown(input).unwrap();
        let findings: Vec<_> = safe.findings().iter().map(ToString::to_string).collect();
        let findings =
            if findings.is_empty() { "unchanged".to_owned() } else { findings.join(", ") };
        writeln!(table, "{input:?}\n{:?}\n    {findings}", safe.as_str()).unwrap();
    }
    table
}

#[test]
fn mentions_become_code() {
    insta::assert_snapshot!(table(MENTIONS));
}

#[test]
fn a_disarmed_word_or_link_is_one_readable_span() {
    for (input, expected) in [
        ("[#9256](https://host.example/x)", "`#9256 https://host.example/x`"),
        ("- Fix ([o/r#1](https://host.example/x))", "- Fix (`o/r#1 https://host.example/x`)"),
        ("by [@ada](https://host.example/ada)", "by `@ada https://host.example/ada`"),
        ("[1.2.3](https://host.example/x)", "1.2.3 (`https://host.example/x`)"),
        ("[📝 notes](https://host.example/x)", "📝 notes (`https://host.example/x`)"),
        ("[# a](https://host.example/x)", "\\[# a\\] (`https://host.example/x`)"),
        ("@@index([a])", "`@@index`([a])"),
        ("@@session.mode", "`@@session.mode`"),
        ("Bump @scope/name@1.2.3.", "Bump `@scope/name@1.2.3`."),
    ] {
        assert_eq!(sanitize(input).unwrap().as_str(), expected);
    }
    assert_eq!(fumehood_sanitize::title("Add @@index").as_str(), "Add `@@index`");
}

#[test]
fn references_become_code() {
    insta::assert_snapshot!(table(REFERENCES));
}

#[test]
fn references_and_mentions_stay_when_allowed() {
    for input in REFERENCES {
        assert_eq!(with_links().allow_references().markdown(input).unwrap().as_str(), *input);
    }
    assert_eq!(
        Sanitizer::new().danger_allow_mentions().markdown("@ada #1").unwrap().as_str(),
        "@ada `#1`"
    );
}

#[test]
fn stray_backticks_do_not_undo_a_span() {
    insta::assert_snapshot!(table(STRAY_BACKTICKS));
}

#[test]
fn a_cut_does_not_name_another_issue_or_person() {
    let capped = Sanitizer::new().allow_references().danger_allow_mentions().max_chars(10);
    assert_eq!(capped.markdown("Fixes #12345 ok").unwrap().as_str(), "Fixes #…");
    assert_eq!(capped.title("Thanks @adalovelace").as_str(), "Thanks @…");
    assert_eq!(capped.title("cc @org/team-a").as_str(), "cc @…");
}

#[test]
fn a_cut_is_checked_again() {
    let cut = |max, text| Sanitizer::new().max_chars(max).markdown(text).unwrap().into_string();
    assert_eq!(cut(18, "See `@ada and the rest of it`"), "See \\` `@ada` and…");
    assert_eq!(cut(20, "```rust\nlet a = 1;\nlet b = 2;\n```"), "```rust\nlet a =…\n```");
    assert_eq!(cut(4, "@ada"), "`@…");
    assert_eq!(cut(5, "exact"), "exact");
}

#[test]
fn a_pipe_in_code_does_not_spoil_a_row_with_surplus_cells() {
    for (row, repaired) in [
        ("| `string | null` | `Vec<T>` |", r"| `string \| null` | `Vec<T>` |"),
        ("| `Vec<T>` | ``a ` | b | c`` |", r"| `Vec<T>` | ``a ` \| b \| c`` |"),
        ("| `a | b` | c | d |", r"| `a \| b` | c \| d |"),
        ("| a | b | `Vec<T>` |", r"| a | b \| `Vec<T>` |"),
        ("| `a | b` |", "| `a | b` |"),
    ] {
        let safe = sanitize(&format!("a|b\n-|-\n{row}")).unwrap();
        assert_eq!(safe.as_str(), format!("a|b\n-|-\n{repaired}"));
    }
}

#[test]
fn a_long_footnote_label_is_displayed() {
    let label = "approve_this_".repeat(4);
    let safe = sanitize(&format!("a[^{label}]\n\n[^{label}]: Two words.")).unwrap();
    assert_eq!(safe.as_str(), format!("a[^{label}]\n\n\\[^{label}]: Two words."));
}

#[test]
fn images_leave_their_alt_text() {
    insta::assert_snapshot!(table(IMAGES));
}

#[test]
fn links_are_live_only_where_allowed() {
    insta::assert_snapshot!(table(LINKS));
}

#[test]
fn link_rules_allow_what_they_name_and_no_more() {
    for (rule, allowed, refused) in [
        ("Example.COM", "http://example.com/a", "https://www.example.com"),
        ("*.example.com", "https://a.b.example.com", "https://example.com"),
        ("*.example.com", "https://a.example.com:443", "https://bad.test!.example.com"),
        ("example.com/a/", "https://example.com/a?b", "https://example.com/a/..%2Fb"),
        ("https://example.com:8443", "https://example.com:8443/", "http://example.com:8443/"),
        ("bücher.example", "https://xn--bcher-kva.example", "https://bucher.example"),
        ("mailto:example.com", "mailto:a@example.com", "mailto:a@example.com?cc=b@bad.test"),
    ] {
        let sanitizer = Sanitizer::new().allow_link(rule).unwrap();
        let is_live =
            |url| sanitizer.markdown(&format!("[a]({url})")).unwrap().findings().is_empty();
        assert!(is_live(allowed) && !is_live(refused), "{rule}");
    }
    let relative = Sanitizer::new().allow_relative_links();
    assert_eq!(
        relative.markdown("[a](#b) [c](../d) [e](//f)").unwrap().as_str(),
        "[a](#b) [c](../d) e (`//f`)"
    );
    for bad in [
        "",
        "*",
        "a b",
        "ftp://example.com",
        "me@example.com",
        "example.com/*",
        "example.com?a",
        "mailto:",
    ] {
        assert!(
            Sanitizer::new()
                .allow_link(bad)
                .unwrap_err()
                .to_string()
                .contains("is not a link rule"),
            "{bad}"
        );
    }
}

#[test]
fn what_only_some_parsers_see_is_disarmed() {
    insta::assert_snapshot!(table(PARSER_DIFFERENCES));
}

#[test]
fn hidden_text_is_shown_or_dropped() {
    insta::assert_snapshot!(table(HIDDEN_TEXT));
}

#[test]
fn active_fences_and_commands_are_inert_or_reported() {
    insta::assert_snapshot!(table(ACTIVE));
}

#[test]
fn output_ends_at_top_level() {
    insta::assert_snapshot!(table(UNCLOSED));
}

#[test]
fn controls_are_removed_from_prose_and_shown_in_code() {
    insta::assert_snapshot!(table(CONTROLS));
}

#[test]
fn angle_brackets_are_escaped_and_never_deleted() {
    insta::assert_snapshot!(table(ANGLE_BRACKETS));
}

#[test]
fn clean_markdown_comes_back_byte_for_byte() {
    for input in CLEAN {
        let safe = with_links().markdown(input).unwrap();
        assert_eq!((safe.as_str(), safe.findings()), (*input, &[][..]));
    }
}

#[test]
fn byte_order_mark_and_crlf_change_nothing_else() {
    for input in ALL
        .concat()
        .into_iter()
        .filter(|input| input.ends_with('\n') || !input.contains(['\r', '`', '~']))
    {
        let input = input.replace("\r\n", "\n");
        let saved = format!("\u{FEFF}{}", input.replace('\n', "\r\n"));
        let output =
            |text: &str| with_links().markdown(text).unwrap().as_str().replace("\r\n", "\n");
        assert_eq!(output(&saved), output(&input));
    }
}

#[test]
fn findings_point_into_the_input_after_earlier_edits() {
    let input = "\u{202E}é <b>\n@&#8203;ada [a](b)";
    let safe = sanitize(input).unwrap();
    let found: Vec<_> = safe
        .findings()
        .iter()
        .map(|f| (f.kind, &input[f.range.clone()], f.line, f.column))
        .collect();
    let expected = [
        (Kind::HiddenCharacter, "\u{202E}", 1, 1),
        (Kind::Html, "<", 1, 4),
        (Kind::Mention, "@&#8203;ada", 2, 1),
        (Kind::HiddenCharacter, "&#8203;", 2, 2),
        (Kind::Link, "[a](b)", 2, 13),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_url_ends_at_full_width_punctuation() {
    let safe = sanitize("请看https://a.example/x，然后运行**测试**。").unwrap();
    assert_eq!(safe.as_str(), "请看`https://a.example/x`，然后运行**测试**。");
}

#[test]
fn what_cannot_be_repaired_becomes_one_code_block() {
    let layers = format!("@{}&#8203;{}ada", "&#82".repeat(20), "03;".repeat(20));
    let deep = format!("{}@ada", "> ".repeat(200));
    let sparse = format!("{}\n{}\n{}\n", "|a".repeat(250), "|-".repeat(250), "x\n".repeat(250));
    let tables = format!("{}a|b\n-|-\n`x|<img src=x> @ada`", sparse.repeat(9));
    for input in [layers, deep, tables] {
        let safe = sanitize(&input).unwrap();
        assert_eq!(safe.as_str(), format!("```text\n{input}\n```\n"));
        assert_eq!(
            safe.findings().iter().map(|f| (f.kind, f.action)).collect::<Vec<_>>(),
            [(Kind::Unverifiable, Action::Disarmed)]
        );
    }
}

#[test]
fn text_too_dense_to_parse_gets_one_fence_however_often_it_is_sanitized() {
    let blank_lines = format!("@ada{}", "\n".repeat(3 << 20));
    let once = sanitize(&blank_lines).unwrap().into_string();
    assert!(once == format!("```text\n{blank_lines}```\n"));
    assert!(sanitize(&once).unwrap().as_str() == once);

    let closed_early = once.replacen("@ada", "```\n@ada\n```", 1);
    assert!(sanitize(&closed_early).unwrap().as_str().starts_with("````text\n```text"));
}

#[test]
fn deep_inline_nesting_does_not_overflow_the_stack() {
    for (open, close) in [("*a ", " b*"), ("![", "](a)"), ("[", "]")] {
        let safe =
            sanitize(&format!("{}@ada{}", open.repeat(20_000), close.repeat(20_000))).unwrap();
        assert!(safe.as_str().contains("`@ada`"));
    }
}

#[test]
fn markdown_over_the_size_limit_is_refused() {
    let error = sanitize(&"[".repeat(MAX_MARKDOWN_BYTES + 1)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the Markdown has 4194305 bytes, over the limit of 4194304; cut it or split it first"
    );
}
