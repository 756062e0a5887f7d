//! Puts arbitrary text in a code span, a fence or a suggestion that it cannot close.

use std::collections::HashSet;

use crate::draft::{Draft, Edit};
use crate::hidden::Directions;
use crate::text::runs;
use crate::{Action, Kind, Sanitized, hidden};

/// GitHub's parser counts no further, so a longer fence is closed by a shorter run.
pub(super) const MAX_FENCE: usize = 255;
/// GitHub's parser takes a longer run for text.
const MAX_SPAN_TICKS: usize = 80;
/// The language is not displayed, so it must have no room for a message.
const MAX_LANGUAGE_BYTES: usize = 40;

/// Fences that a forge draws, runs or offers to commit.
const ACTIVE_LANGUAGES: &[&str] =
    &["suggestion", "mermaid", "math", "geojson", "topojson", "stl", "plantuml"];

/// Why code cannot be offered as a suggestion. It is never edited, since one click commits it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SuggestionError {
    /// The reviewer would commit something that they could not see.
    #[error(
        "the suggestion has a hidden or control character at byte {offset}; show it with `code_block` instead"
    )]
    HiddenCharacter {
        /// Where the first one is.
        offset: usize,
    },
    /// No fence is long enough.
    #[error("the suggestion has a run of {MAX_FENCE} or more backticks, which no fence can hold")]
    TooManyBackticks,
}

/// Shows `text` as inline code. Line breaks become spaces and hidden characters are spelled out.
///
/// ```
/// assert_eq!(fumehood_sanitize::code_span("a`b @c").as_str(), "``a`b @c``");
/// ```
///
/// # Security
///
/// Put it after a space, in a paragraph with no stray backtick. In a table, `|` ends the cell even in code.
pub fn code_span(text: &str) -> Sanitized {
    let mut draft = Draft::new(text);
    reveal(&mut draft);
    draft.rewrite(|text, round| {
        let breaks = runs(text, |byte| matches!(byte, b'\r' | b'\n'));
        round.extend(breaks.map(|run| Edit::new(run, " ", Kind::LineBreak, Action::Disarmed)));
    });
    let shown = draft.finish::<crate::mode::Plain>();
    Sanitized::new(span(shown.as_str()), shown.findings().to_vec())
}

/// Shows `code` in a fence, with hidden characters spelled out. An active or malformed `language` becomes `text`.
///
/// ```
/// assert_eq!(fumehood_sanitize::code_block("md", "```\n@ada").as_str(), "````md\n```\n@ada\n````\n");
/// ```
///
/// # Security
///
/// Put it at the start of a line, outside any list or quote.
pub fn code_block(language: &str, code: &str) -> Sanitized {
    let mut draft = Draft::new(code);
    enclose(
        &mut draft,
        inert_language(language).ok().filter(|name| !name.contains(['&', '\\'])).unwrap_or("text"),
    );
    report_commands(&mut draft);
    draft.finish()
}

/// Offers `code`, byte for byte, as a GitHub suggestion. Append it to sanitized text after a blank line:
/// sanitizing it again would disarm it.
///
/// ```
/// # use fumehood_sanitize::suggestion;
/// assert_eq!(suggestion("let a = 1;")?.as_str(), "```suggestion\nlet a = 1;\n```\n");
/// assert!(suggestion("if admin \u{202E}{").is_err());
/// # Ok::<(), fumehood_sanitize::SuggestionError>(())
/// ```
pub fn suggestion(code: &str) -> Result<Sanitized, SuggestionError> {
    if let Some(hidden) = hidden::find(code, Directions::Hidden).next() {
        return Err(SuggestionError::HiddenCharacter { offset: hidden.range.start });
    }
    if longest_run(code) >= MAX_FENCE {
        return Err(SuggestionError::TooManyBackticks);
    }
    let mut draft = Draft::new(code);
    enclose(&mut draft, "suggestion");
    report_commands(&mut draft);
    Ok(draft.finish())
}

/// Reports `/command` lines in code, where the bytes must stay though some bots obey them.
pub(super) fn report_commands(draft: &mut Draft<'_>) {
    draft.report(super::prose::commands, Kind::Command, Action::Kept);
}

pub(super) fn break_commands(draft: &mut Draft<'_>) {
    draft.rewrite(|text, round| {
        for command in super::prose::commands(text) {
            let before = command.start..command.start;
            round.push(Edit::new(before, "·", Kind::Command, Action::Disarmed));
        }
    });
}

/// Whether `text` is one closed fence with nothing hidden in it, as [`enclose`] writes it. That needs no parser.
pub(super) fn is_one_inert_block(text: &str) -> bool {
    let Some((first_line, rest)) = text.split_once('\n') else { return false };
    let language = first_line.trim_start_matches('`');
    let fence = &first_line[..first_line.len() - language.len()];
    let Some(code) = rest.strip_suffix('\n').unwrap_or(rest).strip_suffix(fence) else {
        return false;
    };
    let mut long_runs = runs(code, |byte| byte == b'`').filter(|run| run.len() >= fence.len());
    (3..=MAX_FENCE).contains(&fence.len())
        && language.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && inert_language(language).is_ok()
        && code.ends_with('\n')
        && long_runs.all(|run| code[..run.start].ends_with("    "))
        && hidden::find(text, Directions::Hidden).next().is_none()
}

/// Turns the whole draft into one fenced block.
pub(super) fn enclose(draft: &mut Draft<'_>, language: &str) {
    // Indented by four, a run cannot close the fence however long it is.
    draft.rewrite(|text, round| {
        for run in runs(text, |byte| byte == b'`').filter(|run| run.len() >= MAX_FENCE) {
            round.push(Edit::new(run.start..run.start, "    ", Kind::Ambiguous, Action::Disarmed));
        }
    });
    reveal(draft);
    let code = draft.text();
    let fence = "`".repeat((longest_run(code) + 1).clamp(3, MAX_FENCE));
    let newline = if code.is_empty() || code.ends_with('\n') { "" } else { "\n" };
    draft.surround(&format!("{fence}{language}\n"), &format!("{newline}{fence}\n"));
}

/// One line of visible text as a code span.
pub(super) fn span(text: &str) -> String {
    let taken: HashSet<_> = runs(text, |byte| byte == b'`').map(|run| run.len()).collect();
    let Some(ticks) = (1..=MAX_SPAN_TICKS).find(|ticks| !taken.contains(ticks)) else {
        let (left, right) = text.split_at(text.floor_char_boundary(text.len() / 2));
        return format!("{} {}", span(left), span(right));
    };
    let ticks = "`".repeat(ticks);
    // A renderer takes one space off each end if both have one.
    let stripped = text.starts_with(' ') && text.ends_with(' ') && text.contains(|c| c != ' ');
    let pad = if text.is_empty() || stripped || text.starts_with('`') || text.ends_with('`') {
        " "
    } else {
        ""
    };
    [&ticks, pad, text, pad, &ticks].concat()
}

/// `language`, if it is only a name for highlighting.
pub(super) fn inert_language(language: &str) -> Result<&str, Kind> {
    let name = language
        .split(|c: char| !c.is_ascii_alphanumeric())
        .find(|word| !word.is_empty())
        .unwrap_or("");
    let odd = |c: char| {
        matches!(c, '|' | '`' | '~' | '<') || c.is_whitespace() || hidden::is_invisible(c)
    };
    if ACTIVE_LANGUAGES.iter().any(|active| name.eq_ignore_ascii_case(active)) {
        Err(Kind::ActiveFence)
    } else if language.len() > MAX_LANGUAGE_BYTES || language.contains(odd) {
        Err(Kind::HiddenText)
    } else {
        Ok(language)
    }
}

fn reveal(draft: &mut Draft<'_>) {
    draft.rewrite(|text, round| {
        round.extend(hidden::find(text, Directions::Hidden).map(|hidden| hidden.reveal(text)));
    });
}

fn longest_run(text: &str) -> usize {
    runs(text, |byte| byte == b'`').map(|run| run.len()).max().unwrap_or(0)
}
