//! How a site comes to hold a token: the visitor is asked, and the answer is collected once.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::limits::whole_seconds;
use crate::{Clock, Origin, Sites, StoreError, SystemClock, Token, TokenHash, lock};

const LIFETIME: Duration = Duration::from_secs(5 * 60);
const COOLDOWN: Duration = Duration::from_secs(30);
const MAX_PENDING: usize = 20;
const MAX_APP_CHARS: usize = 80;
const MAX_REPLACED_NONCES: usize = 16;

/// The pairing state machine. It does not wait: a server long-polls by calling
/// [`claim`](Self::claim) again after each [`link`](Self::link) or [`decide`](Self::decide). Clones
/// share their questions.
///
/// # Security
///
/// A [`Question`]'s id is all that is needed to answer it. Show it to the visitor, never to the site.
#[derive(Debug, Clone)]
pub struct Pairing {
    entries: Arc<Mutex<HashMap<Origin, Entry>>>,
    sites: Sites,
    clock: Arc<dyn Clock>,
    open_to_any_site: bool,
}

/// A page's proof that it is the one that asked: 22 to 128 URL-safe characters, kept as a hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Nonce(TokenHash);

/// Text that is not a [`Nonce`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a nonce is 22 to 128 letters, digits, `-` and `_`")]
#[non_exhaustive]
pub struct InvalidNonce;

/// What the visitor is asked.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Question {
    /// The secret part of the approval page's address.
    pub id: Token,
    /// The site that asks.
    pub origin: Origin,
    /// What the site calls itself, cut to 80 characters; empty before its first claim. It is
    /// untrusted: show it as text.
    pub app: String,
}

/// The visitor's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// The site may collect a token.
    Allow,
    /// It may not, and cannot ask again for 30 seconds.
    Deny,
}

/// What came of a site's claim.
#[derive(Debug)]
#[non_exhaustive]
pub enum Claim {
    /// The claim opened this question, which only open pairing allows. Show it to the visitor, and
    /// tell the site that it is pending.
    Opened(Question),
    /// The visitor has not answered.
    Pending,
    /// The visitor said no, or this nonce was used, replaced or never linked.
    Denied,
    /// The visitor said yes. This is the only copy of the token.
    Allowed(Token),
}

/// Why a question could not be asked or answered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PairingError {
    /// The site was refused a moment ago, and may ask again after this long.
    #[error("this site was just refused; it may ask again in {} s", whole_seconds(*.0))]
    Quiet(Duration),
    /// Twenty questions are waiting.
    #[error("{MAX_PENDING} sites are already waiting for an answer; answer one, or wait 5 minutes")]
    Full,
    /// No waiting question has this id.
    #[error("this request has expired or was already answered")]
    NoSuchQuestion,
    /// The grant could not be saved or removed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug)]
struct Entry {
    question: Question,
    nonce: Nonce,
    /// Remembered so that an old tab, still polling, cannot take the question back.
    replaced: Vec<Nonce>,
    state: State,
    expires: Instant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Pending,
    Allowed,
    Collected,
    Denied,
}

impl Pairing {
    /// Pairs sites into `sites`. Only [`link`](Self::link) opens a question.
    pub fn new(sites: Sites) -> Self {
        let clock = Arc::new(SystemClock);
        Self { entries: Arc::default(), sites, clock, open_to_any_site: false }
    }

    /// Takes the time from `clock`.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Lets a site's first claim open a question. Any site can then tell that the server is running,
    /// and fill the queue of questions.
    #[must_use]
    pub fn danger_open_to_any_site(self) -> Self {
        Self { open_to_any_site: true, ..self }
    }

    /// The sites that are paired.
    pub fn sites(&self) -> &Sites {
        &self.sites
    }

    /// Opens a question at the visitor's own request. It replaces the site's earlier question, unless
    /// that is still waiting with the same nonce.
    pub fn link(&self, origin: &Origin, nonce: Nonce) -> Result<Question, PairingError> {
        let mut entries = self.live_entries();
        match entries.get(origin) {
            Some(entry) if entry.state == State::Pending && entry.nonce == nonce => {
                Ok(entry.question.clone())
            }
            _ => self.ask(&mut entries, origin, nonce, ""),
        }
    }

    /// Tells a site how its request stands. `origin` must come from the request's `Origin` header.
    pub fn claim(&self, origin: &Origin, nonce: Nonce, app: &str) -> Result<Claim, PairingError> {
        let mut entries = self.live_entries();
        match entries.get_mut(origin) {
            Some(entry) if entry.nonce == nonce => self.collect(entry, app),
            Some(entry) if entry.state == State::Denied || entry.replaced.contains(&nonce) => {
                Ok(Claim::Denied)
            }
            _ if self.open_to_any_site => {
                self.ask(&mut entries, origin, nonce, app).map(Claim::Opened)
            }
            // A known site may start to poll before the visitor follows its new link.
            Some(_) => Ok(Claim::Pending),
            None if self.sites.contains(origin) => Ok(Claim::Pending),
            None => Ok(Claim::Denied),
        }
    }

    /// Whether the site's present question, waiting or answered, has this nonce. It tells the
    /// visitor's No from the other causes of [`Claim::Denied`].
    ///
    /// # Errors
    ///
    /// `Quiet` for another nonce just after a No; `NoSuchQuestion` for one that was collected,
    /// replaced or never linked.
    pub fn check(&self, origin: &Origin, nonce: Nonce) -> Result<(), PairingError> {
        match self.live_entries().get(origin) {
            Some(entry) if entry.nonce == nonce && entry.state != State::Collected => Ok(()),
            Some(entry) if entry.state == State::Denied => {
                Err(PairingError::Quiet(entry.expires - self.clock.now()))
            }
            _ => Err(PairingError::NoSuchQuestion),
        }
    }

    /// The waiting question with this id.
    pub fn question(&self, id: &str) -> Option<Question> {
        find_pending(&mut self.live_entries(), id).map(|entry| entry.question.clone())
    }

    /// Records the visitor's answer to a waiting question, and returns that question.
    pub fn decide(&self, id: &str, decision: Decision) -> Result<Question, PairingError> {
        let mut entries = self.live_entries();
        let entry = find_pending(&mut entries, id).ok_or(PairingError::NoSuchQuestion)?;
        let after_cooldown = self.clock.now() + COOLDOWN;
        (entry.state, entry.expires) = match decision {
            // A yes in the last moment must still leave the site time to collect it.
            Decision::Allow => (State::Allowed, entry.expires.max(after_cooldown)),
            Decision::Deny => (State::Denied, after_cooldown),
        };
        Ok(entry.question.clone())
    }

    /// Ends a site's grant and its question, and says whether it had either.
    pub fn revoke(&self, origin: &Origin) -> Result<bool, PairingError> {
        let mut entries = self.live_entries();
        let granted = self.sites.revoke(origin)?;
        Ok(entries.remove(origin).is_some() || granted)
    }

    /// Whether the site has a grant or a question, and so may learn that the server exists.
    pub(crate) fn knows(&self, origin: &Origin) -> bool {
        self.sites.contains(origin) || self.live_entries().contains_key(origin)
    }

    pub(crate) fn is_open_to_any_site(&self) -> bool {
        self.open_to_any_site
    }

    fn live_entries(&self) -> MutexGuard<'_, HashMap<Origin, Entry>> {
        let mut entries = lock(&self.entries);
        let now = self.clock.now();
        entries.retain(|_, entry| now < entry.expires);
        entries
    }

    /// Each nonce gets a new id, so that a click never answers for a page that asked later.
    fn ask(
        &self,
        entries: &mut HashMap<Origin, Entry>,
        origin: &Origin,
        nonce: Nonce,
        app: &str,
    ) -> Result<Question, PairingError> {
        let now = self.clock.now();
        let mut replaced = Vec::new();
        if let Some(earlier) = entries.get(origin) {
            if earlier.state == State::Denied {
                return Err(PairingError::Quiet(earlier.expires - now));
            }
            replaced.push(earlier.nonce);
            replaced.extend(earlier.replaced.iter().take(MAX_REPLACED_NONCES - 1));
        }
        let others = entries
            .iter()
            .filter(|(other, entry)| *other != origin && entry.state == State::Pending);
        if others.count() >= MAX_PENDING {
            return Err(PairingError::Full);
        }
        let question =
            Question { id: Token::generate(), origin: origin.clone(), app: truncate(app) };
        let (state, expires) = (State::Pending, now + LIFETIME);
        let entry = Entry { question: question.clone(), nonce, replaced, state, expires };
        entries.insert(origin.clone(), entry);
        Ok(question)
    }

    fn collect(&self, entry: &mut Entry, app: &str) -> Result<Claim, PairingError> {
        match entry.state {
            State::Pending => {
                // The first name stays, so that it cannot change while the visitor reads it.
                if entry.question.app.is_empty() {
                    entry.question.app = truncate(app);
                }
                Ok(Claim::Pending)
            }
            State::Allowed => {
                let token = self.sites.grant(&entry.question.origin)?;
                entry.state = State::Collected;
                Ok(Claim::Allowed(token))
            }
            State::Collected | State::Denied => Ok(Claim::Denied),
        }
    }
}

fn find_pending<'a>(entries: &'a mut HashMap<Origin, Entry>, id: &str) -> Option<&'a mut Entry> {
    let id = TokenHash::of(id);
    entries
        .values_mut()
        .find(|entry| entry.state == State::Pending && entry.question.id.hash() == id)
}

fn truncate(app: &str) -> String {
    app.chars().take(MAX_APP_CHARS).collect()
}

impl FromStr for Nonce {
    type Err = InvalidNonce;

    fn from_str(text: &str) -> Result<Self, InvalidNonce> {
        let url_safe = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
        let valid = (22..=128).contains(&text.len()) && text.bytes().all(url_safe);
        valid.then(|| Self(TokenHash::of(text))).ok_or(InvalidNonce)
    }
}

impl TryFrom<String> for Nonce {
    type Error = InvalidNonce;

    fn try_from(text: String) -> Result<Self, InvalidNonce> {
        text.parse()
    }
}
