//! Known values, in every spelling.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE, URL_SAFE_NO_PAD};
use fumehood_redact::{Encoding, Error, Kind, Redactor, Secret, contains_marker, marker_names};

use crate::check::{assert_leaves, assert_masks, knowing, redacted};
use crate::samples::{self, hex, wrap};

const VALUE: &str = "q7Zp2mXw9Lk4Rt8vBn3Hs6Jd";
/// Values that every encoder has to change, some of which look encoded already.
const AWKWARD: [&str; 6] = [
    "p@ss \"w/0rd\"&<it's>?>~~é😀x",
    "a\\nb%41&amp;c\\u0041d",
    "$h0rt\\\"!",
    "ends-in-backslash\\",
    "tab\there+plus=100%",
    "пароль-секрет",
];

fn percent(text: &str, keep: fn(&u8) -> bool) -> String {
    text.bytes()
        .map(|it| if keep(&it) { char::from(it).into() } else { format!("%{it:02X}") })
        .collect()
}

fn json(text: &str) -> String {
    let quoted = serde_json::to_string(text).unwrap();
    quoted[1..quoted.len() - 1].to_owned()
}

fn unicode_escapes(text: &str) -> String {
    text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect()
}

fn assert_all_masked(spell: impl Fn(&str) -> String) {
    for value in AWKWARD.into_iter().chain([VALUE]) {
        assert_masks(&knowing(value), &spell(value));
    }
}

#[test]
fn value_is_masked_as_it_is() {
    assert_all_masked(str::to_owned);
}

#[test]
fn base64_is_masked_at_every_offset_in_both_alphabets() {
    for value in [VALUE, AWKWARD[0], "8 bytes!"] {
        let redactor = knowing(value);
        for (before, engine) in
            ["", "u", "u:"].into_iter().flat_map(|it| [(it, STANDARD), (it, URL_SAFE)])
        {
            for after in ["", "\n", " and more"] {
                let text = engine.encode(format!("{before}{value}{after}"));
                let out = redacted(&redactor, &text);
                let (kept, rest) = out.split_once("[REDACTED:K]").expect(&text);
                assert_eq!(kept.len(), (before.len() * 8).div_ceil(6), "{out}");
                assert!(rest.len() <= (after.len() * 4).div_ceil(3) + 3, "{out}");
                assert!(!after.is_empty() || rest.is_empty(), "{out}");
            }
        }
        assert_masks(&redactor, &URL_SAFE_NO_PAD.encode(value));
    }
}

#[test]
fn wrapped_base64_is_masked() {
    let value = VALUE.repeat(5);
    for line_break in ["\n", "\r\n", "\n    ", "\\n"] {
        assert_masks(&knowing(&value), &wrap(&STANDARD.encode(&value), 64, line_break));
    }
}

#[test]
fn hex_is_masked_in_either_case() {
    assert_all_masked(|value| hex(value.as_bytes()));
    assert_all_masked(|value| hex(value.as_bytes()).to_uppercase());
    assert_all_masked(|value| wrap(&hex(value.as_bytes()), 20, "\n"));
}

#[test]
fn percent_and_form_encoding_are_masked() {
    assert_all_masked(|value| percent(value, u8::is_ascii_alphanumeric));
    assert_all_masked(|value| {
        percent(value, |it| it.is_ascii_alphanumeric() || b"/~-".contains(it))
    });
    assert_all_masked(|value| percent(value, u8::is_ascii_alphanumeric).replace("%20", "+"));
    assert_all_masked(|value| percent(value, |_| false).to_lowercase());
    assert_masks(&knowing("pa$$w/rd"), "pa%2524%2524w%252Frd");
    assert_masks(
        &knowing(AWKWARD[0]),
        &percent(&STANDARD.encode(AWKWARD[0]), u8::is_ascii_alphanumeric),
    );
}

#[test]
fn json_escaping_is_masked_once_or_twice() {
    assert_all_masked(json);
    assert_all_masked(|value| json(&json(value)));
    assert_all_masked(|value| json(value).replace('/', "\\/").replace('<', "\\u003C"));
    assert_all_masked(unicode_escapes);
    assert_all_masked(|value| json(&unicode_escapes(value)));
}

#[test]
fn xml_entities_are_masked() {
    let named = |value: &str| value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    assert_all_masked(|value| named(value).replace('"', "&quot;").replace('\'', "&apos;"));
    assert_all_masked(|value| named(value).replace('"', "&#34;").replace('\'', "&#x27;"));
    assert_all_masked(|value| value.chars().map(|it| format!("&#{};", u32::from(it))).collect());
}

#[test]
fn shell_quoting_is_masked() {
    assert_all_masked(|value| value.replace('\'', r"'\''"));
    assert_all_masked(|value| value.replace('\'', r#"'"'"'"#));
    assert_masks(&knowing("it's a $ecret!"), r"it\'s\ a\ \$ecret\!");
    let out = redacted(&knowing("naïve\tone\ntwo"), r"+ echo $'na\303\257ve\tone\ntwo'");
    assert_eq!(out, "+ echo $'[REDACTED:K]'");
}

#[test]
fn colour_codes_and_invisible_characters_inside_do_not_hide_a_value() {
    let link = "\x1b]8;;https://host.example\x1b\\";
    let noises = [
        "\x1b[01;31m\x1b[K",
        "\x1b(B\x1b[m",
        link,
        "\\u001b[0m",
        "\u{200b}",
        "\u{ad}",
        "\u{e0041}",
    ];
    for noise in noises {
        for value in [VALUE, "8 bytes!"] {
            let redactor = knowing(value);
            for at in 1..value.len() {
                assert_masks(&redactor, &[&value[..at], noise, &value[at..]].concat());
            }
            assert_masks(&redactor, &wrap(value, 1, noise));
        }
    }
}

#[test]
fn value_is_masked_wherever_a_break_or_a_row_of_backslashes_falls() {
    let value = "q7Zp2mXw9Lk4Rt8vBn3Hs6Jd";
    let redactor = knowing(value);
    // The filters take their short cuts only where plenty of text follows.
    let after = " and so on".repeat(5);
    for at in 4..value.len() {
        for gap in ["\n\n", "\r\n", "\r\n    ", "\r", "\u{200b}", "\x1b[1m"] {
            let text = format!("<{}{gap}{}>{after}", &value[..at], &value[at..]);
            assert_eq!(redacted(&redactor, &text), format!("<[REDACTED:K]>{after}"), "{text:?}");
        }
    }
    for count in 1..20 {
        let text = format!("{}{value}{}{after}", "\\".repeat(count), "\\".repeat(count));
        assert!(!redacted(&redactor, &text).contains(&value[4..12]), "{text:?}");
    }
}

#[test]
fn line_wrap_does_not_hide_a_value() {
    for value in [VALUE, "8 bytes!"] {
        for (at, line_break) in (1..value.len()).flat_map(|at| [(at, "\n"), (at, "\r\n")]) {
            let (left, right) = value.split_at(at);
            let shown = if at <= 3 { [left, line_break].concat() } else { String::new() };
            let out = redacted(&knowing(value), &[left, line_break, right].concat());
            assert_eq!(out, shown + "[REDACTED:K]");
        }
    }
    assert_masks(&knowing("correct horse"), "correct\nhorse");
}

#[test]
fn twelve_bytes_of_a_value_are_masked_and_eleven_are_not() {
    let redactor = knowing(VALUE);
    for start in 0..=VALUE.len() - Secret::MIN_FRAGMENT {
        assert_masks(&redactor, &VALUE[start..]);
        assert_masks(&redactor, &VALUE[start..start + 12]);
        assert_leaves(&redactor, &VALUE[start..start + 11]);
    }
    assert_masks(&redactor, &STANDARD.encode(VALUE)[..20]);
    assert_masks(&redactor, &hex(VALUE.as_bytes())[8..]);
}

#[test]
fn public_prefix_of_a_known_token_is_not_a_fragment() {
    let redactor = knowing(&format!("sk-ant-api03-{VALUE}"));
    assert_leaves(&redactor, "Keys start with sk-ant-api03- and go on.");
    assert_masks(&redactor, &format!("sk-ant-api03-{}", &VALUE[..8]));
}

#[test]
fn value_whose_start_repeats_is_masked_at_any_cut() {
    assert_eq!(redacted(&knowing("aaaaaaab"), "aaaaaaaaaab"), "aaa[REDACTED:K]");
    assert_eq!(redacted(&knowing("abababac"), "abababababac"), "abab[REDACTED:K]");
}

#[test]
fn long_value_is_one_mask() {
    let value = samples::alnum(&mut fastrand::Rng::with_seed(3), 70_000);
    assert_eq!(knowing(&value).redact(&format!("<{value}>")), "<[REDACTED:K]>");
    assert_masks(&knowing(&value[..2100]), &value[..2100]);
}

#[test]
fn multi_line_value_is_masked_however_its_lines_are_joined() {
    for value in ["first line here\n  second line\n\n3 third-line", "user1\npass2\nend3"] {
        let redactor = knowing(value);
        for line_break in ["\n", "\r\n", " ", "\\n", "\\r\\n", "%0A", "&#10;"] {
            assert_masks(&redactor, &value.replace('\n', line_break));
        }
        assert_masks(&redactor, &value.split_whitespace().collect::<Vec<_>>().join(" "));
        assert_masks(&knowing(&value.replace('\n', "\r\n")), value);
        for gutter in ["     N\t", "N:", "N: ", "  N | ", "N→"] {
            let number =
                |(at, line)| format!("{}{line}\n", gutter.replace('N', &format!("{}", at + 9)));
            let text: String = value.lines().enumerate().map(number).collect();
            assert_eq!(redacted(&redactor, &text), gutter.replace('N', "9") + "[REDACTED:K]\n");
        }
    }
    assert_masks(&knowing("login me\nhunter2!\n}"), "hunter2!");
}

#[test]
fn leaves_of_a_json_secret_are_masked_but_not_its_punctuation() {
    let value =
        "{\n  \"password\": \"hunter2\\u0021\",\n  \"pins\": [12345678, true],\n  \"id\": \"7\"\n}";
    let redactor = knowing(value);
    assert_masks(&redactor, "hunter2!");
    assert_masks(&redactor, "12345678");
    assert_masks(&redactor, &json(value));
    assert_eq!(redacted(&redactor, value), "{\n[REDACTED:K]");
    assert_leaves(&redactor, "{\n  \"password\": \"other\",\n  \"id\": \"7\", \"ok\": true\n}\n");
}

#[test]
fn secrets_that_overlap_or_nest_are_masked_as_their_union() {
    let with = |value| knowing("abcdefgh1234").with_secret(Secret::new("L", value).unwrap());
    assert_masks(&with("1234wxyz"), "abcdefgh1234wxyz");
    assert_masks(&with("cdefgh12"), "abcdefgh1234");
    assert_eq!(redacted(&with("abcdefgh1234wxyz"), "abcdefgh1234wxyz"), "[REDACTED:L]");
    assert_eq!(redacted(&with("stuvwxyz"), "abcdefgh1234stuvwxyz"), "[REDACTED:K][REDACTED:L]");
    // The last character of base64 may also be the first of another value.
    let shared = format!("{}{VALUE}", &STANDARD.encode(&VALUE[..23])[..30]);
    assert_masks(&knowing(&VALUE[..23]).with_secret(Secret::new("K", VALUE).unwrap()), &shared);
    let token = format!("ghp_{VALUE}{VALUE}");
    assert_masks(&knowing(&token[..20]).with_token_kinds(), &token);
}

#[test]
fn whole_only_value_takes_its_own_replacement() {
    let secret = Secret::new("K", VALUE).unwrap().whole_only().replace_with("stand-in");
    let redactor = Redactor::empty().with_secret(secret);
    for spelling in
        [VALUE, &STANDARD.encode(VALUE), &hex(VALUE.as_bytes()), &unicode_escapes(VALUE)]
    {
        assert_eq!(redacted(&redactor, &format!("<{spelling}>")), "<stand-in>");
        assert!(redactor.is_match(format!("/path?key={spelling}")));
    }
    assert_leaves(&redactor, &VALUE[1..]);
    assert!(!redactor.is_match(&VALUE[..23]));
}

#[test]
fn binary_value_is_masked_raw_and_encoded() {
    let key = b"\xff\x00\x9a\x01\xfe\x80\x7f\xc3\x28\xa0";
    let redactor = Redactor::empty().with_secret(Secret::from_bytes("K", key.to_vec()).unwrap());
    assert_eq!(*redactor.redact_bytes(key), *b"[REDACTED:K]");
    assert_masks(&redactor, &hex(key));
}

#[test]
fn short_value_is_refused_with_the_reason() {
    for value in ["", "1234567", "  1234567\n", "123\n4567"] {
        let error = Secret::new("PIN", value).unwrap_err();
        assert!(matches!(error, Error::TooShort { .. }));
        assert!(
            error.to_string().starts_with("the value of PIN is under 8 bytes: masking it would")
        );
    }
    let long = "x".repeat(Secret::MAX_LEN + 1);
    assert!(matches!(Secret::new("K", long), Err(Error::TooLong { .. })));
    for name in ["", "a b", "a]", "a\"", &"n".repeat(129)] {
        assert_eq!(Secret::new(name, VALUE).unwrap_err(), Error::InvalidName);
    }
}

#[test]
fn findings_give_name_kind_encoding_and_span() {
    let text = format!("{VALUE} {} {}", STANDARD.encode(VALUE), hex(VALUE.as_bytes()));
    let findings = knowing(VALUE).find(text);
    assert!(findings.iter().all(|it| it.name() == "K" && it.kind() == Kind::Value));
    let found: Vec<_> = findings.iter().map(|it| (it.encoding(), it.span())).collect();
    assert_eq!(
        found,
        [(Encoding::Plain, 0..24), (Encoding::Base64, 25..57), (Encoding::Hex, 58..106)]
    );
}

#[test]
fn debug_and_errors_never_show_a_value() {
    let redactor = knowing(VALUE);
    let mut stream = redactor.stream();
    stream.push(&VALUE.as_bytes()[..10], &mut Vec::new());
    let (findings, short) = (redactor.find(VALUE), Secret::new("K", &VALUE[..6]));
    let misplaced = Secret::new(&format!("{VALUE}!"), "the name").unwrap_err();
    let shown = format!("{redactor:?} {stream:?} {findings:?} {short:?} {misplaced} {misplaced:?}");
    assert!(!shown.contains(&VALUE[..4]) && !shown.contains("113, 55"), "{shown}");
}

#[test]
fn marker_is_detected_and_never_masked_again() {
    let redactor = Redactor::new().with_secret(Secret::new("db_password", "password").unwrap());
    let out = redacted(&redactor, "a password");
    assert_eq!(marker_names(out.as_bytes()).collect::<Vec<_>>(), ["db_password"]);
    assert!(contains_marker(&out));
    assert!(!["[REDACTED:]", "[REDACTED:a b]", "[REDACTED:a"].iter().any(contains_marker));
}

#[test]
fn forged_marker_does_not_carry_a_secret_out() {
    assert_eq!(
        redacted(&knowing(VALUE), &format!("[REDACTED:{VALUE}]")),
        "[REDACTED:[REDACTED:K]]"
    );
}

#[test]
fn json_stays_valid_when_a_match_starts_inside_an_escape() {
    for (value, text) in
        [("n0t-a-line-feed", "a\n0t-a-line-feed"), ("01fsecret-tail", "\x1fsecret-tail")]
    {
        let out = redacted(&knowing(value), &serde_json::to_string(text).unwrap());
        assert!(contains_marker(serde_json::from_str::<String>(&out).unwrap()));
    }
}

#[test]
fn bytes_that_are_not_utf8_pass_unchanged() {
    let input = [b"\xff\xe2\x80 ", VALUE.as_bytes(), b"\xc2\x00\xf3"].concat();
    let redactor = knowing(VALUE).with_token_kinds();
    assert_eq!(*redactor.redact_bytes(&input), *b"\xff\xe2\x80 [REDACTED:K]\xc2\x00\xf3");
}

#[test]
fn clean_input_is_borrowed() {
    let redactor = knowing(VALUE).with_token_kinds();
    assert!(matches!(redactor.redact("clean"), std::borrow::Cow::Borrowed(_)));
    assert!(matches!(redactor.redact_bytes(b"\xff"), std::borrow::Cow::Borrowed(_)));
}
