//! Formats with one setting a line.
//!
//! INI parsers misread npm's `@scope:registry` and `omit[]`. So a line is only split here, and one that
//! is carried stays as it was written, for its own tool to parse.

use std::collections::BTreeMap;
use std::fmt::Write;

use configparser::ini::Ini;

use super::Format;
use crate::settings::filter::Filter;

pub(super) fn filter(format: Format, text: &str, filter: &mut Filter<'_>) -> String {
    let mut kept = String::new();
    for line in logical_lines(format, text) {
        let Some((key, written)) = split(format, &line) else {
            // npm takes a bare key for a switch. Any other bare word could be a token.
            if filter.knows(&line) && filter.value(&line, "true").is_some() {
                let _ = writeln!(kept, "{line}");
            } else {
                filter.has_changed = true;
            }
            continue;
        };
        let value = match format {
            Format::Properties => written.replace('\\', ""),
            _ => unquoted(written).to_owned(),
        };
        let Some(carried) = filter.value(unquoted(key).trim_end_matches("[]"), &value) else {
            continue;
        };
        let start = &line[..line.len() - written.len()];
        let _ = match format {
            _ if carried == value => writeln!(kept, "{line}"),
            Format::Words => writeln!(kept, "{start}{carried:?}"),
            _ => writeln!(kept, "{start}{carried}"),
        };
    }
    kept
}

/// Python's dialect, in which a value goes on in the lines that are indented further.
pub(super) fn filter_ini(text: String, filter: &mut Filter<'_>) -> Option<String> {
    let mut ini = Ini::new_cs();
    ini.set_multiline(true);
    ini.set_inline_comment_symbols(Some(&[]));
    let mut kept = String::new();
    for (section, settings) in BTreeMap::from_iter(ini.read(text).ok()?) {
        let _ = writeln!(kept, "[{section}]");
        for (key, value) in BTreeMap::from_iter(settings) {
            if let Some(value) = filter.value(&key, &value?) {
                let _ = writeln!(kept, "{key} = {}", value.replace('\n', "\n    "));
            }
        }
    }
    Some(kept)
}

/// Keeps only the machines whose password is brokered.
pub(super) fn filter_netrc(text: &str, filter: &mut Filter<'_>) -> String {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    let mut kept = String::new();
    for entry in words.split(|word| *word == "machine" || *word == "default").skip(1) {
        let Some((machine, pairs)) = entry.split_first() else { continue };
        let field = |name| pairs.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
        if let Some(password) =
            field("password").and_then(|it| filter.value("password", unquoted(it)))
            && let Some(login) = filter.value("login", field("login").unwrap_or_default())
        {
            let _ = writeln!(kept, "machine {machine} login {login} password {password}");
        }
    }
    filter.has_changed = true;
    kept
}

/// Without blank lines and comments, and with Java's continued lines joined.
fn logical_lines(format: Format, text: &str) -> Vec<String> {
    let (mut lines, mut continues) = (Vec::<String>::new(), false);
    for line in text.split(['\n', '\r']).map(str::trim) {
        match lines.last_mut() {
            Some(last) if continues => {
                last.pop();
                last.push_str(line);
            }
            _ if line.is_empty() || line.starts_with(['#', ';', '!']) => continue,
            _ if format == Format::Properties => lines.push(line.to_owned()),
            _ => lines.push(without_comment(format, line).to_owned()),
        }
        let backslashes = line.len() - line.trim_end_matches('\\').len();
        continues = format == Format::Properties && backslashes % 2 == 1;
    }
    lines
}

/// To npm, a comment needs no space before it.
fn without_comment(format: Format, line: &str) -> &str {
    let mut marks = line.match_indices(['#', ';']).map(|(at, _)| &line[..at]);
    let before = marks.find(|before| {
        let is_quoted = ['"', '\''].iter().any(|quote| before.matches(*quote).count() % 2 == 1);
        let is_mark = match format {
            Format::Npmrc => !before.ends_with('\\'),
            _ => before.ends_with([' ', '\t']),
        };
        is_mark && !is_quoted
    });
    before.unwrap_or(line).trim_end()
}

/// The key, and the value as it is written, which ends the line.
fn split(format: Format, line: &str) -> Option<(&str, &str)> {
    let separators: &[char] = match format {
        Format::Words => &[' ', '\t'],
        Format::Properties => &['=', ':', ' ', '\t'],
        _ => &['='],
    };
    let (key, rest) = line.split_once(separators)?;
    let rest = rest.trim_start();
    let value =
        if format == Format::Properties { rest.trim_start_matches(separators) } else { rest };
    Some((key.trim_end(), value))
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}
