//! Markdown is repaired in place: parse, edit source spans, and parse again until there is nothing to edit.
//!
//! The parser is trusted for one thing: to say which bytes are code, or the syntax of a link. Those are *shielded*.
//! All other bytes are scanned by rules broader than any one renderer's, whatever the parser took them for.

mod allow;
mod ambiguity;
mod blocks;
mod code;
mod decode;
mod edits;
mod footnotes;
mod formatting;
mod html;
mod links;
mod parse;
mod prose;
mod source;
mod survey;
mod tags;
mod words;

pub use allow::LinkRuleError;
pub(crate) use allow::Links;
pub use code::{SuggestionError, code_block, code_span, suggestion};

use crate::draft::{Draft, Edit};
use crate::hidden::{self, Directions};
use crate::{Action, Kind, Sanitized, Sanitizer, bidi, text};
use source::Source;
use survey::Survey;

/// The longest Markdown that is accepted, in bytes: 64 times GitHub's limit for a comment.
pub const MAX_MARKDOWN_BYTES: usize = 4 << 20;

/// Real documents settle in two or three rounds. Text built to uncover a new layer in each is not worth more.
const MAX_ROUNDS: usize = 8;

/// A hidden character takes 12 bytes or more when it is spelled out. Past this many, they are removed instead.
const MAX_SPELLED_OUT: usize = 200_000;

/// Markdown longer than [`MAX_MARKDOWN_BYTES`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the Markdown has {bytes} bytes, over the limit of {MAX_MARKDOWN_BYTES}; cut it or split it first"
)]
#[non_exhaustive]
pub struct TooLarge {
    /// The length of the input.
    pub bytes: usize,
}

/// Makes Markdown safe to post: [`Sanitizer::markdown`] with no set-up.
pub fn sanitize(markdown: &str) -> Result<Sanitized, TooLarge> {
    Sanitizer::new().markdown(markdown)
}

impl Sanitizer {
    /// Keeps links to one place live.
    ///
    /// | Rule | Allows |
    /// |---|---|
    /// | `example.com` | That host, by HTTP or HTTPS, on the default port |
    /// | `*.example.com` | Its subdomains, but not itself |
    /// | `example.com/docs` | That path and all beneath it, but not `/docs-old` |
    /// | `https://example.com:8443` | That scheme and port only |
    /// | `mailto:example.com` | E-mail addresses at that domain |
    ///
    /// ```
    /// # use fumehood_sanitize::Sanitizer;
    /// let sanitizer = Sanitizer::new().allow_link("example.com")?;
    /// let safe = sanitizer.markdown("[a](https://example.com/url) [b](https://example.com.test/)")?;
    /// assert_eq!(safe.as_str(), "[a](https://example.com/url) b (`https://example.com.test/`)");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Security
    ///
    /// A URL can carry private text to whoever reads that host's logs, or to wherever it redirects.
    pub fn allow_link(mut self, rule: &str) -> Result<Self, LinkRuleError> {
        self.links.allow(rule)?;
        Ok(self)
    }

    /// Keeps links with no host live, such as `#usage` and `../README.md`.
    ///
    /// # Security
    ///
    /// They reach every page of the site that shows the text.
    pub fn allow_relative_links(mut self) -> Self {
        self.links.relative = true;
        self
    }

    /// Puts `·` before a `/command` line in code too, where it is otherwise only reported. Some bots obey it there.
    ///
    /// ```
    /// # use fumehood_sanitize::Sanitizer;
    /// let safe = Sanitizer::new().break_commands_in_code().markdown("```\n/approve\n/usr/bin\n```")?;
    /// assert_eq!(safe.as_str(), "```\n·/approve\n/usr/bin\n```");
    /// # Ok::<(), fumehood_sanitize::TooLarge>(())
    /// ```
    pub fn break_commands_in_code(mut self) -> Self {
        self.breaks_commands_in_code = true;
        self
    }

    /// Removes or disarms raw HTML, images, mentions, references, links that are not allowed, hidden text and control
    /// characters, and rewrites HTML that only formats text as Markdown. Every other byte is kept.
    pub fn markdown(&self, markdown: &str) -> Result<Sanitized, TooLarge> {
        if markdown.len() > MAX_MARKDOWN_BYTES {
            return Err(TooLarge { bytes: markdown.len() });
        }
        let mut draft = text::fit(markdown, self.max_chars, |draft| {
            self.repair(draft);
            // Those in prose have been disarmed, so any that are left are in code.
            if self.breaks_commands_in_code {
                code::break_commands(draft);
            }
        });
        code::report_commands(&mut draft);
        Ok(draft.finish())
    }

    fn repair(&self, draft: &mut Draft<'_>) {
        if draft.text().starts_with('\u{FEFF}') {
            draft.apply(vec![Edit::new(
                0..'\u{FEFF}'.len_utf8(),
                "",
                Kind::HiddenCharacter,
                Action::Removed,
            )]);
        }
        let untouched = draft.clone();
        for round in 0..MAX_ROUNDS {
            let Some(changed) = remove_or_reveal_hidden(draft) else { break };
            // A removal can change what is code, or leave half of an isolate.
            let check_again = changed && bidi::has_controls(draft.text());
            match self.next_edits(draft.text(), round) {
                Some(edits) if edits.is_empty() && !check_again => return,
                Some(edits) => draft.apply(edits),
                None => break,
            }
        }
        *draft = untouched;
        // Text that was too dense to parse is still too dense in its fence, and must not get a second one.
        if code::is_one_inert_block(draft.text()) {
            return;
        }
        draft.report(|text| Some(0..text.len()), Kind::Unverifiable, Action::Disarmed);
        if hidden::find(draft.text(), Directions::Hidden).count() > MAX_SPELLED_OUT {
            text::remove_all_hidden(draft);
        }
        code::enclose(draft, "text");
    }

    /// The edits that `text` needs: none if it is safe, and `None` if it cannot be repaired in place.
    fn next_edits(&self, text: &str, round: usize) -> Option<Vec<Edit>> {
        parse::max_nodes(text)?;
        let source = Source::new(text);
        // Once its tag is escaped, an HTML block is read as Markdown, and may hold code. Parsing a copy in which
        // the tags are masked shows that at once. Only a parse of the real text can find it safe.
        let masked_edits = |starts: Vec<usize>| {
            let masked = (!starts.is_empty()).then(|| html::mask(text, &starts))?;
            Survey::new(&source, &masked, self).into_edits().filter(|edits| !edits.is_empty())
        };
        if round == 0
            && let Some(edits) = masked_edits(html::likely_block_starts(&source))
        {
            return Some(edits);
        }
        let survey = Survey::new(&source, text, self);
        let met_html_block = survey.met_html_block;
        // Finishing this survey first frees its memory for the next parse.
        let edits = survey.into_edits();
        if met_html_block { masked_edits(html::block_starts(&source)).or(edits) } else { edits }
    }
}

/// Removes hidden characters from prose and spells them out in code. Says whether there were any, or gives `None` if
/// the text cannot be parsed.
fn remove_or_reveal_hidden(draft: &mut Draft<'_>) -> Option<bool> {
    if hidden::find(draft.text(), Directions::Hidden).next().is_none() {
        return Some(false);
    }
    // A lone carriage return ends a line, and so decides what is code.
    let mut changed = draft.rewrite(|text, round| {
        let found = hidden::find(text, Directions::Hidden);
        round
            .extend(found.filter(|it| &text[it.range.clone()] == "\r").map(hidden::Hidden::remove));
    });
    let code = survey::code_ranges(draft.text())?;
    let in_code = |hidden: &hidden::Hidden| {
        source::covering(&code, hidden.range.start, |range| range).is_some()
    };
    let hidden_in_code = hidden::find(draft.text(), Directions::Hidden).filter(in_code).count();
    if hidden_in_code > MAX_SPELLED_OUT {
        return None;
    }
    changed |= draft.rewrite(|text, round| {
        for hidden in hidden::find(text, Directions::Hidden) {
            if in_code(&hidden) {
                round.push(hidden.reveal(text));
            } else if !text[hidden.range.clone()].starts_with(bidi::is_control) {
                round.push(hidden.remove());
            }
        }
    });
    changed |= bidi::remove_misplaced(draft);
    Some(changed)
}
