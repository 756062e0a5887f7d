//! One line of plain text. GitHub renders only code spans, mentions and references in a title.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::draft::{Draft, Edit};
use crate::notify::{Notify, names_an_issue};
use crate::text::remove_hidden;
use crate::{Action, Kind};

pub(crate) fn repair(draft: &mut Draft<'_>, notify: Notify) {
    remove_hidden(draft);
    draft.apply(join_lines(draft.text()));
    draft.apply(quote_notifications(draft.text(), notify));
}

fn join_lines(text: &str) -> Vec<Edit> {
    runs(text, |byte| byte.is_ascii_whitespace())
        .filter_map(|run| {
            if run.start == 0 || run.end == text.len() {
                Some(Edit::new(run, "", Kind::LineBreak, Action::Removed))
            } else {
                text[run.clone()]
                    .contains(['\n', '\t'])
                    .then(|| Edit::new(run, " ", Kind::LineBreak, Action::Disarmed))
            }
        })
        .collect()
}

fn quote_notifications(text: &str, notify: Notify) -> Vec<Edit> {
    let (prose, stray) = outside_code_spans(text);
    // A stray run of the same length would pair with the opening one.
    let ticks = "`".repeat((1..).find(|len| !stray.contains(len)).unwrap_or(1));
    let mut edits = Vec::new();
    for part in prose {
        for word in runs(&text[part.clone()], |byte| !matches!(byte, b' ' | b'`')) {
            let start = part.start + word.start;
            let word = &text[start..part.start + word.end];
            let found = if !notify.references && word.contains("://") && names_an_issue(word) {
                vec![(0..word.len(), Kind::Reference)]
            } else {
                notify.find(word)
            };
            for (range, kind) in found {
                let range = start + range.start..start + range.end;
                let left = if text[..range.start].ends_with(['`', '\\']) { " " } else { "" };
                let right = if text[range.end..].starts_with('`') { " " } else { "" };
                let quoted = format!("{left}{ticks}{}{ticks}{right}", &text[range.clone()]);
                edits.push(Edit::new(range, quoted, kind, Action::Disarmed));
            }
        }
    }
    edits
}

/// The stretches outside code spans, and the lengths of the backtick runs that close nothing.
fn outside_code_spans(text: &str) -> (Vec<Range<usize>>, HashSet<usize>) {
    let ticks: Vec<_> = runs(text, |byte| byte == b'`').collect();
    let last: HashMap<_, _> = ticks.iter().map(|run| (run.len(), run.start)).collect();
    let (mut prose, mut stray, mut from) = (Vec::new(), HashSet::new(), 0);
    let mut ticks = ticks.iter();
    while let Some(open) = ticks.next() {
        if text[..open.start].ends_with('\\') || last[&open.len()] == open.start {
            stray
                .extend([open.len(), open.len() - usize::from(text[..open.start].ends_with('\\'))]);
        } else if let Some(close) = ticks.find(|close| close.len() == open.len()) {
            prose.push(from..open.start);
            from = close.end;
        }
    }
    prose.push(from..text.len());
    (prose, stray)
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
