//! Changing the hosts and keys of a proxy that is carrying connections.

use std::sync::{Arc, PoisonError, RwLock};

use super::{Credential, Event, Key, Proxy, ProxyError};
use crate::{HostPattern, Rules};

/// The rules in force. A change replaces them whole, so that each decision sees one set.
pub(super) struct LiveRules(RwLock<State>);

struct State {
    rules: Arc<Rules>,
    /// The deny rules that [`Proxy::revoke`] added, which alone can be lifted.
    revoked: Vec<HostPattern>,
}

impl Proxy {
    /// The rules in force.
    pub fn rules(&self) -> Arc<Rules> {
        self.gate.rules.current()
    }

    /// Allows more hosts from now on, or lifts [`Self::revoke`] of them. A loopback port also needs
    /// [`Self::forward`].
    ///
    /// # Errors
    ///
    /// If a deny rule refuses them all: one that the proxy was built with is never lifted.
    pub fn allow(&self, hosts: HostPattern) -> Result<(), ProxyError> {
        self.gate.rules.allow(hosts, |rules| &mut rules.allow)
    }

    /// Like [`Self::allow`], for hosts whose addresses are not public.
    pub fn allow_private(&self, hosts: HostPattern) -> Result<(), ProxyError> {
        self.gate.rules.allow(hosts, |rules| &mut rules.allow_private)
    }

    /// Stops allowing these hosts, on every port unless one is named, whichever rule or answer had
    /// allowed them. Open connections to them are reset.
    pub fn revoke(&self, hosts: &HostPattern) {
        self.gate.rules.revoke(hosts);
        if let Some(asker) = &self.gate.asker {
            asker.forget(hosts);
        }
        self.gate.slots.evict_where(|target| hosts.matches_as_deny_rule(target));
    }

    /// Brokers one more key, whose hosts must be allowed. Open tunnels to them are reset, since
    /// nothing would mask the key in those.
    pub fn add_key(&self, key: Key) -> Result<(), ProxyError> {
        if self.gate.ca.is_none() {
            return Err(ProxyError::NoCa);
        }
        let (hosts, rules) = (key.hosts().to_vec(), self.rules());
        self.gate.broker.add(key, &rules)?;
        self.gate.slots.evict_tunnels_where(|target| hosts.iter().any(|it| it.matches(target)));
        Ok(())
    }

    /// Gives the key called `name` a new value. Its placeholder stays the same, and every value that
    /// it has had is masked in replies.
    pub fn rotate_key(&self, name: &str, credential: Credential) -> Result<(), ProxyError> {
        self.gate.broker.rotate(name, credential)?;
        self.gate.emit(Event::KeyRefreshed { key: name.to_owned() });
        Ok(())
    }
}

impl LiveRules {
    pub(super) fn new(rules: Rules) -> Self {
        Self(RwLock::new(State { rules: Arc::new(rules), revoked: Vec::new() }))
    }

    pub(super) fn current(&self) -> Arc<Rules> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner).rules)
    }

    fn allow(
        &self,
        hosts: HostPattern,
        list: fn(&mut Rules) -> &mut Vec<HostPattern>,
    ) -> Result<(), ProxyError> {
        let mut state = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut rules = Rules::clone(&state.rules);
        if state.revoked.contains(&hosts) {
            rules.deny.retain(|denied| *denied != hosts);
        }
        if !list(&mut rules).contains(&hosts) {
            list(&mut rules).push(hosts.clone());
        }
        // A request rule may name a host that has been revoked.
        Rules { requests: Vec::new(), ..rules.clone() }.validate()?;
        if !rules.allows_some_of(&hosts) {
            return Err(ProxyError::StillDenied { remedy: rules.remedy_for(&hosts), hosts });
        }
        state.revoked.retain(|revoked| *revoked != hosts);
        state.rules = Arc::new(rules);
        Ok(())
    }

    fn revoke(&self, hosts: &HostPattern) {
        let mut state = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut rules = Rules::clone(&state.rules);
        rules.allow.retain(|grant| !hosts.includes(grant));
        rules.allow_private.retain(|grant| !hosts.includes(grant));
        let mut wider = rules.allow.iter().chain(&rules.allow_private);
        if wider.any(|grant| grant.shares_a_host_with(hosts)) && !rules.deny.contains(hosts) {
            rules.deny.push(hosts.clone());
            state.revoked.push(hosts.clone());
        }
        state.rules = Arc::new(rules);
    }
}
