use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use crate::rules::Rules;
use crate::scan::{Scan, Text};
use crate::{Finding, Pattern, Secret, Stream};

/// Masks known values, built-in token kinds, credentials by their context, and the caller's
/// patterns.
///
/// A clone is a handle to the same rules: it costs a reference count, and sees what
/// [`add_secret`](Self::add_secret) adds. The `with_` methods make a separate redactor.
///
/// ```
/// use fumehood_redact::{Redactor, Secret};
///
/// let redactor = Redactor::new().with_secret(Secret::new("DB", "correct-horse")?);
/// assert_eq!(redactor.redact("pw is correct-horse."), "pw is [REDACTED:DB].");
/// # Ok::<(), fumehood_redact::Error>(())
/// ```
#[derive(Clone)]
pub struct Redactor(Arc<RwLock<Arc<Rules>>>);

impl Redactor {
    /// A redactor of the built-in [`token_kinds`](crate::token_kinds), and of values that their
    /// name, header, flag or position marks as credentials.
    pub fn new() -> Self {
        Self::empty().with_token_kinds()
    }

    /// A redactor that masks nothing until it is given something.
    pub fn empty() -> Self {
        Self::of(Rules::default())
    }

    /// A separate redactor that also masks `secret`.
    #[must_use]
    pub fn with_secret(&self, secret: Secret) -> Self {
        self.with_secrets([secret])
    }

    /// A separate redactor that also masks each of `secrets`.
    #[must_use]
    pub fn with_secrets(&self, secrets: impl IntoIterator<Item = Secret>) -> Self {
        Self::of(self.rules().changed(|rules| rules.secrets.extend(secrets)))
    }

    /// A separate redactor that also masks what `pattern` matches.
    #[must_use]
    pub fn with_pattern(&self, pattern: Pattern) -> Self {
        Self::of(self.rules().changed(|rules| rules.patterns.push(pattern)))
    }

    /// A separate redactor that also masks all that [`Redactor::new`] does.
    #[must_use]
    pub fn with_token_kinds(&self) -> Self {
        Self::of(self.rules().changed(|rules| rules.tokens = true))
    }

    /// Adds `secret` to this redactor, its clones and their running streams and adapters, which
    /// mask it in all that they have not yet written.
    pub fn add_secret(&self, secret: Secret) {
        let mut rules = self.0.write().unwrap_or_else(PoisonError::into_inner);
        *rules = Arc::new(rules.changed(|rules| rules.secrets.push(secret)));
    }

    /// Its secrets, in the order in which it got them.
    pub fn secrets(&self) -> Vec<Secret> {
        self.rules().secrets.clone()
    }

    /// Whether it has nothing to look for.
    pub fn is_empty(&self) -> bool {
        self.rules().is_empty()
    }

    /// Masks a whole text, and borrows it if nothing matches.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.redact_from(text, 0).map_or(Cow::Borrowed(text), Cow::Owned)
    }

    /// Masks whole bytes, and borrows them if nothing matches. They need not be UTF-8.
    pub fn redact_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.mask(bytes, 0, None).map_or(Cow::Borrowed(bytes), Cow::Owned)
    }

    /// What [`redact_bytes`](Self::redact_bytes) would mask, in order.
    pub fn find(&self, text: impl AsRef<[u8]>) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.mask(text.as_ref(), 0, Some(&mut findings));
        findings
    }

    /// Whether `text` holds anything that would be masked.
    pub fn is_match(&self, text: impl AsRef<[u8]>) -> bool {
        self.mask(text.as_ref(), 0, None).is_some()
    }

    /// Starts a stream, for input that arrives in pieces.
    pub fn stream(&self) -> Stream {
        Stream::new(self.clone())
    }

    /// Masks `text[from..]`, with what comes before as its context. `None` if nothing matches.
    pub(crate) fn redact_from(&self, text: &str, from: usize) -> Option<String> {
        // Only a value that is not UTF-8 itself can match part of a character.
        let masked = String::from_utf8(self.mask(text.as_bytes(), from, None)?);
        Some(masked.unwrap_or_else(|split| String::from_utf8_lossy(split.as_bytes()).into_owned()))
    }

    pub(crate) fn rules(&self) -> Arc<Rules> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn mask(
        &self,
        bytes: &[u8],
        from: usize,
        mut findings: Option<&mut Vec<Finding>>,
    ) -> Option<Vec<u8>> {
        let (rules, text) = (self.rules(), Text { bytes, complete: true });
        let mut scan = Scan::starting_at(from);
        let end = scan.search(&rules, text);
        if !scan.has_hits() {
            return None;
        }
        let mut out = Vec::with_capacity(bytes.len());
        scan.write(&rules, text, end, &mut out, findings.as_deref_mut());
        let last = scan.close(end)?;
        if let Some(findings) = findings {
            findings.push(last);
        }
        Some(out)
    }

    fn of(rules: Rules) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(rules))))
    }
}

impl Default for Redactor {
    /// The same as [`Redactor::new`].
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules = self.rules();
        f.debug_struct("Redactor")
            .field("secrets", &rules.secrets)
            .field("patterns", &rules.patterns)
            .field("token_kinds", &rules.tokens)
            .finish()
    }
}
