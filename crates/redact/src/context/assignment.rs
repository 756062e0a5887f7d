//! A name, a separator and a value, in the syntaxes that tools print and config files use.

use super::Credential;
use super::literal::{Syntax, is_credential};
use super::names::{self, Evidence, MAX_NAME, Meaning, is_among, is_name_byte};
use super::reader::{Behind, Reader};
use super::value::{self, Delimiter, is_quote};

/// How much of a name may follow the start of its stem.
const MAX_TAIL: usize = 40;
/// What may stand between `Authorization:` and the credential.
const SCHEMES: [&str; 10] =
    ["bearer", "basic", "token", "apikey", "api-key", "negotiate", "ntlm", "oauth", "bot", "ssws"];
/// What may stand between a name and the field that holds its value, in YAML, JSON and XML.
#[rustfmt::skip]
const PAIR_FILLERS: &[&str] =
    &["name", "key", "type", "string", "securestring", "sensitive", "true", "false"];

struct Name {
    meaning: Meaning,
    len: usize,
    /// The byte before it; a line feed at the start of the text.
    lead: u8,
    /// In capitals, as variables of the environment are.
    is_upper_case: bool,
    is_flag: bool,
    /// Such as `DB_PASSWORD`, and followed by a colon.
    is_yaml_variable: bool,
}

/// Reads the name that the anchor is in, and masks its value.
pub(super) fn read(mut reader: Reader<'_>) -> Option<()> {
    let (name, behind) = read_name(&mut reader)?;
    let after_name = reader;
    if let Some((syntax, delimiter)) = read_separator(&mut reader, &name, behind)
        && mask_value(reader, &name, syntax, delimiter).is_some()
    {
        return Some(());
    }
    let mut reader = after_name;
    let delimiter = read_up_to_value_field(&mut reader, &name)?;
    mask_value(reader, &name, Syntax::Setting, delimiter)
}

/// Also returns the text before the name's lead.
fn read_name<'a>(reader: &mut Reader<'a>) -> Option<(Name, Behind<'a>)> {
    let mut text = [0; MAX_NAME];
    let (mut start, mut end) = (MAX_NAME - MAX_TAIL, MAX_NAME - MAX_TAIL);
    while let Some(byte) = reader.next_if(is_name_byte) {
        *text.get_mut(end)? = byte;
        end += 1;
    }
    if !may_follow_name(*reader) {
        return None;
    }
    let mut behind = reader.behind();
    let mut lead = behind.next().unwrap_or(b'\n');
    while start > 0 && is_name_byte(lead) {
        start -= 1;
        text[start] = lead;
        lead = behind.next().unwrap_or(b'\n');
    }
    // `API Key: …`
    if lead == b' ' && text[start..end].eq_ignore_ascii_case(b"key") {
        let word = behind.take_while(u8::is_ascii_alphabetic).take(16);
        let mut longer_start = start - 1;
        text[longer_start] = b'_';
        for byte in word {
            longer_start -= 1;
            text[longer_start] = byte;
        }
        if names::meaning(&text[longer_start..end]).is_some_and(|it| it.evidence > Evidence::Weak) {
            start = longer_start;
        }
    }
    let text = &text[start..end];
    let is_upper_case = !text.iter().any(u8::is_ascii_lowercase);
    let name = Name {
        meaning: names::meaning(text)?,
        len: text.len(),
        lead: if matches!(lead, b'\r' | 0 | 0x80..) { b'\n' } else { lead },
        is_upper_case,
        is_yaml_variable: is_upper_case && text.contains(&b'_') && reader.peek() == Some(b':'),
        // A diff's line starts with a dash too.
        is_flag: text.starts_with(b"--") || text.starts_with(b"-") && lead != b'\n',
    };
    Some((name, behind))
}

/// A quick no for most names in code, which are followed by a bracket, a comma or a tag.
fn may_follow_name(mut reader: Reader<'_>) -> bool {
    match reader.next() {
        Some(b'(') => reader.next().is_some_and(|it| is_quote(it) || it.is_ascii_whitespace()),
        Some(b',') => reader.eat("parameter") || reader.eat("value") || reader.eat("type"),
        Some(b'<') => ["/name", "/key"].iter().any(|tag| reader.eat(tag)),
        Some(byte) => byte <= b' ' || is_quote(byte) || b"=:>]*?%".contains(&byte),
        None => false,
    }
}

/// Reads from the end of a name to the start of its value.
fn read_separator(
    reader: &mut Reader<'_>,
    name: &Name,
    mut behind: Behind<'_>,
) -> Option<(Syntax, Delimiter)> {
    let Meaning { credential, evidence, is_alone } = name.meaning;
    // Alone, such a word is also a map's key. It counts in a query string, as a flag or a variable,
    // at the start of a line of an INI file, and as the last field of a signed request's header.
    if evidence == Evidence::Weak && is_alone {
        let is_header_field = credential == Credential::Signature && name.lead == b' ';
        let is_field = is_header_field || matches!(name.lead, b'?' | b'&' | b'\n');
        if !is_field && !name.is_flag && !name.is_upper_case {
            return None;
        }
    }
    if name.lead == b'<' || name.lead == b':' && behind.take(12).any(|byte| byte == b'<') {
        let mut ahead = *reader;
        if ahead.eat(">") {
            ahead.eat("<![CDATA[");
            *reader = ahead;
            return Some((Syntax::Setting, Delimiter::Byte(b'<')));
        }
    }
    if reader.eat("%3d") {
        return Some((Syntax::Assignment, Delimiter::EncodedAmpersand));
    }
    let is_quoted = reader.next_if(is_quote).is_some();
    reader.skip_while(2, |byte| matches!(byte, b']' | b'*'));
    let spaces = reader.skip_spaces();
    if reader.eat("=>") || reader.eat(":=") || reader.eat("?=") {
        reader.skip_spaces();
        return Some((Syntax::Assignment, Delimiter::Unknown));
    }
    if reader.eat("=") {
        if reader.peek()? == b'=' {
            return None;
        }
        if spaces > 0 || is_quoted {
            reader.skip_spaces();
            return Some((Syntax::Assignment, Delimiter::Unknown));
        }
        return Some(match name.lead {
            b'?' | b'&' => (Syntax::Setting, Delimiter::Byte(b'&')),
            b';' => (Syntax::Setting, Delimiter::Byte(b';')),
            b'\n' => (Syntax::Setting, Delimiter::Unknown),
            _ if name.is_upper_case || name.is_flag => (Syntax::Setting, Delimiter::Unknown),
            _ => (Syntax::Assignment, Delimiter::Unknown),
        });
    }
    if reader.eat(":") {
        return read_after_colon(reader, name, is_quoted);
    }
    if is_quoted && reader.eat(",") || spaces == 0 && reader.eat("(") {
        // `define('DB_PASSWORD', '…')`, `["--token", "…"]` or `setPassword("…")`.
        reader.skip_while(64, |byte| byte.is_ascii_whitespace());
        reader.peek().filter(|&byte| is_quote(byte))?;
        let is_pair = name.is_flag || name.is_upper_case && behind.next() == Some(b'(');
        let syntax = if is_pair { Syntax::Assignment } else { Syntax::Adjacent };
        return Some((syntax, Delimiter::Unknown));
    }
    if spaces == 0 {
        return None;
    }
    // `Password for admin: …` or `Unseal Key 1: …`.
    let mut ahead = *reader;
    if ahead.eat("for ") || ahead.peek().is_some_and(|byte| byte.is_ascii_digit()) {
        ahead.start_value_at(reader.at());
        ahead.skip_while(64, |byte| byte > b' ' && byte != b':');
        if ahead.eat(": ") {
            ahead.end_value();
            *reader = ahead;
        }
    }
    // A table's cell, or a sentence.
    if reader.eat("| ") || reader.eat("\u{2502} ") || reader.eat("is ") || reader.eat("is: ") {
        reader.skip_spaces();
    }
    let is_sql = name.is_upper_case && reader.peek() == Some(b'\'');
    let is_verb = is_alone && name.len == "pass".len();
    let is_directive =
        evidence == Evidence::Chosen && !is_verb && (is_sql || starts_directive(name, behind));
    let syntax = if name.is_flag || is_directive { Syntax::Assignment } else { Syntax::Adjacent };
    Some((syntax, Delimiter::Unknown))
}

/// Whether the name starts a line, as Redis's `requirepass` does, or follows `.netrc`'s login.
fn starts_directive(name: &Name, mut behind: Behind<'_>) -> bool {
    if !matches!(name.lead, b' ' | b'\t') {
        return name.lead == b'\n';
    }
    if behind.find(|byte| !matches!(byte, b' ' | b'\t')).is_none_or(|byte| byte == b'\n') {
        return true;
    }
    behind.find(u8::is_ascii_whitespace);
    behind.ends_with("login")
}

fn read_after_colon(
    reader: &mut Reader<'_>,
    name: &Name,
    is_quoted: bool,
) -> Option<(Syntax, Delimiter)> {
    reader.eat("**");
    let spaces = reader.skip_spaces();
    let first = reader.peek()?;
    if is_quoted && first == b'[' {
        // A header, as Go prints it.
        reader.next();
        reader.peek().filter(|&byte| is_quote(byte))?;
    } else if is_quoted && !is_quote(first) {
        // Only a random value counts: a marker in place of a number would not be JSON.
        return Some((Syntax::Adjacent, Delimiter::NonToken));
    }
    if spaces == 0 && !is_quote(first) && !is_quoted {
        // Go's `{Password:…}`, but also `grep`'s file names and the parts of an ARN.
        reader.eat("[");
        let is_field = !matches!(name.lead, b'/' | b':');
        return is_field.then_some((Syntax::Adjacent, Delimiter::NonToken));
    }
    if matches!(first, b'|' | b'>') {
        // A YAML block scalar.
        reader.skip_while(2, |byte| b"|>-+".contains(&byte));
        reader.expect("\n")?;
        reader.eat("\n");
        reader.skip_spaces();
        return Some((Syntax::Adjacent, Delimiter::Unknown));
    }
    // A type, as in `API_KEY: &str = "…"`.
    let mut ahead = *reader;
    ahead.start_value();
    ahead.skip_while(16, |byte| byte.is_ascii_alphabetic() || byte == b'&');
    if ahead.eat(" = ") {
        ahead.end_value();
        *reader = ahead;
    }
    Some((Syntax::Assignment, Delimiter::Unknown))
}

/// Reads from the end of a name that is itself a field's value, as in `name: DB_PASSWORD`, to the
/// start of the value in the `value` field after it.
fn read_up_to_value_field(reader: &mut Reader<'_>, name: &Name) -> Option<Delimiter> {
    if name.meaning.is_alone && name.meaning.evidence == Evidence::Weak {
        return None;
    }
    // Digits may be line numbers. A closing brace ends the object that the name is in.
    let is_between = |byte: u8| {
        byte.is_ascii_whitespace() || byte.is_ascii_digit() || b"\"',:=<>/{+-|".contains(&byte)
    };
    for _ in 0..6 {
        reader.skip_while(96, is_between);
        let is_tag = reader.has_just_read(b'<');
        let (mut word, mut len) = ([0; 16], 0);
        while let Some(byte) = reader.next_if(|byte| byte.is_ascii_alphabetic()) {
            *word.get_mut(len)? = byte;
            len += 1;
        }
        let word = &word[..len];
        if is_tag && is_among(word, &["value", "string"]) && reader.eat(">") {
            return Some(Delimiter::Byte(b'<'));
        }
        if is_among(word, &["value", "parametervalue"]) {
            let is_quoted = reader.next_if(is_quote).is_some();
            reader.skip_spaces();
            reader.next_if(|byte| matches!(byte, b':' | b'='))?;
            reader.skip_spaces();
            return (!is_quoted || is_quote(reader.peek()?)).then_some(Delimiter::Unknown);
        }
        if !is_among(word, PAIR_FILLERS) {
            break;
        }
    }
    None
}

fn mask_value(
    mut reader: Reader<'_>,
    name: &Name,
    mut syntax: Syntax,
    delimiter: Delimiter,
) -> Option<()> {
    let Meaning { credential, mut evidence, is_alone } = name.meaning;
    let quote = value::opening_quote(&mut reader);
    let value = if credential == Credential::Token && skip_scheme(&mut reader) {
        syntax = if syntax == Syntax::Adjacent { syntax } else { Syntax::Assignment };
        value::bare(&mut reader, Delimiter::Unknown)?
    } else if let Some(quote) = quote {
        value::quoted(&mut reader, quote)?
    } else {
        value::bare(&mut reader, delimiter)?
    };
    // `PASSWORD=other_name,` is a keyword argument.
    let is_bare_code = !value.is_quoted && value.ends_like_code;
    if syntax == Syntax::Setting && is_bare_code && !matches!(delimiter, Delimiter::Byte(_)) {
        syntax = Syntax::Assignment;
    }
    // `DB_PASSWORD: postgres` is a line of a Compose file.
    let is_word = value.head().iter().all(u8::is_ascii_lowercase);
    let ends_line = value.ends_line && !value.ends_like_code;
    if syntax == Syntax::Assignment && name.is_yaml_variable && is_word && ends_line {
        syntax = Syntax::Setting;
    }
    // `PASS: test_1` is a test's result.
    let may_be_result =
        is_alone && name.is_upper_case && !value.is_quoted && name.len == "PASS".len();
    if may_be_result && syntax != Syntax::Setting && evidence == Evidence::Chosen {
        evidence = Evidence::Generated;
    }
    if !is_credential(&value, evidence, syntax) {
        return None;
    }
    reader.mask(value.span, credential);
    Some(())
}

fn skip_scheme(reader: &mut Reader<'_>) -> bool {
    for scheme in SCHEMES {
        let mut ahead = *reader;
        ahead.start_value();
        if ahead.eat(scheme) && ahead.eat(" ") {
            ahead.end_value();
            *reader = ahead;
            return true;
        }
    }
    false
}
