//! Code is only safe if every renderer agrees that it is code. These rules remove the known causes of disagreement,
//! but only where some code would be live as prose, or a fence could be left open.

use super::blocks::cell_separators;
use super::code::span;
use super::prose::Context;
use super::source::{covering, without_containers};
use super::survey::{Covers, Shield, Survey};
use crate::draft::Edit;
use crate::{Action, Kind};

/// Whether `code` could do anything if it were read as prose.
pub(super) fn could_be_live(code: &str) -> bool {
    let bytes = code.as_bytes();
    (0..bytes.len()).any(|at| match bytes[at..] {
        [b'<', next, ..] => !next.is_ascii_whitespace(),
        [b'@', ..]
        | [b'&', b'#', ..]
        | [b']', b'(' | b':', ..]
        | [b'!', b'[', ..]
        | [b'/', b'/', ..] => true,
        [b'#', b'0'..=b'9', ..]
        | [b'h' | b'H', b'-', b'0'..=b'9', ..]
        | [b'w', b'w', b'w', b'.', ..] => true,
        [b'&', b'a'..=b'z' | b'A'..=b'Z', ..] => {
            bytes[at..].iter().take(34).any(|&byte| byte == b';')
        }
        [b'\\', b'/' | b'.' | b'-', ..] => true,
        _ => false,
    })
}

impl Survey<'_> {
    /// Makes the code spans of one block pair up in the same way everywhere.
    pub(super) fn settle_code_spans(
        &mut self,
        context: &Context,
        shields: &[Shield],
        edited: bool,
    ) {
        let first_wrapped =
            self.wrapped_spans.partition_point(|(range, _)| range.start < context.range.start);
        let wrapped = self.wrapped_spans[first_wrapped..]
            .iter()
            .take_while(|(range, _)| range.start < context.range.end);
        // Renderers differ on whether such a line goes on with the paragraph.
        let starts_oddly = |line: &str| {
            !line
                .trim_start_matches(' ')
                .starts_with(|c: char| c.is_alphabetic() || "&({\"".contains(c))
        };
        let fragile: Vec<_> = wrapped
            .filter(|(range, _)| self.text()[range.clone()].lines().skip(1).any(starts_oddly))
            .cloned()
            .collect();
        if context.stray_ticks.is_empty() && fragile.is_empty() {
            return;
        }
        let is_live = |shield: &&Shield| {
            shield.covers == Covers::CodeSpan && could_be_live(&self.text()[shield.range.clone()])
        };
        let last_live = shields.iter().rfind(is_live).map(|shield| shield.range.start);
        // After a run that closes nothing, GitHub's parser misses later spans. Others miss earlier ones, after a `[`.
        let misleads = |at: usize| last_live.is_some_and(|live| at < live || context.saw_bracket);
        if context.stray_ticks.first().is_some_and(|&first| edited || misleads(first)) {
            context.stray_ticks.iter().for_each(|&at| self.escape(at, Kind::Ambiguous));
        }
        if last_live.is_some() {
            for (range, content) in fragile {
                self.edits.push(Edit::new(
                    range,
                    span(&content),
                    Kind::Ambiguous,
                    Action::Disarmed,
                ));
            }
        }
    }

    /// Escapes lines that open a table or a fence only in some renderers. `None` if that would not be enough.
    pub(super) fn settle_ambiguous_lines(&mut self) -> Option<()> {
        let mut openers = Vec::new();
        let mut previous = "";
        for (start, line) in self.source.lines() {
            let content = without_containers(line);
            let opener = if content.starts_with("~~~") {
                line.find('~')
            } else if could_be_delimiter_row(line, previous)
                && self.delimiter_rows.binary_search(&start).is_err()
            {
                line.find('-')
            } else {
                None
            };
            let opener = opener.map(|at| start + at);
            openers.extend(
                opener.filter(|&at| covering(&self.shields, at, |shield| &shield.range).is_none()),
            );
            previous = line;
        }
        if openers.is_empty() && !self.doubtful_code {
            return Some(());
        }
        let is_code =
            |shield: &&Shield| matches!(shield.covers, Covers::CodeSpan | Covers::CodeBlock);
        let live = self
            .shields
            .iter()
            .filter(is_code)
            .any(|shield| could_be_live(&self.text()[shield.range.clone()]));
        // A table can end a list early, and so leave even a harmless fence in it open.
        if live || self.shields.iter().any(|shield| shield.covers == Covers::CodeBlock) {
            openers.into_iter().for_each(|at| self.escape(at, Kind::Ambiguous));
        }
        // Other edits may yet clear the doubt.
        (!live || !self.doubtful_code || !self.edits.is_empty()).then_some(())
    }
}

fn could_be_delimiter_row(line: &str, header: &str) -> bool {
    let row = line.trim_start_matches([' ', '\t', '>']);
    if row.is_empty() || !row.bytes().all(|byte| b"|-: \t".contains(&byte)) || !header.contains('|')
    {
        return false;
    }
    // A line of dashes alone is a heading's underline, unless the line above could be a row of one cell.
    row.contains('|') || cell_separators(without_containers(header)).next().is_none()
}
