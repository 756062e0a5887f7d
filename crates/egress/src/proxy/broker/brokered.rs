//! A key that has passed its checks.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use fumehood_redact::Secret;
use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use super::aws::AwsSigner;
use super::refresh::Refresher;
use super::{Credential, Key, placeholder};
use crate::proxy::ProxyError;
use crate::{HostPattern, Rules, Target};

pub(super) struct Brokered {
    pub(super) name: String,
    pub(super) placeholder: String,
    pub(super) usage: Usage,
    pub(super) refresher: Option<Refresher>,
    hosts: Vec<HostPattern>,
    current: RwLock<Arc<Value>>,
    requests_left: AtomicU64,
}

pub(super) enum Usage {
    Headers(Vec<HeaderName>),
    Aws(AwsSigner),
}

/// A credential that a header can carry and the redactor can find.
pub(super) struct Value {
    pub(super) credential: Credential,
    /// Each of its secret parts, as text and for the redactor.
    pub(super) secrets: Vec<(SecretString, Secret)>,
}

/// The redactor matches a longer value by its fragments, which the sandbox could use to guess it.
const MAX_VALUE_BYTES: usize = 8 * 1024;

impl Brokered {
    pub(super) fn new(key: Key, rules: &Rules, earlier: &[Arc<Self>]) -> Result<Self, ProxyError> {
        let Key { name, credential, hosts, headers, aws_services, source } = key;
        // `NAME=value`, typed where a name belongs, must not put the value in a message.
        let shown = name.split('=').next().unwrap_or_default();
        let refuse = |cause: String| ProxyError::Key { key: shown.into(), cause };
        let usage = if aws_services.is_empty() {
            Usage::Headers(parse_headers(&headers).map_err(refuse)?)
        } else {
            Usage::Aws(AwsSigner::new(aws_services).map_err(refuse)?)
        };
        let value = Value::new(&name, credential, &usage).map_err(refuse)?;
        let faults = [
            (earlier.iter().any(|key| key.name == name), "it is given twice"),
            (
                usage.is_aws() && earlier.iter().any(|key| key.usage.is_aws()),
                "a sandbox can have only one AWS key",
            ),
            (hosts.is_empty(), "it names no host"),
            (hosts.iter().any(HostPattern::is_any_host), "`*` would send it to every host"),
        ];
        if let Some((_, cause)) = faults.iter().find(|(applies, _)| *applies) {
            return Err(refuse(cause.to_string()));
        }
        if let Some(hosts) = hosts.iter().find(|hosts| !rules.allows_some_of(hosts)) {
            let remedy = rules.remedy_for(hosts);
            return Err(ProxyError::KeyHostNotAllowed { key: name, hosts: hosts.clone(), remedy });
        }
        // Names for one value share a placeholder, so that an echo matches whichever was sent.
        let placeholder = match earlier.iter().find(|key| key.current().text() == value.text()) {
            Some(twin) => twin.placeholder.clone(),
            None => placeholder::shaped_like(value.text()).map_err(ProxyError::Crypto)?,
        };
        let (refresher, current) = (source.map(Refresher::new), RwLock::new(Arc::new(value)));
        let requests_left = AtomicU64::new(u64::MAX);
        Ok(Self { name, placeholder, usage, refresher, hosts, current, requests_left })
    }

    pub(super) fn limit(&self, requests: Option<u64>) {
        self.requests_left.store(requests.unwrap_or(u64::MAX), Ordering::Relaxed);
    }

    /// Returns whether its limit had room for one more request.
    pub(super) fn count_request(&self) -> bool {
        let take_one = |left: u64| left.checked_sub(1);
        self.requests_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one).is_ok()
    }

    pub(super) fn is_for(&self, target: &Target) -> bool {
        self.hosts.iter().any(|hosts| hosts.matches(target))
    }

    pub(super) fn current(&self) -> Arc<Value> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn replace(&self, value: Value) {
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(value);
    }

    /// Whether these headers hold the placeholder in a place where it is replaced.
    pub(super) fn is_asked_for(&self, headers: &HeaderMap) -> bool {
        match &self.usage {
            Usage::Headers(names) => {
                let mut values = names.iter().flat_map(|name| headers.get_all(name));
                values.any(|header| self.is_in(header))
            }
            Usage::Aws(signer) => signer.is_asked_for(headers),
        }
    }

    /// What a client sends to stand for this key.
    pub(super) fn sent_placeholder(&self) -> &str {
        match &self.usage {
            Usage::Headers(_) => &self.placeholder,
            Usage::Aws(signer) => signer.placeholder_id(),
        }
    }

    pub(super) fn is_in(&self, header: &HeaderValue) -> bool {
        swapped(header, self.sent_placeholder(), "").is_some()
    }

    pub(super) fn swap_into(&self, headers: &mut HeaderMap, names: &[HeaderName], value: &Value) {
        for (_, header) in headers.iter_mut().filter(|(name, _)| names.contains(name)) {
            if let Some(swapped) = swapped(header, &self.placeholder, value.text()) {
                *header = swapped;
            }
        }
    }
}

impl Usage {
    pub(super) fn is_aws(&self) -> bool {
        matches!(self, Self::Aws(_))
    }
}

impl Value {
    pub(super) fn new(name: &str, stated: Credential, usage: &Usage) -> Result<Self, String> {
        let trimmed = |text: &SecretString| SecretString::from(text.expose_secret().trim());
        let credential = Credential {
            secret: trimmed(&stated.secret),
            aws_access_key_id: stated.aws_access_key_id.map(|id| id.trim().into()),
            aws_session_token: stated.aws_session_token.as_ref().map(trimmed),
            expires: stated.expires,
        };
        match (&credential.aws_access_key_id, usage.is_aws()) {
            (None, true) => return Err("it names AWS services, but has no access key ID".into()),
            (Some(_), false) => return Err("it is an AWS key, but names no service".into()),
            (Some(id), true) if id.is_empty() || !id.bytes().all(|b| b.is_ascii_graphic()) => {
                return Err("its access key ID is not one word of ASCII".into());
            }
            _ => {}
        }
        let mut secrets = Vec::new();
        for text in [&credential.secret].into_iter().chain(&credential.aws_session_token) {
            let secret = Secret::new(name, text.clone()).map_err(|error| error.to_string())?;
            if text.expose_secret().len() > MAX_VALUE_BYTES {
                return Err("its value is larger than 8 KiB".into());
            }
            if text.expose_secret().contains(char::is_control) {
                let cause = "a line break or control character, which no header can carry";
                return Err(format!("its value holds {cause}"));
            }
            secrets.push((text.clone(), secret.whole_only()));
        }
        for piece in credential.aws_session_token.iter().flat_map(in_spaced_hex) {
            let secret = Secret::new(name, piece.clone()).map_err(|error| error.to_string())?;
            secrets.push((piece, secret.whole_only()));
        }
        Ok(Self { credential, secrets })
    }

    pub(super) fn text(&self) -> &str {
        self.credential.secret.expose_secret()
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let mut pairs = self.secrets.iter().zip(&other.secrets);
        pairs.all(|((a, _), (b, _))| a.expose_secret() == b.expose_secret())
    }
}

fn parse_headers(names: &[String]) -> Result<Vec<HeaderName>, String> {
    if names.is_empty() {
        return Err("it names no header".into());
    }
    let parse = |name: &String| {
        HeaderName::try_from(name.trim()).map_err(|_| format!("{name:?} is not a header's name"))
    };
    names.iter().map(parse).collect()
}

/// `header` with `key` in place of `placeholder`, if it holds that in clear or in Basic credentials.
fn swapped(header: &HeaderValue, placeholder: &str, key: &str) -> Option<HeaderValue> {
    let swap = |text: &str| text.contains(placeholder).then(|| text.replacen(placeholder, key, 1));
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

/// S3 answers a wrong signature with the request that it checked, session token and all, as bytes
/// like `78 2d 61`. The pieces keep each under the size of a secret that is matched whole.
fn in_spaced_hex(token: &SecretString) -> Vec<SecretString> {
    let bytes = token.expose_secret().as_bytes();
    let piece_length = bytes.len().div_ceil(bytes.len().div_ceil(MAX_VALUE_BYTES / 4).max(1));
    let hex =
        |piece: &[u8]| Vec::from_iter(piece.iter().map(|byte| format!("{byte:02x}"))).join(" ");
    bytes.chunks(piece_length.max(1)).map(|piece| hex(piece).into()).collect()
}
