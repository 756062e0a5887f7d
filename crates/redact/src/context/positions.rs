//! Credentials that their place marks: after a command's short flag, or in a file's column.

use super::Credential;
use super::literal::{Syntax, is_credential};
use super::names::{Evidence, is_name_byte};
use super::reader::Reader;
use super::value::{self, Delimiter, is_quote, is_token_byte};
use crate::read::base64;

/// How many arguments of a command are looked through for the flag.
const MAX_ARGUMENTS: usize = 24;
const MAX_ARGUMENT: usize = 200;

struct Command {
    /// The part of the command's name that comes before its stem.
    before_stem: &'static str,
    from_stem: &'static str,
    /// With the space, if the password is the next argument.
    flags: &'static [&'static str],
    /// The argument is `user:password`.
    has_user: bool,
}

const fn takes(
    before_stem: &'static str,
    from_stem: &'static str,
    flags: &'static [&'static str],
) -> Command {
    Command { before_stem, from_stem, flags, has_user: false }
}

/// Long flags such as `--password` are names like any other.
const COMMANDS: &[Command] = &[
    Command { has_user: true, ..takes("", "curl", &["-u ", "-U ", "--user ", "--proxy-user "]) },
    takes("", "mysql", &["-p"]),
    takes("", "mariadb", &["-p"]),
    takes("", "mongo", &["-p "]),
    takes("", "redis-cli", &["-a "]),
    takes("ssh", "pass", &["-p ", "-p"]),
    takes(" ", "login", &["-p "]), // docker, podman, helm, oc, az, cf
];

pub(super) fn command(mut reader: Reader<'_>) -> Option<()> {
    let behind = reader.behind();
    let command =
        COMMANDS.iter().find(|it| behind.ends_with(it.before_stem) && reader.eat(it.from_stem))?;
    if !is_at_end_of_command(&mut reader) {
        return None;
    }
    for _ in 0..MAX_ARGUMENTS {
        if reader.skip_spaces() == 0 {
            return None;
        }
        if command.flags.iter().any(|flag| reader.eat_exactly(flag)) {
            return mask_argument(reader, command);
        }
        // Stopping at the next such command keeps a row of them from being read once for each.
        let mut ahead = reader;
        let is_command = ahead.eat(command.from_stem) && is_at_end_of_command(&mut ahead);
        if is_command || reader.eat("&&") || reader.eat("|") {
            return None;
        }
        reader.skip_while(MAX_ARGUMENT, |byte| byte > b' ');
    }
    None
}

/// Moves past the rest of a name such as `mysqldump` or `mongosh`.
fn is_at_end_of_command(reader: &mut Reader<'_>) -> bool {
    reader.skip_while(8, |byte| byte.is_ascii_lowercase());
    matches!(reader.peek(), Some(b' ' | 0))
}

fn mask_argument(mut reader: Reader<'_>, command: &Command) -> Option<()> {
    let quote = value::opening_quote(&mut reader);
    if command.has_user {
        // With no password, the user is the key.
        let mut ahead = reader;
        let user = value::bare(&mut ahead, Delimiter::Byte(b':'))?;
        ahead.start_value_at(user.span.start);
        ahead.expect(":")?;
        if ahead.peek().is_none_or(|byte| byte <= b' ' || is_quote(byte)) {
            if is_credential(&user, Evidence::Weak, Syntax::Setting) {
                reader.mask(user.span, Credential::Key);
            }
            return Some(());
        }
        reader = ahead;
    }
    let password = match quote {
        Some(quote) => value::quoted(&mut reader, quote)?,
        None => value::bare(&mut reader, Delimiter::Unknown)?,
    };
    let is_port_mapping = password.head().iter().all(|it| it.is_ascii_digit() || *it == b':');
    if !is_port_mapping && is_credential(&password, Evidence::Chosen, Syntax::Setting) {
        reader.mask(password.span, Credential::Password);
    }
    Some(())
}

/// `CREATE USER app IDENTIFIED [WITH plugin] BY '…'`.
pub(super) fn sql_user(mut reader: Reader<'_>) -> Option<()> {
    reader.expect("identified ")?;
    if reader.eat("with ") {
        reader.skip_while(40, is_name_byte);
        reader.skip_spaces();
    }
    reader.expect("by ")?;
    reader.peek().filter(|&byte| byte == b'\'')?;
    let quote = value::opening_quote(&mut reader)?;
    let password = value::quoted(&mut reader, quote)?;
    is_credential(&password, Evidence::Chosen, Syntax::Assignment)
        .then(|| reader.mask(password.span, Credential::Password))
}

/// `host:5432:database:user:password`.
pub(super) fn pgpass(mut reader: Reader<'_>) -> Option<()> {
    reader.expect(":5432:")?;
    for _ in 0..2 {
        reader.skip_while(64, |byte| is_name_byte(byte) || byte == b'*');
        reader.expect(":")?;
    }
    let password = value::bare(&mut reader, Delimiter::Unknown)?;
    let is_ipv6 = password.head().iter().all(|it| it.is_ascii_hexdigit() || b":/".contains(it))
        && password.head().split(|&byte| byte == b':').all(|group| group.len() <= 7);
    (!is_ipv6 && is_credential(&password, Evidence::Chosen, Syntax::Setting))
        .then(|| reader.mask(password.span, Credential::Password))
}

/// A Telegram bot's number, a colon, and 35 characters that start with `AA`.
pub(super) fn telegram_token(mut reader: Reader<'_>) -> Option<()> {
    if reader.behind().take(8).filter(u8::is_ascii_digit).count() < 8 {
        return None;
    }
    reader.expect(":")?;
    reader.start_value();
    let start = reader.at();
    reader.eat_exactly("AA").then_some(())?;
    let len = reader.skip_while(64, |byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    (32..=34).contains(&len).then(|| reader.mask(start..reader.at(), Credential::Token))
}

/// The lines after `Private-Lines: N` in a PuTTY key file.
pub(super) fn putty_key(mut reader: Reader<'_>) -> Option<()> {
    if !reader.behind().ends_with("privat") {
        return None;
    }
    reader.expect("e-lines: ")?;
    let mut lines = 0;
    for _ in 0..3 {
        let Some(digit) = reader.next_if(|byte| byte.is_ascii_digit()) else { break };
        lines = lines * 10 + usize::from(digit - b'0');
    }
    let mut key: Option<std::ops::Range<usize>> = None;
    for _ in 0..lines {
        if reader.skip_while(2, |byte| byte == b'\n') == 0 {
            break;
        }
        reader.skip_spaces();
        let start = key.as_ref().map_or(reader.at(), |key| key.start);
        reader.start_value_at(start);
        let len = reader.skip_while(80, |byte| base64::sextet(byte).is_some() || byte == b'=');
        if len == 0 || !len.is_multiple_of(4) {
            break;
        }
        key = Some(start..reader.at());
    }
    reader.mask(key?, Credential::Key);
    Some(())
}

/// A private member of a JSON Web Key (RFC 7518, section 6). Its `kty` may come after it, so the
/// value has to show that it is one: 128 bits or more, in URL-safe base64.
pub(super) fn jwk_member(mut reader: Reader<'_>) -> Option<()> {
    reader.expect("\"")?;
    let min_len = if reader.peek()? == b'k' { 22 } else { 43 };
    reader.skip_while(2, |byte| byte.is_ascii_lowercase());
    reader.expect("\"")?;
    reader.skip_spaces();
    reader.expect(":")?;
    reader.skip_spaces();
    let quote = value::opening_quote(&mut reader)?;
    let member = value::quoted(&mut reader, quote)?;
    let text = member.head();
    let is_key = text.len() >= min_len
        && text.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-=".contains(&byte))
        && text.iter().any(u8::is_ascii_uppercase)
        && text.iter().any(u8::is_ascii_lowercase)
        && is_credential(&member, Evidence::Weak, Syntax::Assignment);
    is_key.then(|| reader.mask(member.span, Credential::Key))
}

/// Each long random value in a `Cookie` or `Set-Cookie` header.
pub(super) fn cookie_header(mut reader: Reader<'_>) -> Option<()> {
    reader.expect("cookie")?;
    reader.next_if(is_quote);
    reader.expect(":")?;
    reader.skip_while(4, |byte| is_quote(byte) || b" [".contains(&byte));
    loop {
        reader.skip_while(64, is_token_byte);
        reader.expect("=")?;
        if !reader.skip_marker() {
            mask_cookie(&mut reader);
        }
        reader.expect(";")?;
        reader.skip_spaces();
    }
}

/// The last column of a cookie file in Netscape's format, which curl and wget write.
pub(super) fn cookie_jar(mut reader: Reader<'_>) -> Option<()> {
    if !reader.eat("\ttrue\t") {
        reader.expect("\tfalse\t")?;
    }
    reader.skip_while(12, |byte| byte.is_ascii_digit());
    reader.expect("\t")?;
    reader.skip_while(64, is_token_byte);
    reader.expect("\t")?;
    mask_cookie(&mut reader)
}

fn mask_cookie(reader: &mut Reader<'_>) -> Option<()> {
    // A value has no colon, so a row of headers is not read once for each.
    let cookie = value::bare(reader, Delimiter::NonToken)?;
    is_credential(&cookie, Evidence::Weak, Syntax::Setting)
        .then(|| reader.mask(cookie.span, Credential::Cookie))
}
