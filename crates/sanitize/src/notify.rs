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
    pub fn find(self, text: &str) -> impl Iterator<Item = (Range<usize>, Kind)> {
        // Once a find is in a code span, the text after it starts afresh: `@a#1` holds a mention and a reference.
        let mut next = self.first_from(text, 0);
        std::iter::from_fn(move || {
            let (mut range, kind) = next.take()?;
            next = self.first_from(text, range.end);
            // Those that touch go in one span.
            while let Some((touching, _)) = next.take_if(|(next, _)| next.start == range.end) {
                range.end = touching.end;
                next = self.first_from(text, range.end);
            }
            Some((range, kind))
        })
    }

    fn first_from(self, text: &str, from: usize) -> Option<(Range<usize>, Kind)> {
        let bytes = text.as_bytes();
        let mut signs = (from..bytes.len()).filter(|&at| matches!(bytes[at], b'@' | b'#' | b'-'));
        signs.find_map(|at| {
            let (before, after) = (&bytes[from..at], &bytes[at + 1..]);
            let (len, back, kind) = match bytes[at] {
                b'@' if !self.mentions => {
                    (mention(before, after)?, trailing_at_signs(before), Kind::Mention)
                }
                b'#' if !self.references => (number(after)?, repository(before), Kind::Reference),
                b'-' if !self.references && ends_with_gh(before) => {
                    (number(after)?, 2, Kind::Reference)
                }
                _ => return None,
            };
            Some((at - back..at + 1 + len, kind))
        })
    }
}

/// How many `@` signs `before` ends with. They belong in the span: `@@index` is one word.
pub(crate) fn trailing_at_signs(before: &[u8]) -> usize {
    before.iter().rev().take_while(|&&byte| byte == b'@').count()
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
    // With a dot inside it, as in `@scope/name@1.2.3`, the word still goes in one span.
    let in_name = |&at: &usize| match after[at..] {
        [b'.', next, ..] => next.is_ascii_alphanumeric(),
        [byte, ..] => byte.is_ascii_alphanumeric() || b"-_/@".contains(&byte),
        [] => false,
    };
    let name = (0..after.len()).take_while(in_name).count();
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
