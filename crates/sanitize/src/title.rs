//! One line of plain text. GitHub renders only code spans, mentions and references in a title.

use std::collections::HashMap;
use std::ops::Range;

use crate::draft::{Draft, Edit};
use crate::notify::{Notify, names_an_issue};
use crate::text::{remove_all_hidden, remove_hidden, runs};
use crate::{Action, Kind, bidi};

/// The most backticks that are put on each side of a mention, which bounds how much a title can grow.
const MAX_TICKS: usize = 3;

/// A stretch of a title.
enum Piece {
    Prose(Range<usize>),
    Code(Range<usize>),
}

pub(crate) fn repair(draft: &mut Draft<'_>, notify: Notify) {
    let untouched = bidi::has_controls(draft.text()).then(|| draft.clone());
    repair_as_prose(draft, notify);
    let Some(untouched) = untouched else { return };
    let text = draft.text();
    let reorders_code =
        |piece| matches!(piece, Piece::Code(range) if bidi::has_controls(&text[range.clone()]));
    if pieces(text).any(reorders_code) {
        // Taking out only those could unbalance an isolate, or join two runs of backticks.
        *draft = untouched;
        remove_all_hidden(draft);
        repair_as_prose(draft, notify);
    }
}

fn repair_as_prose(draft: &mut Draft<'_>, notify: Notify) {
    remove_hidden(draft);
    join_lines(draft);
    if notifications(draft.text(), notify).next().is_none() {
        return;
    }
    let ticks = free_tick_count(draft.text()).unwrap_or_else(|| {
        replace_stray_ticks(draft);
        1
    });
    let ticks = "`".repeat(ticks);
    draft.rewrite(|text, round| {
        for (range, kind) in notifications(text, notify) {
            let left = if text[..range.start].ends_with(['`', '\\']) { " " } else { "" };
            let right = if text[range.end..].starts_with('`') { " " } else { "" };
            let quoted = format!("{left}{ticks}{}{ticks}{right}", &text[range.clone()]);
            round.push(Edit::new(range, quoted, kind, Action::Disarmed));
        }
    });
}

fn join_lines(draft: &mut Draft<'_>) {
    draft.rewrite(|text, round| {
        for run in runs(text, |byte| byte.is_ascii_whitespace()) {
            if run.start == 0 || run.end == text.len() {
                round.push(Edit::new(run, "", Kind::LineBreak, Action::Removed));
            } else if text[run.clone()].contains(['\n', '\t']) {
                round.push(Edit::new(run, " ", Kind::LineBreak, Action::Disarmed));
            }
        }
    });
}

/// The mentions, references and issue URLs outside code spans that may not stay live.
fn notifications(text: &str, notify: Notify) -> impl Iterator<Item = (Range<usize>, Kind)> {
    prose_runs(text, |byte| !matches!(byte, b' ' | b'`')).flat_map(move |range| {
        let (start, word) = (range.start, &text[range.clone()]);
        let is_issue_url = !notify.references && word.contains("://") && names_an_issue(word);
        let inside = notify.find(if is_issue_url { "" } else { word });
        let inside =
            inside.map(move |(found, kind)| (start + found.start..start + found.end, kind));
        is_issue_url.then_some((range, Kind::Reference)).into_iter().chain(inside)
    })
}

/// A number of backticks that no stray run would pair with.
fn free_tick_count(text: &str) -> Option<usize> {
    (1..=MAX_TICKS).find(|&count| {
        !prose_runs(text, |byte| byte == b'`').any(|stray| {
            let escaped = text[..stray.start].ends_with('\\');
            stray.len() == count || (escaped && stray.len() == count + 1)
        })
    })
}

fn replace_stray_ticks(draft: &mut Draft<'_>) {
    draft.rewrite(|text, round| {
        for stray in prose_runs(text, |byte| byte == b'`') {
            let quotes = "'".repeat(stray.len());
            round.push(Edit::new(stray, quotes, Kind::Ambiguous, Action::Disarmed));
        }
    });
}

/// The runs of `wanted` bytes outside code spans.
fn prose_runs(text: &str, wanted: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let prose = pieces(text).filter_map(|piece| match piece {
        Piece::Prose(range) => Some(range),
        Piece::Code(_) => None,
    });
    prose.flat_map(move |prose| {
        let start = prose.start;
        runs(&text[prose], wanted).map(move |run| start + run.start..start + run.end)
    })
}

fn pieces(text: &str) -> impl Iterator<Item = Piece> {
    let mut last_of_length = HashMap::new();
    for run in runs(text, |byte| byte == b'`') {
        last_of_length.insert(run.len(), run.start);
    }
    let mut ticks = runs(text, |byte| byte == b'`');
    let spans = std::iter::from_fn(move || {
        let open = ticks.find(|run| {
            !text[..run.start].ends_with('\\') && last_of_length[&run.len()] != run.start
        })?;
        let close = ticks.find(|run| run.len() == open.len())?;
        Some(open.start..close.end)
    });
    let mut prose_start = 0;
    let end = std::iter::once(text.len()..text.len());
    spans.chain(end).flat_map(move |span| {
        let prose = prose_start..span.start;
        prose_start = span.end;
        [Piece::Prose(prose), Piece::Code(span)]
    })
}
