//! Runs each case whole and as a stream, so that every test is also a test of streaming.

use fumehood_redact::{Finding, Redactor, Secret};

pub fn knowing(value: &str) -> Redactor {
    Redactor::empty().with_secret(Secret::new("K", value).unwrap())
}

pub fn streamed<'a>(
    redactor: &Redactor,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<u8>, Vec<Finding>) {
    let (mut stream, mut out) = (redactor.stream().record_findings(), Vec::new());
    pieces.into_iter().for_each(|piece| stream.push(piece, &mut out));
    stream.finish(&mut out);
    (out, stream.take_findings())
}

/// Redacts `text`, and checks that the result is the same a byte at a time, cut in two at every
/// byte (if it is short), and when it is redacted again.
#[track_caller]
pub fn redacted(redactor: &Redactor, text: &str) -> String {
    let whole = redactor.redact(text).into_owned();
    let (bytes, findings) = (text.as_bytes(), redactor.find(text));
    let halves =
        (1..bytes.len()).filter(|_| bytes.len() <= 100).map(|at| vec![&bytes[..at], &bytes[at..]]);
    let size = if bytes.len() <= 300 { 1 } else { 61 };
    for pieces in halves.chain([bytes.chunks(size).collect()]) {
        let (out, found) = streamed(redactor, pieces.iter().copied());
        let cut = pieces.first().map(|piece| piece.len());
        assert_eq!(String::from_utf8_lossy(&out), whole, "{text:?} cut after {cut:?}");
        assert_eq!(found, findings, "{text:?} cut after {cut:?}");
    }
    assert_eq!(redactor.redact(&whole), whole, "{text:?} redacted twice");
    whole
}

/// Checks that all of `spelling`, and nothing around it, is masked as `K`.
#[track_caller]
pub fn assert_masks(redactor: &Redactor, spelling: &str) {
    assert_eq!(redacted(redactor, &format!("<{spelling}>")), "<[REDACTED:K]>", "{spelling:?}");
}

#[track_caller]
pub fn assert_leaves(redactor: &Redactor, text: &str) {
    assert_eq!(redacted(redactor, text), text);
}
