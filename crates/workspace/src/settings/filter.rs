//! Decides, for one setting of a tool, whether and how the sandbox gets it.

use std::collections::BTreeSet;

use fumehood_redact::Secret;

use super::keys::Keys;

/// How the names of credentials end, in any tool.
const CREDENTIALS: &str = "*token *password *passwd *pass *passphrase *secret *secret-key *api-key \
    *access-key *private-key *auth *auth-ident *extra-header key *:key *:keyfile *:certfile \
    *.http-headers.property.value";
const MAX_NAME_BYTES: usize = 80;

/// Lists of keys, with white space between them. `*` stands for any text. Letter case, `-` and `_`
/// do not count, so that one list serves a tool's files and its variables.
pub(super) struct KeyLists {
    /// Carried, unless the value holds a credential. One that starts with `!` is an exception.
    pub carried: &'static str,
    /// Carried only where the value is plainly no secret, since users make these names up.
    pub free: &'static str,
    /// Left out with no word, since they change no result inside: proxies, caches' places, accounts,
    /// and CAs, which the policy names and whose lack fails by itself.
    pub ignored: &'static str,
}

/// Judges the settings of one file, and remembers what it left out.
pub(super) struct Filter<'a> {
    keys: &'a Keys,
    lists: &'a KeyLists,
    /// The characters that do not count in a name.
    silent: &'static [char],
    /// The settings that may change a result, and that the sandbox lacks.
    pub left_out: BTreeSet<String>,
    pub has_changed: bool,
    pub has_carried: bool,
}

impl<'a> Filter<'a> {
    pub fn new(keys: &'a Keys, lists: &'a KeyLists) -> Self {
        let (left_out, silent) = (BTreeSet::new(), &['-', '_'][..]);
        Self { keys, lists, silent, left_out, has_changed: false, has_carried: false }
    }

    /// In a variable's name, `_` also stands for the dot between a table and its key.
    pub fn for_variables(keys: &'a Keys, lists: &'a KeyLists) -> Self {
        Self { silent: &['-', '_', '.'], ..Self::new(keys, lists) }
    }

    /// The value that the sandbox gets. `key` has dots between its tables' names.
    pub fn value(&mut self, key: &str, value: &str) -> Option<String> {
        let carried = self.judge(key, value).unwrap_or_else(|LeftOut| {
            self.leave_out(key);
            None
        });
        self.has_changed |= carried.as_deref() != Some(value);
        self.has_carried |= carried.is_some();
        carried
    }

    /// A script has no keys, and is never edited.
    pub fn script(&mut self, text: &str) -> Option<String> {
        self.has_carried = true;
        self.keys.plain(text).filter(|shown| shown == text)
    }

    /// Whether a key is on the list of those that are carried.
    pub fn knows(&self, key: &str) -> bool {
        self.lists(self.lists.carried, key)
    }

    pub fn leave_out(&mut self, key: &str) {
        // A name can hold a URL, and one in a project can be anything.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "@._-:".contains(c);
        let end = key.find(|c| !is_plain(c)).unwrap_or(key.len()).min(MAX_NAME_BYTES);
        let name = if self.keys.flags(&key[..end]) { "" } else { &key[..end] };
        self.left_out.insert(if name == key { name.to_owned() } else { format!("{name}…") });
        self.has_changed = true;
    }

    /// Whether a list has this key.
    pub fn lists(&self, list: &str, key: &str) -> bool {
        let plain = |text: &str| text.replace(self.silent, "").to_ascii_lowercase();
        let (list, key) = (plain(list), plain(key));
        let matching = list.split_whitespace().find(|it| matches(it.trim_start_matches('!'), &key));
        matching.is_some_and(|pattern| !pattern.starts_with('!'))
    }

    fn judge(&self, key: &str, value: &str) -> Result<Option<String>, LeftOut> {
        if self.lists(self.lists.ignored, key) {
            return Ok(None);
        }
        if key.contains("//") && self.keys.plain(key).as_deref() != Some(key) {
            return Err(LeftOut);
        }
        let is_switch = matches!(value, "" | "true" | "false");
        if self.lists(CREDENTIALS, key) && !is_switch && !key.starts_with("alias.") {
            return Ok(self.keys.credential(value));
        }
        let is_safe = if self.lists(self.lists.free, key) {
            let name = key.trim_end_matches(".value").rsplit('.').next().unwrap_or(key);
            value.contains("://") || Secret::in_variable(name, value).is_ok_and(|it| it.is_empty())
        } else {
            self.knows(key)
        };
        is_safe.then(|| self.keys.plain(value)).flatten().map(Some).ok_or(LeftOut)
    }
}

struct LeftOut;

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == text };
    let Some(mut rest) = text.strip_prefix(start) else { return false };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(end)
}
