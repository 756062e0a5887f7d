use fumehood_gate::{WebhookError, WebhookSecret};
use proptest::prelude::*;

/// The example in GitHub's documentation.
#[test]
fn published_signature_verifies() {
    let secret = WebhookSecret::new("It's a Secret to Everybody").unwrap();
    let header = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    assert_eq!(secret.sign(b"Hello, World!"), header);
    assert_eq!(secret.verify(Some(header), b"Hello, World!").unwrap().body(), b"Hello, World!");
}

#[test]
fn missing_cut_and_foreign_signatures_are_refused() {
    let secret = WebhookSecret::new("ours").unwrap();
    let good = secret.sign(b"{}");
    let refusal = |header: Option<&str>| secret.verify(header, b"{}").unwrap_err();
    assert_eq!(refusal(None), WebhookError::Unsigned);
    for bad in ["", "sha256=", &good[..good.len() - 2], &good[7..], &good.replace("256", "1")] {
        assert_eq!(refusal(Some(bad)), WebhookError::Malformed, "{bad}");
    }
    let theirs = WebhookSecret::new("theirs").unwrap().sign(b"{}");
    assert_eq!(refusal(Some(&theirs)), WebhookError::Mismatch);
    assert_eq!(WebhookSecret::new("").unwrap_err(), WebhookError::EmptySecret);
}

proptest! {
    #![proptest_config(crate::repeatable())]

    #[test]
    fn a_signature_fits_one_body(body: Vec<u8>, other: Vec<u8>) {
        let secret = WebhookSecret::new("ours").unwrap();
        prop_assert_eq!(secret.verify(Some(secret.sign(&body)), &other).is_ok(), body == other);
    }
}
