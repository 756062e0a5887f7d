//! Decides; changes nothing and does no I/O.

mod address;
mod decision;
mod host;
mod pattern;
mod request;
mod target;
mod text;

use std::net::{IpAddr, SocketAddr};

pub use address::AddressClass;
pub use decision::{Decision, Denial, Reason, Rule, RuleKind};
pub use host::Host;
use http::{HeaderMap, Method};
pub use pattern::HostPattern;
pub use request::RequestRule;
pub use target::Target;
pub use text::ParseError;

/// Which hosts may be reached. The default allows nothing, and order never matters.
///
/// ```
/// use fumehood_egress::{Decision, Rules};
///
/// let rules = Rules::new().allow("*.example.com".parse()?).deny("admin.example.com".parse()?);
/// assert!(matches!(rules.decide(&"api.example.com".parse()?), Decision::Allowed(_)));
/// assert_eq!(
///     rules.decide(&"example.org:22".parse()?).to_string(),
///     "denied example.org:22: no rule allows this host and port; \
///      to allow it, add --allow example.org:22",
/// );
/// # Ok::<(), fumehood_egress::ParseError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rules {
    /// Hosts that may be reached at public addresses, and loopback ports.
    pub allow: Vec<HostPattern>,
    /// Hosts that may be reached at any address.
    pub allow_private: Vec<HostPattern>,
    /// Hosts and addresses that are refused, whatever else allows them.
    pub deny: Vec<HostPattern>,
    /// The only methods and paths that the hosts named here may receive.
    pub requests: Vec<RequestRule>,
}

/// Rules that cannot do what they appear to say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RulesError {
    /// A loopback grant names no single port.
    #[error("`{0}` is this machine, so name one port, as in `127.0.0.1:8080`")]
    LoopbackWithoutPort(HostPattern),
    /// `allow_private` holds `*`.
    #[error("--allow-private `{0}` would open every private network; name the hosts")]
    EveryPrivateHost(HostPattern),
    /// A request rule restricts a host and port that nothing allows.
    #[error("the request rule `{rule}` names a host and port that are not allowed; {remedy}")]
    #[non_exhaustive]
    RequestHostNotAllowed {
        /// The rule.
        rule: RequestRule,
        /// The flag to add, or the rule to remove.
        remedy: String,
    },
}

/// Headers with which common frameworks let a client replace the method or path.
const OVERRIDE_HEADERS: [&str; 5] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

impl Rules {
    /// Rules that allow nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds to [`allow`](Self#structfield.allow).
    #[must_use]
    pub fn allow(mut self, hosts: HostPattern) -> Self {
        self.allow.push(hosts);
        self
    }

    /// Adds to [`allow_private`](Self#structfield.allow_private).
    #[must_use]
    pub fn allow_private(mut self, hosts: HostPattern) -> Self {
        self.allow_private.push(hosts);
        self
    }

    /// Adds to [`deny`](Self#structfield.deny).
    #[must_use]
    pub fn deny(mut self, hosts: HostPattern) -> Self {
        self.deny.push(hosts);
        self
    }

    /// Adds to [`requests`](Self#structfield.requests).
    #[must_use]
    pub fn request(mut self, rule: RequestRule) -> Self {
        self.requests.push(rule);
        self
    }

    /// Refuses rules that cannot do what they appear to say. The client and the proxy call this.
    pub fn validate(&self) -> Result<(), RulesError> {
        let portless =
            |p: &&HostPattern| p.host().is_some_and(Host::is_loopback) && p.port().is_none();
        if let Some(pattern) = self.grants().find(portless) {
            return Err(RulesError::LoopbackWithoutPort(pattern.clone()));
        }
        if let Some(pattern) = self.allow_private.iter().find(|pattern| pattern.is_any_host()) {
            return Err(RulesError::EveryPrivateHost(pattern.clone()));
        }
        match self.requests.iter().find(|rule| !self.allows_some_of(rule.hosts())) {
            Some(rule) => Err(RulesError::RequestHostNotAllowed {
                rule: rule.clone(),
                remedy: self.remedy_for(rule.hosts()),
            }),
            None => Ok(()),
        }
    }

    /// Decides by name, without a lookup. An allowed name is still refused on connecting if one of
    /// its addresses is denied or, unless the rule is `allow_private`, is not public.
    pub fn decide(&self, target: &Target) -> Decision {
        match self.allowing_rule(target) {
            Ok(rule) => Decision::Allowed(rule),
            Err(reason) => Decision::Denied(Denial::new(target, reason)),
        }
    }

    /// Whether any host and port that `hosts` matches is allowed.
    pub(crate) fn allows_some_of(&self, hosts: &HostPattern) -> bool {
        self.grants()
            .flat_map(|grant| grant.samples_shared_with(hosts))
            .any(|target| self.allowing_rule(&target).is_ok())
    }

    /// The loopback ports of this machine that are granted and not denied, each once.
    pub fn loopback_ports(&self) -> Vec<SocketAddr> {
        let mut ports: Vec<_> = self
            .grants()
            .filter_map(|grant| Some(SocketAddr::new(grant.host()?.address()?, grant.port()?)))
            .filter(|&port| port.ip().is_loopback() && self.allowing_rule(&port.into()).is_ok())
            .collect();
        ports.sort_unstable();
        ports.dedup();
        ports
    }

    /// What to change when none of `hosts` is allowed.
    pub(crate) fn remedy_for(&self, hosts: &HostPattern) -> String {
        let shared =
            self.grants().chain([hosts]).flat_map(|other| other.samples_shared_with(hosts));
        let samples: Vec<_> = shared.collect();
        match samples.first().and_then(|target| self.allowing_rule(target).err()) {
            Some(Reason::DenyRule(rule)) => format!("remove the rule `{rule}`"),
            Some(Reason::NotPublic(_)) => format!("add --allow-private {hosts}"),
            _ => format!("add --allow {hosts}"),
        }
    }

    pub(crate) fn allowing_rule(&self, target: &Target) -> Result<Rule, Reason> {
        let find = |list: &[HostPattern], kind| {
            let pattern = list.iter().find(|pattern| pattern.matches(target))?;
            Some(Rule { kind, pattern: pattern.clone() })
        };
        self.check_not_denied(target)?;
        let private = find(&self.allow_private, RuleKind::AllowPrivate);
        if let Some(address) = target.host().address() {
            let any_class = private.is_some() || address.is_loopback();
            self.check_address(address, target.port(), any_class)?;
        }
        private.or_else(|| find(&self.allow, RuleKind::Allow)).ok_or(Reason::NotListed)
    }

    pub(crate) fn check_address(
        &self,
        address: IpAddr,
        port: u16,
        any_class: bool,
    ) -> Result<(), Reason> {
        for spelling in [address, address::destination(address)] {
            self.check_not_denied(&Target::new(spelling.into(), port))?;
        }
        match AddressClass::of(address) {
            class if any_class || class.is_public() => Ok(()),
            class => Err(Reason::NotPublic(class)),
        }
    }

    pub(crate) fn restricts_requests_to(&self, target: &Target) -> bool {
        self.requests.iter().any(|rule| rule.hosts().matches(target))
    }

    pub(crate) fn check_request(
        &self,
        target: &Target,
        method: &Method,
        path: &str,
        headers: &HeaderMap,
    ) -> Result<(), Reason> {
        if !self.restricts_requests_to(target) {
            return Ok(());
        }
        // CGI-style servers read `_` in a header's name as `-`.
        let overrides = headers
            .keys()
            .any(|name| OVERRIDE_HEADERS.contains(&&*name.as_str().replace('_', "-")));
        if overrides || request::is_ambiguous(path) {
            return Err(Reason::AmbiguousRequest);
        }
        let rules = || self.requests.iter().filter(|rule| rule.hosts().matches(target));
        if !rules().any(|rule| rule.permits(method, path)) {
            return Err(Reason::RequestNotListed);
        }
        if !rules().any(|rule| rule.permits_with_slashes_decoded(method, path)) {
            return Err(Reason::AmbiguousRequest);
        }
        Ok(())
    }

    fn check_not_denied(&self, target: &Target) -> Result<(), Reason> {
        match self.deny.iter().find(|pattern| pattern.matches_as_deny_rule(target)) {
            Some(pattern) => {
                Err(Reason::DenyRule(Rule { kind: RuleKind::Deny, pattern: pattern.clone() }))
            }
            None => Ok(()),
        }
    }

    fn grants(&self) -> impl Iterator<Item = &HostPattern> {
        self.allow.iter().chain(&self.allow_private)
    }
}
