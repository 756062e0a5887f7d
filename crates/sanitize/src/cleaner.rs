//! Redacting and sanitizing each kind of piece from which a bot builds its post.

use fumehood_redact::{Redactor, contains_marker};

use crate::Sanitizer;
use crate::publish::{self, publishable};

/// A redactor and a sanitizer, used together. The default knows no secret but recognises tokens,
/// and keeps no link.
///
/// ```
/// use fumehood_redact::{Redactor, Secret};
/// use fumehood_sanitize::{Sanitizer, publish::Cleaner};
///
/// let secrets = Redactor::empty().with_secret(Secret::new("DB", "correct-horse-battery")?);
/// let cleaner = Cleaner::new(&secrets, Sanitizer::new());
/// assert_eq!(cleaner.line("Ask\n@ada", 80).unwrap(), "Ask `@ada`");
/// assert_eq!(cleaner.path("correct-horse-battery.txt"), "`[REDACTED:DB].txt`");
/// assert_eq!(cleaner.suggestion("key = 'correct-horse-battery'"), None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Security
///
/// Pieces that are safe apart can join into markup. Pass the whole through [`Self::markdown`] too.
#[derive(Clone, Debug)]
pub struct Cleaner {
    redactor: Redactor,
    sanitizer: Sanitizer,
}

impl Default for Cleaner {
    fn default() -> Self {
        Self::new(&Redactor::empty(), Sanitizer::new())
    }
}

impl Cleaner {
    /// Masks what `secrets` does, and recognisable tokens too.
    pub fn new(secrets: &Redactor, sanitizer: Sanitizer) -> Self {
        Self { redactor: secrets.with_token_kinds(), sanitizer: sanitizer.break_commands_in_code() }
    }

    /// Markdown that is safe to post, cut to `max_chars`.
    pub fn markdown(&self, text: &str, max_chars: usize) -> Result<String, publish::Error> {
        let capped = self.sanitizer.clone().max_chars(max_chars);
        Ok(publishable(&self.redactor, &capped, text)?.into_string())
    }

    /// Markdown that can follow other words on a line, unless it cannot be made safe as one.
    pub fn line(&self, text: &str, max_chars: usize) -> Option<String> {
        // After a word, nothing can start a block.
        const WORD: &str = "A ";
        let line = format!("{WORD}{}", self.plain(text, usize::MAX));
        let clean = self.markdown(&line, max_chars.saturating_add(WORD.len())).ok()?;
        Some(clean.strip_prefix(WORD).filter(|line| !line.contains('\n'))?.to_owned())
    }

    /// One redacted line for a log or a stored error. It is not for use as Markdown.
    pub fn plain(&self, text: &str, max_chars: usize) -> String {
        let line = crate::title(&self.redactor.redact(text));
        let capped = Sanitizer::new().max_chars(max_chars);
        capped.title(&self.redactor.redact(line.as_str())).into_string()
    }

    /// Whether `text` is one line with no secret or hidden character, and so can be stored as it is.
    pub fn is_clean_line(&self, text: &str) -> bool {
        !text.contains(char::is_control)
            && crate::terminal(text).as_str() == text
            && !self.redactor.is_match(text)
    }

    /// A path as inline code, without its start if it is long.
    pub fn path(&self, path: &str) -> String {
        const MAX_CHARS: usize = 200;
        let path = self.redactor.redact(path);
        let shown = match path.char_indices().nth_back(MAX_CHARS) {
            Some((start, _)) => format!("…{}", &path[start..]),
            None => path.into_owned(),
        };
        crate::code_span(&shown).into_string()
    }

    /// `code` in a suggestion's fence. One click commits it, so it is offered whole or not at all.
    pub fn suggestion(&self, code: &str) -> Option<String> {
        let fenced = crate::suggestion(code).ok().filter(|it| it.findings().is_empty())?;
        // A mask means that a secret was taken out earlier.
        let had_secret = self.redactor.is_match(code) || contains_marker(code);
        (!had_secret).then(|| fenced.into_string())
    }
}
