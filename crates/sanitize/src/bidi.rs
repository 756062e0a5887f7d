//! Direction marks and isolates: prose in a right-to-left script needs them, and anywhere else they only mislead.

use crate::draft::{Draft, Edit};
use crate::hidden::is_right_to_left;
use crate::{Action, Kind};

const POP_ISOLATE: char = '\u{2069}';

/// Prose nests a phrase in a quotation, and little more.
const MAX_ISOLATE_DEPTH: usize = 4;

/// Whether `c` is a direction mark, or one end of an isolate. Overrides and embeddings are never kept.
pub(crate) fn is_control(c: char) -> bool {
    is_mark(c) || matches!(c, '\u{2066}'..=POP_ISOLATE)
}

pub(crate) fn is_mark(c: char) -> bool {
    matches!(c, '\u{200E}' | '\u{200F}' | '\u{61C}')
}

pub(crate) fn has_controls(text: &str) -> bool {
    !text.is_ascii() && text.contains(is_control)
}

pub(crate) fn has_right_to_left_letter(text: &str) -> bool {
    text.chars().any(|c| !c.is_ascii() && c.is_alphabetic() && is_right_to_left(c))
}

/// Removes the marks and isolates that their line has no use for, and says whether there were any.
/// Other hidden characters must be gone already.
pub(crate) fn remove_misplaced(draft: &mut Draft<'_>) -> bool {
    if !has_controls(draft.text()) {
        return false;
    }
    draft.rewrite(|text, round| {
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let kept = if has_right_to_left_letter(line) { needed(line) } else { Vec::new() };
            for (at, control) in line.match_indices(is_control) {
                if kept.binary_search(&at).is_err() {
                    let range = start + at..start + at + control.len();
                    round.push(Edit::new(range, "", Kind::HiddenCharacter, Action::Removed));
                }
            }
            start += line.len();
        }
    })
}

struct OpenIsolate {
    at: usize,
    /// Where its run of controls ends. An isolate that closes before that is empty.
    run_end: usize,
    bracket_depth: isize,
}

/// The sorted offsets of the controls to keep in a line of right-to-left prose.
///
/// Both ends of an isolate must be in the same table cell and the same square brackets, since a link's label is not
/// displayed and would hide one of them.
fn needed(line: &str) -> Vec<usize> {
    let mut kept = Vec::new();
    let mut open: Vec<OpenIsolate> = Vec::new();
    let (mut at, mut bracket_depth, mut escaped) = (0, 0, false);
    while let Some(c) = line[at..].chars().next() {
        if !is_control(c) {
            match c {
                _ if escaped => {}
                '[' => bracket_depth += 1,
                ']' => {
                    bracket_depth -= 1;
                    open.retain(|isolate| isolate.bracket_depth <= bracket_depth);
                }
                '|' => open.clear(),
                _ => {}
            }
            escaped = c == '\\' && !escaped;
            at += c.len_utf8();
            continue;
        }
        let after_run = line[at..].trim_start_matches(is_control);
        let run = at..line.len() - after_run.len();
        at = run.end;
        // Inside a Latin word a control orders nothing, but it could hide a secret or a name from a search.
        let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if line[..run.start].ends_with(in_word) && after_run.starts_with(in_word) {
            continue;
        }
        // A second mark in a run changes nothing but could spell out bits.
        kept.extend(line[run.clone()].find(is_mark).map(|offset| run.start + offset));
        for (offset, control) in line[run.clone()].char_indices().filter(|&(_, c)| !is_mark(c)) {
            let at = run.start + offset;
            if control == POP_ISOLATE {
                let opener = open.pop_if(|isolate| isolate.bracket_depth == bracket_depth);
                if let Some(opener) = opener.filter(|isolate| isolate.run_end < at) {
                    kept.extend([opener.at, at]);
                }
            } else if open.len() < MAX_ISOLATE_DEPTH {
                open.push(OpenIsolate { at, run_end: run.end, bracket_depth });
            }
        }
    }
    kept.sort_unstable();
    kept
}
