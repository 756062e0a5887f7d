//! Reads a dotenv file.
//!
//! Loaders disagree about `$`, `#` and backslashes, and a secret that is misread is not masked. So
//! nothing is substituted here, and an entry has both readings where loaders differ. The `dotenvy`
//! crate would read `pa$$word` as `pa`, and its errors quote the line.
//!
//! ```
//! let entries = fumehood_hood::dotenv::parse("export MODE='test' # a comment\n")?;
//! assert_eq!((entries[0].name, &*entries[0].value()), ("MODE", "test"));
//! # Ok::<(), fumehood_hood::dotenv::Error>(())
//! ```

use fumehood_redact::Secret;

/// One `NAME=VALUE`.
#[non_exhaustive]
pub struct Entry<'a> {
    /// Its name.
    pub name: &'a str,
    /// The line that it starts on, from 1.
    pub line: usize,
    written: &'a str,
    quote: Option<char>,
}

/// A line that is no entry. The message quotes nothing of it.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    line: usize,
    cause: &'static str,
}

/// The entries, in order.
pub fn parse(text: &str) -> Result<Vec<Entry<'_>>, Error> {
    let (mut entries, mut line, mut counted) = (Vec::new(), 1, 0);
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        line += text[counted..offset].matches('\n').count();
        counted = offset;
        let (entry, after) = entry(rest, line).map_err(|cause| Error { line, cause })?;
        entries.extend(entry);
        rest = after.trim_start();
    }
    Ok(entries)
}

impl Entry<'_> {
    /// Its value, with the escapes in double quotes undone.
    pub fn value(&self) -> String {
        let value = self.written.replace("\r\n", "\n");
        if self.quote == Some('"') { unescape(&value) } else { value }
    }

    /// The secrets in it, in each way that a loader could read it.
    pub fn secrets(&self) -> Result<Vec<Secret>, fumehood_redact::Error> {
        let other_reading = match self.quote {
            Some(_) => unescape(self.written),
            // Some loaders start a comment at any `#`.
            None => self.written.split('#').next().unwrap_or_default().to_owned(),
        };
        let mut secrets = Secret::in_variable(self.name, self.written)?;
        if other_reading != self.written && other_reading.len() >= Secret::MIN_LEN {
            secrets.extend(Secret::in_variable(self.name, &other_reading)?);
        }
        Ok(secrets)
    }

    /// Whether `${NAME}` in it is only text.
    pub(crate) fn is_literal(&self) -> bool {
        self.quote == Some('\'')
    }
}

impl std::fmt::Debug for Entry<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Entry").field("line", &self.line).finish_non_exhaustive()
    }
}

/// Reads the comment or the entry that `text` starts with, and returns what follows it too.
fn entry(text: &str, line: usize) -> Result<(Option<Entry<'_>>, &str), &'static str> {
    let (first, rest) = split_line(text);
    if first.starts_with('#') {
        return Ok((None, rest));
    }
    // A bare value in padded base64 would be taken for a name, which an error would then show.
    let pair = first.split_once('=').filter(|(_, value)| value.trim_end() != "=");
    let (name, unquoted) = pair.ok_or("expected NAME=VALUE")?;
    let from_value = text[name.len() + 1..].trim_start_matches([' ', '\t']);
    let name = match name.split_once([' ', '\t']) {
        Some(("export", name)) => name.trim(),
        _ => name.trim(),
    };
    let Some(quote @ ('"' | '\'' | '`')) = from_value.chars().next() else {
        return Ok((
            Some(Entry { name, line, written: without_comment(unquoted), quote: None }),
            rest,
        ));
    };
    let (written, after) = split_quoted(&from_value[1..], quote)?;
    let (trailing, rest) = split_line(after);
    if !without_comment(trailing).is_empty() {
        return Err("there is text after the closing quote");
    }
    Ok((Some(Entry { name, line, written, quote: Some(quote) }), rest))
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once(['\n', '\r']).unwrap_or((text, ""))
}

fn without_comment(text: &str) -> &str {
    let mut hashes = text.match_indices('#').map(|(at, _)| at);
    let comment = hashes.find(|&at| text[..at].ends_with([' ', '\t']));
    text[..comment.unwrap_or(text.len())].trim()
}

/// The text up to the closing `quote`, which may be lines later, and the text after it.
fn split_quoted(text: &str, quote: char) -> Result<(&str, &str), &'static str> {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == quote {
            return Ok((&text[..at], &text[at + 1..]));
        }
        if character == '\\' && quote == '"' {
            characters.next();
        }
    }
    Err("the quote is never closed")
}

fn unescape(text: &str) -> String {
    let mut characters = text.chars();
    let next = || match characters.next()? {
        '\\' => Some(match characters.next()? {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => other,
        }),
        other => Some(other),
    };
    std::iter::from_fn(next).collect()
}
