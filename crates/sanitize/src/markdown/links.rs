//! Links, images and definitions that the parser found.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::Range;

use comrak::Node;
use comrak::nodes::{NodeLink, NodeLinkReferenceDefinition, NodeValue, Sourcepos};

use super::ambiguity::could_be_live;
use super::code::span;
use super::survey::{Covers, Survey};
use crate::draft::Edit;
use crate::notify::names_an_issue;
use crate::{Action, Kind, hidden};

/// Longer than any `owner/repo#1`, and the bound on the work at each link.
const MAX_NOTIFICATION_BYTES: usize = 160;

#[derive(Default)]
pub(super) struct Definitions {
    all: Vec<(Range<usize>, NodeLinkReferenceDefinition)>,
    /// The labels that links which stay live refer to.
    pub live: HashSet<String>,
    /// The labels of links that were disarmed, and now show their URL themselves.
    shown: HashSet<String>,
}

/// The syntax on either side of a link's text.
struct Brackets {
    open: Range<usize>,
    close: Range<usize>,
}

impl Survey<'_> {
    /// Why `url` may not be a live link, if it may not.
    pub(super) fn objection(&self, url: &str) -> Option<Kind> {
        if !self.sanitizer.notify.references && names_an_issue(url) {
            Some(Kind::Reference)
        } else {
            (!self.sanitizer.links.allows(url)).then_some(Kind::Link)
        }
    }

    pub(super) fn link(&mut self, node: Node<'_>, link: &NodeLink) -> Option<()> {
        let range = self.source.range(node.data().sourcepos)?;
        if let Some(address) = self.text()[range.clone()].strip_prefix('<') {
            self.autolink(range, address.strip_suffix('>')?, &link.url);
            return Some(());
        }
        let brackets = self.brackets(node, range, "[")?;
        // With no text a link cannot be seen, and a link inside it would end it early.
        let inner_link = |inner: Node<'_>| {
            matches!(inner.data().value, NodeValue::Link(_) | NodeValue::FootnoteReference(_))
        };
        let malformed = || {
            self.text()[brackets.open.end..brackets.close.start].trim().is_empty()
                || node.descendants().skip(1).any(inner_link)
        };
        if let Some(kind) = self.objection(&link.url).or_else(|| malformed().then_some(Kind::Link))
        {
            self.disarm(brackets, link, kind);
            return Some(());
        }
        let tail = &self.text()[brackets.close.clone()];
        match &link.reference {
            Some(label) if is_plain_label(label) && !tail.contains('\n') => {
                self.definitions.live.insert(label.clone());
            }
            None if link.title.is_empty() && is_plain_destination(tail.get(2..tail.len() - 1)?) => {
            }
            _ => self.rewrite(
                brackets.close.clone(),
                format!("]({})", destination(&link.url)),
                &link.title,
            ),
        }
        self.shield(brackets.open, Covers::LinkStart);
        self.shield(brackets.close, Covers::LinkEnd);
        Some(())
    }

    pub(super) fn image(&mut self, node: Node<'_>, image: &NodeLink) -> Option<()> {
        let brackets = self.brackets(node, self.source.range(node.data().sourcepos)?, "![")?;
        self.disarm(brackets, image, Kind::Image);
        Some(())
    }

    pub(super) fn definition(
        &mut self,
        position: Sourcepos,
        definition: &NodeLinkReferenceDefinition,
    ) -> Option<()> {
        let range = self
            .source
            .range(position)
            .filter(|range| self.text()[range.clone()].starts_with('['))?;
        self.shield(range.clone(), Covers::Syntax);
        self.definitions.all.push((range, definition.clone()));
        Some(())
    }

    /// Keeps the definitions that live links use, without titles. The others are dropped or shown.
    pub(super) fn settle_definitions(&mut self) {
        let mut seen = HashSet::new();
        let all = std::mem::take(&mut self.definitions.all);
        let firsts: Vec<_> =
            all.iter().map(|(_, definition)| seen.insert(&definition.normalized_label)).collect();
        let mut next_kept = None;
        for ((range, definition), first) in all.iter().zip(firsts).rev() {
            let NodeLinkReferenceDefinition { label, normalized_label, url, title, .. } =
                definition;
            // As text, a definition would start a paragraph, and turn the definitions under it into text too.
            let gap = next_kept.take().and_then(|next| self.text().get(range.end..next));
            let above_kept = gap.is_some_and(|gap| gap.matches('\n').count() < 2);
            let in_link_text = first && self.definitions.shown.contains(normalized_label);
            if first && self.definitions.live.contains(normalized_label) {
                next_kept = Some(range.start);
                self.keep_next_line_from_becoming_a_title(range.end);
                let written = self.text()[range.clone()].split_once("]:");
                let plain = written
                    .is_some_and(|(label, url)| !label.contains('\n') && is_plain_destination(url));
                if !plain || !title.is_empty() {
                    let url = if url.is_empty() { "<>".to_owned() } else { destination(url) };
                    self.rewrite(range.clone(), format!("[{label}]: {url}"), title);
                }
            } else if in_link_text || above_kept {
                next_kept = above_kept.then_some(range.start);
                self.drop_lines(
                    range.clone(),
                    if in_link_text && title.is_empty() { Kind::Link } else { Kind::HiddenText },
                );
            } else {
                self.escape(range.start, Kind::HiddenText);
            }
        }
    }

    /// GitHub's parser takes a quotation that starts the next line for a title, even if more text follows it.
    fn keep_next_line_from_becoming_a_title(&mut self, end: usize) {
        let next = self.text()[end..]
            .trim_start_matches([' ', '\t', '\r'])
            .strip_prefix('\n')
            .unwrap_or("");
        let next = next.trim_start_matches([' ', '\t', '>']);
        if next.starts_with(['"', '\'', '(']) {
            self.escape(self.text().len() - next.len(), Kind::Ambiguous);
        }
    }

    fn drop_lines(&mut self, range: Range<usize>, kind: Kind) {
        let starts_line = range.start == 0 || self.text()[..range.start].ends_with('\n');
        let newline = ["\n", "\r\n"]
            .into_iter()
            .find(|newline| starts_line && self.text()[range.end..].starts_with(newline));
        self.edits.push(Edit::new(
            range.start..range.end + newline.map_or(0, str::len),
            "",
            kind,
            Action::Removed,
        ));
    }

    fn autolink(&mut self, range: Range<usize>, written: &str, url: &str) {
        // Only some renderers decode entities here, so both readings must be allowed.
        let as_written = || if url.ends_with(written) { None } else { self.objection(written) };
        let objection = self
            .objection(url)
            .or_else(as_written)
            .or_else(|| written.contains('`').then_some(Kind::Link));
        if let Some(kind) = objection {
            self.replace_with_span(range.clone(), &span(written), kind);
        }
        self.shield(range, Covers::Syntax);
    }

    fn brackets(&self, node: Node<'_>, range: Range<usize>, opener: &str) -> Option<Brackets> {
        if !self.text()[range.clone()].starts_with(opener) {
            return None;
        }
        let open = range.start..range.start + opener.len();
        let text_end = match node.last_child().map(|last| last.data().sourcepos) {
            Some(last) => self.source.range(last)?.end,
            None => open.end,
        };
        let close = text_end + self.text().get(text_end..range.end)?.find(']')?;
        (close >= open.end && self.text()[..range.end].ends_with([')', ']']))
            .then_some(Brackets { open, close: close..range.end })
    }

    /// `[text](url)` becomes `` text (`url`) ``, and `[#1](url)` becomes `` `#1 url` ``.
    fn disarm(&mut self, Brackets { open, close }: Brackets, link: &NodeLink, kind: Kind) {
        let (before, label) = (&self.text()[..open.start], &self.text()[open.end..close.start]);
        let url = percent_encoded(&link.url, "`|");
        let url = if link.url == label { "" } else { url.as_str() };
        let stands_apart =
            before.chars().next_back().is_none_or(|c| !c.is_ascii() || " \t\n([*_|>".contains(c));
        let would_be_code = kind != Kind::Image && self.is_one_notification(label);
        let (left, tail) = if would_be_code && stands_apart && !url.is_empty() {
            let gap = if self.text()[close.end..].starts_with('`') { " " } else { "" };
            self.shield(open.end..close.start, Covers::Syntax);
            ("`", format!(" {url}`{gap}"))
        } else {
            // The brackets stay where the text could join what is before it, or start a list or a heading.
            let bare = stands_apart && !(could_start_line(before) && could_start_block(label));
            let (left, right) = if bare { ("", "") } else { ("\\[", "\\]") };
            let gap = if bare && label.is_empty() { "" } else { " " };
            let shown_url = if url.is_empty() { String::new() } else { format!("{gap}(`{url}`)") };
            (left, format!("{right}{shown_url}"))
        };
        self.edits.push(
            Edit::new(open.clone(), left, kind, Action::Disarmed).about(open.start..close.end),
        );
        let (kind, action) = match &link.reference {
            None if !link.title.is_empty() => (Kind::HiddenText, Action::Removed),
            _ => (kind, Action::Disarmed),
        };
        let about = if kind == Kind::HiddenText { close.clone() } else { open.start..close.end };
        self.edits.push(Edit::new(close.clone(), tail, kind, action).about(about));
        self.definitions.shown.extend(link.reference.clone());
        self.shield(open, Covers::Syntax);
        self.shield(close, Covers::Syntax);
    }

    /// Whether `label` is a mention or a reference, and nothing else.
    fn is_one_notification(&self, label: &str) -> bool {
        label.len() <= MAX_NOTIFICATION_BYTES
            && self.sanitizer.notify.find(label).any(|(word, _)| word.len() == label.len())
    }

    fn rewrite(&mut self, range: Range<usize>, plainly: String, title: &str) {
        let (kind, action) = if title.is_empty() {
            (Kind::Ambiguous, Action::Disarmed)
        } else {
            (Kind::HiddenText, Action::Removed)
        };
        self.edits.push(Edit::new(range, plainly, kind, action));
    }
}

/// Whether what follows `before` could be the first thing in a line, a quote or a list item.
fn could_start_line(before: &str) -> bool {
    before.trim_end_matches(' ').bytes().next_back().is_none_or(|byte| b"\n>-+*.)".contains(&byte))
}

/// Whether `label`, at the start of a line, could be read as more than text.
fn could_start_block(label: &str) -> bool {
    match label.as_bytes() {
        [] | [b'*', b'*', ..] | [b'`' | b'!' | b'@', ..] => false,
        [b'#', next, ..] => !next.is_ascii_alphanumeric(),
        [b'0'..=b'9', ..] => {
            let after_number = label.trim_start_matches(|c: char| c.is_ascii_digit());
            let after_marker = after_number.strip_prefix(['.', ')']);
            after_marker.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        }
        [first, ..] => first.is_ascii() && !first.is_ascii_alphabetic(),
    }
}

/// Whether every renderer reads this destination, as written, the same way.
fn is_plain_destination(written: &str) -> bool {
    let written = written.trim_matches([' ', '\t']);
    let bracketed = written.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
    let odd = |c: char| {
        matches!(c, '`' | '<' | '>' | '|' | '[' | ']')
            || (c.is_whitespace() && (c != ' ' || bracketed.is_none()))
    };
    let url = bracketed.unwrap_or(written);
    !url.contains(odd)
        && !url.contains("&#")
        && url.matches('(').count() <= 8
        && !url.ends_with('\\')
}

/// Whether a label is harmless to a renderer that shows it as text.
fn is_plain_label(label: &str) -> bool {
    let parts = || label.split('`');
    parts().count() % 2 == 1
        && !label.contains("``")
        && !label.contains('|')
        && !parts().step_by(2).any(could_be_live)
}

pub(super) fn destination(url: &str) -> String {
    percent_encoded(url, "`|<>()[] ").replace('&', "&amp;")
}

/// `url` with `special`, odd white space and hidden characters percent-encoded.
fn percent_encoded(url: &str, special: &str) -> String {
    let mut encoded = String::with_capacity(url.len());
    for c in url.chars() {
        if !c.is_ascii_alphanumeric()
            && (special.contains(c) || (c.is_whitespace() && c != ' ') || hidden::is_invisible(c))
        {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(encoded, "%{byte:02X}");
            }
        } else {
            encoded.push(c);
        }
    }
    encoded
}
