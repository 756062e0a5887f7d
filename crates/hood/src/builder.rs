//! Starting a hood.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::{Arc, Mutex};
use std::{fmt, path};

use fumehood_egress::proxy::{self, Answer, Proxy, ProxyBuilder};
use fumehood_egress::{Target, Transport};
use fumehood_redact::Redactor;
use fumehood_sandbox::{Mechanism, Plan, Sandbox, Spec};
use fumehood_sanitize::Sanitizer;
use secrecy::SecretString;

use super::events::{Callback, Journal, open_audit_log};
use super::network::{self, Route};
use super::secrets::Secrets;
use super::{Hood, Shared, withhold};
use crate::preset::{self, Places, Resolved};
use crate::{Error, Event, Policy};
use fumehood_workspace::globs;
use fumehood_workspace::quarantine::Quarantine;
use fumehood_workspace::stage::{self, Grants, InUse};

/// What a [`Hood`] needs besides its policy: the things that are not safe to print or store.
#[must_use]
pub struct HoodBuilder {
    policy: Policy,
    secrets: BTreeMap<String, SecretString>,
    redactor: Redactor,
    sanitizer: Sanitizer,
    transport: Option<Transport>,
    proxy: ProxyBuilder,
    asks: bool,
    callback: Option<Callback>,
}

impl HoodBuilder {
    pub(super) fn new(policy: Policy) -> Self {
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
        super::blocking(move || self.start_blocking()).await
    }

    fn start_blocking(self) -> Result<Hood, Error> {
        let Self { policy, secrets, sanitizer, .. } = self;
        let places = Places::new(&policy)?;
        let redactor =
            if policy.output.redact { self.redactor.with_token_kinds() } else { self.redactor };
        let mut secrets = Secrets::gather(&policy, &places, &secrets, redactor)?;
        let redactor = secrets.outgoing();

        let journal = Arc::new(Journal::new(
            self.callback,
            prepare_files(&policy, &places)?,
            redactor.clone(),
        ));
        let (transport, extra_cas) = network::transport(&policy, &places, self.transport)?;
        let proxy_journal = Arc::clone(&journal);
        let proxy = secrets
            .keys
            .drain(..)
            .fold(self.proxy, ProxyBuilder::key)
            .transport(transport)
            .redactor(redactor.clone())
            .on_event(move |event| proxy_journal.record(Event::Network(event)))
            .build()?;
        let swap = secrets.incoming(&proxy);

        let Resolved { mut spec, env, gaps, survey } = preset::resolve(&policy, &places)?;
        let has_network = network::needs_route(&policy, self.asks)?;
        let mut route = has_network.then(|| Route::new(&proxy, &policy, &places, &extra_cas));
        let env: BTreeMap<_, _> =
            env.into_iter().map(|(name, value)| (name, withhold(&swap, &value))).collect();
        let network_env =
            route.as_ref().map(|route| route.variables(&policy, &env)).unwrap_or_default();
        spec = env.into_iter().fold(spec, |spec, (name, value)| spec.env(name, value));
        spec = network_env.iter().fold(spec, |spec, (name, value)| spec.env(name, value));
        spec.extend(route.iter_mut().flat_map(|route| route.rules.drain(..)));

        let stage = begin_stage(&policy, &places, &spec)?;
        let plan = Arc::new(Plan::new(spec)?);
        let quarantine = Mutex::new(Quarantine::new(Arc::clone(&plan), survey));
        let sandbox_journal = Arc::clone(&journal);
        let on_event = move |event| sandbox_journal.record(Event::Sandbox(event));
        let sandbox = Arc::new(Sandbox::prepare(policy.backend)?.start(&plan, on_event)?);
        let mut enforcement = sandbox.enforcement().clone();
        enforcement.gaps.extend(gaps);
        stage.iter().for_each(|stage| stage.describe(&mut enforcement));
        if enforcement.backend != "native" && (has_network || !policy.network.publish.is_empty()) {
            network::check_loopback(&sandbox)?;
        }
        if let Some(route) = &route {
            route.open(&proxy, &policy, &sandbox)?;
            enforcement
                .mechanisms
                .push(Mechanism::new("hosts", "a proxy that listens on that loopback"));
        }
        network::publish(&proxy, &policy, &sandbox)?;
        journal.audit(|| serde_json::json!({"event": "started", "enforcement": enforcement}));
        let shared = Arc::new(Shared {
            sandbox,
            plan,
            quarantine,
            journal,
            redactor,
            swap,
            network_env,
            _stage: stage,
        });
        Ok(Hood { shared, proxy, enforcement, sanitizer })
    }
}

/// `None` if the policy has no stage.
fn begin_stage(policy: &Policy, places: &Places, spec: &Spec) -> Result<Option<InUse>, Error> {
    let (Some(named), Some(workspace)) = (&policy.stage, places.workspace()) else {
        return Ok(None);
    };
    let directory = places.locate_for_host(policy, named).map_err(|cause| stage::Error::Io {
        doing: "use",
        path: named.clone(),
        cause,
    })?;
    let patterns = policy.files.hide.iter().chain(&policy.files.protect);
    let globs = patterns.filter_map(|pattern| globs::split(pattern));
    let grants = Grants {
        writable: places.writable(policy),
        write: policy.files.write.iter().map(|path| places.locate(path)).collect(),
        home: policy.home.as_deref().map(|home| places.locate(home)),
        globs: globs.map(|(start, glob)| (places.locate(&start), glob)).collect(),
    };
    Ok(Some(InUse::begin(&directory, workspace, &grants, spec.rules(), &Plan::new(spec.clone())?)?))
}

/// Makes the kept home, and opens the audit log.
fn prepare_files(policy: &Policy, places: &Places) -> Result<Option<std::fs::File>, Error> {
    let failed = |path: &path::Path, role| {
        let path = path.to_owned();
        move |cause| Error::File { path, role, cause }
    };
    if let Some(home) = &policy.home {
        let made = places
            .locate_for_host(policy, home)
            .and_then(|home| DirBuilder::new().recursive(true).mode(0o700).create(home));
        made.map_err(failed(home, "the kept home"))?;
    }
    let open = |file: &path::PathBuf| {
        places
            .locate_for_host(policy, file)
            .and_then(|file| open_audit_log(&file))
            .map_err(failed(file, "the audit log"))
    };
    policy.output.audit.as_ref().map(open).transpose()
}

impl fmt::Debug for HoodBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HoodBuilder").field("policy", &self.policy).finish_non_exhaustive()
    }
}
