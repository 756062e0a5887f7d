//! The credentials in a URL.
//!
//! RFC 3986 wants `/`, `?`, `#` and `@` in a password escaped, but people paste passwords in as they
//! are. So the whole URL is read, and the `@` that ends the password is chosen by what follows it.

use std::ops::Range;

use secrecy::zeroize::Zeroizing;

use super::source::Source;
use crate::marker;
use crate::placeholder::{is_filler, is_reference};
use crate::randomness::Score;
use crate::read::Escapes;

const MAX_USER: usize = 256;
/// A user name that is this long, and random, is a token.
const MIN_TOKEN: usize = 16;
/// What services ask for as the password when the user name is the token.
const FILLER_PASSWORDS: [&[u8]; 3] = [b"x-oauth-basic", b"api_token", b"token"];

/// Reads on from `://`. Only the secret is masked: the rest helps whoever reads the output.
pub(super) fn read(source: &mut Source<'_>) -> Option<usize> {
    // Here `%40` and `%2F` are part of the password, not delimiters.
    source.cursor.escapes = Escapes::BACKSLASH;
    source.ends_at_control = true;
    source.start = source.at();
    if is_plainly_a_host(&source.cursor.bytes[source.at()..]) && source.is_plain() {
        return None;
    }
    let user = read_user(source)?;
    let user_if_token = user.token_end;
    if !user.has_colon {
        return user_if_token;
    }
    if user_if_token.is_none() {
        source.start = source.at();
    }
    let rest = Rest::read(source, user.may_be_host)?;
    let (password, end) = rest.password()?;
    let password = &rest.text[password];
    let is_filler = password.iter().all(|&byte| is_filler(byte) && byte != b'0')
        || is_reference(password)
        || user_if_token.is_some() && FILLER_PASSWORDS.contains(&password);
    if is_filler { user_if_token } else { Some(end) }
}

/// A quick no for most URLs: a host's name, and then a slash.
fn is_plainly_a_host(rest: &[u8]) -> bool {
    let is_host_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-');
    rest.iter().take(MAX_USER).find(|&&byte| !is_host_byte(byte)) == Some(&b'/')
}

struct User {
    /// Where it ends, if it is a token and not a name.
    token_end: Option<usize>,
    has_colon: bool,
    /// It has a dot or is `localhost`, so digits after the colon are a port.
    may_be_host: bool,
}

/// Reads up to the first colon, or to an `@` that follows a token.
fn read_user(source: &mut Source<'_>) -> Option<User> {
    let (mut score, mut has_dot, mut is_localhost) = (Score::default(), false, true);
    for len in 0..MAX_USER {
        let end = source.at();
        let byte = source.next()?;
        if matches!(byte, b':' | b'@') {
            let is_token = len >= MIN_TOKEN && !has_dot && score.is_surely_random();
            if byte == b':' || is_token {
                return Some(User {
                    token_end: is_token.then_some(end),
                    has_colon: byte == b':',
                    may_be_host: has_dot || is_localhost && len > 0,
                });
            }
        }
        // Braces are allowed: the user may be a template even though the password is real.
        if !byte.is_ascii_graphic() || b"/?#\"`\\<>[]".contains(&byte) {
            return None;
        }
        score.add(byte);
        has_dot |= byte == b'.';
        is_localhost &= b"localhost".get(len) == Some(&byte);
    }
    None
}

/// The URL after the user's colon.
struct Rest {
    text: Zeroizing<Vec<u8>>,
    /// Each `@`: its index in `text`, and its position in the input.
    at_signs: Vec<(usize, usize)>,
}

impl Rest {
    fn read(source: &mut Source<'_>, may_be_host: bool) -> Option<Self> {
        let mut rest = Self { text: Zeroizing::new(Vec::with_capacity(256)), at_signs: Vec::new() };
        loop {
            let position = source.at();
            let Some(byte) = source.next().filter(|&byte| byte > b' ' && byte != b'"') else {
                return Some(rest);
            };
            if may_be_host && ends_host(byte) && is_port(&rest.text) {
                return None;
            }
            if byte == b'@' {
                rest.at_signs.push((rest.text.len(), position));
            }
            rest.text.push(byte);
            // Stopping at the next URL also keeps a run of them from being read once for each.
            if rest.text.ends_with(b"://") || rest.text.ends_with(marker::OPENING.as_bytes()) {
                return Some(rest);
            }
        }
    }

    /// The password's place in `text`, and where it ends in the input.
    fn password(&self) -> Option<(Range<usize>, usize)> {
        let mut chosen: Option<(usize, usize)> = None;
        for &(index, position) in &self.at_signs {
            if chosen.is_some_and(|(last, _)| starts_with_host(&self.text[last + 1..index])) {
                break;
            }
            chosen = Some((index, position));
        }
        let (index, position) = chosen?;
        may_be_password(&self.text[..index]).then_some((0..index, position))
    }
}

/// Whether the text between two `@` is a host and what follows one, and not more of the password.
fn starts_with_host(between: &[u8]) -> bool {
    let Some(len) = between.iter().position(|&byte| ends_host(byte)) else { return false };
    let (host, after) = between.split_at(len);
    let is_host_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_:[]${}".contains(byte);
    let has_capital = host.iter().any(u8::is_ascii_uppercase);
    let is_qualified = host.len() >= 6 && host.iter().any(|byte| b".:".contains(byte));
    host.len() >= 2
        && host.iter().all(is_host_byte)
        && if is_qualified {
            !has_capital || !Score::of(between).is_surely_random()
        } else {
            !has_capital && !Score::of(after).is_likely_random()
        }
}

/// Rules out a port, or a template for one, before a path that has an `@` in it.
fn may_be_password(text: &[u8]) -> bool {
    let is_random = Score::of(text).is_likely_random();
    if text.iter().any(|byte| b"<>`\\".contains(byte)) {
        return is_random;
    }
    let Some(len) = text.iter().position(|byte| b"/?#".contains(byte)) else { return true };
    let port = &text[..len];
    let may_be_port = is_port(port)
        || port.is_empty()
        || is_reference(port)
        || port.eq_ignore_ascii_case(b"port");
    let is_path = text.ends_with(b"/") || text[len] == b'/' && text.contains(&b'.');
    is_random && !(may_be_port && text.contains(&b'.')) || !may_be_port && !is_path
}

fn is_port(text: &[u8]) -> bool {
    (1..=5).contains(&text.len()) && text.iter().all(u8::is_ascii_digit)
}

fn ends_host(byte: u8) -> bool {
    !byte.is_ascii() || b"/?#,;&)'<>`\\".contains(&byte)
}
