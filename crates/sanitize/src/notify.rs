//! Finds the mentions and references in displayed text, more broadly than GitHub does.

use std::ops::Range;

use crate::Kind;

/// Which of the things that notify people may stay live.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Notify {
    pub mentions: bool,
    pub references: bool,
}

impl Notify {
    /// Those in `text` that may not stay, in order.
    pub fn find(self, text: &str) -> Vec<(Range<usize>, Kind)> {
        let bytes = text.as_bytes();
        let mut found: Vec<(Range<usize>, Kind)> = Vec::new();
        let (mut at, mut floor) = (0, 0);
        while let Some(skipped) =
            bytes[at..].iter().position(|byte| matches!(byte, b'@' | b'#' | b'-'))
        {
            at += skipped;
            // Once a find is in a code span, the text after it starts afresh: `@a@b` holds two mentions.
            let (before, after) = (&bytes[floor..at], &bytes[at + 1..]);
            let hit = match bytes[at] {
                b'@' if !self.mentions => mention(before, after).map(|len| (0, len, Kind::Mention)),
                b'#' if !self.references => {
                    number(after).map(|len| (repository(before), len, Kind::Reference))
                }
                b'-' if !self.references && ends_with_gh(before) => {
                    number(after).map(|len| (2, len, Kind::Reference))
                }
                _ => None,
            };
            let Some((back, len, kind)) = hit else {
                at += 1;
                continue;
            };
            let range = at - back..at + 1 + len;
            (at, floor) = (range.end, range.end);
            match found.last_mut() {
                Some((last, _)) if last.end == range.start => last.end = range.end,
                _ => found.push((range, kind)),
            }
        }
        found
    }
}

/// Whether a URL or its path names an issue, pull request or discussion, on any host.
pub(crate) fn names_an_issue(url: &str) -> bool {
    let segments = || url.split('/').filter(|segment| !segment.is_empty());
    segments().zip(segments().skip(1)).any(|(kind, number)| {
        number.starts_with(|c: char| c.is_ascii_digit())
            && ["issues", "pull", "discussions", "merge_requests"]
                .iter()
                .any(|name| kind.eq_ignore_ascii_case(name))
    })
}

/// The length of the name after an `@`.
fn mention(before: &[u8], after: &[u8]) -> Option<usize> {
    if before.last().is_some_and(u8::is_ascii_alphanumeric)
        || !after.first()?.is_ascii_alphanumeric()
    {
        return None;
    }
    let name = after
        .iter()
        .take_while(|&&byte| byte.is_ascii_alphanumeric() || b"-_/@".contains(&byte))
        .count();
    after[..name].iter().rposition(u8::is_ascii_alphanumeric).map(|last| last + 1)
}

/// The length of the number that `after` starts with, unless it runs into a word, as a colour does.
fn number(after: &[u8]) -> Option<usize> {
    let len = after.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (len > 0 && !after.get(len).is_some_and(u8::is_ascii_alphabetic)).then_some(len)
}

/// The length of the `owner/repo` that `before` ends with.
fn repository(before: &[u8]) -> usize {
    let len = before
        .iter()
        .rev()
        .take_while(|&&byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
        .count();
    before[before.len() - len..].iter().skip_while(|byte| !byte.is_ascii_alphanumeric()).count()
}

fn ends_with_gh(before: &[u8]) -> bool {
    match before {
        [rest @ .., b'g' | b'G', b'h' | b'H'] => {
            !rest.last().is_some_and(u8::is_ascii_alphanumeric)
        }
        _ => false,
    }
}
