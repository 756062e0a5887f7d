//! A stream gives what the whole text gives, a second pass changes nothing, and a known value is
//! masked whatever surrounds it.
#![no_main]

use std::sync::LazyLock;

use fumehood::redact::{Pattern, Redactor, Secret};

const VALUES: [&str; 4] =
    ["q7Zp2mXw9Lk4Rt8vBn3Hs6Jd", "aaaaaaab", "p@ss \"w/0\\rd\"&é%41", "line one\nline two"];

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    Redactor::new()
        .with_secrets(VALUES.map(|value| Secret::new("K", value).unwrap()))
        .with_pattern(Pattern::new("acme", "acme_[0-9]{4}").unwrap())
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&knob, input)) = data.split_first() else { return };
    let knob = usize::from(knob);
    let whole = REDACTOR.redact_bytes(input);
    for size in [1, 2 + knob] {
        let (mut stream, mut out) = (REDACTOR.stream(), Vec::new());
        input.chunks(size).for_each(|piece| stream.push(piece, &mut out));
        stream.finish(&mut out);
        assert_same(&out, &whole, "in pieces");
    }
    assert_same(&REDACTOR.redact_bytes(&whole), &whole, "twice");
    if let Ok(text) = str::from_utf8(input) {
        assert_same(REDACTOR.redact(text).as_bytes(), &whole, "as text");
    }

    let (before, after) = input.split_at(knob.min(input.len()));
    let value = VALUES[knob % VALUES.len()].as_bytes();
    let (start, end) = (before.len() as u64, (before.len() + value.len()) as u64);
    let findings = REDACTOR.find([before, value, after].concat());
    assert!(findings.iter().any(|it| it.span().start <= start && end <= it.span().end));
});

#[track_caller]
fn assert_same(got: &[u8], wanted: &[u8], how: &str) {
    assert!(got == wanted, "{how}:\n{}\n{}", got.escape_ascii(), wanted.escape_ascii());
}
