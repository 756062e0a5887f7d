//! Token bodies that are a run of one class of characters.
//!
//! Like the other shapes, each function reads on from the prefix and returns where the token ends.

use super::class::{ANY, BASE64, DOTTED, Seen};
use super::kinds::Body;
use super::source::{MIN_RUN, Source};
use crate::placeholder::is_filler;
use crate::randomness::Score;

/// How much of a body is looked at to tell whether it is a placeholder.
const HEAD: usize = 40;

pub(super) fn run(source: &mut Source<'_>, body: Body) -> Option<usize> {
    let (mut len, mut end) = (0, source.at());
    let mut unwrapped = None;
    let mut after_dot = false;
    let mut next_lines = Score::default();
    loop {
        let before = source.at();
        let mut next = source.next();
        if next == Some(b'\n') && len < body.usual && may_be_wrapped(source, before) {
            unwrapped.get_or_insert((len, end));
            next = source.next();
            if next == Some(b'\n') && source.cursor.bytes[before] == b'\r' {
                next = source.next();
            }
        }
        let Some(byte) = next.filter(|&byte| body.class.has(byte)) else {
            if body.class == BASE64 && next == Some(b'=') {
                end = source.at();
                if source.next() == Some(b'=') {
                    end = source.at();
                }
            }
            break;
        };
        // A dot is part of a token only between two other characters.
        if byte == b'.' && after_dot {
            break;
        }
        after_dot = byte == b'.';
        len += 1;
        if unwrapped.is_some() {
            next_lines.add(byte);
        }
        if !after_dot {
            end = source.at();
        }
        source.could_end = len >= body.min;
        source.is_long_enough = len >= body.usual;
        source.ends_at_control = source.is_long_enough;
    }
    // The next line was the rest of the token only if it brought it to its usual length, and is not
    // a word that overshoots it.
    let was_wrapped = len == body.usual || len > body.usual && !next_lines.is_surely_words();
    if !was_wrapped && let Some(first_line) = unwrapped {
        (len, end) = first_line;
    }
    (len >= body.min).then_some(end)
}

/// Whether the body is words, as in `hf_someLongIdentifier`, or filler, as in `ghp_xxxx`.
pub(super) fn is_placeholder(mut source: Source<'_>, body: Body) -> bool {
    let (mut score, mut filler) = (Score::default(), 0);
    while score.len < HEAD
        && let Some(byte) = source.next().filter(|&byte| body.class.has(byte))
    {
        score.add(byte);
        filler += usize::from(is_filler(byte));
        source.could_end = score.len >= body.min;
        source.is_long_enough = score.len >= body.usual;
        source.ends_at_control = source.is_long_enough;
    }
    score.len >= body.min.min(HEAD) && (score.is_surely_words() || filler * 5 >= score.len * 4)
}

/// Whether the body starts with many different characters, unlike base64 of zeros, or DNA.
pub(super) fn starts_varied(mut source: Source<'_>, body: Body) -> bool {
    let mut seen = Seen::default();
    for _ in 0..20 {
        match source.next() {
            Some(byte) if body.class.has(byte) => seen.add(byte),
            _ => return false,
        }
        if seen.is_varied() {
            return true;
        }
    }
    false
}

/// All the text that the rest of the base64 or hex decodes to.
pub(super) fn encoded_text(source: &mut Source<'_>) -> Option<usize> {
    let mut end = None;
    while source.next().is_some_and(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) {
        end = Some(source.at());
        source.could_end = true;
    }
    end
}

/// The body of an Azure client secret, which may end with dots.
pub(super) fn azure(source: &mut Source<'_>) -> Option<usize> {
    const LENGTHS: std::ops::RangeInclusive<usize> = 31..=34;
    let (mut len, mut end) = (0, 0);
    while let Some(byte) = source.next().filter(|&byte| is_azure(byte)) {
        len += 1;
        if byte != b'.' || len <= *LENGTHS.end() {
            end = source.at();
        }
        source.could_end = len >= *LENGTHS.start();
        source.is_long_enough = len >= *LENGTHS.end();
        source.ends_at_control = source.could_end;
    }
    (len >= *LENGTHS.start()).then_some(end)
}

/// A whole Azure client secret, whose prefix comes after three characters of the secret.
pub(super) fn azure_from_start(source: &mut Source<'_>) -> Option<usize> {
    for _ in 0..3 {
        let is_first = source.at() == source.start;
        // Holding back a leading dot would hold back progress dots.
        if source.next().filter(|&byte| is_azure(byte))? == b'.' && is_first {
            source.start = source.at();
        }
    }
    let has_prefix =
        source.next()?.is_ascii_digit() && source.next()? == b'Q' && source.next()? == b'~';
    if has_prefix { azure(source) } else { None }
}

fn is_azure(byte: u8) -> bool {
    DOTTED.has(byte) || byte == b'~'
}

fn may_be_wrapped(source: &Source<'_>, line_end: usize) -> bool {
    let line = &source.cursor.bytes[..line_end];
    source.is_plain()
        && line_end >= source.start + MIN_RUN
        && ANY.run_ending(line, MIN_RUN) == MIN_RUN
}
