//! The dialects of INI: npm's and Python's.

use std::collections::BTreeMap;
use std::fmt::Write;

use configparser::ini::Ini;
use ini_roundtrip::{Item, Parser};

use super::{ends_in_an_escape, unquoted};
use crate::settings::filter::Filter;

/// A value that is carried whole stays as it was written, with its quotes and escapes.
pub(super) fn filter_npmrc(text: &str, filter: &mut Filter<'_>) -> String {
    let mut kept = String::new();
    for (key, written) in top_level(text, filter) {
        let (key, written) = (without_comment(key), written.map(without_comment));
        let name = unquoted(key).trim_end_matches("[]");
        let _ = match written {
            // npm takes a bare key for a switch. Any other bare word could be a token.
            None if filter.knows(name) && filter.value(name, "true").is_some() => {
                writeln!(kept, "{key}")
            }
            None => {
                filter.has_changed = true;
                continue;
            }
            Some(written) => match filter.value(name, unquoted(written)) {
                Some(carried) if carried == unquoted(written) => writeln!(kept, "{key}={written}"),
                Some(carried) if written != unquoted(written) => {
                    writeln!(kept, "{key}={0}{carried}{0}", &written[..1])
                }
                Some(carried) => writeln!(kept, "{key}={carried}"),
                None => continue,
            },
        };
    }
    kept
}

/// Python's dialect, in which a value goes on in the lines that are indented further.
pub(super) fn filter_pythons(text: String, filter: &mut Filter<'_>) -> Option<String> {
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

/// The keys and values before the first section. To npm, those in a section set nothing.
fn top_level<'a>(text: &'a str, filter: &mut Filter<'_>) -> Vec<(&'a str, Option<&'a str>)> {
    let mut settings = Vec::new();
    for item in Parser::new(text) {
        match item {
            // The parser knows only a comment that is not indented.
            Item::Property { key, val, .. } if !key.starts_with(['#', ';']) => {
                settings.push((key, val));
            }
            // The parser and npm differ on which lines that start with a bracket start a section.
            Item::Section { raw, .. } | Item::Error(raw) => {
                filter.has_changed = true;
                if raw.split_once(']').is_some_and(|(_, rest)| rest.trim().is_empty()) {
                    break;
                }
            }
            _ => {}
        }
    }
    settings
}

/// To npm, a comment needs no space before it, and only a text that is quoted whole has none.
fn without_comment(text: &str) -> &str {
    let mut before_marks = text.match_indices(['#', ';']).map(|(at, _)| &text[..at]);
    let before = before_marks.find(|before| !ends_in_an_escape(before) && unquoted(text) == text);
    before.unwrap_or(text).trim_end()
}
