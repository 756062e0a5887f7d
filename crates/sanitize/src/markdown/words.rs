//! Words that come alive with no markup: bare URLs, e-mail addresses, mentions and references.

use std::ops::Range;

use super::allow::strip_scheme;
use super::code::span;
use super::decode::{Decoded, Entities};
use super::prose::Context;
use super::survey::Survey;
use crate::draft::Edit;
use crate::hidden::{self, Directions};
use crate::notify::trailing_at_signs;
use crate::{Action, Kind, bidi};

/// Punctuation that ends a sentence or closes emphasis, and is not part of the URL before it.
const TRAILING: [char; 12] = ['?', '!', '.', ',', ':', ';', '*', '_', '~', '\'', '"', ')'];

/// No host name is longer, which bounds the work at each `@` and `//`.
const MAX_HOST_BYTES: usize = 256;

/// Something that an autolinker could link.
struct Address {
    range: Range<usize>,
    /// The scheme that a renderer would add.
    implied: &'static str,
}

impl<'a> Survey<'a> {
    pub(super) fn scan_words(
        &mut self,
        range: Range<usize>,
        context: &Context,
        in_brackets: bool,
        entities: &mut Entities<'a>,
    ) {
        let decoded = Decoded::new(&self.text()[range.clone()], entities);
        let text = &*decoded.text;
        let in_source = |shown: &Range<usize>| {
            let Range { start, end } = decoded.in_source(shown);
            let text = self.source.text;
            // One entity can stand for two characters, and a word can end between them.
            text.floor_char_boundary(range.start + start)
                ..text.ceil_char_boundary(range.start + end).min(range.end)
        };
        // The words are read in the next round, when hidden entities no longer split them.
        if decoded.has_entities && self.replace_hidden_entities(text, in_source) {
            return;
        }
        let mut from = 0;
        let end = Address { range: text.len()..text.len(), implied: "" };
        for Address { range: shown, implied } in addresses(&decoded).chain([end]) {
            // Nobody is notified by the text of a link.
            if !context.in_link {
                for (word, kind) in self.sanitizer.notify.find(&text[from..shown.start]) {
                    let word = from + word.start..from + word.end;
                    self.replace_with_span(in_source(&word), &span(&text[word]), kind);
                }
            }
            from = shown.end;
            let (word, written) = (&text[shown.clone()], in_source(&shown));
            let is_mail = !word.contains('/') && word.contains('@');
            if word.is_empty() || (context.in_link && is_mail) {
                continue;
            }
            let url = [implied, word].concat();
            match self.objection(&url) {
                Some(Kind::Link) if word.starts_with('@') => {
                    self.replace_with_span(written, &span(word), Kind::Mention);
                }
                Some(kind) => self.replace_with_span(written, &span(word), kind),
                None if context.in_link => {}
                // Left bare, a URL after `@` would be a mention wherever it is not linked.
                None if !text[..shown.start].ends_with('@')
                    && self.ends_plainly(&written, word, &url, context, in_brackets) => {}
                None => self.replace_with_span(written, &format!("<{url}>"), Kind::Ambiguous),
            }
        }
    }

    /// Takes out the entities that stand for hidden characters in `shown`, and says whether there were any.
    fn replace_hidden_entities(
        &mut self,
        shown: &str,
        in_source: impl Fn(&Range<usize>) -> Range<usize>,
    ) -> bool {
        let right_to_left = bidi::has_right_to_left_letter(shown);
        let mut found = false;
        for hidden in hidden::find(shown, Directions::MarksBesideLetters) {
            let entity = in_source(&hidden.range);
            if !self.text()[entity.clone()].starts_with('&') {
                continue;
            }
            found = true;
            let character = &shown[hidden.range];
            self.edits.push(if right_to_left && character.starts_with(bidi::is_control) {
                // As a character, it is kept or removed with the others in its line.
                Edit::new(entity, character.to_owned(), Kind::Ambiguous, Action::Disarmed)
            } else {
                Edit::new(entity, "", Kind::HiddenCharacter, Action::Removed)
            });
        }
        found
    }

    /// Whether every autolinker would link the allowed `word` and no more, and find nothing else inside it.
    fn ends_plainly(
        &self,
        written: &Range<usize>,
        word: &str,
        url: &str,
        context: &Context,
        in_brackets: bool,
    ) -> bool {
        let (before, rest) = (&self.text()[..written.start], &self.text()[written.end..]);
        let after = rest.trim_start_matches(TRAILING);
        let trailing = &rest[..rest.len() - after.len()];
        let ends = after
            .bytes()
            .next()
            .is_none_or(|byte| byte.is_ascii_whitespace() || (byte == b'|' && context.is_cell));
        // Autolinkers differ on whether to leave out anything but the punctuation of a sentence.
        let unemphasized =
            if before.ends_with('*') { trailing.trim_end_matches('*') } else { trailing };
        let sentence =
            trailing.starts_with(')') || matches!(unemphasized, "" | "." | "," | "?" | "!");
        let same_place = sentence || self.objection(&[url, trailing].concat()).is_none();
        if !ends || !same_place || self.text()[written.clone()] != *word {
            return false;
        }
        let stands_apart = before.bytes().next_back().is_none_or(|byte| b" \t\n(".contains(&byte));
        let Some((_, path)) = url
            .split_once("://")
            .map(|(_, rest)| rest.split_once(['/', '?', '#']).unwrap_or((rest, "")))
        else {
            return stands_apart;
        };
        if path.contains("//") || path.contains("www.") {
            return false;
        }
        let is_plain = || {
            word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._@#?=&%+:-".contains(&byte))
        };
        let could_notify = word.contains('@') || self.sanitizer.notify.find(word).next().is_some();
        !could_notify || (stands_apart && !in_brackets && is_plain())
    }
}

/// Every URL and e-mail address in displayed text, in order.
fn addresses(decoded: &Decoded<'_>) -> impl Iterator<Item = Address> {
    let text = &*decoded.text;
    let mut floor = 0;
    memchr::memchr3_iter(b'/', b'.', b'@', text.as_bytes()).filter_map(move |at| {
        if at < floor {
            return None;
        }
        let (before, after) = (&text[floor..at], &text[at + 1..]);
        let address = match text.as_bytes()[at] {
            b'/' => after
                .strip_prefix('/')
                // An autolinker may read on through white space that is written as an entity.
                .filter(|host| decoded.has_entities || !is_lone_scheme(before, host))
                .and_then(|host| scheme_len(before, host))
                .map(|back| (back, url_len(after), "")),
            b'.' if before
                .strip_suffix("www")
                .is_some_and(|rest| !rest.ends_with(|c: char| c.is_ascii_alphanumeric())) =>
            {
                Some((3, url_len(after), "http://"))
            }
            b'@' => mail_address(before, after),
            _ => None,
        };
        let (back, len, implied) = address?;
        floor = at + 1 + len;
        Some(Address { range: at - back..floor, implied })
    })
}

/// The length of the scheme that `before` ends with, if it and the `//host` after it could be linked.
fn scheme_len(before: &str, host: &str) -> Option<usize> {
    let host = &host[..host.floor_char_boundary(MAX_HOST_BYTES)];
    if let Some(scheme) =
        ["https:", "http:", "ftp:"].into_iter().find(|scheme| ends_with_scheme(before, scheme))
    {
        return Some(scheme.len());
    }
    if before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ':' || c == '/') {
        return None;
    }
    let host = host.split([' ', '\n', '/']).next().unwrap_or("");
    (host.trim_end_matches(TRAILING).contains('.')
        || host.to_ascii_lowercase().contains("localhost"))
    .then_some(0)
}

/// A scheme on its own, perhaps quoted, links nowhere.
fn is_lone_scheme(before: &str, host: &str) -> bool {
    let host = &host[..host.floor_char_boundary(MAX_HOST_BYTES)];
    before.ends_with(':')
        && host.trim_start_matches(['"', '\'', ')', '.', ',']).starts_with([' ', '\r', '\n'])
}

fn ends_with_scheme(text: &str, scheme: &str) -> bool {
    text.len()
        .checked_sub(scheme.len())
        .is_some_and(|at| text.as_bytes()[at..].eq_ignore_ascii_case(scheme.as_bytes()))
}

/// How much of `rest` belongs to the URL. Stopping early is safe, since what follows is scanned too.
fn url_len(rest: &str) -> usize {
    let stops = |c: char| {
        c.is_whitespace()
            || bidi::is_control(c)
            || matches!(c, '<' | '>' | '`' | '|' | '[' | ']' | '"' | '\\')
            // Chinese and Japanese put no space after these.
            || matches!(c, '，' | '。' | '、' | '；' | '！' | '？')
    };
    let word = &rest[..rest.find(stops).unwrap_or(rest.len())];
    let trimmed = word.trim_end_matches(TRAILING);
    let unclosed = trimmed.matches('(').count().saturating_sub(trimmed.matches(')').count());
    trimmed.len()
        + word[trimmed.len()..].bytes().take_while(|&byte| byte == b')').take(unclosed).count()
}

/// The lengths of the address on each side of an `@`, and its implied scheme.
fn mail_address(before: &str, after: &str) -> Option<(usize, usize, &'static str)> {
    before.chars().next_back().filter(|c| !c.is_ascii_whitespace())?;
    let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || ".+-_".contains(c));
    let user = &before[lead.len()..];
    let scheme = ["mailto:", "xmpp:"].into_iter().find(|scheme| ends_with_scheme(lead, scheme));
    let after = &after[..after.floor_char_boundary(MAX_HOST_BYTES)];
    let domain = |in_name: fn(char) -> bool| {
        let name =
            &after[..after.find(|c| !in_name(c) && !"-_.".contains(c)).unwrap_or(after.len())];
        // `lodash@4.17.21` is no address.
        let dotted = name
            .split_once('.')
            .is_some_and(|(_, rest)| rest.contains(|c: char| c.is_alphabetic()));
        let named = || {
            let word = before[before.floor_char_boundary(before.len().saturating_sub(80))..]
                .rsplit(' ')
                .next()
                .unwrap_or("");
            word.char_indices().any(|(at, _)| strip_scheme(&word[at..], "mailto:").is_some())
        };
        let len = name.trim_end_matches(['.', '_', '-']).len();
        (len > 0 && (dotted || name.len() + 4 > MAX_HOST_BYTES || scheme.is_some() || named()))
            .then_some(len)
    };
    let len = domain(|c| c.is_ascii_alphanumeric()).or_else(|| {
        domain(|c| c.is_ascii_alphanumeric() || !(c.is_ascii() || c.is_whitespace()))
    })?;
    Some(match scheme {
        Some(scheme) => (scheme.len() + user.len(), len, ""),
        None if user.is_empty() => (trailing_at_signs(before.as_bytes()), len, "mailto:"),
        None => (user.trim_start_matches(['.', '_']).len(), len, "mailto:"),
    })
}
