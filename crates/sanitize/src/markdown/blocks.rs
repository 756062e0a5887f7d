//! Code, which is shielded, and the blocks that can hide text or change what is code.

use std::ops::Range;

use comrak::Node;
use comrak::nodes::{NodeCode, NodeCodeBlock, NodeValue, Sourcepos};

use super::code::{MAX_FENCE, inert_language};
use super::source::covering;
use super::survey::{Covers, Survey};
use crate::draft::Edit;
use crate::{Action, Kind};

/// Renderers stop reading rows once they have filled in too many missing cells, each at its own count. This is the lowest.
const MAX_MISSING_CELLS: usize = 1 << 16;

impl Survey<'_> {
    pub(super) fn code_span(&mut self, position: Sourcepos, code: &NodeCode) -> Option<()> {
        let range = self.source.range(position)?;
        let span = &self.text()[range.clone()];
        let ticks = code.num_backticks;
        let delimited = span.len() - span.trim_start_matches('`').len() == ticks
            && span.len() - span.trim_end_matches('`').len() == ticks;
        if position.start.line != position.end.line {
            self.wrapped_spans.push((range.clone(), code.literal.clone()));
        }
        self.shield(range, Covers::CodeSpan);
        delimited.then_some(())
    }

    pub(super) fn code_block(&mut self, node: Node<'_>, block: &NodeCodeBlock) -> Option<()> {
        let position = node.data().sourcepos;
        let first = self.source.line(position.start.line)?;
        // Counting the content's lines does not depend on where the parser says that an open block ends.
        let lines = block.literal.lines().count()
            + usize::from(block.fenced)
            + usize::from(block.fenced && block.closed);
        let end = self.source.line(position.start.line + lines.checked_sub(1)?)?.end;
        let start = self.source.offset(position.start).filter(|start| *start <= first.end)?;
        self.shield(start..end, Covers::CodeBlock);
        self.doubtful_code |=
            self.footnotes.surround(start) && (block.fenced || !self.follows_blank_line(position));
        if !block.fenced {
            self.doubtful_code |=
                !self.follows_blank_line(position) && may_continue_previous_block(node);
            self.doubtful_code |=
                block.literal.trim_start().starts_with('>') && self.follows_deeper_quote(node);
            return Some(());
        }
        self.doubtful_code |= block.fence_length > MAX_FENCE;
        let fence = char::from(block.fence_char).to_string().repeat(block.fence_length);
        let info = start + self.text()[start..first.end].find(&fence)? + fence.len()..first.end;
        self.info_string(info, &block.info);
        // A fence inside a quote or a list ends with it.
        if !block.closed && node.parent().is_some_and(|parent| parent.parent().is_none()) {
            let end = self.text().len();
            let closing = if self.text().ends_with('\n') {
                format!("{fence}\n")
            } else {
                format!("\n{fence}")
            };
            self.edits.push(Edit::new(end..end, closing, Kind::UnclosedBlock, Action::Disarmed));
        }
        Some(())
    }

    /// Renderers drop the cells of a row that its header has no column for. They join the last cell instead.
    pub(super) fn table(&mut self, table: Node<'_>, columns: usize) -> Option<()> {
        let header = table.first_child()?.data().sourcepos.start.line;
        self.delimiter_rows.push(self.source.line(header + 1)?.start);
        for row in table.children().skip(1) {
            let start = row.data().sourcepos.start;
            let row = self.source.offset(start)?..self.source.line(start.line)?.end;
            let text = self.text().get(row.clone())?;
            self.missing_cells += columns.saturating_sub(cell_separators(text).count() + 1);
            let surplus = || cell_separators(text).skip(columns - 1);
            if surplus()
                .next()
                .is_some_and(|first| text[first..].contains(|c| !matches!(c, '|' | ' ' | '\t')))
            {
                let in_code = separators_in_code(text);
                let pipes = if in_code.is_empty() { surplus().collect() } else { in_code };
                self.surplus_pipes.extend(pipes.into_iter().map(|at| row.start + at));
            }
        }
        (self.missing_cells < MAX_MISSING_CELLS).then_some(())
    }

    /// Removes the spaces that make renderers disagree on where an item ends.
    pub(super) fn list_item(&mut self, item: Node<'_>) -> Option<()> {
        let first = item.data().sourcepos.start.line;
        let (Some(content), Some(last)) = (item.first_child(), item.last_child()) else {
            return Some(());
        };
        let start = content.data().sourcepos.start;
        if start.line > first + 1 {
            // A blank line ends an empty item, but for some renderers not if it has spaces in it.
            self.remove_trailing_spaces(first + 1)?;
        } else if start.line == first && last.data().sourcepos.end.line > first {
            // To GitHub a checkbox and a space leave the item empty. To others they start a paragraph.
            let text = self.text().get(self.source.offset(start)?..self.source.line(first)?.end)?;
            if matches!(text.trim_end_matches([' ', '\t']), "[ ]" | "[x]" | "[X]") {
                self.remove_trailing_spaces(first)?;
            }
        }
        Some(())
    }

    fn remove_trailing_spaces(&mut self, line: usize) -> Option<()> {
        let line = self.source.line(line)?;
        let kept = self.text()[line.clone()].trim_end_matches([' ', '\t']).len();
        if kept < line.len() {
            let spaces = line.start + kept..line.end;
            self.edits.push(Edit::new(spaces, "", Kind::Ambiguous, Action::Disarmed));
        }
        Some(())
    }

    fn info_string(&mut self, range: Range<usize>, decoded: &str) {
        let language = decoded.split_whitespace().next().unwrap_or("");
        let (kept, kind, action) = match inert_language(language) {
            Ok(_)
                if language == decoded
                    && !self.text()[range.clone()]
                        .trim_matches([' ', '\t'])
                        .contains(char::is_whitespace) =>
            {
                return;
            }
            Ok(_) if language.contains(['&', '\\']) => ("", Kind::HiddenText, Action::Removed),
            Ok(language) => (language, Kind::HiddenText, Action::Removed),
            Err(Kind::ActiveFence) => ("text", Kind::ActiveFence, Action::Disarmed),
            Err(kind) => ("", kind, Action::Removed),
        };
        self.edits.push(Edit::new(range, kept.to_owned(), kind, action));
    }

    /// Some renderers go on with a quote however far its `>` is indented.
    fn follows_deeper_quote(&self, code: Node<'_>) -> bool {
        let depth = code
            .ancestors()
            .filter(|outer| matches!(outer.data().value, NodeValue::BlockQuote))
            .count();
        let previous = self.source.line(code.data().sourcepos.start.line - 1);
        previous.is_some_and(|line| {
            self.text()[line].matches('>').count() > depth && code.previous_sibling().is_some()
        })
    }

    pub(super) fn follows_blank_line(&self, position: Sourcepos) -> bool {
        let previous = self.source.line(position.start.line - 1);
        previous.is_none_or(|line| {
            self.text()[line].bytes().all(|byte| matches!(byte, b' ' | b'\t' | b'>'))
        })
    }
}

/// Whether indented code comes straight after a block whose end renderers do not agree on.
fn may_continue_previous_block(code: Node<'_>) -> bool {
    code.previous_sibling().is_some_and(|previous| {
        !matches!(
            previous.data().value,
            NodeValue::Heading(_) | NodeValue::ThematicBreak(_) | NodeValue::CodeBlock(_)
        )
    })
}

/// The pipes between the cells of `row`, and not those at its ends.
pub(super) fn cell_separators(row: &str) -> impl Iterator<Item = usize> {
    let row = row.trim_end_matches([' ', '\t']).as_bytes();
    memchr::memchr_iter(b'|', row)
        .filter(move |&at| at > 0 && at + 1 < row.len() && row[at - 1] != b'\\')
}

/// The separators of `row` that stand between two runs of backticks of the same length.
fn separators_in_code(row: &str) -> Vec<usize> {
    let (mut spans, mut open, mut from) = (Vec::new(), None, 0);
    while let Some(skipped) = row[from..].find('`') {
        let start = from + skipped;
        from = row.len() - row[start..].trim_start_matches('`').len();
        match open {
            None if !row[..start].ends_with('\\') => open = Some((start, from - start)),
            Some((opened, ticks)) if ticks == from - start => {
                spans.push(opened..from);
                open = None;
            }
            _ => {}
        }
    }
    cell_separators(row).filter(|&at| covering(&spans, at, |span| span).is_some()).collect()
}
