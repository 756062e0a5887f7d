//! The user's tools in the `workspace` preset: their settings, the project's interpreters, the caches.

use std::path::{Path, PathBuf};

use fumehood_egress::proxy::Proxy;
use fumehood_redact::Redactor;
use fumehood_workspace::settings::caches::{CacheStore, Caches};
use fumehood_workspace::settings::carry::{Carried, Carrier};
use fumehood_workspace::settings::keys::Keys;

use super::{Places, Resolved, Resolver};
use crate::Policy;

/// A run that cannot keep caches, as in a read-only home, does without.
pub(crate) fn make_kept_caches(policy: &Policy, places: &Places) {
    if let Some((directory, workspace)) = kept_caches(policy, places).zip(places.workspace()) {
        let _ = CacheStore::make(&directory, workspace);
    }
}

impl Places {
    /// From now on, a token in the user's settings becomes its placeholder if it is brokered.
    pub fn learn_keys(&mut self, policy: &Policy, proxy: &Proxy, swap: &Redactor) {
        let placeholders = policy.secrets.keys().filter_map(|name| proxy.placeholder(name));
        let passed = policy.env.pass.iter().filter(|name| self.caller.variable(name).is_some());
        let variables = passed.chain(policy.env.set.keys()).chain(policy.secrets.keys());
        let placeholders = placeholders.map(str::to_owned).collect();
        self.keys = Keys::new(swap.clone(), placeholders, variables.cloned().collect());
    }
}

impl Resolver<'_> {
    pub(super) fn carrier(&self) -> Carrier<'_> {
        Carrier {
            caller: &self.places.caller,
            capabilities: self.capabilities,
            keys: &self.places.keys,
            writable: &self.writable,
            granted: &self.granted,
            sockets: self.locate(&self.policy.files.sockets),
            kept_home: self.kept_home.as_deref(),
        }
    }

    pub(super) fn add_tools(&self, resolved: &mut Resolved, top: &Path, environments: &[PathBuf]) {
        let Resolved { spec, gaps, carried, .. } = resolved;
        let (policy, carrier) = (self.policy, self.carrier());
        if policy.files.toolchains != Some(false) {
            let is_given = |name: &str| {
                policy.env.pass.iter().any(|passed| passed == name)
                    || policy.env.set.contains_key(name)
                    || policy.secrets.contains_key(name)
            };
            carrier.add_tools(top, carried, &is_given);
        }
        let Some(toolchains) = &self.toolchains() else { return };
        let start = self.start_directory().filter(|start| start.starts_with(top) && start != top);
        let directories: Vec<_> = [top].into_iter().chain(start.as_deref()).collect();
        gaps.extend(toolchains.add_project(
            &carrier,
            &directories,
            environments,
            spec.rules(),
            carried,
        ));
        spec.extend(carried.rules.drain(..));

        let caches = Caches {
            toolchains,
            workspace: top,
            kept_in: kept_caches(policy, self.places).filter(|directory| directory.is_dir()),
            can_download: !(policy.network.allow.is_empty()
                && policy.network.allow_private.is_empty()),
            present: spec.rules(),
            granted: &self.granted,
        };
        caches.add_to(carried);
    }

    /// Adds all that has been carried so far, and reports what was not.
    pub(super) fn add_carried(&self, Resolved { spec, env, gaps, carried, .. }: &mut Resolved) {
        for path in self.locate(&self.policy.context.read_without_keys) {
            self.carrier().add_instructions(&path, carried);
        }
        gaps.extend(carried.gap());
        gaps.extend(self.policy.context.gaps.iter().cloned());
        let Carried { rules, variables, .. } = std::mem::take(carried);
        spec.extend(rules);
        env.extend(variables);
    }
}

/// Where this run keeps its caches, if it does. A kept home has its own.
fn kept_caches(policy: &Policy, places: &Places) -> Option<PathBuf> {
    let is_ci = places
        .caller
        .variable("CI")
        .is_some_and(|value| !["", "0", "false"].iter().any(|off| value.eq_ignore_ascii_case(off)));
    let has_toolchains = policy.files.toolchains != Some(false) && !policy.capabilities().image;
    if policy.files.caches != Some(true) || is_ci || policy.home.is_some() || !has_toolchains {
        return None;
    }
    let store = CacheStore::of(&places.caller);
    // Commands could make symlinks there, or reach every project's.
    let real = store.root().ancestors().find_map(|above| above.canonicalize().ok())?;
    let is_above = |tree: &PathBuf| real.starts_with(tree) || store.root().starts_with(tree);
    if places.writable(policy).iter().any(is_above) {
        return None;
    }
    let mut powers: Vec<_> = policy.secrets.keys().map(|name| format!("secret {name}")).collect();
    powers.extend(policy.files.sockets.iter().map(|_| "socket".to_owned()));
    powers.extend(policy.stage.iter().map(|_| "stage".to_owned()));
    let variables = policy
        .env
        .pass
        .iter()
        .filter_map(|name| Some((name, places.caller.variable(name)?.to_str()?)));
    for (name, value) in
        variables.chain(policy.env.set.iter().map(|(name, value)| (name, value.as_str())))
    {
        if !fumehood_redact::Secret::in_variable(name, value)
            .is_ok_and(|secrets| secrets.is_empty())
        {
            powers.push(format!("variable {name}"));
        }
    }
    powers.sort();
    Some(store.directory(places.workspace()?, &powers))
}
