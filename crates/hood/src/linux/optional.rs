//! Settles which of a policy's optional rules apply on this host, at this moment.

use std::collections::BTreeMap;
use std::mem;
use std::net::{Ipv4Addr, TcpListener};

use fumehood_sandbox::Gap;
use secrecy::{ExposeSecret, SecretString};

use super::env_files;
use super::preset::Places;
use crate::policy::Optional;
use crate::{Error, Policy};

const SKIPPED: &str = "optional-rule-skipped";

/// The policy with ordinary rules in place of its optional ones and its dotenv files, whose brokered
/// values join `secrets`.
pub(super) fn settle(
    policy: Policy,
    secrets: &mut BTreeMap<String, SecretString>,
) -> Result<Policy, Error> {
    let mut policy = with_optional_paths(policy)?;
    env_files::apply(&mut policy, secrets)?;
    for name in mem::take(&mut policy.optional.secrets) {
        secrets.retain(|given, value| *given != name || !value.expose_secret().is_empty());
        let has_command = policy.secrets.get(&name).is_some_and(|used| used.command.is_some());
        if !has_command && !secrets.contains_key(&name) {
            policy.secrets.remove(&name);
            let detail = format!("the optional secret {name:?} has no value");
            policy.context.gaps.push(Gap::routine(SKIPPED, detail));
        }
    }
    for port in mem::take(&mut policy.optional.publish) {
        if policy.capabilities().loopback
            && TcpListener::bind((Ipv4Addr::LOCALHOST, port.host)).is_ok()
        {
            policy.network.publish.push(port);
        } else {
            // Whoever opens that port would otherwise take another server for this one.
            let detail =
                format!("the optional port {} is not free, so it is not published", port.host);
            policy.context.gaps.push(Gap::new(SKIPPED, detail));
        }
    }
    Ok(policy)
}

/// The policy with an ordinary rule for each optional path that exists.
pub(crate) fn with_optional_paths(mut policy: Policy) -> Result<Policy, Error> {
    if policy.optional == Optional::default() {
        return Ok(policy);
    }
    let places = Places::new(&policy)?;
    let Policy { optional, files, env, context, .. } = &mut policy;
    for (optional, ordinary) in [
        (&mut optional.read, &mut files.read),
        (&mut optional.write, &mut files.write),
        (&mut optional.sockets, &mut files.sockets),
        (&mut optional.env_files, &mut env.files),
    ] {
        for path in mem::take(optional) {
            if places.locate(&path).exists() {
                ordinary.push(path);
            } else {
                context
                    .gaps
                    .push(Gap::routine(SKIPPED, format!("the optional {path:?} is not there")));
            }
        }
    }
    Ok(policy)
}
