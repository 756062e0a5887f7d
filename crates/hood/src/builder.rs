//! What a hood is started from.

use std::collections::BTreeMap;
use std::fmt;

use fumehood_egress::proxy::{self, Answer, Proxy, ProxyBuilder};
use fumehood_egress::{Target, Transport};
use fumehood_redact::Redactor;
use fumehood_sanitize::Sanitizer;
use secrecy::SecretString;

use crate::events::Callback;
use crate::hood::blocking;
use crate::{Error, Event, Hood, Policy, os};

/// What a [`Hood`] needs besides its policy: the things that are not safe to print or store.
///
/// ```
/// use fumehood_egress::proxy::Answer;
/// use fumehood_hood::{Hood, Policy};
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let hood = Hood::builder(Policy::workspace("."))
///     .secret("DB_PASSWORD", "a-dummy-password")
///     .ask(async |_target| Answer::Deny) // ask your user here
///     .start()
///     .await?;
/// let output = hood.command("echo").arg("a-dummy-password").output().await?;
/// assert_eq!(output.stdout.to_string(), "[REDACTED:DB_PASSWORD]\n");
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[must_use]
pub struct HoodBuilder {
    pub(crate) policy: Policy,
    pub(crate) secrets: BTreeMap<String, SecretString>,
    pub(crate) redactor: Redactor,
    pub(crate) sanitizer: Sanitizer,
    pub(crate) transport: Option<Transport>,
    pub(crate) proxy: ProxyBuilder,
    pub(crate) asks: bool,
    pub(crate) callback: Option<Callback>,
}

impl HoodBuilder {
    pub(crate) fn new(policy: Policy) -> Self {
        Self {
            proxy: Proxy::builder(policy.network_rules()),
            policy,
            secrets: BTreeMap::new(),
            redactor: Redactor::empty(),
            sanitizer: Sanitizer::new(),
            transport: None,
            asks: false,
            callback: None,
        }
    }

    /// Registers a secret of 8 bytes or more. It is kept out of the sandbox's variables and
    /// arguments and removed from replies, output, file reads and logs. If [`Policy::secret`] names
    /// it, the proxy adds it to requests for those hosts.
    pub fn secret(mut self, name: impl Into<String>, value: impl Into<SecretString>) -> Self {
        self.secrets.insert(name.into(), value.into());
        self
    }

    /// Redacts what this redactor does too, such as the caller's own patterns.
    pub fn redactor(self, redactor: Redactor) -> Self {
        Self { redactor, ..self }
    }

    /// The sanitizer for [`Hood::publishable`].
    pub fn sanitizer(self, sanitizer: Sanitizer) -> Self {
        Self { sanitizer, ..self }
    }

    /// Replaces the resolver, the dialer and the upstream proxy.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport: Some(transport), ..self }
    }

    /// Replaces the proxy's caps.
    pub fn network_limits(self, limits: proxy::Limits) -> Self {
        Self { proxy: self.proxy.limits(limits), ..self }
    }

    /// Lets the application ask its user about a host that no rule lists.
    pub fn ask<F>(self, ask: impl Fn(Target) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self { proxy: self.proxy.ask(ask), asks: true, ..self }
    }

    /// Calls this with each event as it happens, on any thread. It must not block.
    pub fn on_event(self, callback: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { callback: Some(Box::new(callback)), ..self }
    }

    /// Starts the sandbox and its proxy, on a tokio runtime with the I/O and time drivers.
    pub async fn start(self) -> Result<Hood, Error> {
        blocking(move || os::start(self)).await
    }
}

impl fmt::Debug for HoodBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HoodBuilder").field("policy", &self.policy).finish_non_exhaustive()
    }
}
