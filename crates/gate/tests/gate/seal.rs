use fumehood_gate::{ExposeSecret, SealError, Sealer};
use proptest::prelude::*;

fn sealer() -> Sealer {
    Sealer::derive([7; 32], "test").unwrap()
}

/// Made with Python's `cryptography` package, from the README's description of the format.
#[test]
fn version_1_values_open() {
    let sealed = "v1.AAECAwQFBgcICQoLAduJHr8GYTRQxKgHT-hd1JoykqRB";
    assert_eq!(sealer().open_text(&["row", "42"], sealed).unwrap().expose_secret(), "hello");
}

#[test]
fn sealed_value_opens_only_with_its_key_purpose_and_context() {
    let sealed = sealer().seal(&["ab", "c"], "value");
    assert!(sealer().open(&["ab", "c"], &sealed).is_ok());
    for context in [&["a", "bc"][..], &["abc"], &["ab", "c", ""], &[]] {
        assert!(matches!(sealer().open(context, &sealed), Err(SealError::Mismatch)));
    }
    for other in [Sealer::derive([8; 32], "test"), Sealer::derive([7; 32], "other")] {
        assert!(matches!(other.unwrap().open(&["ab", "c"], &sealed), Err(SealError::Mismatch)));
    }
    assert_ne!(sealer().seal(&["ab", "c"], "value"), sealed);
}

#[test]
fn short_keys_and_unknown_formats_are_refused() {
    assert!(matches!(Sealer::derive([7; 31], "test"), Err(SealError::ShortKey)));
    let later = sealer().seal(&[], "value").replacen("v1", "v2", 1);
    for text in ["", "v1.", "v1.AAAA", "v1.!", &later] {
        assert!(matches!(sealer().open(&[], text), Err(SealError::Malformed)), "{text}");
    }
    assert!(matches!(sealer().open_text(&[], &sealer().seal(&[], [255])), Err(SealError::NotText)));
}

proptest! {
    #![proptest_config(crate::repeatable())]

    #[test]
    fn any_change_to_a_sealed_value_is_noticed(value: Vec<u8>, context: String, at: usize) {
        let mut sealed = sealer().seal(&[&context], &value);
        let opened = sealer().open(&[&context], &sealed).unwrap();
        prop_assert_eq!(opened.expose_secret(), &value[..]);
        let at = at % sealed.len();
        sealed.replace_range(at..=at, if &sealed[at..=at] == "A" { "B" } else { "A" });
        prop_assert!(sealer().open(&[&context], &sealed).is_err());
    }
}
