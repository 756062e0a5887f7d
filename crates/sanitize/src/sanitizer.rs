//! The settings, and one entry point for each mode.

use crate::notify::Notify;
use crate::{Sanitized, mode, text};

/// Makes one line of plain text: [`Sanitizer::title`] with no set-up.
pub fn title(text: &str) -> Sanitized<mode::Title> {
    Sanitizer::new().title(text)
}

/// Makes text safe to print: [`Sanitizer::terminal`] with no set-up.
pub fn terminal(text: &str) -> Sanitized<mode::Terminal> {
    Sanitizer::new().terminal(text)
}

/// Removes hidden characters from prose: [`Sanitizer::plain`] with no set-up.
pub fn plain(text: &str) -> Sanitized<mode::Plain> {
    Sanitizer::new().plain(text)
}

/// What may stay live, and how long the result may be. A new one allows nothing and cuts nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sanitizer {
    pub(crate) notify: Notify,
    pub(crate) max_chars: usize,
    #[cfg(feature = "markdown")]
    pub(crate) links: crate::markdown::Links,
    #[cfg(feature = "markdown")]
    pub(crate) breaks_commands_in_code: bool,
}

impl Default for Sanitizer {
    fn default() -> Self {
        Self {
            notify: Notify::default(),
            max_chars: usize::MAX,
            #[cfg(feature = "markdown")]
            links: crate::markdown::Links::default(),
            #[cfg(feature = "markdown")]
            breaks_commands_in_code: false,
        }
    }
}

impl Sanitizer {
    /// Settings that allow nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Caps the result at `max` characters (Unicode scalar values), counting the `…` that marks a cut.
    ///
    /// ```
    /// # use fumehood_sanitize::Sanitizer;
    /// assert_eq!(Sanitizer::new().max_chars(6).title("A long title").as_str(), "A lon…");
    /// ```
    pub fn max_chars(mut self, max: usize) -> Self {
        self.max_chars = max;
        self
    }

    /// Leaves `#1`, `GH-1` and `owner/repo#1` live, and issue URLs on allowed hosts.
    ///
    /// # Security
    ///
    /// A reference adds an entry to the issue that it names, and `fixes #1` can close it.
    pub fn allow_references(mut self) -> Self {
        self.notify.references = true;
        self
    }

    /// Leaves `@name` and `@org/team` live.
    ///
    /// # Security
    ///
    /// The text's author can then notify anyone, and command any bot that answers to its name.
    pub fn danger_allow_mentions(mut self) -> Self {
        self.notify.mentions = true;
        self
    }

    /// Makes one line with no hidden characters, and puts mentions and references in backticks.
    ///
    /// ```
    /// # use fumehood_sanitize::title;
    /// assert_eq!(title("Vec<T> & co,\nfor @ada\n").as_str(), "Vec<T> & co, for `@ada`");
    /// ```
    ///
    /// # Security
    ///
    /// Nothing is escaped, so the result is not for use inside Markdown or HTML.
    pub fn title(&self, text: &str) -> Sanitized<mode::Title> {
        text::fit(text, self.max_chars, |draft| crate::title::repair(draft, self.notify)).finish()
    }

    /// Drops colour codes, and spells out every other escape sequence and hidden character.
    /// Tabs, line feeds and CRLF stay.
    ///
    /// ```
    /// # use fumehood_sanitize::terminal;
    /// assert_eq!(terminal("\x1b[31mfailed\x1b[0m\rpassed").as_str(), "failed⟨U+000D⟩passed");
    /// ```
    pub fn terminal(&self, text: &str) -> Sanitized<mode::Terminal> {
        text::fit(text, self.max_chars, text::reveal_hidden).finish()
    }

    /// Removes escape sequences and hidden characters, and changes nothing else. Right-to-left prose keeps its
    /// direction marks and balanced isolates.
    ///
    /// ```
    /// # use fumehood_sanitize::plain;
    /// assert_eq!(plain("pay\u{200B}pal\u{202E} <b>\n").as_str(), "paypal <b>\n");
    /// ```
    pub fn plain(&self, text: &str) -> Sanitized<mode::Plain> {
        text::fit(text, self.max_chars, text::remove_hidden).finish()
    }
}
