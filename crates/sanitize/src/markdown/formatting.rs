//! Rewrites HTML that only formats text as Markdown, so that it reads well and folds nothing away.
//!
//! Safety does not rest on this module: the next round checks what it writes like any other text.

use std::ops::Range;

use super::code::span;
use super::decode::{Decoded, Entities};
use super::edits::Edits;
use super::links::destination;
use super::survey::{Block, BlockKind};
use super::tags::{self, Role, Tag};
use crate::draft::Edit;
use crate::{Action, Kind};

/// Each new line repeats its block's indentation and quote marks. Past this many bytes, a block stays on one line.
const MAX_PREFIX_BYTES: usize = 32;

/// What a script is written in, and the same as subscripts and as superscripts.
const SCRIPT_CHARS: [&str; 3] = ["0123456789+-=()", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾"];

/// The edits that replace the formatting tags among those at `tag_starts`. `blocks` are in order.
pub(super) fn rewrite(text: &str, tag_starts: &[usize], blocks: &[Block]) -> Edits {
    let mut edits = Edits::default();
    let tags = tags::formatting(text, tag_starts);
    if tags.is_empty() {
        return edits;
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut entities = Entities::default();
    for block in blocks {
        let first = tags.partition_point(|tag| tag.range.start < block.start);
        let count = tags[first..].iter().take_while(|tag| tag.range.end <= block.end).count();
        if count > 0 {
            let prefix = continuation_prefix(text, block);
            let mut writer = Writer { text, block, prefix, newline, pending: Vec::new() };
            writer.rewrite(&tags[first..first + count], &mut entities, &mut edits);
        }
    }
    edits
}

/// What starts a further line of `block`, or `None` if it cannot have one.
fn continuation_prefix(text: &str, block: &Block) -> Option<String> {
    if block.kind != BlockKind::Paragraph {
        return None;
    }
    let from = text.floor_char_boundary(block.start.saturating_sub(MAX_PREFIX_BYTES));
    let recent = &text[from..block.start];
    let markers = recent.rsplit('\n').next().filter(|line| line.len() < MAX_PREFIX_BYTES)?;
    Some(markers.chars().map(|c| if matches!(c, '>' | '\t') { c } else { ' ' }).collect())
}

/// What separates two pieces of text, weakest first.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
enum Separator {
    #[default]
    None,
    Space,
    SoftBreak,
    HardBreak,
    Cell,
    Paragraph,
}

/// A run of tags and white space. Emphasis needs its marks next to its text, so the run is replaced as a whole.
#[derive(Default)]
struct Gap {
    range: Range<usize>,
    closing: String,
    separator: Separator,
    starts_item: bool,
    opening: String,
    /// Text that replaces an element's whole content, and ends the gap.
    content: String,
    /// The length of what starts the gap's last line, if it has a line ending.
    indent: Option<usize>,
}

/// An element whose opening mark has been written.
struct Pending {
    closing_tag: usize,
    /// The length of the opening mark.
    opening_len: usize,
    closing: String,
    gap_start: usize,
}

struct Writer<'a> {
    text: &'a str,
    block: &'a Block,
    prefix: Option<String>,
    newline: &'static str,
    pending: Vec<Pending>,
}

impl<'a> Writer<'a> {
    fn rewrite(&mut self, mut tags: &[Tag<'a>], entities: &mut Entities<'a>, edits: &mut Edits) {
        let mut done = self.block.start;
        while let Some(first) = tags.first() {
            let start = self.start_of_space(done..first.range.start);
            let mut gap = Gap { range: start..start, ..Gap::default() };
            self.take_space(&mut gap);
            gap.range.end = first.range.start;
            while let [tag, later @ ..] = tags
                && tag.range.start == gap.range.end
            {
                let whole = later.first().and_then(|next| self.whole_element(tag, next, entities));
                if let Some(content) = whole {
                    (gap.content, gap.range.end, tags) = (content, later[0].range.end, &later[1..]);
                    break;
                }
                self.take_tag(tag, &mut gap, entities);
                (gap.range.end, tags) = (tag.range.end, later);
                self.take_space(&mut gap);
            }
            let after_span = edits
                .last()
                .is_some_and(|last| last.range.end == gap.range.start && last.with.ends_with('`'));
            let mut markdown = self.markdown(&gap);
            if after_span && markdown.starts_with('`') {
                markdown.insert(0, ' ');
            }
            done = gap.range.end;
            let about = first.range.start..gap.range.end;
            edits.push(Edit::new(gap.range, markdown, Kind::Html, Action::Disarmed).about(about));
        }
    }

    /// Where the white space at the end of `range` starts, counting a line's quote marks as white space.
    fn start_of_space(&self, range: Range<usize>) -> usize {
        let before = &self.text[range.clone()];
        let line_before = before.trim_end_matches([' ', '\t', '>']).strip_suffix('\n');
        range.start + line_before.unwrap_or(before).trim_end_matches([' ', '\t', '\r']).len()
    }

    fn take_space(&self, gap: &mut Gap) {
        let rest = &self.text[gap.range.end..self.block.end];
        let mut after = rest.trim_start_matches([' ', '\t', '\r']);
        if let Some(line) = after.strip_prefix('\n') {
            after = line.trim_start_matches([' ', '\t', '>']);
            gap.indent = Some(line.len() - after.len());
            gap.separate(Separator::SoftBreak);
        } else if after.len() < rest.len() {
            gap.separate(Separator::Space);
        }
        gap.range.end += rest.len() - after.len();
    }

    /// Code, or a script of digits, if `open` and `close` hold nothing but one line of text.
    fn whole_element(
        &self,
        open: &Tag<'a>,
        close: &Tag<'a>,
        entities: &mut Entities<'a>,
    ) -> Option<String> {
        if open.partner != Some(close.range.start) {
            return None;
        }
        let content = &self.text[open.range.end..close.range.start];
        let [plain, subscripts, superscripts] = SCRIPT_CHARS;
        let in_script = |script: &str| {
            let convert = |c| script.chars().nth(plain.find(c)?);
            content.chars().map(convert).collect::<Option<String>>()
        };
        match open.role {
            _ if content.trim().is_empty() => None,
            Role::Code if !content.contains(['`', '\n']) && !content.contains("](") => {
                let code = span(&Decoded::new(content, entities).text.replace(['\r', '\n'], " "));
                let in_table = self.block.kind == BlockKind::Cell;
                Some(if in_table { code.replace('|', "\\|") } else { code })
            }
            Role::Subscript => in_script(subscripts),
            Role::Superscript => in_script(superscripts),
            _ => None,
        }
    }

    fn take_tag(&mut self, tag: &Tag<'a>, gap: &mut Gap, entities: &mut Entities<'a>) {
        gap.separate(match tag.role {
            Role::Block | Role::Heading | Role::ListItem | Role::Rule => Separator::Paragraph,
            Role::Cell => Separator::Cell,
            Role::LineBreak => Separator::HardBreak,
            _ => Separator::None,
        });
        if tag.role == Role::ListItem {
            gap.starts_item = !tag.closes;
        }
        if tag.closes {
            return self.close(tag, gap);
        }
        // Inline Markdown ends with its block.
        let Some(closing_tag) = tag.partner.filter(|&at| at < self.block.end) else { return };
        let follows_word = gap.separator == Separator::None
            && self.text[..gap.range.start].ends_with(char::is_alphanumeric);
        let (opening, closing) = match (tag.role, tag.href) {
            (Role::Heading, _) => ("**", "**".to_owned()),
            (Role::Emphasis(mark), _) => (mark, mark.to_owned()),
            (Role::Link, Some(href)) => {
                ("[", format!("]({})", destination(Decoded::new(href, entities).text.trim())))
            }
            (Role::Subscript, _) if follows_word => ("\\_(", ")".to_owned()),
            (Role::Superscript, _) if follows_word => ("^(", ")".to_owned()),
            _ => return,
        };
        // Neither bold nor a link can be nested in itself, which also keeps this list short.
        if self.pending.iter().all(|outer| outer.closing.get(..2) != closing.get(..2)) {
            gap.opening.push_str(opening);
            let (opening_len, gap_start) = (opening.len(), gap.range.start);
            self.pending.push(Pending { closing_tag, opening_len, closing, gap_start });
        }
    }

    /// Ends the element that `tag` closes, and any that was opened inside it.
    fn close(&mut self, tag: &Tag<'a>, gap: &mut Gap) {
        let position = self.pending.iter().position(|it| it.closing_tag == tag.range.start);
        let Some(position) = position else { return };
        for element in self.pending.drain(position..).rev() {
            let is_empty = element.gap_start == gap.range.start;
            if is_empty {
                gap.opening.truncate(gap.opening.len() - element.opening_len);
            } else {
                gap.closing.push_str(&element.closing);
            }
        }
    }

    fn markdown(&self, gap: &Gap) -> String {
        let at_start = gap.range.start == self.block.start;
        let at_end = gap.range.end == self.block.end && gap.content.is_empty();
        let separator = if at_start || at_end { String::new() } else { self.separator(gap) };
        let bullet = match self.prefix {
            _ if !gap.starts_item || at_end => "",
            Some(_) => "- ",
            None => "• ",
        };
        [&gap.closing, &separator, bullet, &gap.opening, &gap.content].concat()
    }

    fn separator(&self, gap: &Gap) -> String {
        let newline = self.newline;
        // A line that is indented less than its paragraph has left the list or quote.
        let prefix = self.prefix.as_deref().map(|prefix| {
            &prefix[..gap.indent.map_or(prefix.len(), |indent| indent.min(prefix.len()))]
        });
        match (gap.separator, prefix) {
            (Separator::None, _) if !self.needs_space(gap) => String::new(),
            (Separator::Cell, _) => " · ".to_owned(),
            (Separator::SoftBreak, Some(prefix)) => format!("{newline}{prefix}"),
            (Separator::HardBreak, Some(prefix)) => format!("  {newline}{prefix}"),
            (Separator::Paragraph, Some(prefix)) => {
                format!("{newline}{}{newline}{prefix}", prefix.trim_end())
            }
            _ => " ".to_owned(),
        }
    }

    /// Whether a gap with no white space must get some.
    fn needs_space(&self, gap: &Gap) -> bool {
        let (before, after) = (&self.text[..gap.range.start], &self.text[gap.range.end..]);
        if !gap.content.is_empty() {
            return false;
        }
        if gap.closing.is_empty() && gap.opening.is_empty() {
            // Joining the two sides could put together a secret that a redactor did not see whole.
            let in_token = |c: char| c.is_ascii_alphanumeric() || "_-+/=".contains(c);
            return before.trim_end_matches('.').ends_with(in_token)
                && after.trim_start_matches('.').starts_with(in_token);
        }
        // `**Note:**text` and `text**(note)**` are not emphasis.
        let (letter, sign) = (char::is_alphanumeric, |c: char| !c.is_alphanumeric());
        (gap.closing.ends_with(['*', '~']) && before.ends_with(sign) && after.starts_with(letter))
            || (gap.opening.starts_with(['*', '~'])
                && before.ends_with(letter)
                && after.starts_with(sign))
    }
}

impl Gap {
    fn separate(&mut self, separator: Separator) {
        self.separator = self.separator.max(separator);
    }
}
