//! Reads and pairs the HTML tags that only format text.

use std::collections::HashMap;
use std::ops::Range;

use super::source::without_containers;

/// A longer tag is displayed as text, which bounds the work at each `<`.
const MAX_TAG_BYTES: usize = 2048;

/// What a tag does to the text in or around it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A block of its own, which is always displayed.
    Block,
    /// A block of its own, in bold.
    Heading,
    ListItem,
    Cell,
    LineBreak,
    Rule,
    /// The Markdown that goes on both sides.
    Emphasis(&'static str),
    Code,
    Link,
    Subscript,
    Superscript,
    /// Markdown has nothing like it, so only the text stays.
    Plain,
}

#[rustfmt::skip]
const ROLES: &[(Role, &[&str])] = &[
    (Role::Block, &[
        "details", "p", "div", "center", "blockquote", "ul", "ol", "dl", "dt", "dd",
        "table", "caption", "thead", "tbody", "tfoot", "tr",
    ]),
    (Role::Heading, &["summary", "h1", "h2", "h3", "h4", "h5", "h6"]),
    (Role::ListItem, &["li"]),
    (Role::Cell, &["td", "th"]),
    (Role::LineBreak, &["br"]),
    (Role::Rule, &["hr"]),
    (Role::Emphasis("**"), &["b", "strong"]),
    (Role::Emphasis("*"), &["i", "em"]),
    (Role::Emphasis("~~"), &["s", "del", "strike"]),
    (Role::Code, &["kbd", "code", "tt", "samp"]),
    (Role::Link, &["a"]),
    (Role::Subscript, &["sub"]),
    (Role::Superscript, &["sup"]),
    (Role::Plain, &["span", "small", "u", "ins", "mark"]),
];

pub(super) struct Tag<'a> {
    pub range: Range<usize>,
    pub name: &'static str,
    pub role: Role,
    pub closes: bool,
    pub href: Option<&'a str>,
    /// Where the other tag of its pair starts.
    pub partner: Option<usize>,
}

/// The formatting tags among those that start at `starts`, which are in order.
///
/// A tag with no partner is left out, since `Option<B>` and "the <details> element" are prose. Exceptions are `<br>`,
/// `<hr>`, and a block's tag at the start of a line, as in a comment that was cut short.
pub(super) fn formatting<'a>(text: &'a str, starts: &[usize]) -> Vec<Tag<'a>> {
    let mut tags: Vec<Tag<'a>> = Vec::new();
    let mut open: HashMap<&str, Vec<usize>> = HashMap::new();
    for &start in starts {
        if tags.last().is_some_and(|last| start < last.range.end) {
            continue;
        }
        let Some(mut tag) = Tag::read(text, start) else { continue };
        let unclosed = open.entry(tag.name).or_default();
        if !tag.closes {
            unclosed.push(tags.len());
        } else if let Some(opener) = unclosed.pop() {
            tags[opener].partner = Some(start);
            tag.partner = Some(tags[opener].range.start);
        }
        tags.push(tag);
    }
    let mut kept_end = None;
    tags.retain(|tag| {
        let keep = match tag.role {
            _ if tag.partner.is_some() => true,
            Role::LineBreak | Role::Rule => true,
            Role::Block | Role::ListItem | Role::Cell => {
                kept_end == Some(tag.range.start) || starts_line(text, tag.range.start)
            }
            _ => false,
        };
        kept_end = keep.then_some(tag.range.end);
        keep
    });
    tags
}

fn starts_line(text: &str, at: usize) -> bool {
    let recent = &text[text.floor_char_boundary(at.saturating_sub(MAX_TAG_BYTES))..at];
    without_containers(recent.rsplit('\n').next().unwrap_or("")).is_empty()
}

impl<'a> Tag<'a> {
    fn read(text: &'a str, start: usize) -> Option<Self> {
        let end = text.floor_char_boundary(start + MAX_TAG_BYTES);
        let rest = text[start..end].strip_prefix('<')?;
        let closes = rest.starts_with('/');
        let (written, mut rest) = split_name(&rest[usize::from(closes)..]);
        let (role, name) = ROLES.iter().find_map(|(role, names)| {
            names.iter().find(|name| name.eq_ignore_ascii_case(written)).map(|name| (*role, *name))
        })?;
        let mut href = None;
        loop {
            rest = rest.trim_ascii_start();
            if let Some(after) = rest.strip_prefix("/>").or(rest.strip_prefix('>')) {
                let range = start..end - after.len();
                return Some(Self { range, name, role, closes, href, partner: None });
            }
            let (attribute, value, after) = split_attribute(rest)?;
            if attribute.eq_ignore_ascii_case("href") {
                href = href.or(Some(value));
            }
            rest = after;
        }
    }
}

fn split_name(text: &str) -> (&str, &str) {
    let after = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_:.".contains(c));
    text.split_at(text.len() - after.len())
}

/// The name and value of the attribute that `text` starts with, and what follows it.
fn split_attribute(text: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = split_name(text);
    if name.is_empty() {
        return None;
    }
    let Some(value) = rest.trim_ascii_start().strip_prefix('=') else {
        return Some((name, "", rest));
    };
    let value = value.trim_ascii_start();
    let (value, after) = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split_once(quote)?,
        _ => value.split_at(value.find(|c: char| c.is_ascii_whitespace() || c == '>')?),
    };
    Some((name, value, after))
}
