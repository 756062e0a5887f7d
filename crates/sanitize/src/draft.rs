//! Text under repair: rounds of edits, each traced back to the input.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use unicode_segmentation::GraphemeCursor;

use crate::{Action, Finding, Kind, Sanitized};

/// Marks the place where text was cut.
pub(crate) const ELLIPSIS: &str = "…";

/// A replacement for some bytes of the current text.
#[derive(Debug)]
pub(crate) struct Edit {
    pub range: Range<usize>,
    pub with: Cow<'static, str>,
    pub kind: Kind,
    pub action: Action,
    /// The bytes to report, which are more than `range` when one thing takes several edits.
    about: Range<usize>,
}

impl Edit {
    pub fn new(
        range: Range<usize>,
        with: impl Into<Cow<'static, str>>,
        kind: Kind,
        action: Action,
    ) -> Self {
        Self { about: range.clone(), range, with: with.into(), kind, action }
    }

    #[cfg(feature = "markdown")]
    pub fn about(self, about: Range<usize>) -> Self {
        Self { about, ..self }
    }
}

/// Where one edit's bytes were before its round, and where they are after it.
#[derive(Clone)]
struct Shift {
    old: Range<usize>,
    new: Range<usize>,
}

#[derive(Clone)]
pub(crate) struct Draft<'a> {
    input: &'a str,
    text: Cow<'a, str>,
    rounds: Vec<Vec<Shift>>,
    findings: Vec<Finding>,
}

impl<'a> Draft<'a> {
    pub fn new(input: &'a str) -> Self {
        Self { input, text: Cow::Borrowed(input), rounds: Vec::new(), findings: Vec::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Applies one round. Of edits that overlap, the one that starts first, or else the longer, wins.
    pub fn apply(&mut self, mut edits: Vec<Edit>) {
        if edits.is_empty() {
            return;
        }
        edits.sort_by_key(|edit| (edit.range.start, Reverse(edit.range.end)));
        let mut text = String::with_capacity(self.text.len() + edits.len() * 2);
        let mut shifts: Vec<Shift> = Vec::with_capacity(edits.len());
        let mut copied = 0;
        for edit in edits {
            if edit.range.start < copied || shifts.last().is_some_and(|last| last.old == edit.range)
            {
                continue;
            }
            text.push_str(&self.text[copied..edit.range.start]);
            let start = text.len();
            text.push_str(&edit.with);
            copied = edit.range.end;
            self.report(edit.about, edit.kind, edit.action);
            shifts.push(Shift { old: edit.range, new: start..text.len() });
        }
        text.push_str(&self.text[copied..]);
        self.text = Cow::Owned(text);
        self.rounds.push(shifts);
    }

    /// Records a finding about `range` of the current text.
    pub fn report(&mut self, range: Range<usize>, kind: Kind, action: Action) {
        let range = self.in_input(range);
        self.findings.push(Finding { kind, action, range, line: 0, column: 0 });
    }

    /// Replaces everything from byte `at` with `mark`, and forgets what was found there.
    pub fn cut(&mut self, at: usize, mark: &'static str) {
        let rest = at..self.text.len();
        let gone = self.in_input(rest.clone()).start;
        self.findings.retain(|finding| finding.range.start < gone);
        self.apply(vec![Edit::new(rest, mark, Kind::TooLong, Action::Removed)]);
        if let Some(cut) = self.findings.last_mut() {
            cut.range.end = self.input.len();
        }
    }

    /// Adds text at both ends, which is no finding.
    #[cfg(feature = "markdown")]
    pub fn surround(&mut self, before: &str, after: &str) {
        let (len, end) = (self.text.len(), before.len() + self.text.len());
        self.rounds.push(vec![
            Shift { old: 0..0, new: 0..before.len() },
            Shift { old: len..len, new: end..end + after.len() },
        ]);
        self.text = Cow::Owned([before, &self.text, after].concat());
    }

    pub fn finish<M>(mut self) -> Sanitized<M> {
        self.findings.sort_by_key(|finding| finding.range.start);
        // One thing can take several edits, side by side or over several rounds.
        self.findings.dedup_by(|next, kept| {
            let same = (next.kind, next.action) == (kept.kind, kept.action)
                && next.range.start <= kept.range.end;
            if same {
                kept.range.end = kept.range.end.max(next.range.end);
            }
            same
        });
        let (mut at, mut line, mut column) = (0, 1, 1);
        for finding in &mut self.findings {
            let mut passed = &self.input[at..finding.range.start];
            if let Some(newline) = passed.rfind('\n') {
                line += passed.bytes().filter(|&byte| byte == b'\n').count();
                column = 1;
                passed = &passed[newline + 1..];
            }
            column += passed.chars().count();
            at = finding.range.start;
            (finding.line, finding.column) = (line, column);
        }
        Sanitized::new(self.text.into_owned(), self.findings)
    }

    fn in_input(&self, range: Range<usize>) -> Range<usize> {
        self.rounds.iter().rev().fold(range, |Range { start, end }, shifts| {
            let start =
                match shifts[..shifts.partition_point(|shift| shift.new.start <= start)].last() {
                    Some(shift) if start < shift.new.end => shift.old.start,
                    Some(shift) => shift.old.end + (start - shift.new.end),
                    None => start,
                };
            let end = match shifts[..shifts.partition_point(|shift| shift.new.start < end)].last() {
                Some(shift) => shift.old.end + end.saturating_sub(shift.new.end),
                None => end,
            };
            start..end.max(start)
        })
    }
}

/// Whether `text` has more than `max` characters.
pub(crate) fn exceeds(text: &str, max: usize) -> bool {
    text.len() > max && text.chars().count() > max
}

/// The byte length of the longest prefix that has at most `chars` characters and splits no grapheme.
pub(crate) fn prefix_len(text: &str, chars: usize) -> usize {
    let Some((at, _)) = text.char_indices().nth(chars) else { return text.len() };
    let mut cursor = GraphemeCursor::new(at, text.len(), true);
    match cursor.is_boundary(text, 0) {
        Ok(false) => cursor.prev_boundary(text, 0).ok().flatten().unwrap_or(0),
        _ => at,
    }
}
