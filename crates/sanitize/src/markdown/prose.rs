//! Scans everything that is not shielded for syntax that some renderer would act on.

use std::ops::Range;

use super::allow::leaves_the_site;
use super::decode::{Decoded, Entities};
use super::edits::MAX_EDITS;
use super::source::{covering, without_containers};
use super::survey::{BlockKind, Covers, Shield, Survey};
use super::{code, html};
use crate::Kind;

/// How far a rule looks ahead from one bracket. Past that it assumes the worst.
const LOOKAHEAD: usize = 256;

/// What has been seen so far in one block.
#[derive(Default)]
pub(super) struct Context {
    pub range: Range<usize>,
    pub is_cell: bool,
    pub in_link: bool,
    /// Brackets that are open, inside which GitHub links no bare URL.
    pub open_brackets: usize,
    pub saw_bracket: bool,
    /// Whether the open brackets include an image's, or hold a link. Parsers differ on what can close those.
    in_doubtful_brackets: bool,
    pub stray_ticks: Vec<usize>,
}

impl<'a> Survey<'a> {
    pub(super) fn scan_prose(&mut self) {
        let (shields, blocks) =
            (std::mem::take(&mut self.shields), std::mem::take(&mut self.blocks));
        let mut entities = Entities::default();
        let mut replaced: Vec<_> = self.edits.iter().map(|edit| edit.range.start).collect();
        replaced.sort_unstable();
        let (mut at, mut next_shield) = (0, 0);
        let mut ends = blocks.iter().skip(1).map(|next| next.start);
        for group in blocks.chunk_by(|_, next| next.may_continue) {
            let (first_shield, edits_before) = (next_shield, self.edits.len());
            let mut context = Context::default();
            for block in group {
                let end = ends.next().unwrap_or(self.text().len());
                (context.range, context.is_cell) =
                    (block.start..end, block.kind == BlockKind::Cell);
                while let Some(shield) =
                    shields.get(next_shield).filter(|shield| shield.range.start < end)
                {
                    self.scan_stretch(at..shield.range.start, &mut context, &mut entities);
                    (at, next_shield) = (shield.range.end, next_shield + 1);
                    match shield.covers {
                        Covers::LinkStart => {
                            (context.in_link, context.saw_bracket) = (true, true);
                            context.in_doubtful_brackets |= context.open_brackets > 0;
                        }
                        Covers::LinkEnd => context.in_link = false,
                        _ => {}
                    }
                }
                self.scan_stretch(at..end, &mut context, &mut entities);
                at = at.max(end);
            }
            context.range.start = group[0].start;
            let next_replaced =
                replaced.get(replaced.partition_point(|&start| start < context.range.start));
            let edited = self.edits.len() > edits_before
                || next_replaced.is_some_and(|&start| start < context.range.end);
            self.settle_code_spans(&context, &shields[first_shield..next_shield], edited);
        }
        self.disarm_commands(&shields);
        (self.shields, self.blocks) = (shields, blocks);
    }

    fn scan_stretch(
        &mut self,
        range: Range<usize>,
        context: &mut Context,
        entities: &mut Entities<'a>,
    ) {
        if range.is_empty() {
            return;
        }
        let bytes = &self.text().as_bytes()[..range.end];
        let (mut at, mut has_words) = (range.start, false);
        let open_before = context.open_brackets;
        let mut opened = false;
        while let Some(skipped) = bytes[at..].iter().position(|&byte| NOTABLE[usize::from(byte)]) {
            at += skipped;
            match bytes[at..] {
                [b'\\', next, ..] if next.is_ascii_punctuation() => {
                    (at, has_words) = (at + 1, true)
                }
                // More than this could not be escaped anyway.
                [b'`', ..] if context.stray_ticks.len() <= MAX_EDITS => {
                    context.stray_ticks.push(at)
                }
                [b'<', ..] if html::starts_html(self.text(), at) => self.escape_tag(at),
                [b'!', b'[', ..] => {
                    context.in_doubtful_brackets = true;
                    if self.could_name_a_definition(at + 2) {
                        self.escape(at, Kind::Image);
                    }
                }
                [b'[', ..] => {
                    (context.open_brackets, context.saw_bracket, opened) =
                        (context.open_brackets + 1, true, true)
                }
                [b']', ..] => {
                    context.open_brackets = context.open_brackets.saturating_sub(1);
                    if self.could_take_a_destination(at, context, entities) {
                        self.escape(at + 1, Kind::Ambiguous);
                    }
                    context.in_doubtful_brackets &= context.open_brackets > 0;
                }
                [b'@' | b'&', ..] | [b'/', b'/', ..] | [b'#' | b'-', b'0'..=b'9', ..] => {
                    has_words = true
                }
                [b'.', ..] => has_words |= bytes[..at].ends_with(b"www"),
                _ => {}
            }
            at += 1;
        }
        if has_words {
            self.scan_words(range, context, open_before > 0 || opened, entities);
        }
    }

    /// Whether another renderer could find a link's destination after the `]` at `at`, though this parser did not.
    fn could_take_a_destination(
        &self,
        at: usize,
        context: &Context,
        entities: &mut Entities<'a>,
    ) -> bool {
        let text = self.text();
        let Some(opener @ (b'(' | b':')) =
            text.as_bytes().get(at + 1).filter(|_| context.saw_bracket)
        else {
            return false;
        };
        let rest = &text[at + 2..text.floor_char_boundary(at + LOOKAHEAD)];
        let start = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '<' | '>'));
        let (word, after) =
            start.split_at(start.find([' ', '\t', '\r', '\n']).unwrap_or(start.len()));
        if after.is_empty() && at + LOOKAHEAD < text.len() {
            return true;
        }
        let leaves = leaves_the_site(&Decoded::new(word, entities).text);
        if *opener == b'(' {
            // GitHub's parser lets a space end a destination whose parentheses are still open.
            let closed_later =
                word.contains('(') && after.trim_start().starts_with([')', '"', '\'', '(', '>']);
            return leaves
                || closed_later
                || context.in_doubtful_brackets
                || word.matches('(').count() > 8
                || !word.is_ascii();
        }
        // A definition ends with its destination, or with a title.
        let title = after.trim_start_matches([' ', '\t']).lines().next().unwrap_or("").trim_end();
        if !title.is_empty() && !title.starts_with(['"', '\'', '(']) {
            return false;
        }
        let block = text.get(context.range.start..at).unwrap_or("");
        let recent = &block[block.floor_char_boundary(block.len().saturating_sub(LOOKAHEAD))..];
        let Some((before, label)) = recent.rsplit_once('[') else { return true };
        let line = before.rsplit('\n').next().unwrap_or("");
        // GitHub also finds a definition after a task's checkbox.
        let first =
            recent.len() == block.len() && matches!(before.trim_end(), "" | "[ ]" | "[x]" | "[X]");
        let whole = title.is_empty() || title[1..].ends_with(['"', '\'', ')']);
        let gap = &rest[..rest.len() - start.len()];
        let has_destination =
            !word.is_empty() && gap.matches('\n').count() < 2 && !gap.contains('<');
        (first && whole && has_destination && !label.trim().is_empty() && !label.contains(']'))
            || (leaves
                && (first
                    || line.ends_with('\\') && line.len() > 1
                    || without_containers(line).is_empty()))
    }

    /// Whether the `![` that ends at `at` could be an image by reference. `vec![1]` could not.
    fn could_name_a_definition(&self, at: usize) -> bool {
        if self.definitions.live.is_empty() {
            return false;
        }
        let rest = &self.text()[at..self.text().floor_char_boundary(at + LOOKAHEAD)];
        rest.split_once(']').is_none_or(|(label, after)| {
            let normalized = label.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
            let plain = label.is_ascii() && !label.contains(['[', '\\', '`', '<', '\n']);
            !plain || after.starts_with('[') || self.definitions.live.contains(&normalized)
        })
    }

    fn disarm_commands(&mut self, shields: &[Shield]) {
        for command in commands(self.text()) {
            if covering(shields, command.start, |shield| &shield.range).is_none() {
                self.replace_with_span(
                    command.clone(),
                    &code::span(&self.text()[command]),
                    Kind::Command,
                );
            }
        }
    }
}

/// Each `/word` that starts a line, which a bot may obey. A path such as `/usr/bin` is not one.
pub(super) fn commands(text: &str) -> impl Iterator<Item = Range<usize>> {
    let command = move |at: usize| {
        let before = text[..at].trim_end_matches([' ', '\t']);
        if !before.is_empty() && !before.ends_with('\n') {
            return None;
        }
        let name = &text[at + 1..];
        let after =
            name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && after.chars().next().is_none_or(char::is_whitespace);
        is_word.then_some(at..text.len() - after.len())
    };
    memchr::memchr_iter(b'/', text.as_bytes()).filter_map(command)
}

/// The bytes at which some rule starts.
static NOTABLE: [bool; 256] = {
    let (bytes, mut table, mut index) = (b"\\`<![]@&/#-.", [false; 256], 0);
    while index < bytes.len() {
        table[bytes[index] as usize] = true;
        index += 1;
    }
    table
};
