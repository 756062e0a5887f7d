//! The one way out, which every protocol takes.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fumehood_redact::Redactor;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::ask::Asker;
use super::broker::{Broker, Ca};
use super::delivery::Delivery;
use super::live::LiveRules;
use super::peer::Activity;
use super::slots::Slots;
use super::{Event, Limit, Limits};
use crate::transport::{Cleared, NotCleared};
use crate::{ConnectError, Denial, Reason, Rule, RuleKind, Target, Transport};

pub(super) struct Gate {
    pub(super) rules: LiveRules,
    pub(super) transport: Transport,
    pub(super) limits: Limits,
    pub(super) broker: Broker,
    /// Present when the proxy terminates TLS for some host.
    pub(super) ca: Option<Ca>,
    pub(super) redactor: Redactor,
    pub(super) asker: Option<Asker>,
    pub(super) on_event: Option<Box<dyn Fn(Event) + Send + Sync>>,
    pub(super) slots: Arc<Slots>,
    /// A permit for each byte of request bodies that may be kept in memory.
    pub(super) kept_body_bytes: Arc<Semaphore>,
    pub(super) requests: AtomicU64,
    pub(super) delivery: Delivery,
}

/// Why a client does not get what it asked for. Each protocol has its own way to say so.
pub(super) enum Refusal {
    Denied(Denial),
    Malformed(&'static str),
    Failed(Target, ConnectError),
    Limit(Limit),
}

const MAX_REQUEST_CHARS_SHOWN: usize = 200;

impl Gate {
    pub(super) fn count_request(&self) -> Result<(), Refusal> {
        let allowed = self.requests.fetch_add(1, Ordering::Relaxed) < self.limits.requests;
        allowed.then_some(()).ok_or(Refusal::Limit(Limit::Requests))
    }

    /// Checks the rules, asks if none lists the target, resolves it and checks its addresses.
    pub(super) async fn admit(
        &self,
        target: &Target,
        client: &Activity,
    ) -> Result<Cleared, Refusal> {
        // First, so that a revocation either finds this connection or is seen by it.
        client.set_target(target);
        let rule = self.decide(target).await?;
        self.clear(target, rule).await
    }

    /// The rule or the answer that allows `target`. A person may take any time to answer.
    pub(super) async fn decide(&self, target: &Target) -> Result<Rule, Refusal> {
        let denied = |reason| Refusal::Denied(Denial::new(target, reason));
        let outcome = self.rules.current().allowing_rule(target);
        Ok(match (outcome, &self.asker) {
            (Err(Reason::NotListed), Some(asker)) if !target.host().is_loopback() => {
                match asker.allows(target).await {
                    Some(true) => Rule { kind: RuleKind::Asked, pattern: target.clone().into() },
                    Some(false) => return Err(denied(Reason::Declined)),
                    None => return Err(Refusal::Limit(Limit::Questions)),
                }
            }
            (outcome, _) => outcome.map_err(denied)?,
        })
    }

    /// Resolves a target that `rule` allows, and checks its addresses.
    pub(super) async fn clear(&self, target: &Target, rule: Rule) -> Result<Cleared, Refusal> {
        let denied = |reason| Refusal::Denied(Denial::new(target, reason));
        let rules = self.rules.current();
        let lookup = self.transport.clear(target, &rule, &rules);
        match timeout(self.limits.connect_time, lookup).await {
            Ok(Ok(cleared)) => {
                self.emit(Event::Allowed { target: target.clone(), rule });
                Ok(cleared)
            }
            Ok(Err(NotCleared::Denied(reason))) => Err(denied(reason)),
            Ok(Err(NotCleared::Failed(error))) => Err(Refusal::Failed(target.clone(), error)),
            Err(_) => Err(Refusal::Failed(target.clone(), ConnectError::Resolve)),
        }
    }

    /// Admits and dials `target`, for a tunnel.
    pub(super) async fn open(
        &self,
        target: &Target,
        client: &Activity,
    ) -> Result<(Cleared, TcpStream), Refusal> {
        self.count_request()?;
        let cleared = self.admit(target, client).await?;
        let stream = self.connecting(target, self.transport.dial(&cleared)).await?;
        Ok((cleared, stream))
    }

    pub(super) async fn connecting<T>(
        &self,
        target: &Target,
        attempt: impl Future<Output = Result<T, ConnectError>>,
    ) -> Result<T, Refusal> {
        timeout(self.limits.connect_time, attempt)
            .await
            .unwrap_or(Err(ConnectError::Dial(io::ErrorKind::TimedOut)))
            .map_err(|error| Refusal::Failed(target.clone(), error))
    }

    pub(super) fn check_request<B>(
        &self,
        target: &Target,
        request: &http::Request<B>,
    ) -> Result<(), Refusal> {
        let (method, path) = (request.method(), request.uri().path());
        let checked = self.rules.current().check_request(target, method, path, request.headers());
        checked.map_err(|reason| self.deny(target, reason, &format!("{method} {path}")))
    }

    /// A denial that shows `request`, which is text that the sandbox chose.
    pub(super) fn deny(&self, target: &Target, reason: Reason, request: &str) -> Refusal {
        Refusal::Denied(Denial {
            target: target.clone(),
            reason,
            request: Some(self.show(request)),
        })
    }

    /// Text that the sandbox chose, made fit for an event.
    pub(super) fn show(&self, request: &str) -> String {
        // Redacted before it is cut, so that the cut cannot hide a secret from the redactor.
        let line = self.redact(request.as_bytes());
        line.escape_ascii().take(MAX_REQUEST_CHARS_SHOWN).map(char::from).collect()
    }

    /// Whether the proxy reads this target's HTTP, terminating its TLS to do so.
    pub(super) fn inspects(&self, target: &Target) -> bool {
        self.broker.serves(target) || self.rules.current().restricts_requests_to(target)
    }

    /// Removes brokered keys, then whatever the owner's redactor finds.
    pub(super) fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        self.redactor.redact_bytes(&self.broker.echo().swap(bytes)).into_owned()
    }

    /// For a host's or a header's name, which has been lower-cased.
    pub(super) fn holds_secret_in_any_case(&self, name: &str) -> bool {
        self.broker.echo().is_in_any_case(name) || self.redact(name.as_bytes()) != name.as_bytes()
    }

    /// Tells the owner, and returns the event for its text.
    pub(super) fn report(&self, refusal: &Refusal) -> Event {
        let event = match refusal {
            Refusal::Denied(denial) => Event::Denied(denial.clone()),
            Refusal::Malformed(cause) => Event::Malformed { cause },
            Refusal::Failed(target, error) => {
                Event::Failed { target: target.clone(), cause: error.to_string() }
            }
            Refusal::Limit(limit) => Event::LimitHit { limit: *limit },
        };
        self.emit(event.clone());
        event
    }

    pub(super) fn emit(&self, mut event: Event) {
        let Some(on_event) = &self.on_event else { return };
        if let Some(target) = event.target_mut()
            && let Some(name) = target.host().name()
            && self.holds_secret_in_any_case(name)
        {
            *target = Target::new(crate::Host::redacted(), target.port());
        }
        on_event(event);
    }
}
