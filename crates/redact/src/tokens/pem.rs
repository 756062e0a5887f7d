//! Private keys in PEM armour, or in SSH2's, which has four dashes and a space.
//!
//! Between the lines of a key there may be headers, line numbers, quotes or a log's timestamps. But
//! code that only mentions the BEGIN line must be left alone, so some base64 has to follow it.

use super::class::{BASE64, Seen, UPPER};
use super::source::Source;

const MAX_LABEL: usize = 40;
/// The most bytes between two lines of a key.
const MAX_BETWEEN_LINES: usize = 200;
/// A run of base64 this long is a line of the key, wherever it stands.
const FULL_LINE: usize = 40;
const SHORT_LINE: usize = 16;

/// Reads on from `-----BEGIN `, to the END line or, if the key is cut short, its last line.
pub(super) fn read(source: &mut Source<'_>) -> Option<usize> {
    private_key_label(source)?;
    let mut end = None;
    let (mut run, mut seen, mut run_end) = (0, Seen::default(), 0);
    let (mut since_line, mut dashes) = (0, 0);
    let (mut only_base64, mut total) = (true, 0);
    // Unless an END line follows, a line inside other brackets than the BEGIN line's is taken to be
    // in another part of the document.
    let (mut brackets, mut has_line) = (Brackets::default(), false);
    loop {
        let is_escaped = source.cursor.bytes.get(source.at()) == Some(&b'\\');
        let next = source.next();
        since_line += 1;
        if let Some(byte) = next.filter(|&byte| BASE64.has(byte) || byte == b'=') {
            seen.add(byte);
            (run, run_end, total, dashes) = (run + 1, source.at(), total + 1, 0);
            continue;
        }
        let follows_line = has_line && since_line <= run + 3;
        let is_line = run >= FULL_LINE && (follows_line || seen.has_both_cases())
            || run >= SHORT_LINE && follows_line && seen.looks_like_base64();
        if is_line {
            (has_line, since_line) = (true, 1);
            if brackets.are_balanced() {
                end = Some(run_end);
            }
        }
        (run, seen) = (0, Seen::default());
        let Some(byte) = next.filter(|_| since_line <= MAX_BETWEEN_LINES) else { return end };
        dashes = if byte == b'-' { dashes + 1 } else { 0 };
        brackets.add(byte, is_escaped);
        only_base64 &= byte == b'-' || byte.is_ascii_whitespace();
        if dashes >= 4 {
            let is_key = has_line || only_base64 && total >= SHORT_LINE;
            let mut ahead = *source;
            if ahead.next() != Some(b'-') {
                return if is_key { end_line(source).or(end) } else { end };
            }
        }
    }
}

/// The brackets that have opened since the BEGIN line, counted apart on the two sides of a quote so
/// that one in a string does not close one outside it.
#[derive(Default)]
struct Brackets {
    depths: [i32; 2],
    side: usize,
}

impl Brackets {
    fn add(&mut self, byte: u8, is_escaped: bool) {
        match byte {
            b'"' if !is_escaped => self.side = 1 - self.side,
            b'[' | b'{' => self.depths[self.side] += 1,
            b']' | b'}' => self.depths[self.side] -= 1,
            _ => {}
        }
    }

    fn are_balanced(&self) -> bool {
        self.depths == [0, 0]
    }
}

fn end_line(source: &mut Source<'_>) -> Option<usize> {
    let mut ahead = *source;
    if ahead.next() == Some(b' ') {
        *source = ahead;
    }
    expect(source, b"END ")?;
    private_key_label(source)?;
    Some(source.at())
}

/// Reads a label and the dashes after it.
fn private_key_label(source: &mut Source<'_>) -> Option<()> {
    let mut label = [0; MAX_LABEL];
    for len in 0..MAX_LABEL {
        match source.next()? {
            b'-' => {
                let label = &label[..len];
                if !label.array_windows().any(|it| it == b"PRIVATE KEY") {
                    return None;
                }
                return expect(source, if label.ends_with(b" ") { b"---" } else { b"----" });
            }
            byte if byte == b' ' || UPPER.has(byte) => label[len] = byte,
            _ => break,
        }
    }
    None
}

fn expect(source: &mut Source<'_>, text: &[u8]) -> Option<()> {
    text.iter().all(|&byte| source.next() == Some(byte)).then_some(())
}
