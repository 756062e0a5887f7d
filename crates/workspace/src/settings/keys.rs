//! Tells the credentials in a setting from the rest of it.

use std::collections::BTreeSet;
use std::fmt;

use fumehood_redact::{Redactor, Secret};

/// Nothing shorter is recognised as a secret, so most settings need no search.
const SHORTEST_SECRET: usize = Secret::MIN_LEN;

/// How the name ends in `NAME=VALUE`, without `-` and `_`.
const CREDENTIAL_NAMES: &[&str] = &[
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
];

/// The secrets of one sandbox, as its settings may name them.
#[derive(Clone)]
pub struct Keys {
    swap: Redactor,
    placeholders: Vec<String>,
    variables: BTreeSet<String>,
}

impl Keys {
    /// `swap` turns each brokered secret into one of the `placeholders`, and any other into a marker.
    /// `variables` are those that the user gives the sandbox.
    pub fn new(swap: Redactor, placeholders: Vec<String>, variables: BTreeSet<String>) -> Self {
        Self { swap, placeholders, variables }
    }

    /// What to show for a credential: its placeholder, or the variable that it only refers to.
    pub(super) fn credential(&self, value: &str) -> Option<String> {
        let swapped = self.swap.redact(value);
        let bare = ["Bearer ", "token "].iter().find_map(|scheme| swapped.strip_prefix(scheme));
        self.stands_in(bare.unwrap_or(&swapped)).then(|| swapped.to_string())
    }

    /// What to show for any other value: all but the users and passwords in its URLs, or nothing.
    pub(super) fn plain(&self, value: &str) -> Option<String> {
        if value.len() < SHORTEST_SECRET {
            return Some(value.to_owned());
        }
        let swapped = self.swap.redact(value);
        let (mut shown, mut searched, mut rest) = (String::new(), String::new(), &*swapped);
        while let Some(at) = rest.find("://") {
            let (before, after) = rest.split_at(at + 3);
            let ends_authority = |c: char| c == '/' || c.is_whitespace();
            let authority = &after[..after.find(ends_authority).unwrap_or(after.len())];
            let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            if could_be_cut_password(host, &after[authority.len()..]) {
                return None;
            }
            shown.push_str(before);
            if self.is_harmless_user(user, before) {
                shown.extend([user, "@"]);
            }
            shown.push_str(host);
            searched.extend([before, host]);
            rest = &after[authority.len()..];
        }
        shown.push_str(rest);
        searched.push_str(rest);
        let has_marker = swapped != value && searched.contains("[REDACTED");
        let has_secret = has_marker
            || self.flags(&searched)
            || has_secret_path(&searched)
            || self.has_named_credential(&searched);
        (!has_secret).then_some(shown)
    }

    /// Whether a part of a value is named as a credential, as in `?password=x` or `-Dhttp.proxyPassword=x`.
    /// In output, the redactor must leave such a value if it could be a word. In a setting it is no prose.
    pub fn has_named_credential(&self, value: &str) -> bool {
        let is_written_out = |rest: &str| {
            let rest = rest.trim_start_matches(['"', '\'']);
            let ends = |c: char| c.is_whitespace() || "&;\"'".contains(c);
            let given = rest.split(ends).next().unwrap_or_default();
            !(matches!(given, "" | "true" | "false")
                || given.starts_with(['$', '='])
                || self.stands_in(given))
        };
        let is_assigned = value.match_indices('=').any(|(at, _)| {
            let ends_with = |listed: &&str| {
                let letters = value[..at].bytes().rev().filter(|byte| !b"-_".contains(byte));
                letters
                    .take(listed.len())
                    .map(|it| it.to_ascii_lowercase())
                    .eq(listed.bytes().rev())
            };
            CREDENTIAL_NAMES.iter().any(ends_with) && is_written_out(&value[at + 1..])
        });
        // As in `jdbc:oracle:thin:USER/PASSWORD@HOST`.
        let mut logins = value.split("jdbc:oracle:").skip(1).filter_map(|it| it.split_once('@'));
        is_assigned
            || logins.any(|(login, _)| login.split_once('/').is_some_and(|it| is_written_out(it.1)))
    }

    /// Whether a text holds anything that the redactor would mask.
    pub(super) fn flags(&self, text: impl AsRef<[u8]>) -> bool {
        self.swap.is_match(&text) || Redactor::new().is_match(&text)
    }

    fn stands_in(&self, text: &str) -> bool {
        let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        // As Maven, Yarn and npm write it.
        let name = name.map(|it| it.trim_start_matches("env.").trim_end_matches([':', '-', '?']));
        name.is_some_and(|name| self.variables.contains(name))
            || self.placeholders.iter().any(|placeholder| placeholder == text)
    }

    /// A token can stand in a user's place, except with ssh.
    fn is_harmless_user(&self, user: &str, before: &str) -> bool {
        match user.split_once(':') {
            Some((name, "")) => self.stands_in(name),
            Some((name, password)) => self.stands_in(password) && !self.flags(name),
            None if user.is_empty() => false,
            None => self.stands_in(user) || before.ends_with("ssh://") || user == "git",
        }
    }
}

impl Default for Keys {
    fn default() -> Self {
        Self::new(Redactor::empty(), Vec::new(), BTreeSet::new())
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Keys").finish_non_exhaustive()
    }
}

/// In `https://me:pass/word@host`, a slash that nobody escaped makes a password look like a port.
fn could_be_cut_password(host: &str, path: &str) -> bool {
    let port = host.rsplit_once(':').map_or("", |(_, port)| port);
    let path = path.split_whitespace().next().unwrap_or_default();
    !port.bytes().all(|byte| byte.is_ascii_digit()) && !port.ends_with(']') && path.contains('@')
}

/// Conda's channels and several registries take a token as a part of the path.
fn has_secret_path(text: &str) -> bool {
    let mut urls = text.split_whitespace().filter(|word| word.contains("://"));
    urls.any(|url| {
        let mut parts = url.split_once("://").map_or(url, |(_, rest)| rest).split('/');
        let (host, first) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        // Azure's paths name projects and feeds by GUID, and hold no token.
        let is_azure = host == "pkgs.dev.azure.com" || host.ends_with(".pkgs.visualstudio.com");
        let looks_random = || !Secret::in_variable("URL", url).is_ok_and(|it| it.is_empty());
        url.contains("/t/") || starts_with_token(host, first) || (!is_azure && looks_random())
    })
}

/// These registries' tokens are too short to be told from names by their randomness alone.
fn starts_with_token(host: &str, first: &str) -> bool {
    if first.starts_with('$') {
        false
    } else if host == "dl.cloudsmith.io" {
        !["", "public", "basic"].contains(&first)
    } else {
        host.ends_with(".fury.io") && first.len() >= 16 && first.contains(char::is_uppercase)
    }
}
