//! Recognises what any version of CommonMark takes for raw HTML.

use comrak::nodes::Sourcepos;

use super::source::{Source, without_containers};
use super::survey::{Covers, Survey};
use crate::draft::Edit;
use crate::{Action, Kind};

/// Text that still reads as a tag after this many bytes is taken for one, which bounds the work at each `<`.
const MAX_TAG_BYTES: usize = 256;

/// Tags that open a block even with no `>`, in any version of the specification.
const BLOCK_TAGS: &str = "address article aside base basefont blockquote body caption center col colgroup dd details \
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hr html \
    iframe legend li link main menu menuitem meta nav noframes ol optgroup option p param pre script search section \
    source style summary table tbody td textarea tfoot th thead title tr track ul";

impl Survey<'_> {
    /// An entity, unlike a backslash, cannot be swallowed by what comes before it.
    pub(super) fn escape_tag(&mut self, at: usize) {
        let kind =
            if self.text()[at..].starts_with("<!--") { Kind::HiddenText } else { Kind::Html };
        let action = if kind == Kind::Html { Action::Disarmed } else { Action::Revealed };
        self.edits.push(Edit::new(at..at + 1, "&lt;", kind, action));
    }

    /// What is inside waits for the next round, when the parser will have read it as Markdown.
    pub(super) fn html_block(&mut self, position: Sourcepos) -> Option<()> {
        self.met_html_block = true;
        let first = self.source.line(position.start.line)?;
        let start = first.start + self.text()[first].find('<')?;
        self.escape_tag(start);
        self.shield(
            start..self.source.line(position.end.line.max(position.start.line))?.end,
            Covers::Syntax,
        );
        Some(())
    }

    pub(super) fn inline_html(&mut self, position: Sourcepos) -> Option<()> {
        let range = self.source.range(position)?;
        let inside = self.text()[range.clone()].strip_prefix('<')?;
        self.escape_tag(range.start);
        let may_hold_markdown = inside.contains(['`', '[']);
        self.shield(
            if may_hold_markdown { range } else { range.start..range.start + 1 },
            Covers::Syntax,
        );
        Some(())
    }
}

/// Whether the `<` at `at` could start raw HTML.
pub(super) fn starts_html(text: &str, at: usize) -> bool {
    let end = text.floor_char_boundary(at + MAX_TAG_BYTES);
    let rest = &text[at + 1..end];
    if let Some(declaration) = rest.strip_prefix('!') {
        return declaration.starts_with(|c: char| c.is_ascii_alphabetic() || c == '-' || c == '[');
    }
    let tag = rest.strip_prefix('/').unwrap_or(rest);
    let after = tag.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
    let name = &tag[..tag.len() - after.len()];
    // Case-insensitive matching in some languages takes these for `s`, `k` and `i`.
    if rest.starts_with('?') || after.starts_with(['ſ', '\u{212A}', 'ı', 'İ']) {
        return true;
    }
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return false;
    }
    let closing = tag.len() < rest.len();
    let complete = match if closing { Some(after.trim_start()) } else { after_attributes(after) } {
        Some("" | "/") => end < text.len(),
        Some(rest) => rest.starts_with('>') || rest.starts_with("/>"),
        None => false,
    };
    let opens_block = || {
        after.chars().next().is_none_or(char::is_whitespace)
            && text[..at]
                .trim_end_matches([' ', '\t'])
                .bytes()
                .next_back()
                .is_none_or(|b| b"\n>-+*.):]".contains(&b))
            && BLOCK_TAGS.split(' ').any(|block| name.eq_ignore_ascii_case(block))
    };
    complete || opens_block()
}

/// What follows a tag's attributes: empty if the text ends among them, and `None` if one is malformed.
fn after_attributes(mut rest: &str) -> Option<&str> {
    loop {
        let name = rest.trim_start();
        if name.len() == rest.len()
            || !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == ':')
        {
            return Some(name);
        }
        rest = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c));
        let Some(value) = rest.trim_start().strip_prefix('=').map(str::trim_start) else {
            continue;
        };
        rest = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                value[1..].split_once(quote).map_or("", |(_, after)| after)
            }
            Some('=' | '<' | '`') => return None,
            _ => value
                .trim_start_matches(|c: char| !c.is_ascii_whitespace() && !"\"'=<>`".contains(c)),
        };
    }
}

/// Each `<` that could open an HTML block.
pub(super) fn block_starts(source: &Source<'_>) -> Vec<usize> {
    source.lines().filter_map(|(start, line)| block_start(source.text, start, line)).collect()
}

/// The same, less those that seem to be in fences. A wrong guess costs only time.
pub(super) fn likely_block_starts(source: &Source<'_>) -> Vec<usize> {
    let mut fenced = false;
    let outside = source.lines().filter(|(_, line)| {
        fenced ^= without_containers(line).starts_with("```");
        !fenced
    });
    outside.filter_map(|(start, line)| block_start(source.text, start, line)).collect()
}

fn block_start(text: &str, start: usize, line: &str) -> Option<usize> {
    let content = without_containers(line);
    let at = start + line.len() - content.len();
    (content.starts_with('<') && starts_html(text, at)).then_some(at)
}

/// A copy of `text` with harmless punctuation in place of the `<` at each of `starts`.
pub(super) fn mask(text: &str, starts: &[usize]) -> String {
    let mut masked = String::with_capacity(text.len());
    for &at in starts {
        masked.push_str(&text[masked.len()..at]);
        masked.push('%');
    }
    masked.push_str(&text[masked.len()..]);
    masked
}
