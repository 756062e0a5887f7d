//! Sanitized text is printable, fits its cap, needs no second pass, and parses to nothing live.
#![no_main]

use fumehood::sanitize::Sanitizer;
use fumehood_fuzz::{assert_inert, assert_printable, knob_and_text};

type Mode = fn(&Sanitizer, &str) -> String;

const MARKDOWN: Mode = |sanitizer, text| sanitizer.markdown(text).unwrap().into_string();
const TITLE: Mode = |sanitizer, text| sanitizer.title(text).into_string();
const TERMINAL: Mode = |sanitizer, text| sanitizer.terminal(text).into_string();

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((cap, text)) = knob_and_text(data) else { return };
    let whole = Sanitizer::new().allow_link("ok.example").unwrap();
    let capped = whole.clone().max_chars(cap);
    let run = |mode: Mode| {
        let outputs = [mode(&whole, text), mode(&capped, text)];
        assert!(outputs[1].chars().count() <= cap);
        outputs.iter().for_each(|once| assert_eq!(&mode(&whole, once), once));
        outputs
    };
    for markdown in run(MARKDOWN) {
        // In Markdown a lone carriage return is a line ending.
        assert_printable(&markdown.replace('\r', "\n"));
        assert_inert(&markdown);
    }
    for title in run(TITLE) {
        assert_printable(&title);
        assert!(!title.contains('\n'));
    }
    run(TERMINAL).iter().for_each(|text| assert_printable(text));
});
