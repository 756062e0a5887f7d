//! Token bodies that are a run of one class of characters.
//!
//! Like the other shapes, each function reads on from the prefix and returns where the token ends.

use super::class::{ANY, BASE64, DOTTED};
use super::kinds::Body;
use super::source::{MIN_RUN, Source};

pub(super) fn run(source: &mut Source<'_>, body: Body) -> Option<usize> {
    let (mut len, mut end) = (0, source.at());
    let mut unwrapped = None;
    let mut after_dot = false;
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
        if !after_dot {
            end = source.at();
        }
        source.is_long_enough = len >= body.usual;
    }
    // The next line was the rest of the token only if it brought it to its usual length.
    let (len, end) = unwrapped.filter(|_| len < body.usual).unwrap_or((len, end));
    (len >= body.min).then_some(end)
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
        source.is_long_enough = len >= *LENGTHS.end();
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
    (source.next()?.is_ascii_digit() && source.next()? == b'Q' && source.next()? == b'~')
        .then(|| azure(source))?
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
