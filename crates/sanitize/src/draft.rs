//! Text under repair: rounds of edits, each traced back to the input.

use std::borrow::Cow;
use std::ops::Range;

use unicode_segmentation::GraphemeCursor;

use crate::trace::{Recorded, Shift, Trace};
use crate::{Action, Kind, Sanitized};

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

#[derive(Clone)]
pub(crate) struct Draft<'a> {
    input: &'a str,
    text: Cow<'a, str>,
    trace: Trace,
}

/// Builds the next text as edits arrive, so that they need not be stored.
pub(crate) struct Round<'a> {
    old: &'a str,
    new: String,
    trace: &'a mut Trace,
    shifts: Vec<Shift>,
    /// The bytes of the last edit, and how its finding was recorded.
    last: Option<(Range<usize>, Recorded)>,
}

impl Round<'_> {
    /// Edits must come in order. One that overlaps or repeats the one before is dropped.
    pub fn push(&mut self, edit: Edit) {
        let copied = match &self.last {
            Some((last, _)) if edit.range.start < last.end || edit.range == *last => return,
            Some((last, _)) => last.end,
            None => {
                self.new.reserve(self.old.len() + self.old.len() / 16);
                0
            }
        };
        self.new.push_str(&self.old[copied..edit.range.start]);
        let start = self.new.len();
        self.new.push_str(&edit.with);

        let recorded = self.trace.record(edit.about, edit.kind, edit.action);
        let previous = self.last.replace((edit.range.clone(), recorded));
        match (self.shifts.last_mut(), previous, recorded) {
            // Edits that share a finding share a shift too.
            (Some(shift), Some((_, Recorded::Merged)), Recorded::Merged) => {
                shift.old.end = edit.range.end;
                shift.new.end = self.new.len();
            }
            _ => self.shifts.push(Shift { old: edit.range, new: start..self.new.len() }),
        }
    }

    pub fn extend(&mut self, edits: impl IntoIterator<Item = Edit>) {
        for edit in edits {
            self.push(edit);
        }
    }
}

impl<'a> Draft<'a> {
    pub fn new(input: &'a str) -> Self {
        Self { input, text: Cow::Borrowed(input), trace: Trace::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Applies the edits that `find` pushes for the current text, and says whether there were any.
    pub fn rewrite(&mut self, find: impl FnOnce(&str, &mut Round<'_>)) -> bool {
        let old = &*self.text;
        let trace = &mut self.trace;
        let mut round = Round { old, new: String::new(), trace, shifts: Vec::new(), last: None };
        find(old, &mut round);
        let Round { mut new, shifts, last: Some((last, _)), .. } = round else { return false };
        new.push_str(&old[last.end..]);
        self.text = Cow::Owned(new);
        self.trace.add_round(shifts);
        true
    }

    /// Applies edits in any order. Of those that overlap, the one that starts first, or else the longer, wins.
    #[cfg(feature = "markdown")]
    pub fn apply(&mut self, mut edits: Vec<Edit>) {
        edits.sort_by_key(|edit| (edit.range.start, std::cmp::Reverse(edit.range.end)));
        self.rewrite(|_, round| round.extend(edits));
    }

    /// Records a finding about each range that `find` gives, and changes nothing.
    #[cfg(feature = "markdown")]
    pub fn report<'b, I: IntoIterator<Item = Range<usize>>>(
        &'b mut self,
        find: impl FnOnce(&'b str) -> I,
        kind: Kind,
        action: Action,
    ) {
        for range in find(&self.text) {
            self.trace.record(range, kind, action);
        }
    }

    /// A copy with `mark` in place of everything from byte `at`, and without what was found there.
    pub fn cut(&self, at: usize, mark: &str) -> Self {
        let removed = at..self.text.len();
        let mut trace = self.trace.clone();
        trace.record_cut(removed.clone(), self.input.len());
        trace.add_round(vec![Shift { old: removed, new: at..at + mark.len() }]);
        Self { input: self.input, text: Cow::Owned([&self.text[..at], mark].concat()), trace }
    }

    /// Adds text at both ends, which is no finding.
    #[cfg(feature = "markdown")]
    pub fn surround(&mut self, before: &str, after: &str) {
        let (len, end) = (self.text.len(), before.len() + self.text.len());
        self.trace.add_round(vec![
            Shift { old: 0..0, new: 0..before.len() },
            Shift { old: len..len, new: end..end + after.len() },
        ]);
        // In place, since the text may by now be twelve times the input.
        let text = self.text.to_mut();
        text.reserve_exact(before.len() + after.len());
        text.insert_str(0, before);
        text.push_str(after);
    }

    pub fn finish<M>(self) -> Sanitized<M> {
        Sanitized::new(self.text.into_owned(), self.trace.into_findings(self.input))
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
