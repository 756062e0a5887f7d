//! The key broker: placeholders become keys on the way out, and keys placeholders on the way back.

mod ca;
mod echo;
mod key;
mod placeholder;
pub(super) mod websocket;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
pub(super) use ca::Ca;
pub(super) use echo::{Echo, EchoStream};
use fumehood_redact::Secret;
use http::header::Entry;
use http::{HeaderMap, HeaderName, HeaderValue};
pub use key::Key;
use secrecy::{ExposeSecret, SecretString};

use super::{Event, ProxyError};
use crate::transport::Scheme;
use crate::{HostPattern, Rules, Target};

pub(super) struct Broker {
    keys: Vec<Brokered>,
    echo: Arc<Echo>,
}

struct Brokered {
    name: String,
    value: SecretString,
    placeholder: String,
    echo: Secret,
    hosts: Vec<HostPattern>,
    headers: Vec<HeaderName>,
}

/// The redactor matches a longer value by its fragments, which the sandbox could use to guess it.
const MAX_VALUE_BYTES: usize = 8 * 1024;

impl Broker {
    pub(super) fn new(stated: Vec<Key>, rules: &Rules) -> Result<Self, ProxyError> {
        let mut keys: Vec<Brokered> = Vec::new();
        for key in stated {
            keys.push(Brokered::new(key, rules, &keys)?);
        }
        let echo = Echo::new(&keys);
        Ok(Self { keys, echo: Arc::new(echo) })
    }

    pub(super) fn serves(&self, target: &Target) -> bool {
        self.keys.iter().any(|key| key.is_for(target))
    }

    pub(super) fn echo(&self) -> &Arc<Echo> {
        &self.echo
    }

    pub(super) fn placeholders(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys.iter().map(|key| (&*key.name, &*key.placeholder))
    }

    /// Swaps each of `target`'s keys into that key's own headers.
    pub(super) fn add_keys(
        &self,
        headers: &mut HeaderMap,
        target: &Target,
        scheme: Scheme,
        emit: impl Fn(Event),
    ) {
        let is_private = scheme == Scheme::Https || target.host().is_loopback();
        for key in self.keys.iter().filter(|key| key.is_for(target)) {
            let mut is_asked_for = false;
            for name in &key.headers {
                let Entry::Occupied(mut values) = headers.entry(name) else { continue };
                for value in values.iter_mut() {
                    let Some(swapped) = key.swapped_into(value) else { continue };
                    is_asked_for = true;
                    if is_private {
                        *value = swapped;
                    }
                }
            }
            if is_asked_for {
                let (key, target) = (key.name.clone(), target.clone());
                emit(if is_private {
                    Event::KeyUsed { key, target }
                } else {
                    Event::KeyWithheld { key, target }
                });
            }
        }
    }
}

impl Brokered {
    fn new(key: Key, rules: &Rules, earlier: &[Self]) -> Result<Self, ProxyError> {
        let Key { name, value, hosts, headers } = key;
        // `NAME=value`, typed where a name belongs, must not put the value in a message.
        let shown = name.split('=').next().unwrap_or_default();
        let refuse = |cause: &str| ProxyError::Key { key: shown.into(), cause: cause.into() };
        let value = value.expose_secret().trim();
        let secret = Secret::new(&name, value).map_err(|error| refuse(&error.to_string()))?;
        let faults = [
            (earlier.iter().any(|key| key.name == name), "it is given twice"),
            (value.len() > MAX_VALUE_BYTES, "its value is larger than 8 KiB"),
            (
                value.contains(char::is_control),
                "its value holds a line break or control character, which no header can carry",
            ),
            (hosts.is_empty(), "it names no host"),
            (hosts.iter().any(HostPattern::is_any_host), "`*` would send it to every host"),
            (headers.is_empty(), "it names no header"),
        ];
        if let Some((_, cause)) = faults.iter().find(|(applies, _)| *applies) {
            return Err(refuse(cause));
        }
        if let Some(hosts) = hosts.iter().find(|hosts| !rules.allows_some_of(hosts)) {
            let remedy = rules.remedy_for(hosts);
            return Err(ProxyError::KeyHostNotAllowed { key: name, hosts: hosts.clone(), remedy });
        }
        let parse = |header: &String| {
            HeaderName::try_from(header.trim())
                .map_err(|_| refuse(&format!("{header:?} is not a header's name")))
        };
        let headers = headers.iter().map(parse).collect::<Result<_, _>>()?;
        // Names for one value share a placeholder, so that an echo matches whichever was sent.
        let placeholder = match earlier.iter().find(|key| key.value.expose_secret() == value) {
            Some(twin) => twin.placeholder.clone(),
            None => placeholder::shaped_like(value).map_err(ProxyError::Crypto)?,
        };
        let echo = secret.whole_only().replace_with(&placeholder);
        Ok(Self { name, value: value.into(), placeholder, echo, hosts, headers })
    }

    fn is_for(&self, target: &Target) -> bool {
        self.hosts.iter().any(|hosts| hosts.matches(target))
    }

    /// `header` with the key in place of the placeholder, if it holds one, in clear or as Basic.
    fn swapped_into(&self, header: &HeaderValue) -> Option<HeaderValue> {
        let swap = |text: &str| {
            text.contains(&self.placeholder)
                .then(|| text.replacen(&self.placeholder, self.value.expose_secret(), 1))
        };
        let text = str::from_utf8(header.as_bytes()).ok()?;
        let swapped = swap(text).or_else(|| {
            let (scheme, encoded) =
                text.split_once(' ').filter(|(word, _)| word.eq_ignore_ascii_case("basic"))?;
            let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
            Some(format!("{scheme} {}", BASE64_STANDARD.encode(swap(&pair)?)))
        })?;
        let mut value = HeaderValue::try_from(swapped).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}
