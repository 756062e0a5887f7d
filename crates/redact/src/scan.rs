//! Runs the finders over a text, and masks the union of what they find.
//!
//! Output cannot depend on how the text was cut, because each finder asks one question of each
//! position, its *anchor*: does a secret start here? The answer rests on at most [`CONTEXT`] bytes
//! before and [`WINDOW`] bytes after. If it needs bytes that have not come, the finder waits there
//! and asks again later. The fast filters only pass over anchors whose answer would be no.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::finding::Label;
use crate::read::escape;
use crate::rules::Rules;
use crate::{Encoding, Finding, context, marker, tokens};

/// How far a finder may read from an anchor.
pub(crate) const WINDOW: usize = 48 * 1024;
/// How far a finder may look back from an anchor.
pub(crate) const CONTEXT: usize = 256;

/// The input so far.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    pub bytes: &'a [u8],
    /// No more will come.
    pub complete: bool,
}

impl<'a> Text<'a> {
    /// The bytes that a finder at `anchor` may read.
    #[inline]
    pub fn window(self, anchor: usize) -> &'a [u8] {
        &self.bytes[..self.bytes.len().min(anchor + WINDOW)]
    }

    /// Whether more input would lengthen that window.
    pub fn may_grow(self, anchor: usize) -> bool {
        !self.complete && self.bytes.len() < anchor + WINDOW
    }
}

/// Bytes to mask. They start at their anchor or after it.
#[derive(Clone)]
pub(crate) struct Hit {
    pub start: usize,
    pub end: usize,
    pub label: Arc<Label>,
    pub encoding: Encoding,
}

/// A finder's answer for one anchor.
pub(crate) enum Verdict {
    Nothing,
    /// Anchors before `resume` can add nothing to the hit.
    Found {
        hit: Hit,
        resume: usize,
    },
    /// It depends on bytes to come. If there is a hit, it will not start before `hold`.
    Wait {
        hold: usize,
    },
}

/// One finder's walk along the anchors of a text.
pub(crate) struct Walk<'a> {
    /// The first anchor that has not been asked.
    pub next: usize,
    /// No hit that is yet to be found starts before this, so the walk ends here.
    pub hold: usize,
    first_waiting: Option<usize>,
    hits: &'a mut Vec<Hit>,
}

impl<'a> Walk<'a> {
    fn new(next: usize, end: usize, hits: &'a mut Vec<Hit>) -> Self {
        Self { next, hold: end, first_waiting: None, hits }
    }

    /// The first anchor that may yet be asked, now or when more input has come.
    pub fn first_open(&self) -> usize {
        self.first_waiting.unwrap_or(self.next)
    }

    #[inline]
    pub fn wants(&self, anchor: usize) -> bool {
        (self.next..self.hold).contains(&anchor)
    }

    #[inline]
    pub fn record(&mut self, anchor: usize, verdict: Verdict) {
        self.next = anchor + 1;
        match verdict {
            Verdict::Nothing => {}
            Verdict::Found { hit, resume } => {
                // Anchors that come before a hit's start are asked while its own anchor waits, so
                // they must also be asked when it does not have to.
                if hit.start == anchor {
                    self.next = self.next.max(resume);
                }
                self.hits.push(hit);
            }
            Verdict::Wait { hold } => {
                self.first_waiting.get_or_insert(anchor);
                self.hold = self.hold.min(hold);
            }
        }
    }

    /// Has the anchors from `anchor` on asked again when more input has come.
    pub fn ask_again_from(&mut self, anchor: usize) {
        self.first_waiting = Some(self.first_waiting.map_or(anchor, |first| first.min(anchor)));
    }

    /// Stores the anchor to go on from, and returns the position before which all is settled.
    fn pause(self, next: &mut usize) -> usize {
        *next = self.first_waiting.unwrap_or(self.next.max(self.hold));
        self.hold
    }
}

/// How far the search and the output have come. Positions count from the start of the [`Text`].
#[derive(Clone, Default)]
pub(crate) struct Scan {
    next_value: [usize; 2],
    next_pattern: Vec<usize>,
    next_context: usize,
    next_token: usize,
    token_state: tokens::State,
    hits: Vec<Hit>,
    /// All before this has been written or masked.
    written: usize,
    /// The last stretch that was masked, while a later hit could still lengthen it.
    open: Option<Finding>,
    /// How many bytes of the stream came before the text.
    forgotten: u64,
}

impl Scan {
    /// The text before `at` is not written, but may be the context of what follows.
    pub fn starting_at(at: usize) -> Self {
        Self { next_value: [at; 2], next_token: at, written: at, ..Self::default() }
    }

    pub fn has_hits(&self) -> bool {
        !self.hits.is_empty()
    }

    pub fn written(&self) -> usize {
        self.written
    }

    /// Finds what it can, and returns the position before which no further hit will start.
    pub fn search(&mut self, rules: &Rules, text: Text<'_>) -> usize {
        let end = text.bytes.len();
        let known_hits = self.hits.len();
        let mut settled = end;
        for (index, next) in rules.indexes().both().into_iter().zip(&mut self.next_value) {
            let mut walk = Walk::new(*next, end, &mut self.hits);
            if let Some(index) = index {
                index.search(text, &mut walk);
            }
            settled = settled.min(walk.pause(next));
        }
        self.next_pattern.resize(rules.patterns.len(), self.written);
        for (pattern, next) in rules.patterns.iter().zip(&mut self.next_pattern) {
            let mut walk = Walk::new(*next, end, &mut self.hits);
            pattern.search(text, &mut walk);
            settled = settled.min(walk.pause(next));
        }
        if !rules.tokens {
            (self.next_context, self.next_token) = (settled, settled);
            return settled;
        }
        let mut walk = Walk::new(self.next_context, end, &mut self.hits);
        context::search(text, &mut walk);
        settled = settled.min(walk.pause(&mut self.next_context));
        // Tokens come last, and go no further than the others: one may start where a mask ends.
        self.token_state.note_mask_ends(&self.hits[known_hits..]);
        let mut walk = Walk::new(self.next_token, settled, &mut self.hits);
        tokens::search(text, &mut self.token_state, &mut walk);
        walk.pause(&mut self.next_token)
    }

    /// Writes the text up to `settled`, with its hits masked.
    pub fn write(
        &mut self,
        rules: &Rules,
        text: Text<'_>,
        settled: usize,
        out: &mut Vec<u8>,
        mut findings: Option<&mut Vec<Finding>>,
    ) {
        let bytes = text.bytes;
        self.hits.sort_by_key(|hit| (hit.start, hit.label.kind, Reverse(hit.end)));
        let ready = self.hits.partition_point(|hit| hit.start < settled);
        let in_stream = |at: usize| self.forgotten + at as u64;
        for hit in self.hits.drain(..ready) {
            if hit.end <= self.written {
                continue;
            }
            if let Some(open) = &mut self.open
                && open.span.end == in_stream(self.written)
                && hit.start < self.written
            {
                open.span.end = in_stream(hit.end);
                self.written = hit.end;
                continue;
            }
            let lead = marker::leading_up_to(bytes, hit.start, hit.end);
            if lead.is_some_and(|lead| rules.write_a_marker_starting(lead)) {
                continue;
            }
            let start = escape::json_boundary(bytes, hit.start).max(self.written);
            out.extend_from_slice(&bytes[self.written..start]);
            out.extend_from_slice(hit.label.replacement.as_bytes());
            self.written = hit.end;
            let span = in_stream(start)..in_stream(hit.end);
            let last =
                self.open.replace(Finding { label: hit.label, encoding: hit.encoding, span });
            if let Some(findings) = &mut findings {
                findings.extend(last);
            }
        }
        let clean = if text.complete { settled } else { escape::json_boundary(bytes, settled) };
        if clean > self.written {
            out.extend_from_slice(&bytes[self.written..clean]);
            self.written = clean;
        }
    }

    /// The last finding, once no hit can lengthen it.
    pub fn close(&mut self, settled: usize) -> Option<Finding> {
        self.open.take_if(|open| open.span.end <= self.forgotten + settled as u64)
    }

    /// Writes all of `bytes` as if they were the end, while every waiting anchor goes on waiting.
    pub fn release(
        &mut self,
        rules: &Rules,
        bytes: &[u8],
        out: &mut Vec<u8>,
        findings: Option<&mut Vec<Finding>>,
    ) {
        let (mut ended, text) = (self.clone(), Text { bytes, complete: true });
        ended.search(rules, text);
        self.hits = ended.hits;
        self.write(rules, text, bytes.len(), out, findings);
    }

    /// Makes the search for values go over all that has not been written, for there are new ones.
    pub fn recheck_values(&mut self) {
        self.next_value = self.next_value.map(|next| next.min(self.written));
    }

    /// Forgets the start of the text, as far as it is no longer needed, and says how many bytes.
    pub fn forget(&mut self) -> usize {
        let anchors = self.next_value.iter_mut().chain(&mut self.next_pattern);
        let hits = self.hits.iter_mut().flat_map(|hit| [&mut hit.start, &mut hit.end]);
        let others = [&mut self.next_context, &mut self.next_token, &mut self.written];
        let mut positions: Vec<_> = anchors.chain(hits).chain(others).collect();
        let count = positions.iter().map(|at| **at).min().unwrap_or(0).saturating_sub(CONTEXT);
        positions.iter_mut().for_each(|at| **at -= count);
        self.token_state.forget(count);
        self.forgotten += count as u64;
        count
    }
}
