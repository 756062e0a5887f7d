//! Scans everything that is not shielded for syntax that some renderer would act on.

use std::ops::Range;

use super::allow::leaves_the_site;
use super::decode::{Decoded, Entities};
use super::source::covering;
use super::survey::{Covers, Shield, Survey};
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
    saw_image_bracket: bool,
    pub stray_ticks: Vec<usize>,
}

impl<'a> Survey<'a> {
    pub(super) fn scan_prose(&mut self) {
        let (shields, blocks) =
            (std::mem::take(&mut self.shields), std::mem::take(&mut self.blocks));
        let mut entities = Entities::default();
        let mut replaced: Vec<_> = self.edits.iter().map(|edit| edit.range.start).collect();
        replaced.sort_unstable();
        let (mut at, mut later) = (0, shields.as_slice());
        for (index, block) in blocks.iter().enumerate() {
            let end = blocks.get(index + 1).map_or(self.text().len(), |next| next.start);
            let own;
            (own, later) =
                later.split_at(later.iter().take_while(|shield| shield.range.start < end).count());
            let mut context =
                Context { range: block.start..end, is_cell: block.is_cell, ..Context::default() };
            let edits_before = self.edits.len();
            for shield in own {
                self.scan_stretch(at..shield.range.start, &mut context, &mut entities);
                at = shield.range.end;
                match shield.covers {
                    Covers::LinkStart => (context.in_link, context.saw_bracket) = (true, true),
                    Covers::LinkEnd => context.in_link = false,
                    _ => {}
                }
            }
            self.scan_stretch(at..end, &mut context, &mut entities);
            at = at.max(end);
            let next_replaced =
                replaced.get(replaced.partition_point(|&start| start < block.start));
            let edited =
                self.edits.len() > edits_before || next_replaced.is_some_and(|&start| start < end);
            self.settle_code_spans(&context, own, edited);
        }
        self.disarm_commands(&shields);
        self.shields = shields;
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
                [b'`', ..] => context.stray_ticks.push(at),
                [b'<', ..] if html::starts_html(self.text(), at) => self.escape_tag(at),
                [b'!', b'[', ..] => {
                    context.saw_image_bracket = true;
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
        let Some(opener @ (b'(' | b':')) = text.as_bytes().get(at + 1) else { return false };
        let rest = &text[at + 2..text.floor_char_boundary(at + LOOKAHEAD)];
        let start = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '<' | '>'));
        let (word, after) =
            start.split_at(start.find([' ', '\t', '\r', '\n']).unwrap_or(start.len()));
        if after.is_empty() && at + LOOKAHEAD < text.len() {
            return true;
        }
        let leaves =
            |entities: &mut Entities<'a>| leaves_the_site(&Decoded::new(word, entities).text);
        if *opener == b'(' {
            return context.saw_bracket
                && (context.saw_image_bracket
                    || word.matches('(').count() > 8
                    || !word.is_ascii()
                    || leaves(entities));
        }
        // A definition ends with its destination, or with a title. GitHub also finds one after a task's checkbox.
        let ends = after
            .trim_start_matches([' ', '\t'])
            .chars()
            .next()
            .is_none_or(|c| "\r\n\"'(".contains(c));
        let after_checkbox =
            matches!(text.as_bytes()[context.range.start..], [b'[', b' ' | b'x' | b'X', b']', ..]);
        let line = text[text.floor_char_boundary(at.saturating_sub(LOOKAHEAD))..at]
            .rsplit('\n')
            .next()
            .unwrap_or("");
        let label = super::source::without_containers(line);
        let starts_line = label.starts_with('[') || !label.contains('[');
        context.saw_bracket
            && starts_line
            && ends
            && (after_checkbox || line.len() + 4 >= LOOKAHEAD || leaves(entities))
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
pub(super) fn commands(text: &str) -> Vec<Range<usize>> {
    let command = |at: usize| {
        text.as_bytes()[..at]
            .iter()
            .rev()
            .find(|&&b| b != b' ' && b != b'\t')
            .is_none_or(|&b| b == b'\n')
            .then_some(())?;
        let name = &text[at + 1..];
        let after =
            name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && after.chars().next().is_none_or(char::is_whitespace);
        is_word.then_some(at..text.len() - after.len())
    };
    memchr::memchr_iter(b'/', text.as_bytes()).filter_map(command).collect()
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
