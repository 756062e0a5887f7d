//! The modes that know no markup: plain prose and terminal output.

use std::ops::Range;

use crate::bidi;
use crate::draft::{Draft, ELLIPSIS, exceeds, prefix_len};
use crate::hidden::{self, Directions, Hidden};

pub(crate) fn remove_hidden(draft: &mut Draft<'_>) {
    draft.rewrite(|text, round| {
        round.extend(hidden::find(text, Directions::Skipped).map(Hidden::remove));
    });
    bidi::remove_misplaced(draft);
}

/// The same, but with no direction control spared.
pub(crate) fn remove_all_hidden(draft: &mut Draft<'_>) {
    draft.rewrite(|text, round| {
        round.extend(hidden::find(text, Directions::Hidden).map(Hidden::remove));
    });
}

/// Makes hidden characters readable. Colour codes hold no text, so they are dropped.
pub(crate) fn reveal_hidden(draft: &mut Draft<'_>) {
    draft.rewrite(|text, round| {
        for hidden in hidden::find(text, Directions::MarksBesideLetters) {
            let found = &text[hidden.range.clone()];
            let colour = found.starts_with("\u{1B}[") && found.ends_with('m');
            let byte_order_mark = hidden.range.start == 0 && found == "\u{FEFF}";
            round.push(if colour || byte_order_mark {
                hidden.remove()
            } else {
                hidden.reveal(text)
            });
        }
    });
}

/// The longest stretches of bytes that are all `wanted`.
pub(crate) fn runs(text: &str, wanted: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + bytes[at..].iter().position(|&byte| wanted(byte))?;
        at = start + bytes[start..].iter().take_while(|&&byte| wanted(byte)).count();
        Some(start..at)
    })
}

/// Moves a cut out of `#123`, `GH-123`, `issues/123` or `@name`, whose start would name another issue or person.
fn outside_names(text: &str, at: usize) -> usize {
    let start = |signs: &[char], in_name: fn(char) -> bool| {
        let before = text[..at].trim_end_matches(in_name);
        (text[at..].starts_with(in_name) && before.ends_with(signs)).then_some(before.len())
    };
    start(&['@'], |c| c.is_ascii_alphanumeric() || matches!(c, '-' | '/'))
        .or_else(|| start(&['#', '-', '/'], |c| c.is_ascii_digit()))
        .unwrap_or(at)
}

/// Runs `repair`, and then cuts and repairs again until the result has at most `max_chars`.
pub(crate) fn fit<'a>(
    input: &'a str,
    max_chars: usize,
    repair: impl Fn(&mut Draft<'_>),
) -> Draft<'a> {
    let mut whole = Draft::new(input);
    repair(&mut whole);
    if !exceeds(whole.text(), max_chars) {
        return whole;
    }
    // A cut can strand a joiner or open a code span, and mending that can take room.
    // The least step doubles, which bounds the number of attempts.
    let (mut keep, mut step) = (max_chars.saturating_sub(1), 1);
    loop {
        let at = outside_names(whole.text(), prefix_len(whole.text(), keep));
        let mut draft = whole.cut(at, if max_chars == 0 { "" } else { ELLIPSIS });
        repair(&mut draft);
        let excess = draft.text().chars().count().saturating_sub(max_chars);
        if excess == 0 {
            return draft;
        }
        keep = keep.saturating_sub(excess.min(keep / 2).max(step));
        step *= 2;
    }
}
