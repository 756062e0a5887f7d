//! A review's Markdown, as text for a terminal.

use comrak::nodes::{ListType, NodeValue};
use comrak::{Arena, Node, Options};
use fumehood::sanitize;

/// The text as a reader of the rendered page would see it. It is no longer safe to post as Markdown.
///
/// ```
/// assert_eq!(review_bot::terminal::render("**Vec&lt;T>** in `&lt;`"), "Vec<T> in `&lt;`");
/// ```
pub fn render(markdown: &str) -> String {
    let arena = Arena::new();
    let text = text_of(comrak::parse_document(&arena, markdown, &Options::default()));
    sanitize::terminal(&text).into_string()
}

fn text_of(node: Node<'_>) -> String {
    let children = |between: &str| node.children().map(text_of).collect::<Vec<_>>().join(between);
    match &node.data().value {
        NodeValue::Text(text) => text.to_string(),
        NodeValue::Code(code) => format!("`{}`", code.literal),
        NodeValue::SoftBreak | NodeValue::LineBreak => "\n".into(),
        NodeValue::Link(link) => match children("") {
            label if label == link.url => label,
            label => format!("{label} ({})", link.url),
        },
        NodeValue::CodeBlock(block) => {
            let label = if block.info == "suggestion" { "Suggestion:\n\n" } else { "" };
            format!("{label}{}", indented("    ", "    ", &block.literal))
        }
        NodeValue::ThematicBreak(_) => "---".into(),
        NodeValue::BlockQuote => indented("> ", "> ", &children("\n\n")),
        NodeValue::List(list) => {
            let item = |(item, number)| match list.list_type {
                ListType::Ordered => indented(&format!("{number}. "), "   ", &text_of(item)),
                ListType::Bullet => indented("- ", "  ", &text_of(item)),
            };
            node.children().zip(list.start..).map(item).collect::<Vec<_>>().join("\n")
        }
        NodeValue::Document | NodeValue::Item(_) => children("\n\n"),
        _ => children(""),
    }
}

fn indented(first: &str, rest: &str, text: &str) -> String {
    format!("{first}{}", text.trim_end_matches('\n').replace('\n', &format!("\n{rest}")))
}
