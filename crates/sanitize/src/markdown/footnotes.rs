//! Footnotes. One that the text does not lead to is never displayed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use comrak::Node;
use comrak::nodes::{NodeFootnoteDefinition, Sourcepos};

use super::ambiguity::could_be_live;
use super::survey::{BlockKind, Covers, Survey};
use crate::draft::Edit;
use crate::{Action, Kind};

/// A label is not displayed, so it must have no room for a message.
const MAX_LABEL_BYTES: usize = 40;

#[derive(Default)]
pub(super) struct Footnotes {
    all: Vec<Footnote>,
    /// The names that each footnote refers to. The main text's are under `None`.
    references: HashMap<Option<String>, Vec<String>>,
}

struct Footnote {
    name: String,
    marker: Range<usize>,
    end: usize,
    /// False for a repeated name, an odd one, or a footnote inside another.
    sound: bool,
}

impl Footnotes {
    /// Whether `at` is in the footnote that was last visited.
    pub fn surround(&self, at: usize) -> bool {
        self.all.last().is_some_and(|last| at < last.end)
    }
}

impl Survey<'_> {
    pub(super) fn footnote(
        &mut self,
        node: Node<'_>,
        footnote: &NodeFootnoteDefinition,
    ) -> Option<()> {
        let position = node.data().sourcepos;
        let start = self.source.offset(position.start)?;
        let (label, _) = self.text()[start..].strip_prefix("[^")?.split_once("]:")?;
        let odd = label.len() > MAX_LABEL_BYTES
            || could_be_live(label)
            || label.contains(['`', '\\', '|']);
        let sound = footnote.total_references > 0 && !odd && !self.footnotes.surround(start);
        let last_line = node.last_child().map_or(position, |last| last.data().sourcepos).end.line;
        let end = self
            .source
            .line(last_line.max(position.start.line))
            .map_or(self.text().len(), |line| line.end);
        // With no footnotes, this would be one more row of the table above.
        self.doubtful_code |= self.blocks.last().is_some_and(|block| block.kind == BlockKind::Cell)
            && !self.follows_blank_line(position);
        let marker = start..start + label.len() + "[^]:".len();
        self.footnotes.all.push(Footnote { name: footnote.name.clone(), marker, end, sound });
        Some(())
    }

    pub(super) fn footnote_reference(&mut self, position: Sourcepos, name: &str) -> Option<()> {
        let at = self.source.offset(position.start)?;
        let from =
            self.footnotes.all.last().filter(|last| at < last.end).map(|last| last.name.clone());
        self.footnotes.references.entry(from).or_default().push(name.to_owned());
        Some(())
    }

    pub(super) fn settle_footnotes(&mut self) {
        let Footnotes { all, mut references } = std::mem::take(&mut self.footnotes);
        let mut reached = HashSet::new();
        let mut pending = references.remove(&None).unwrap_or_default();
        while let Some(name) = pending.pop() {
            pending.extend(references.remove(&Some(name.clone())).unwrap_or_default());
            reached.insert(name);
        }
        for footnote in all {
            if footnote.sound && reached.contains(&footnote.name) {
                self.keep_from_defining_a_link(&footnote);
                self.shield(footnote.marker, Covers::Syntax);
            } else {
                self.escape(footnote.marker.start, Kind::HiddenText);
                self.shield(footnote.marker.start..footnote.marker.start + 1, Covers::Syntax);
            }
        }
    }

    /// To a renderer without footnotes, `[^1]: word` defines a link to `word`.
    fn keep_from_defining_a_link(&mut self, footnote: &Footnote) {
        let content =
            self.text()[footnote.marker.end..].trim_start_matches([' ', '\t', '\r', '\n', '>']);
        let (word, rest) =
            content.split_at(content.find([' ', '\t', '\r', '\n']).unwrap_or(content.len()));
        let only_word = rest
            .trim_start_matches([' ', '\t'])
            .chars()
            .next()
            .is_none_or(|c| "\r\n\"'(".contains(c));
        if !only_word && !word.starts_with('<') {
            return;
        }
        self.definitions.live.insert(format!("^{}", footnote.name.to_lowercase()));
        let url = word.strip_prefix('<').and_then(|url| url.strip_suffix('>')).unwrap_or(word);
        if url.contains(['/', '\\', '&', ':', '<', '`']) && self.objection(url).is_some() {
            // A space is not displayed, but as an entity it counts as a first word.
            let at = footnote.marker.end;
            self.edits.push(Edit::new(at - 1..at, ": &#32; ", Kind::Ambiguous, Action::Disarmed));
        }
    }
}
