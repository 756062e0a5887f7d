//! Runs the parser within a memory budget. Its tree can take over a hundred times the size of the text.

use comrak::{Arena, Node, Options};

/// What one parse, and the survey of its tree, may take. The input and the next draft come on top.
const MAX_PARSE_BYTES: usize = 54 << 20;

/// The text, a masked copy, and the parser's copies in blocks and in inlines.
const BYTES_PER_BYTE: usize = 4;
/// The line's offset, here and in the parser.
const BYTES_PER_LINE: usize = 24;
/// The node itself is 136. The rest is for its strings, its delimiter and what the survey keeps of it.
const BYTES_PER_NODE: usize = 240;
/// A paragraph's definitions are all parsed in one step, which cannot be cancelled, so they are counted beforehand.
const BYTES_PER_DEFINITION: usize = 600;

/// How many nodes the tree of `text` may have. `None` if the text alone is over the budget.
pub(super) fn max_nodes(text: &str) -> Option<usize> {
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
    let definitions = memchr::memmem::find_iter(text.as_bytes(), "]:").count();
    let for_text = (text.len() * BYTES_PER_BYTE + lines * BYTES_PER_LINE)
        .saturating_add(definitions.saturating_mul(BYTES_PER_DEFINITION));
    Some(MAX_PARSE_BYTES.checked_sub(for_text)? / BYTES_PER_NODE)
}

/// The tree of `text`, or `None` if it would be over the budget.
pub(super) fn parse<'a>(arena: &'a Arena<'a>, text: &str) -> Option<Node<'a>> {
    let max_nodes = max_nodes(text)?;
    comrak::try_parse_document(arena, text, &options(), &|| arena.len() > max_nodes).ok()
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
