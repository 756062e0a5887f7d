//! Reads a dotenv file for its secrets.
//!
//! Loaders disagree about `$`, `#` and backslashes, and a value that is misread is not masked. So
//! nothing is substituted, and where loaders differ each reading is a secret. The `dotenvy` crate
//! would read `pa$$word` as `pa`, and its errors quote the line.

use anyhow::{Context, bail};
use fumehood::redact::Secret;

pub fn parse(text: &str) -> anyhow::Result<Vec<Secret>> {
    let (mut secrets, mut rest) = (Vec::new(), text.trim_start_matches('\u{feff}').trim_start());
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        rest = entry(rest, &mut secrets)
            .with_context(|| format!("line {}", text[..offset].matches('\n').count() + 1))?
            .trim_start();
    }
    Ok(secrets)
}

/// Reads the comment or the entry that `text` starts with, and returns what follows it.
fn entry<'a>(text: &'a str, secrets: &mut Vec<Secret>) -> anyhow::Result<&'a str> {
    let (line, mut rest) = split_line(text);
    if line.starts_with('#') {
        return Ok(rest);
    }
    // A bare value in padded base64 would be taken for a name, which an error would then show.
    let pair = line.split_once('=').filter(|(_, value)| value.trim_end() != "=");
    let Some((name, unquoted)) = pair else { bail!("expected NAME=VALUE") };
    let from_value = text[name.len() + 1..].trim_start_matches([' ', '\t']);
    let name = match name.split_once([' ', '\t']) {
        Some(("export", name)) => name.trim(),
        _ => name.trim(),
    };
    let (value, other_reading) = match from_value.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) => {
            let (inside, after) = split_quoted(&from_value[1..], quote)?;
            let (trailing, next_line) = split_line(after);
            if !without_comment(trailing).is_empty() {
                bail!("there is text after the closing quote");
            }
            rest = next_line;
            (inside, unescape(inside))
        }
        _ => {
            let value = without_comment(unquoted);
            // Some loaders start a comment at any `#`.
            (value, value.split('#').next().unwrap_or_default().to_owned())
        }
    };
    secrets.extend(Secret::in_variable(name, value)?);
    if other_reading != value && other_reading.len() >= Secret::MIN_LEN {
        secrets.extend(Secret::in_variable(name, &other_reading)?);
    }
    Ok(rest)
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
fn split_quoted(text: &str, quote: char) -> anyhow::Result<(&str, &str)> {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == quote {
            return Ok((&text[..at], &text[at + 1..]));
        }
        if character == '\\' && quote == '"' {
            characters.next();
        }
    }
    bail!("the quote is never closed")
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
