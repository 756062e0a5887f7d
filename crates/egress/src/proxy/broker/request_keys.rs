//! The keys that one request uses.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::request::Parts;
use http::{HeaderMap, StatusCode};

use super::brokered::{Brokered, Usage, Value};
use super::refresh::Need;
use super::stray::{self, BodyWatch};
use crate::Target;
use crate::proxy::gate::{Gate, Refusal};
use crate::proxy::{Event, Limit};
use crate::transport::Scheme;

pub(in crate::proxy) struct RequestKeys<'a> {
    gate: &'a Arc<Gate>,
    target: &'a Target,
    /// Each key, with the value that the request last carried.
    used: Vec<(&'a Brokered, Arc<Value>)>,
}

/// Covers a difference between clocks, and the time that a request takes to arrive.
const EXPIRY_MARGIN: Duration = Duration::from_secs(60);
const GRPC_UNAUTHENTICATED: &str = "16";

impl<'a> RequestKeys<'a> {
    /// Finds the keys that `head` asks for, and reports each placeholder that will leave as it is.
    pub(in crate::proxy) fn find(
        gate: &'a Arc<Gate>,
        head: &Parts,
        target: &'a Target,
        scheme: Scheme,
    ) -> Result<Self, Refusal> {
        let is_private = scheme == Scheme::Https || target.host().is_loopback();
        let mut used = Vec::new();
        for key in gate.broker.keys.iter().filter(|key| key.is_for(target)) {
            if !key.is_asked_for(&head.headers) {
                continue;
            }
            if !is_private {
                gate.emit(Event::KeyWithheld { key: key.name.clone(), target: target.clone() });
                continue;
            }
            if let Usage::Aws(signer) = &key.usage {
                signer.check(gate, &head.headers, target)?;
            }
            if !head.method.is_safe() && !key.count_request() {
                return Err(Refusal::Limit(Limit::KeyRequests));
            }
            used.push((&**key, key.current()));
        }
        stray::report_in_head(gate, head, target);
        Ok(Self { gate, target, used })
    }

    /// A request that carries a key is not watched: a prompt often quotes the sandbox's variables.
    pub(in crate::proxy) fn body_watch(&self) -> Option<BodyWatch> {
        (self.used.is_empty() && !self.gate.broker.keys.is_empty())
            .then(|| BodyWatch::new(self.gate, self.target))
    }

    pub(in crate::proxy) fn needs_whole_body(&self, headers: &HeaderMap) -> bool {
        self.used.iter().any(|(key, _)| key.usage.is_aws()) && super::aws::signs_body(headers)
    }

    pub(in crate::proxy) fn can_refresh(&self) -> bool {
        self.used.iter().any(|(key, _)| key.refresher.is_some())
    }

    pub(in crate::proxy) async fn refresh_expiring(&self) {
        let now = SystemTime::now();
        for (key, value) in &self.used {
            let need = match value.credential.expires {
                Some(time) if time <= now => Need::Certain,
                Some(time) if time <= now + EXPIRY_MARGIN => Need::Possible,
                _ => continue,
            };
            key.refresh(self.gate, value, need).await;
        }
    }

    /// For a request that could not be sent a second time.
    pub(in crate::proxy) async fn refresh_as_precaution(&self) {
        for (key, value) in self.used.iter().filter(|(_, it)| it.credential.expires.is_none()) {
            key.refresh(self.gate, value, Need::Possible).await;
        }
    }

    /// Refreshes the keys if a reply may be a rejection of them, and says whether any has changed.
    pub(in crate::proxy) async fn refresh_if_rejected(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
    ) -> bool {
        let grpc_status = headers.get("grpc-status");
        let mut has_changed = false;
        for (key, value) in &self.used {
            let need = match status {
                StatusCode::UNAUTHORIZED => Need::Certain,
                _ if grpc_status.is_some_and(|code| code == GRPC_UNAUTHENTICATED) => Need::Certain,
                StatusCode::FORBIDDEN => Need::Possible,
                // S3's ExpiredToken.
                StatusCode::BAD_REQUEST if key.usage.is_aws() => Need::Possible,
                _ => continue,
            };
            has_changed |= key.refresh(self.gate, value, need).await;
        }
        has_changed
    }

    pub(in crate::proxy) fn report_if_rejected(&self, head: &Parts, status: StatusCode) {
        for (key, _) in self.used.iter().filter(|_| status == StatusCode::UNAUTHORIZED) {
            let request = self.gate.show(&format!("{} {}", head.method, head.uri.path()));
            let (key, target) = (key.name.clone(), self.target.clone());
            self.gate.emit(Event::KeyRejected { key, target, request });
        }
    }

    /// Puts the current values into `head`. `body` is needed if [`Self::needs_whole_body`].
    pub(in crate::proxy) fn apply(&mut self, head: &mut Parts, body: &[u8]) -> Result<(), Refusal> {
        // A signature covers other headers, so it comes after their keys.
        self.used.sort_by_key(|(key, _)| key.usage.is_aws());
        for (key, value) in &mut self.used {
            *value = key.current();
            match &key.usage {
                Usage::Headers(names) => key.swap_into(&mut head.headers, names, value),
                Usage::Aws(signer) => signer.sign(head, body, &value.credential)?,
            }
            self.gate.emit(Event::KeyUsed { key: key.name.clone(), target: self.target.clone() });
        }
        Ok(())
    }
}
