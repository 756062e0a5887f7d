//! Checking a proxy's settings.

use std::fmt;
use std::sync::Arc;

use fumehood_redact::Redactor;
use tokio::sync::Semaphore;

use super::ask::Asker;
use super::broker::{Broker, Ca};
use super::gate::Gate;
use super::limits::MAX_KEPT_BYTES_IN_ALL;
use super::live::LiveRules;
use super::slots::Slots;
use super::{Answer, Event, Key, Limits, Proxy};
use crate::{HostPattern, Rules, RulesError, Target, Transport};

/// Settings for a [`Proxy`].
#[must_use]
pub struct ProxyBuilder {
    rules: Rules,
    keys: Vec<Key>,
    expects_keys: bool,
    transport: Transport,
    limits: Limits,
    redactor: Redactor,
    asker: Option<Asker>,
    on_event: Option<Box<dyn Fn(Event) + Send + Sync>>,
}

/// Settings from which no proxy can be built. It never holds a key's value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProxyError {
    /// The rules are not valid.
    #[error(transparent)]
    Rules(#[from] RulesError),
    /// A key's name, value, hosts or headers cannot be used.
    #[error("the secret {key:?} cannot be used: {cause}")]
    #[non_exhaustive]
    Key {
        /// The key's name.
        key: String,
        /// What is wrong.
        cause: String,
    },
    /// A key names a host that no rule allows. A key grants no network by itself.
    #[error("the secret {key:?} names {hosts}, which is not allowed; {remedy}")]
    #[non_exhaustive]
    KeyHostNotAllowed {
        /// The key's name.
        key: String,
        /// The host.
        hosts: HostPattern,
        /// The flag to add, or the rule to remove.
        remedy: String,
    },
    /// Hosts were allowed while the proxy ran, and are refused all the same.
    #[error("{hosts} is still denied; {remedy}")]
    #[non_exhaustive]
    StillDenied {
        /// The hosts.
        hosts: HostPattern,
        /// The flag to add, or the rule to remove.
        remedy: String,
    },
    /// A key was added to a proxy that has no CA.
    #[error("the sandbox trusts no CA of this proxy's, so it cannot get a key now")]
    NoCa,
    /// The system gave no random bytes, or the CA could not be made.
    #[error("could not make the sandbox's CA or placeholders: {0}")]
    Crypto(String),
}

impl ProxyBuilder {
    pub(super) fn new(rules: Rules) -> Self {
        Self {
            rules,
            keys: Vec::new(),
            expects_keys: false,
            transport: Transport::new(),
            limits: Limits::default(),
            redactor: Redactor::empty(),
            asker: None,
            on_event: None,
        }
    }

    /// Adds a key to broker.
    pub fn key(mut self, key: Key) -> Self {
        self.keys.push(key);
        self
    }

    /// Makes a CA even if there is no key yet, for [`Proxy::add_key`].
    pub fn expect_keys(mut self) -> Self {
        self.expects_keys = true;
        self
    }

    /// Sets the resolver, dialer, upstream proxy and extra CA certificates.
    pub fn transport(mut self, transport: Transport) -> Self {
        self.transport = transport;
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets the redactor for events and for [`Proxy::fetch`]. Brokered keys are removed without one.
    pub fn redactor(mut self, redactor: Redactor) -> Self {
        self.redactor = redactor;
        self
    }

    /// Calls `callback` with each event, on the connection's task. It must not block, and must
    /// bound what it keeps: the sandbox decides how many events there are.
    pub fn on_event(mut self, callback: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.on_event = Some(Box::new(callback));
        self
    }

    /// Asks `callback` about a target that no rule lists, before it is looked up.
    ///
    /// An answer overrides neither a deny rule nor the address check, and loopback is never asked
    /// about. Connections to one target wait for one question.
    pub fn ask<F>(mut self, callback: impl Fn(Target) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        self.asker = Some(Asker::new(Box::new(move |target| Box::pin(callback(target)))));
        self
    }

    /// Checks the settings. It needs no runtime, and reads no file.
    pub fn build(self) -> Result<Proxy, ProxyError> {
        let Self { rules, keys, expects_keys, transport, limits, redactor, asker, on_event } = self;
        rules.validate()?;
        let terminates_tls = expects_keys || !keys.is_empty() || !rules.requests.is_empty();
        Ok(Proxy::new(Gate {
            broker: Broker::new(keys, &rules)?,
            ca: terminates_tls.then(Ca::new).transpose().map_err(ProxyError::Crypto)?,
            slots: Slots::new(limits.connections),
            kept_body_bytes: Arc::new(Semaphore::new(MAX_KEPT_BYTES_IN_ALL)),
            requests: 0.into(),
            delivery: Default::default(),
            rules: LiveRules::new(rules),
            transport,
            limits,
            redactor,
            asker,
            on_event,
        }))
    }
}

impl fmt::Debug for ProxyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProxyBuilder")
            .field("rules", &self.rules)
            .field("keys", &self.keys)
            .finish_non_exhaustive()
    }
}
