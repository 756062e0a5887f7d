//! Opens a running sandbox to what is granted after its start.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use fumehood_egress::proxy::ProxyError;
use fumehood_egress::{HostPattern, Rules};
use fumehood_sandbox::Plan;
use serde_json::json;
use tokio::runtime::Handle;

use super::own_state;
use super::preset::{self, Places};
use crate::hood::Shared;
use crate::{Error, Hood, Policy, PolicyError};

pub(crate) struct Live {
    /// As they were at the start.
    policy: Policy,
    places: Places,
    has_route: bool,
    /// The one that runs the proxy.
    runtime: Handle,
    /// The ports of the host's that have a listener inside. One stays after its port is revoked.
    forwarded: Mutex<BTreeSet<SocketAddr>>,
    /// Held while a path is granted.
    granting: Mutex<()>,
}

impl Live {
    pub(super) fn new(policy: Policy, places: Places, has_route: bool) -> Self {
        let forwarded = Mutex::new(policy.network_rules().loopback_ports().into_iter().collect());
        let (runtime, granting) = (Handle::current(), Mutex::new(()));
        Self { policy, places, has_route, runtime, forwarded, granting }
    }

    /// Gives commands a way to `hosts`. `add_rule` is called once that is known to be possible.
    pub fn allow(
        &self,
        hood: &Hood,
        hosts: &HostPattern,
        add_rule: impl FnOnce() -> Result<(), ProxyError>,
    ) -> Result<(), Error> {
        self.policy.clone().allow(hosts.to_string()).validate()?;
        if !hood.shared.capabilities.loopback {
            return Err(PolicyError::NeedsLoopback.into());
        }
        let ports = Rules::new().allow(hosts.clone()).loopback_ports();
        if ports.is_empty() && !self.has_route {
            return Err(Error::ExpectsNoGrants("commands have no proxy"));
        }
        let failed = |at: SocketAddr| {
            move |cause| Error::Port { purpose: "forward", port: at.port(), cause }
        };
        let mut forwarded = self.forwarded.lock().unwrap_or_else(PoisonError::into_inner);
        let mut listeners = Vec::new();
        for at in ports.into_iter().filter(|at| !forwarded.contains(at)) {
            listeners.push((at, hood.shared.sandbox.listen(at).map_err(failed(at))?));
        }
        add_rule()?;
        let _runtime = self.runtime.enter();
        for (at, listener) in listeners {
            hood.proxy.forward(listener, at).map_err(failed(at))?;
            forwarded.insert(at);
        }
        Ok(())
    }

    /// The grant gets every check that it would have had at the start.
    pub fn allow_read(&self, shared: &Shared, named: &Path) -> Result<(), Error> {
        let _granting = self.granting.lock().unwrap_or_else(PoisonError::into_inner);
        let (policy, path) = (self.policy.clone().read(named), self.places.locate(named));
        policy.validate()?;
        own_state::keep_out_of_reach(&policy, &self.places)?;
        let wider = Plan::new(preset::resolve(&policy, &self.places)?.spec)?;

        let failed = |cause| Error::LateGrant { path: path.clone(), cause };
        let grant = shared.plan.late_grant(&wider, &path).map_err(io::Error::other);
        let Some(grant) = grant.map_err(failed)? else { return Ok(()) };
        if shared.late().plans.iter().any(|(granted, _)| *granted == path) {
            return Ok(());
        }
        shared.sandbox.grant(&grant).map_err(failed)?;
        shared.late().plans.push((path, wider));
        shared
            .journal
            .audit(|| json!({"event": "granted", "read": grant.path().to_string_lossy()}));
        Ok(())
    }
}
