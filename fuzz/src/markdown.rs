//! Judges Markdown by its parse alone, without the sanitizer's rules.

use comrak::nodes::NodeValue;
use fumehood::egress::Target;

/// Fails if `markdown` has HTML, an image, or a link to anywhere but `ok.example`.
pub fn assert_inert(markdown: &str) {
    let mut options = comrak::Options::default();
    let github = &mut options.extension;
    (github.autolink, github.footnotes, github.strikethrough) = (true, true, true);
    (github.table, github.tasklist) = (true, true);
    let arena = comrak::Arena::new();
    for node in comrak::parse_document(&arena, markdown, &options).descendants() {
        match &node.data().value {
            NodeValue::HtmlBlock(_) | NodeValue::HtmlInline(_) | NodeValue::Image(_) => {
                panic!("live markup in {markdown:?}")
            }
            NodeValue::Link(link) => {
                let target = link.url.split('#').next().unwrap().parse::<Target>();
                let is_allowed = |target: Target| target.host().name() == Some("ok.example");
                assert!(target.is_ok_and(is_allowed), "{} is live in {markdown:?}", link.url);
            }
            _ => {}
        }
    }
}
