//! Starts a hood, one step after another.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use fumehood_redact::Redactor;
use fumehood_sandbox::{Mechanism, Plan, Sandbox, Spec};
use fumehood_workspace::quarantine::Quarantine;
use fumehood_workspace::settings::caches;
use rustix::fs::{Mode, OFlags};

use super::guards::{Guards, begin_stage};
use super::live::Live;
use super::network::{self, Route};
use super::preset::{self, Places, Resolved};
use super::rescue::ToolFiles;
use super::secrets::Secrets;
use super::undo::Undo;
use super::{inner_workspace, kept_home, own_state, withhold};
use crate::events::Journal;
use crate::hood::{Ending, Shared};
use crate::{Error, Event, Hood, HoodBuilder, Policy};

/// It blocks, and must be called within the runtime.
pub(crate) fn start(builder: HoodBuilder) -> Result<Hood, Error> {
    let HoodBuilder {
        policy,
        mut secrets,
        mut redactor,
        sanitizer,
        transport,
        mut proxy,
        asks,
        callback,
    } = builder;
    let policy = super::optional::settle(policy, &mut secrets)?;
    let mut places = Places::new(&policy)?;

    own_state::keep_out_of_reach(&policy, &places)?;

    // The secrets, and the record of events.
    if policy.output.redact {
        redactor = redactor.with_token_kinds();
    }
    let mut secrets = Secrets::gather(&policy, &places, &secrets, redactor)?;
    let redactor = secrets.outgoing();
    kept_home::make(&policy, &places)?;
    let journal = Arc::new(Journal::new(callback, audit_log(&policy, &places)?, redactor.clone()));

    // The proxy, which listens nowhere yet.
    let (transport, extra_cas) = network::transport(&policy, &places, transport)?;
    for key in secrets.keys.drain(..) {
        proxy = proxy.key(key);
    }
    if policy.context.expects_grants {
        proxy = proxy.expect_keys();
    }
    let proxy_journal = Arc::clone(&journal);
    let proxy = proxy
        .transport(transport)
        .redactor(redactor.clone())
        .on_event(move |event| proxy_journal.record(Event::Network(event)))
        .build()?;
    let masks = secrets.into_masks(&proxy);
    let swap = masks.incoming().clone();
    places.learn_keys(&policy, &proxy, &swap);
    preset::make_kept_caches(&policy, &places);

    // The plan.
    let Resolved { mut spec, env, mut gaps, guard, survey, .. } =
        preset::resolve(&policy, &places)?;
    let env = without_secrets(env, &swap);
    let has_network = network::needs_route(&policy, asks)?;
    let mut route = has_network.then(|| Route::new(&proxy, &policy, &places, &extra_cas));
    let mut network_env = Vec::new();
    if let Some(route) = &mut route {
        network_env = route.variables(&policy, &env);
        spec.extend(route.rules.drain(..));
    }
    spec = with_variables(spec, env);
    spec = with_variables(spec, network_env.clone());
    let stage = begin_stage(&policy, &places, &mut spec)?;
    let undo = Undo::begin(&policy, &places, &journal.run, &mut spec, &mut gaps)?;
    kept_home::furnish(&policy, &places, &mut spec)?;
    caches::drop_outdated(spec.rules());
    let tool_files = ToolFiles::new(&spec, &places.caller);
    let plan = Arc::new(Plan::new(spec)?);
    inner_workspace::check_unchanged(&policy, &places, &plan)?;
    let lifted = places.grants(&policy).write;
    let quarantine = Quarantine::new(Arc::clone(&plan), survey, &places.caller, lifted);

    // The sandbox.
    let sandbox_journal = Arc::clone(&journal);
    let on_event = move |event| sandbox_journal.record(Event::Sandbox(event));
    let sandbox = Arc::new(Sandbox::from_plan(&plan, on_event)?);
    let guards = Guards::new(&plan, &sandbox, guard, quarantine, stage, &journal);
    let mut enforcement = sandbox.enforcement().clone();
    enforcement.gaps.extend(gaps);
    guards.describe(&mut enforcement);

    // Its ways in and out.
    if let Some(route) = &route {
        route.open(&proxy, &policy, &sandbox)?;
        enforcement
            .mechanisms
            .push(Mechanism::new("hosts", "a proxy that listens on that loopback"));
    }
    network::publish(&proxy, &policy, &sandbox)?;

    // A backend with no mounts has pointed some of them elsewhere.
    for (name, value) in &mut network_env {
        *value = sandbox.variable(&*name).unwrap_or(value).to_owned();
    }

    journal.audit(|| serde_json::json!({"event": "started", "enforcement": enforcement}));
    let capabilities = policy.capabilities();
    let shared = Arc::new(Shared {
        sandbox,
        plan,
        capabilities,
        guards,
        journal,
        redactor,
        masks,
        undo,
        expects_grants: policy.context.expects_grants,
        jobs: Default::default(),
        late: Default::default(),
        has_ended: false.into(),
        network_env,
        private_home: places.private_home(&policy),
        tool_files,
    });
    Ok(Hood {
        _ending: Arc::new(Ending(Arc::clone(&shared))),
        shared,
        proxy: Arc::new(proxy),
        enforcement: Arc::new(enforcement),
        sanitizer: Arc::new(sanitizer),
        live: Arc::new(Live::new(policy, places, has_network)),
    })
}

fn without_secrets(
    env: BTreeMap<OsString, OsString>,
    swap: &Redactor,
) -> BTreeMap<OsString, OsString> {
    env.into_iter().map(|(name, value)| (name, withhold(swap, &value))).collect()
}

fn with_variables(
    mut spec: Spec,
    variables: impl IntoIterator<Item = (impl Into<OsString>, OsString)>,
) -> Spec {
    for (name, value) in variables {
        spec = spec.env(name.into(), value);
    }
    spec
}

fn audit_log(policy: &Policy, places: &Places) -> Result<Option<File>, Error> {
    let Some(named) = &policy.output.audit else { return Ok(None) };
    match places.locate_for_host(policy, named).and_then(|file| open_audit_log(&file)) {
        Ok(file) => Ok(Some(file)),
        Err(cause) => Err(Error::File { path: named.clone(), role: "the audit log", cause }),
    }
}

fn open_audit_log(path: &Path) -> io::Result<File> {
    // Without NONBLOCK, a named pipe left there would hold up the start for ever.
    let flags =
        OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)?;
    rustix::fs::fcntl_setfl(&file, OFlags::APPEND)?;
    Ok(file.into())
}
