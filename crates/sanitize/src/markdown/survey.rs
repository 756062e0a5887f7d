//! One parse of the text, and what follows from it.

use std::ops::Range;

use comrak::nodes::NodeValue;
use comrak::{Arena, Node};

use super::edits::Edits;
use super::footnotes::Footnotes;
use super::links::Definitions;
use super::parse::parse;
use super::source::Source;
use super::{formatting, html};
use crate::draft::Edit;
use crate::{Action, Kind, Sanitizer};

/// The parser stops nesting blocks at 100, where other renderers go on.
const MAX_DEPTH: usize = 90;

/// Bytes that the prose rules leave alone.
pub(super) struct Shield {
    pub range: Range<usize>,
    pub covers: Covers,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Covers {
    CodeSpan,
    CodeBlock,
    /// The bracket before the text of a link that stays live.
    LinkStart,
    /// What follows that text.
    LinkEnd,
    /// Other syntax, which was either checked or is being replaced.
    Syntax,
}

/// Text in which code spans and brackets pair up. The prose rules read on to where the next block starts.
pub(super) struct Block {
    pub start: usize,
    /// Where its inline content ends.
    pub end: usize,
    pub kind: BlockKind,
    /// Whether a renderer that sees no table or footnote here would go on with the paragraph before.
    pub may_continue: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockKind {
    Paragraph,
    Heading,
    Cell,
}

pub(super) struct Survey<'a> {
    pub source: &'a Source<'a>,
    pub sanitizer: &'a Sanitizer,
    pub edits: Edits,
    pub shields: Vec<Shield>,
    pub blocks: Vec<Block>,
    pub definitions: Definitions,
    pub footnotes: Footnotes,
    /// Where the line under each table's header starts.
    pub delimiter_rows: Vec<usize>,
    /// How many cells the short rows of all tables lack.
    pub missing_cells: usize,
    /// Pipes to escape in rows with surplus cells. Those that split a code span go first.
    pub surplus_pipes: Vec<usize>,
    /// Code spans that run over a line end, each with its content on one line.
    pub wrapped_spans: Vec<(Range<usize>, String)>,
    /// Whether there is a code block that another renderer may take for prose, or end somewhere else.
    pub doubtful_code: bool,
    pub met_html_block: bool,
    /// Whether the tree made sense: it was not too large or deep, and each position held what the parser said.
    understood: bool,
}

impl<'a> Survey<'a> {
    /// Parses `parsed`, which is the source or a masked copy of it.
    pub fn new(source: &'a Source<'a>, parsed: &str, sanitizer: &'a Sanitizer) -> Self {
        let mut survey = Self {
            source,
            sanitizer,
            edits: Edits::default(),
            shields: Vec::new(),
            blocks: vec![Block {
                start: 0,
                end: 0,
                kind: BlockKind::Paragraph,
                may_continue: false,
            }],
            definitions: Definitions::default(),
            footnotes: Footnotes::default(),
            delimiter_rows: Vec::new(),
            missing_cells: 0,
            surplus_pipes: Vec::new(),
            wrapped_spans: Vec::new(),
            doubtful_code: false,
            met_html_block: false,
            understood: false,
        };
        let arena = Arena::new();
        if let Some(root) = parse(&arena, parsed) {
            survey.understood = root.descendants().all(|node| survey.visit(node).is_some());
        }
        survey
    }

    /// What must change next, or `None` if the text cannot be repaired in place.
    pub fn into_edits(mut self) -> Option<Vec<Edit>> {
        if !self.understood {
            return None;
        }
        if !self.surplus_pipes.is_empty() {
            // These change what is code, so all else waits for the next parse.
            self.edits = Edits::default();
            for at in std::mem::take(&mut self.surplus_pipes) {
                self.escape(at, Kind::HiddenText);
            }
            return self.edits.into_complete();
        }
        self.settle_definitions();
        self.settle_footnotes();
        self.shields.sort_by_key(|shield| shield.range.start);
        self.blocks.sort_by_key(|block| block.start);
        if self.shields.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
            return None;
        }
        self.scan_prose();
        // Taking out tags changes the blocks, so all else waits for the next parse.
        let rewritten = formatting::rewrite(self.text(), &self.tag_starts(), &self.blocks);
        if !rewritten.is_empty() {
            return rewritten.into_complete();
        }
        self.settle_ambiguous_lines()?;
        self.edits.into_complete()
    }

    /// Each `<` that is about to be escaped, in order.
    fn tag_starts(&self) -> Vec<usize> {
        let escapes = self.edits.iter().filter(|edit| edit.kind == Kind::Html);
        let mut starts: Vec<_> = escapes.map(|edit| edit.range.start).collect();
        starts.sort_unstable();
        starts
    }

    pub fn text(&self) -> &'a str {
        self.source.text
    }

    pub fn shield(&mut self, range: Range<usize>, covers: Covers) {
        self.shields.push(Shield { range, covers });
    }

    /// Puts a backslash before the punctuation at `at`.
    pub fn escape(&mut self, at: usize, kind: Kind) {
        let action = if kind == Kind::HiddenText { Action::Revealed } else { Action::Disarmed };
        self.edits.push(Edit::new(
            at..at + 1,
            format!("\\{}", char::from(self.text().as_bytes()[at])),
            kind,
            action,
        ));
    }

    /// Replaces prose with `span`, which must not merge with a backtick or be escaped by a backslash beside it.
    pub fn replace_with_span(&mut self, range: Range<usize>, span: &str, kind: Kind) {
        let text = self.text();
        let after_span = self
            .edits
            .last()
            .is_some_and(|last| last.range.end == range.start && last.with.ends_with('`'));
        let left = if self.source.is_escaped(range.start) {
            "\\"
        } else if after_span || text[..range.start].ends_with('`') {
            " "
        } else {
            ""
        };
        let right = if text[range.end..].starts_with('`') { " " } else { "" };
        self.edits.push(Edit::new(range, [left, span, right].concat(), kind, Action::Disarmed));
    }

    fn visit(&mut self, node: Node<'_>) -> Option<()> {
        let data = node.data();
        let position = data.sourcepos;
        match &data.value {
            NodeValue::Paragraph => self.start_block(node, BlockKind::Paragraph),
            NodeValue::Heading(_) => self.start_block(node, BlockKind::Heading),
            NodeValue::TableCell if node.first_child().is_some() => {
                self.start_block(node, BlockKind::Cell)
            }
            NodeValue::BlockQuote | NodeValue::Item(_)
                if node.ancestors().nth(MAX_DEPTH).is_some() =>
            {
                None
            }
            NodeValue::Item(_) => self.list_item(node),
            NodeValue::Table(table) => self.table(node, table.num_columns),
            NodeValue::CodeBlock(block) => self.code_block(node, block),
            NodeValue::Code(code) => self.code_span(position, code),
            NodeValue::HtmlBlock(_) => self.html_block(position),
            NodeValue::HtmlInline(_) => self.inline_html(position),
            NodeValue::Link(link) => self.link(node, link),
            NodeValue::Image(link) => self.image(node, link),
            NodeValue::LinkReferenceDefinition(definition) => self.definition(position, definition),
            NodeValue::FootnoteDefinition(footnote) => self.footnote(node, footnote),
            NodeValue::FootnoteReference(reference) => {
                self.footnote_reference(position, &reference.name)
            }
            _ => Some(()),
        }
    }

    fn start_block(&mut self, node: Node<'_>, kind: BlockKind) -> Option<()> {
        let position = node.data().sourcepos;
        let start = self.source.offset(position.start)?;
        // A cell's position includes its padding.
        let start = self.text().len() - self.text()[start..].trim_start_matches([' ', '\t']).len();
        let last = node.last_child().and_then(|last| self.source.range(last.data().sourcepos));
        let end = last.map_or(start, |last| last.end.max(start));
        let is_table = |block: Node<'_>| matches!(block.data().value, NodeValue::Table(_));
        let in_doubt =
            self.footnotes.surround(start) || node.previous_sibling().is_some_and(is_table);
        let may_continue =
            kind == BlockKind::Cell || (in_doubt && !self.follows_blank_line(position));
        self.blocks.push(Block { start, end, kind, may_continue });
        Some(())
    }
}

/// The code spans and code blocks of `text`, in order. `None` if it is too large to parse.
pub(super) fn code_ranges(text: &str) -> Option<Vec<Range<usize>>> {
    super::parse::max_nodes(text)?;
    let source = Source::new(text);
    let arena = Arena::new();
    // The parser would widen a NUL to three bytes.
    let masked = html::mask(&text.replace('\0', "?"), &html::block_starts(&source));
    let range = |node: Node<'_>| match (&node.data().value, node.data().sourcepos) {
        (NodeValue::Code(_), position) => source.range(position),
        (NodeValue::CodeBlock(block), position) => {
            let first = position.start.line + usize::from(block.fenced);
            Some(source.line(first)?.start..source.line(position.end.line.max(first))?.end)
        }
        _ => None,
    };
    Some(parse(&arena, &masked)?.descendants().filter_map(range).collect())
}
