use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Format;
use crate::settings::filter::{Filter, KeyLists};
use crate::settings::keys::Keys;

const LISTS: KeyLists = KeyLists { carried: "*registry", free: "", ignored: "" };

/// Each has a setting to carry, with `SECRET` in its URL, in a credential, in an unknown key and in a comment.
#[rustfmt::skip]
const FILES: [(Format, &str); 8] = [
    (Format::Npmrc, "registry=https://u:SECRET@a.test/x#SECRET\n_authToken=SECRET\nother=SECRET\n;SECRET"),
    (Format::Assignments, "REGISTRY=https://u:SECRET@a.test/x\n_authToken=SECRET\nother=SECRET\n# SECRET\nSECRET"),
    (Format::Yarnrc, "registry \"https://SECRET@a.test/x\"\n_authToken SECRET\nother SECRET\n# SECRET"),
    (Format::Properties, "registry=https://u:SECRET@a.test/x\npassword: \\\n  SECRET\nother SECRET\n! SECRET"),
    (Format::Ini, "[a]\nregistry =\n  https://u:SECRET@a.test/x\ntoken: SECRET\nother = SECRET\n; SECRET"),
    (Format::Toml, "registry = 'https://u:SECRET@a.test/x' # SECRET\n[a]\ntoken = 'SECRET'\nother = ['SECRET']"),
    (Format::Yaml, "registry: https://u:SECRET@a.test/x # SECRET\na:\n  token: SECRET\n  other: [SECRET]"),
    (Format::Xml, "<a b='SECRET'>\n<registry>https://u:SECRET@a.test/x</registry><!-- SECRET -->\n<other>SECRET</other></a>"),
];

fn filtered(format: Format, text: &str) -> Option<String> {
    format.filter(text.as_bytes(), &mut Filter::new(&Keys::default(), &LISTS))
}

#[test]
fn a_registry_is_left_out_only_if_its_path_holds_a_token() {
    for (url, is_carried) in [
        ("dl.cloudsmith.io/tokenTokenToken1/org/repo/npm/", false),
        ("npm.fury.io/tokenTokenTokenToken/acme/", false),
        ("dl.cloudsmith.io/public/org/repo/npm/", true),
        ("pkgs.dev.azure.com/org/3f2a1b4c-1d2e-4f5a-8b9c-0d1e2f3a4b5c/_packaging/feed/npm/", true),
    ] {
        let line = format!("REGISTRY=https://{url}\n");
        let expected = if is_carried { line.as_str() } else { "" };
        assert_eq!(filtered(Format::Assignments, &line).unwrap(), expected);
    }
}

#[test]
fn each_dialect_is_read_as_its_tool_reads_it() {
    #[rustfmt::skip]
    let cases = [
        (Format::Npmrc, " @a:registry = b ; c\n  # registry=old\n[mine]\nregistry=d", "@a:registry=b\n"),
        (Format::Npmrc, "registry[]=o'b # old\nregistry='a#b'\nregistry", "registry[]=o'b\nregistry='a#b'\nregistry\n"),
        (Format::Npmrc, "registry=\"https://u:p@a.test/#b\"", "registry=\"https://a.test/#b\"\n"),
        (Format::Npmrc, "registry=a\\#b\\\\#old\n[mine] \nregistry=c", "registry=a\\#b\\\\\n"),
        (Format::Npmrc, "[a] # [b]\n[[a]]\n[a]b]\n[a]=b]\nregistry=c", "registry=c\n"),
        (Format::Assignments, "REGISTRY=a #b\n[x]\n REGISTRY=c\nREGISTRY =d\nREGISTRY='e'", "REGISTRY=a #b\nREGISTRY='e'\n"),
        (Format::Properties, "# c\rregistry=a\\\n  #b\\\n  c\\\\", "registry=a#bc\\\\\n"),
        (Format::Yarnrc, "\"@a:registry\" \"b #c\" # d\nregistry: e", "\"@a:registry\" \"b #c\"\nregistry: e\n"),
        (Format::Properties, "# C:\\users\\\nregistry : C\\:\\\\a\\\n  b", "registry=C:\\\\ab\n"),
        (Format::Properties, "a\\ registry \\ \\u20ac\\n", "a\\ registry=\\ \\u20ac\\u000a\n"),
    ];
    for (format, text, expected) in cases {
        assert_eq!(filtered(format, text).unwrap(), expected);
    }
    let keys = Keys::default();
    let in_latin_1 = Format::Properties.filter(b"registry=\xe9", &mut Filter::new(&keys, &LISTS));
    assert_eq!(in_latin_1.unwrap(), "registry=\\u00e9\n");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default()
    })]

    #[test]
    fn a_setting_is_carried_without_its_secret_however_the_file_is_saved(secret in "Z[A-Za-z0-9]{3,40}") {
        for (format, text) in FILES {
            let text = text.replace("SECRET", &secret);
            let clean = filtered(format, &text).unwrap();
            prop_assert!(clean.contains("https://a.test/x") && !clean.contains(&secret), "{}", clean);
            let saved = format!("\u{feff}\n{text}\n\n").replace('\n', "\r\n");
            prop_assert_eq!(filtered(format, &saved), Some(clean));
        }
    }

    #[test]
    fn a_damaged_file_causes_no_panic(at in 0..80_usize, noise in r#"(\PC|[\\\n"'=:@/<>\[\]#]){0,6}"#) {
        for (format, text) in FILES {
            let (before, after) = text.split_at(at.min(text.len()));
            let damaged = filtered(format, &[before, &noise, after].concat());
            prop_assert!(damaged.is_none_or(|text| !text.contains('\0')));
        }
    }
}
