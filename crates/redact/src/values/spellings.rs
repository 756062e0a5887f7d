//! How programs write a value that has more in it than letters and digits.
//!
//! The readers decode most of this. These spellings cover what they cannot know: that `+` was a
//! space, that `'\''` was one quote, or that the value itself holds something like an escape.

use secrecy::zeroize::Zeroizing;

use crate::Encoding;

pub(super) type Bytes = Zeroizing<Vec<u8>>;

pub(super) fn of(value: &[u8]) -> Vec<(Bytes, Encoding)> {
    let json = |text: &[u8]| replace(text, &[(b'\\', "\\\\"), (b'"', "\\\""), (b'\n', "\\n")]);
    let mut plain = vec![replace(value, &[])];
    let mut escaped = vec![percent(value, "%20"), percent(value, "+")];
    if value.contains(&b'\n') {
        plain.push(replace(value, &[(b'\n', " "), (b'\r', "")]));
        plain.push(words(value));
    }
    if value.contains(&b'\\') {
        escaped.extend([json(value), json(&json(value))]);
    }
    if value.contains(&b'&') {
        escaped.push(replace(value, &[(b'&', "&amp;")]));
    }
    if value.contains(&b'\'') {
        // As bash and zsh, Python's shlex, and SQL and YAML write it.
        escaped.extend(["'\\''", "'\"'\"'", "''"].map(|quote| replace(value, &[(b'\'', quote)])));
    }
    let plain = plain.into_iter().map(|spelling| (spelling, Encoding::Plain));
    plain.chain(escaped.into_iter().map(|spelling| (spelling, Encoding::Escaped))).collect()
}

pub(super) fn hex(value: &[u8]) -> Bytes {
    rewrite(value, |byte, out| out.extend(hex_digits(byte)))
}

fn percent(value: &[u8], space: &str) -> Bytes {
    rewrite(value, |byte, out| match byte {
        b' ' => out.extend(space.bytes()),
        _ if byte.is_ascii_alphanumeric() => out.push(byte),
        _ => out.extend([b'%'].into_iter().chain(hex_digits(byte))),
    })
}

/// As `echo $VALUE` writes it.
fn words(value: &[u8]) -> Bytes {
    let words = value.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    Zeroizing::new(words.collect::<Vec<_>>().join(&b' '))
}

fn replace(value: &[u8], pairs: &[(u8, &str)]) -> Bytes {
    rewrite(value, |byte, out| match pairs.iter().find(|(from, _)| *from == byte) {
        Some((_, to)) => out.extend(to.bytes()),
        None => out.push(byte),
    })
}

fn rewrite(value: &[u8], write: impl Fn(u8, &mut Vec<u8>)) -> Bytes {
    // Room for the longest rewriting, since growing would leave an unwiped copy behind.
    let mut out = Zeroizing::new(Vec::with_capacity(value.len() * 5));
    value.iter().for_each(|&byte| write(byte, &mut out));
    out
}

fn hex_digits(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}
