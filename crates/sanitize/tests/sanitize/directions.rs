//! Direction marks and isolates.

use fumehood_sanitize::{code_block, code_span, plain, sanitize, suggestion, terminal, title};

pub const KEPT: &[&str] = &[
    "\u{200F}C++ היא שפה",
    "אני כותב C++\u{200E}, וגם Rust",
    "التاريخ 10\u{200F}/11\u{200F}/2026 \u{61C}-5",
    "مرحبا \u{2068}Ada Lovelace\u{2069}!",
    "\u{2067}שלום \u{2066}v1.2 (beta)\u{2069} עולם\u{2069}",
    "קרא ל־\u{2066}`main()`\u{2069} עכשיו",
];

/// Inputs, and what is left of them in prose.
pub const CHANGED: &[(&str, &str)] = &[
    ("English \u{2067}only\u{2069} \u{200F}here", "English only here"),
    ("שלום \u{202E}abc\u{202C} \u{202B}d", "שלום abc d"),
    ("שלום \u{2066}open", "שלום open"),
    ("שלום \u{2069}a \u{2066}b\u{2069}", "שלום a \u{2066}b\u{2069}"),
    ("שלום \u{2066}a\nעולם b\u{2069}", "שלום a\nעולם b"),
    ("שלום \u{2066}a | b\u{2069}", "שלום a | b"),
    ("שלום \u{2066}a [b\u{2069}]", "שלום a [b]"),
    ("שלום \u{2066}\u{2069}\u{200F}\u{200E}\u{200F}!", "שלום \u{200F}!"),
    ("שלום pass\u{200E}wo\u{2066}r\u{2069}d", "שלום password"),
];

#[test]
fn right_to_left_prose_keeps_its_marks_and_balanced_isolates() {
    for &text in KEPT {
        assert_eq!(sanitize(text).unwrap().as_str(), text);
        assert_eq!(plain(text).as_str(), text);
        assert_eq!(title(text).as_str(), text);
    }
    assert_eq!(sanitize("שלום C++&lrm;!").unwrap().as_str(), "שלום C++\u{200E}!");
    assert_eq!(
        sanitize("ראה \u{2066}https://a.example\u{2069}.").unwrap().as_str(),
        "ראה \u{2066}`https://a.example`\u{2069}."
    );
}

#[test]
fn overrides_and_unbalanced_or_needless_controls_are_removed() {
    for &(input, expected) in CHANGED {
        assert_eq!(sanitize(input).unwrap().as_str(), expected);
        assert_eq!(plain(input).as_str(), expected);
        assert_eq!(title(input).as_str(), expected.replace('\n', " "));
    }
}

#[test]
fn code_keeps_no_direction_control() {
    let code = "ש\u{200F} = \u{2067}1\u{2069}";
    let shown = "ש⟨U+200F⟩ = ⟨U+2067⟩1⟨U+2069⟩";
    assert_eq!(sanitize(&format!("`{code}`")).unwrap().as_str(), format!("`{shown}`"));
    assert_eq!(sanitize(&format!("    {code}")).unwrap().as_str(), format!("    {shown}"));
    assert_eq!(code_span(code).as_str(), format!("`{shown}`"));
    assert_eq!(code_block("", code).as_str(), format!("```\n{shown}\n```\n"));
    assert_eq!(title(&format!("`{code}`")).as_str(), "`ש = 1`");
    assert!(suggestion("ש\u{200F}").is_err());
    assert_eq!(sanitize("ש \u{2066}a `b\u{2069}`").unwrap().as_str(), "ש a `b⟨U+2069⟩`");
    assert_eq!(terminal(code).as_str(), "ש\u{200F} = ⟨U+2067⟩1⟨U+2069⟩");
}
