//! Traces edits back to the input, and collects the findings, in bounded memory.

use std::ops::Range;

use crate::{Action, Finding, Kind};

/// How many edits of one kind and action get a finding each. One more finding spans all the rest.
const MAX_EXACT_FINDINGS: usize = 10_000;

/// Where an edit's bytes were before its round, and where they are after it.
#[derive(Clone)]
pub(crate) struct Shift {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Whether a finding was recorded on its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recorded {
    Exactly,
    Merged,
}

#[derive(Clone, Default)]
pub(crate) struct Trace {
    rounds: Vec<Vec<Shift>>,
    groups: Vec<Group>,
}

/// The findings of one kind and action, as ranges of the input.
#[derive(Clone)]
struct Group {
    kind: Kind,
    action: Action,
    exact: Vec<Range<usize>>,
    rest: Option<Range<usize>>,
}

impl Trace {
    /// `shifts` are in order, and lead from the current text to the next.
    pub fn add_round(&mut self, shifts: Vec<Shift>) {
        self.rounds.push(shifts);
    }

    /// Records a finding about `range` of the current text.
    pub fn record(&mut self, range: Range<usize>, kind: Kind, action: Action) -> Recorded {
        let range = self.in_input(range);
        let group = self.group(kind, action);
        if group.exact.len() < MAX_EXACT_FINDINGS {
            group.exact.push(range);
            return Recorded::Exactly;
        }
        let rest = group.rest.get_or_insert(range.clone());
        *rest = rest.start.min(range.start)..rest.end.max(range.end);
        Recorded::Merged
    }

    /// Replaces the findings in `removed`, the end of the current text, with one for the cut.
    pub fn record_cut(&mut self, removed: Range<usize>, input_len: usize) {
        let start = self.in_input(removed).start;
        for group in &mut self.groups {
            group.exact.retain(|range| range.start < start);
            group.rest.take_if(|range| range.start >= start);
        }
        self.group(Kind::TooLong, Action::Removed).exact.push(start..input_len);
    }

    /// The findings in the order of `input`, with their lines and columns.
    pub fn into_findings(self, input: &str) -> Vec<Finding> {
        let mut findings = Vec::new();
        for Group { kind, action, exact, rest } in self.groups {
            let finding = |range| Finding { kind, action, range, line: 0, column: 0 };
            findings.extend(exact.into_iter().chain(rest).map(finding));
        }
        findings.sort_by_key(|finding| finding.range.start);
        // One thing can take several edits, side by side or over several rounds.
        findings.dedup_by(|next, kept| {
            let same = (next.kind, next.action) == (kept.kind, kept.action)
                && next.range.start <= kept.range.end;
            if same {
                kept.range.end = kept.range.end.max(next.range.end);
            }
            same
        });
        let (mut at, mut line, mut column) = (0, 1, 1);
        for finding in &mut findings {
            let mut passed = &input[at..finding.range.start];
            if let Some(newline) = passed.rfind('\n') {
                line += passed.bytes().filter(|&byte| byte == b'\n').count();
                column = 1;
                passed = &passed[newline + 1..];
            }
            column += passed.chars().count();
            at = finding.range.start;
            (finding.line, finding.column) = (line, column);
        }
        findings
    }

    fn group(&mut self, kind: Kind, action: Action) -> &mut Group {
        let known = self.groups.iter().position(|it| it.kind == kind && it.action == action);
        let index = known.unwrap_or_else(|| {
            self.groups.push(Group { kind, action, exact: Vec::new(), rest: None });
            self.groups.len() - 1
        });
        &mut self.groups[index]
    }

    fn in_input(&self, mut range: Range<usize>) -> Range<usize> {
        for shifts in self.rounds.iter().rev() {
            range = before_round(range, shifts);
        }
        range
    }
}

/// Where `range` was before `shifts`. An end that lies inside a replacement moves out to that edit's end.
fn before_round(Range { start, end }: Range<usize>, shifts: &[Shift]) -> Range<usize> {
    let start = match shifts[..shifts.partition_point(|shift| shift.new.start <= start)].last() {
        Some(shift) if start < shift.new.end => shift.old.start,
        Some(shift) => shift.old.end + (start - shift.new.end),
        None => start,
    };
    let end = match shifts[..shifts.partition_point(|shift| shift.new.start < end)].last() {
        Some(shift) => shift.old.end + end.saturating_sub(shift.new.end),
        None => end,
    };
    start..end.max(start)
}
