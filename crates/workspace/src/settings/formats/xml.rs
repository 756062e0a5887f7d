//! Maven's XML, in which only elements and their text have a meaning.

use roxmltree::{Document, Node};

use crate::settings::filter::Filter;

/// Maven's own schema is eight deep.
const MAX_DEPTH: usize = 32;

pub(super) fn filter(text: &str, filter: &mut Filter<'_>) -> Option<String> {
    let document = Document::parse(text.trim_start()).ok()?;
    let root = document.root_element();
    if root.descendants().any(|node| node.ancestors().nth(MAX_DEPTH).is_some()) {
        return None;
    }
    Some(element(root, &children(root, "", filter)))
}

fn children(parent: Node<'_, '_>, prefix: &str, filter: &mut Filter<'_>) -> String {
    let mut kept = String::from("\n");
    for child in parent.children().filter(Node::is_element) {
        let key = format!("{prefix}{}", child.tag_name().name());
        if child.first_element_child().is_some() {
            kept += &element(child, &children(child, &format!("{key}."), filter));
            continue;
        }
        let text: String =
            child.children().filter(Node::is_text).filter_map(|it| it.text()).collect();
        if text.trim().is_empty() {
            kept += &element(child, "");
        } else if let Some(value) = filter.value(&key, text.trim()) {
            let escaped = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            kept += &element(child, &escaped);
        }
    }
    kept
}

fn element(node: Node<'_, '_>, contents: &str) -> String {
    format!("<{0}>{contents}</{0}>\n", node.tag_name().name())
}
