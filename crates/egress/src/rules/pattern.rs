//! The hosts and ports that one rule matches.

use std::fmt;
use std::str::FromStr;

use super::target::{parse_port, split_port};
use super::text::{ParseError, serde_as_text};
use super::{Host, Target};

/// `HOST`, `*.DOMAIN` (its subdomains only) or `*` (every host), with an optional `:PORT` or `:*`.
///
/// With no port, a pattern means ports 443 and 80, except in a deny rule, where it means every
/// port. A wildcard never matches loopback.
///
/// ```
/// use fumehood_egress::HostPattern;
///
/// let pattern: HostPattern = "*.Example.com".parse()?;
/// assert!(pattern.matches(&"api.example.com:443".parse()?));
/// assert!(!pattern.matches(&"example.com:443".parse()?));
/// assert!(!pattern.matches(&"api.example.com:22".parse()?));
/// # Ok::<(), fumehood_egress::ParseError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPattern {
    hosts: Hosts,
    ports: Ports,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Hosts {
    Exact(Host),
    /// The domain, with its leading dot.
    Beneath(Box<str>),
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Ports {
    Unstated,
    One(u16),
    Any,
}

impl HostPattern {
    /// Whether the pattern matches `target`, reading no port as 443 and 80.
    pub fn matches(&self, target: &Target) -> bool {
        self.matches_port(target.port())
            && self.matches_host(target.host())
            && (self.host().is_some() || !target.host().is_loopback())
    }

    /// The host, unless this is a wildcard.
    pub fn host(&self) -> Option<&Host> {
        match &self.hosts {
            Hosts::Exact(host) => Some(host),
            Hosts::Beneath(_) | Hosts::Any => None,
        }
    }

    /// The port, if exactly one was named.
    pub fn port(&self) -> Option<u16> {
        match self.ports {
            Ports::One(port) => Some(port),
            Ports::Unstated | Ports::Any => None,
        }
    }

    /// Whether the pattern matches `target`, reading no port as every port.
    pub(crate) fn matches_as_deny_rule(&self, target: &Target) -> bool {
        self.port().is_none_or(|port| port == target.port()) && self.matches_host(target.host())
    }

    /// Whether it matches all that `grant` does, reading no port of its own as every port.
    #[cfg(feature = "proxy")]
    pub(crate) fn includes(&self, grant: &Self) -> bool {
        self.port().is_none_or(|port| grant.port() == Some(port)) && self.includes_hosts_of(grant)
    }

    /// Whether some host matches both, on whatever ports.
    #[cfg(feature = "proxy")]
    pub(crate) fn shares_a_host_with(&self, other: &Self) -> bool {
        self.includes_hosts_of(other) || other.includes_hosts_of(self)
    }

    #[cfg(feature = "proxy")]
    fn includes_hosts_of(&self, other: &Self) -> bool {
        match (&self.hosts, &other.hosts) {
            (_, Hosts::Exact(host)) => self.matches_host(host),
            (Hosts::Beneath(outer), Hosts::Beneath(inner)) => inner.ends_with(&**outer),
            (own, _) => *own == Hosts::Any,
        }
    }

    pub(crate) fn is_any_host(&self) -> bool {
        self.hosts == Hosts::Any
    }

    /// A few targets that stand for all those that both patterns match.
    pub(super) fn samples_shared_with(&self, other: &Self) -> Vec<Target> {
        let ports = [self.port(), other.port(), Some(443), Some(80)];
        [self.sample_host(), other.sample_host()]
            .into_iter()
            .flatten()
            .flat_map(|host| ports.into_iter().flatten().map(move |p| Target::new(host.clone(), p)))
            .filter(|target| self.matches(target) && other.matches(target))
            .collect()
    }

    fn sample_host(&self) -> Option<Host> {
        match &self.hosts {
            Hosts::Exact(host) => Some(host.clone()),
            Hosts::Beneath(domain) => Host::parse(&format!("_{domain}")).ok(),
            Hosts::Any => Host::parse("_").ok(),
        }
    }

    fn matches_host(&self, host: &Host) -> bool {
        match &self.hosts {
            Hosts::Exact(exact) => exact.is_same_as(host),
            Hosts::Beneath(domain) => host.name().is_some_and(|name| name.ends_with(&**domain)),
            Hosts::Any => true,
        }
    }

    fn matches_port(&self, port: u16) -> bool {
        match self.ports {
            Ports::Unstated => matches!(port, 443 | 80),
            Ports::One(only) => port == only,
            Ports::Any => true,
        }
    }

    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains('/') {
            return Err("write HOST or HOST:PORT, with no scheme, path or address range");
        }
        if text.contains(',') {
            return Err("write one host in each rule");
        }
        if text.starts_with('.') {
            return Err("write subdomains as `*.example.com`");
        }
        let (host, port) = split_port(text);
        let ports = match port {
            None => Ports::Unstated,
            Some("*") => Ports::Any,
            Some(port) => Ports::One(parse_port(port)?),
        };
        let hosts = match host.strip_prefix("*.") {
            _ if host == "*" => Hosts::Any,
            domain if domain.unwrap_or(host).contains('*') => {
                return Err("`*` stands only at the start, as in `*.example.com`");
            }
            Some(domain) => {
                let domain = Host::parse(domain)?;
                Hosts::Beneath(
                    format!(".{}", domain.name().ok_or("an address has no subdomains")?).into(),
                )
            }
            None => Hosts::Exact(Host::parse(host)?),
        };
        Ok(Self { hosts, ports })
    }
}

impl From<Target> for HostPattern {
    fn from(target: Target) -> Self {
        Self { hosts: Hosts::Exact(target.host().clone()), ports: Ports::One(target.port()) }
    }
}

impl FromStr for HostPattern {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text.trim_matches([' ', '\t']))
            .map_err(|cause| ParseError::new(text, "host pattern", cause))
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Exact(host) => write!(f, "{host}")?,
            Hosts::Beneath(domain) => write!(f, "*{domain}")?,
            Hosts::Any => f.write_str("*")?,
        }
        match self.ports {
            Ports::Unstated => Ok(()),
            Ports::One(port) => write!(f, ":{port}"),
            Ports::Any => f.write_str(":*"),
        }
    }
}

serde_as_text!(HostPattern, "HOST, *.DOMAIN or *, with an optional :PORT or :*");
