//! The password in a URL.

use super::source::Source;
use crate::read::Escapes;

const MAX_USER: usize = 256;
/// No name of a variable is longer.
const MAX_PLACEHOLDER: usize = 64;

/// Reads on from `://`. Only the password is masked: the rest helps whoever reads the output.
pub(super) fn read(source: &mut Source<'_>) -> Option<usize> {
    // Here `%40` and `%2F` are part of the password, not delimiters.
    source.cursor.escapes = Escapes::BACKSLASH;
    let mut user = 0..MAX_USER;
    loop {
        source.start = source.at();
        user.next()?;
        match source.next()? {
            b':' => break,
            // The user may be a template even though the password is real.
            byte if is_in_authority(byte) || matches!(byte, b'{' | b'}') => {}
            _ => return None,
        }
    }
    source.start = source.at();
    let (mut head, mut len) = ([0; MAX_PLACEHOLDER], 0);
    let (mut password, mut before) = (None, source.at());
    // As in browsers, the last `@` ends it.
    while let Some(byte) = source.next().filter(|&byte| is_in_authority(byte)) {
        match byte {
            b'@' => password = Some((len, before)),
            // What follows a host and one of these is another item, not more of the password.
            b',' | b';' | b'&' | b')' | b'\'' | b'=' if password.is_some() => break,
            _ => {}
        }
        if let Some(slot) = head.get_mut(len) {
            *slot = byte;
        }
        (len, before) = (len + 1, source.at());
    }
    let (len, end) = password?;
    (!head.get(..len).is_some_and(is_placeholder)).then_some(end)
}

fn is_in_authority(byte: u8) -> bool {
    byte.is_ascii_graphic()
        && !matches!(
            byte,
            b'/' | b'?' | b'#' | b'"' | b'`' | b'\\' | b'<' | b'>' | b'[' | b']' | b'{' | b'}'
        )
}

/// `$PASSWORD`, `$(cat file)`, `%s`, `%PASSWORD%`, `***`, `...`, `'+password+'` or nothing.
fn is_placeholder(password: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        name.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_')
            || name.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
    };
    match password {
        [b'$' | b'%', b'(', ..] | [b'%', b's' | b'v'] | [b'\'', .., b'\''] => true,
        [b'$', name @ ..] | [b'%', name @ .., b'%'] => is_name(name),
        _ => password.iter().all(|byte| matches!(byte, b'*' | b'.' | b'x' | b'X')),
    }
}
