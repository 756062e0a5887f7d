//! Joins the proxy to the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::{fs, io};

use fumehood_egress::proxy::{Inside, Proxy, TrustStore};
use fumehood_egress::{Host, Rules, Transport, UpstreamProxy};
use fumehood_sandbox::{Access, Rule, Sandbox, Spec};
use fumehood_workspace::git;

use crate::hood::blocking;
use crate::linux::preset::Places;
use crate::{Error, Policy, Published, Upstream};

/// Above the ephemeral range, and far from the ports that people's servers use.
const FIRST_PROXY_PORT: u16 = 61080;
/// With no mounts the init has no fixed path, and the backend points this variable at it.
const INIT: &str = "FUMEHOOD_INIT";
const CA_BUNDLE: &str = "/.fumehood/ca.pem";
const JAVA_TRUST_STORE: &str = "/.fumehood/ca.jks";

/// What the sandbox needs in order to use the proxy.
pub(super) struct Route {
    address: SocketAddr,
    pub rules: Vec<Rule>,
    env: Vec<(String, OsString)>,
}

/// The policy's transport unless the caller has its own, and the extra CAs as PEM.
pub(super) fn transport(
    policy: &Policy,
    places: &Places,
    own: Option<Transport>,
) -> Result<(Transport, Vec<u8>), Error> {
    let mut allowed = policy.network.allow.iter().chain(&policy.network.allow_private);
    let has_hosts = allowed.any(|hosts| !hosts.host().is_some_and(Host::is_loopback));
    let upstream = match (&own, policy.network.upstream) {
        (Some(_), _) | (_, Upstream::None) => None,
        (None, upstream) => match UpstreamProxy::from_env() {
            Ok(proxy) if upstream == Upstream::DangerResolving => {
                proxy.map(UpstreamProxy::danger_let_proxy_resolve)
            }
            // A variable that cannot be used must not stop a run that needs no network.
            Err(_) if !has_hosts && !policy.context.expects_grants => None,
            proxy => proxy.map_err(Error::Transport)?,
        },
    };
    let mut transport = own.unwrap_or_default();
    if let Some(upstream) = upstream {
        transport = transport.upstream_proxy(upstream);
    }
    let mut extra = Vec::new();
    for path in &policy.network.extra_ca {
        let failed = |cause| Error::File { path: path.clone(), role: "an extra CA", cause };
        let pem = places.locate_for_host(policy, path).and_then(fs::read).map_err(failed)?;
        transport = transport.extra_ca_pem(&pem).map_err(io::Error::other).map_err(failed)?;
        extra.extend(TrustStore::from_pem([pem]).to_pem().into_bytes());
    }
    Ok((transport, extra))
}

impl Route {
    pub fn new(proxy: &Proxy, policy: &Policy, places: &Places, extra_cas: &[u8]) -> Self {
        let forwarded = policy.network_rules().loopback_ports();
        let is_free = |port: &u16| {
            policy.network.publish.iter().all(|published| published.inside != *port)
                && forwarded.iter().all(|at| at.port() != *port)
        };
        let port = (FIRST_PROXY_PORT..=u16::MAX).find(is_free).unwrap_or(FIRST_PROXY_PORT);
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let file = |path, contents| {
            Rule::preset(Access::Generated(contents), path, "it leads tools to the proxy")
        };
        let has_mounts = policy.capabilities().mounts;
        let init = if has_mounts { Spec::OWN_PROGRAM.into() } else { format!("\"${INIT}\"") };
        let ssh = format!(
            "Host * !localhost !127.0.0.1 !::1\n  ProxyCommand {init} tunnel {port} %h %p\n"
        );
        let mut inside = Inside::new(address);
        let mut rules = vec![file("/etc/ssh/ssh_config", ssh.into_bytes())];

        let named = places.caller.variable("SSL_CERT_FILE").map(PathBuf::from);
        if proxy.ca_pem().is_some() || !extra_cas.is_empty() || named.is_some() {
            let own = [extra_cas, proxy.ca_pem().unwrap_or_default().as_bytes()].map(Vec::from);
            let trusted = trusted_cas(named, &own);
            if has_java(places) || policy.capabilities().image {
                rules.push(file(JAVA_TRUST_STORE, trusted.to_java()));
                inside = inside.java_trust_store(JAVA_TRUST_STORE);
            }
            rules.push(file(CA_BUNDLE, trusted.to_pem().into_bytes()));
            inside = inside.ca_bundle(CA_BUNDLE);
        }
        let mut env = proxy.environment(&inside);
        if policy.context.explains_denials
            && !policy.context.expects_grants
            && policy.network_rules() == Rules::new()
        {
            env = only_for_denials(env);
        }
        env.extend((!has_mounts).then(|| (INIT.into(), Spec::OWN_PROGRAM.into())));
        Self { address, rules, env }
    }

    /// The proxy's variables, given the user's own. One that the user has set is left to the user,
    /// unless it is a placeholder, or the JVM's options, which hold both.
    pub fn variables(
        &self,
        policy: &Policy,
        own: &BTreeMap<OsString, OsString>,
    ) -> Vec<(String, OsString)> {
        let mut variables = Vec::new();
        for (name, value) in &self.env {
            let is_set_by_user =
                policy.env.set.contains_key(name) && !policy.secrets.contains_key(name);
            if name == "JAVA_TOOL_OPTIONS"
                && let Some(options) = own.get(OsStr::new(name))
            {
                // The later option wins. Those that were only carried may name the host's proxy.
                let is_named = is_set_by_user || policy.env.pass.contains(name);
                let both = if is_named { [value, options] } else { [options, value] };
                variables.push((name.clone(), both.map(OsString::as_os_str).join(OsStr::new(" "))));
            } else if !is_set_by_user {
                variables.push((name.clone(), value.clone()));
            }
        }
        variables
    }

    /// Listens before any command starts, so that a command's first connection cannot come too early.
    pub fn open(&self, proxy: &Proxy, policy: &Policy, sandbox: &Sandbox) -> Result<(), Error> {
        let failed =
            |purpose, at: SocketAddr| move |cause| Error::Port { purpose, port: at.port(), cause };
        let serve = sandbox.listen(self.address).and_then(|listener| proxy.serve(listener));
        serve.map_err(failed("serve the proxy on", self.address))?;
        for address in policy.network_rules().loopback_ports() {
            let forward =
                sandbox.listen(address).and_then(|listener| proxy.forward(listener, address));
            forward.map_err(failed("forward", address))?;
        }
        Ok(())
    }
}

/// Whether commands get a proxy. With a backend that has no network at all, denials need none.
pub(super) fn needs_route(policy: &Policy, asks: bool) -> Result<bool, Error> {
    if asks && policy.docker.network.is_some() {
        let why = "a Docker network cannot be combined with asking about hosts";
        return Err(crate::PolicyError::Conflict(why).into());
    }
    let rules = policy.network_rules();
    let grants = asks || !rules.allow.is_empty() || !rules.allow_private.is_empty();
    match policy.capabilities().loopback {
        true => Ok(grants
            || rules != Rules::new()
            || explains_denials(policy)
            || expects_grants(policy)),
        false if grants => Err(crate::PolicyError::NeedsLoopback.into()),
        false => Ok(false),
    }
}

fn expects_grants(policy: &Policy) -> bool {
    policy.context.expects_grants && policy.docker.network.is_none()
}

fn explains_denials(policy: &Policy) -> bool {
    policy.context.explains_denials && !policy.capabilities().image
}

/// With nothing to reach, a program must run as it does with no proxy. The JVM and Node would each
/// print a line about their variables, and test suites call their own servers by many names.
fn only_for_denials(mut env: Vec<(String, OsString)>) -> Vec<(String, OsString)> {
    env.retain(|(name, _)| !["JAVA_TOOL_OPTIONS", "NODE_USE_ENV_PROXY"].contains(&name.as_str()));
    for (_, hosts) in env.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("no_proxy")) {
        hosts.push(",0.0.0.0,127.0.0.0/8,.localhost,fumehood");
    }
    env
}

pub(super) fn publish(proxy: &Proxy, policy: &Policy, sandbox: &Arc<Sandbox>) -> Result<(), Error> {
    for &Published { host: port, inside } in BTreeSet::from_iter(&policy.network.publish) {
        // The proxy must not keep the sandbox alive.
        let sandbox = Arc::downgrade(sandbox);
        let connect = move || {
            let sandbox = Weak::clone(&sandbox);
            blocking(move || connect_inside(&sandbox, inside))
        };
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .and_then(|listener| proxy.publish(listener, connect))
            .map_err(|cause| Error::Port { purpose: "publish", port, cause })?;
    }
    Ok(())
}

/// A server that listens on `localhost` may have taken either address.
fn connect_inside(sandbox: &Weak<Sandbox>, port: u16) -> io::Result<TcpStream> {
    let sandbox = sandbox.upgrade().ok_or(io::ErrorKind::NotConnected)?;
    let connect = |address: IpAddr| sandbox.connect((address, port).into());
    connect(Ipv4Addr::LOCALHOST.into()).or_else(|_| connect(Ipv6Addr::LOCALHOST.into()))
}

/// The CAs of the `named` bundle or else the system's, and then our `own`.
fn trusted_cas(named: Option<PathBuf>, own: &[Vec<u8>]) -> TrustStore {
    let mut system = named.into_iter().chain(openssl_probe::probe().cert_file);
    let system = system.find_map(|path| git::read(&path, git::MAX_TEXT_BYTES)).unwrap_or_default();
    TrustStore::from_pem([&system].into_iter().chain(own))
}

fn has_java(places: &Places) -> bool {
    let mut directories = std::env::split_paths(places.caller.variable("PATH").unwrap_or_default());
    places.caller.variable("JAVA_HOME").is_some()
        || directories.any(|directory| directory.join("java").exists())
}
