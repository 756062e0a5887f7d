//! One parse of the text, and what follows from it.

use std::ops::Range;

use comrak::nodes::{NodeValue, Sourcepos};
use comrak::{Arena, Node, Options};

use super::footnotes::Footnotes;
use super::links::Definitions;
use super::source::Source;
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

/// The start of a stretch in which code spans and brackets pair up. It ends where the next one starts.
pub(super) struct Block {
    pub start: usize,
    pub is_cell: bool,
    /// Whether a renderer that sees no table or footnote here would go on with the paragraph before.
    pub may_continue: bool,
}

pub(super) struct Survey<'a> {
    pub source: &'a Source<'a>,
    pub sanitizer: &'a Sanitizer,
    pub edits: Vec<Edit>,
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
    /// Whether the tree made sense: it was not too deep, and each position held what the parser said.
    understood: bool,
}

impl<'a> Survey<'a> {
    /// Parses `parsed`, which is the source or a masked copy of it.
    pub fn new(source: &'a Source<'a>, parsed: &str, sanitizer: &'a Sanitizer) -> Self {
        let mut survey = Self {
            source,
            sanitizer,
            edits: Vec::new(),
            shields: Vec::new(),
            blocks: vec![Block { start: 0, is_cell: false, may_continue: false }],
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
        let root = comrak::parse_document(&arena, parsed, &options());
        survey.understood = root.descendants().try_for_each(|node| survey.visit(node)).is_some();
        survey
    }

    /// What must change next, or `None` if the text cannot be repaired in place.
    pub fn into_edits(mut self) -> Option<Vec<Edit>> {
        self.understood.then_some(())?;
        if !self.surplus_pipes.is_empty() {
            // These change what is code, so all else waits for the next parse.
            self.edits.clear();
            for at in std::mem::take(&mut self.surplus_pipes) {
                self.escape(at, Kind::HiddenText);
            }
            return Some(self.edits);
        }
        self.settle_definitions();
        self.settle_footnotes();
        self.shields.sort_by_key(|shield| shield.range.start);
        self.blocks.sort_by_key(|block| block.start);
        self.shields
            .windows(2)
            .all(|pair| pair[0].range.end <= pair[1].range.start)
            .then_some(())?;
        self.scan_prose();
        self.settle_ambiguous_lines()?;
        Some(self.edits)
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
            NodeValue::Paragraph | NodeValue::Heading(_) => self.start_block(position, false),
            NodeValue::TableCell if node.first_child().is_some() => {
                self.start_block(position, true)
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

    fn start_block(&mut self, position: Sourcepos, is_cell: bool) -> Option<()> {
        let start = self.source.offset(position.start)?;
        let may_continue =
            is_cell || (self.footnotes.surround(start) && !self.follows_blank_line(position));
        self.blocks.push(Block { start, is_cell, may_continue });
        Some(())
    }
}

/// The code spans and code blocks of `text`, in order.
pub(super) fn code_ranges(text: &str) -> Vec<Range<usize>> {
    let source = Source::new(text);
    let arena = Arena::new();
    // The parser would widen a NUL to three bytes.
    let masked = super::html::mask(&text.replace('\0', "?"), &super::html::block_starts(&source));
    let range = |node: Node<'_>| match (&node.data().value, node.data().sourcepos) {
        (NodeValue::Code(_), position) => source.range(position),
        (NodeValue::CodeBlock(block), position) => {
            let first = position.start.line + usize::from(block.fenced);
            Some(source.line(first)?.start..source.line(position.end.line.max(first))?.end)
        }
        _ => None,
    };
    comrak::parse_document(&arena, &masked, &options()).descendants().filter_map(range).collect()
}

/// GitHub's block structure. Bare links are left to the prose rules, since no two renderers agree on them.
fn options() -> Options<'static> {
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.footnotes = true;
    options.parse.leave_footnote_definitions = true;
    options.parse.leave_link_reference_definitions = true;
    options
}
