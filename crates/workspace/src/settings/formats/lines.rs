//! Simple formats that no crate reads as their tools do. INI parsers trim what Go does not, Yarn's take
//! only lockfiles, and those of `.netrc` keep one login for a machine.

use std::fmt::Write;

use super::unquoted;
use crate::settings::filter::Filter;

/// Go's has no quotes, no comment after a value, and no setting that does not start with a capital.
pub(super) fn filter_assignments(text: &str, filter: &mut Filter<'_>) -> String {
    let mut kept = String::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        let is_read = |(key, _): &(&str, &str)| {
            key.starts_with(|first: char| first.is_ascii_uppercase()) && !key.contains([' ', '\t'])
        };
        let setting = line.split_once('=').filter(is_read);
        match setting.and_then(|(key, value)| Some((key, filter.value(key, value)?))) {
            Some((key, carried)) => kept += &format!("{key}={carried}\n"),
            None => filter.has_changed = true,
        }
    }
    kept
}

/// Yarn 1's, with a key and a value on each line. Either may be quoted.
pub(super) fn filter_yarnrc(text: &str, filter: &mut Filter<'_>) -> String {
    let mut kept = String::new();
    let lines = text.split(['\n', '\r']).map(|line| without_comment(line).trim());
    for line in lines.filter(|line| !line.is_empty()) {
        let Some((key, written)) = line.split_once([' ', '\t']) else {
            filter.has_changed = true;
            continue;
        };
        let value = unquoted(written.trim_start());
        // Yarn allows a colon after the key.
        let _ = match filter.value(unquoted(key.trim_end_matches(':')), value) {
            Some(carried) if carried == value => writeln!(kept, "{line}"),
            Some(carried) => writeln!(kept, "{key} \"{carried}\""),
            None => continue,
        };
    }
    kept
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

fn without_comment(line: &str) -> &str {
    let mut before_marks = line.match_indices('#').map(|(at, _)| &line[..at]);
    let starts_a_comment = |before: &&str| {
        before.matches('"').count().is_multiple_of(2)
            && !before.ends_with(|last: char| !last.is_whitespace())
    };
    before_marks.find(starts_a_comment).unwrap_or(line)
}
