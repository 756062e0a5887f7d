//! Lets someone who is not trusted choose a policy within another.

use std::path::{Path, PathBuf};

use fumehood_egress::{HostPattern, Target};
use fumehood_sandbox::Intent;
use serde_json::{Map, Value};

use super::{Bytes, Optional, Policy, PolicyError, Time};
use crate::{Error, os};

impl Policy {
    /// This policy as a ceiling, with the keys of `asked` applied. `asked` is a policy file as JSON.
    ///
    /// | Key | May be |
    /// |---|---|
    /// | `workspace` | A writable directory in this one's, with no name between them that starts with `.`, and that holds nothing which a repository outside it runs |
    /// | `files.read`, `files.write`, `files.sockets`, `env.pass`, `network.publish` | Some of this one's entries |
    /// | `network.allow`, `network.allow_private` | This one's entries, or single hosts that they match |
    /// | `files.hide`, `network.deny`, `env.set`, `current_dir` | Anything; lists are added to |
    /// | `limits.timeout`, `grace`, `memory`, `pids`, `cpus` | No more than this one's |
    /// | `secrets.NAME` | A new name, with no `command`, unless this one has a dotenv file |
    /// | `output.redact` | `true` |
    /// | Any other | What it is here |
    ///
    /// ```
    /// let ceiling = fumehood_hood::Policy::system().allow("*.example.com");
    /// let allowing = |host| serde_json::json!({ "network": { "allow": [host] } });
    /// assert!(ceiling.narrow(allowing("api.example.com").as_object().unwrap()).is_ok());
    /// assert!(ceiling.narrow(allowing("example.org").as_object().unwrap()).is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// [`PolicyError::Wider`], with the key that asks for more.
    pub fn narrow(&self, asked: &Map<String, Value>) -> Result<Self, Error> {
        let mut ceiling = self.clone();
        ceiling.context.start_here = false;
        if let Some(named) = asked.get("workspace") {
            ceiling = ceiling.with_inner_workspace(named).ok_or_else(|| wider("workspace"))?;
        }
        let syntax = |error: serde_json::Error| PolicyError::Syntax(error.to_string());
        let mut merged = serde_json::to_value(&ceiling).map_err(syntax)?;
        for (name, value) in asked.iter().filter(|(name, _)| *name != "workspace") {
            let Some(section) = value.as_object() else {
                narrow_key(name, &mut merged[name], value)?;
                continue;
            };
            if !merged[name].is_null() && !merged[name].is_object() {
                return Err(wider(name).into());
            }
            for (key, value) in section {
                narrow_key(&format!("{name}.{key}"), &mut merged[name][key], value)?;
            }
        }
        // A client's new secret with no value of its own would be given a dotenv file's.
        let has_dotenv = !(ceiling.env.files.is_empty() && ceiling.optional.env_files.is_empty());
        if has_dotenv && asked.contains_key("secrets") {
            return Err(wider("secrets").into());
        }
        let asked_secrets = asked.get("secrets").and_then(Value::as_object);
        let mut own_secrets: Vec<_> = ceiling.secret_names().map(str::to_owned).collect();
        if own_secrets.iter().any(|name| asked_secrets.is_some_and(|it| it.contains_key(name))) {
            return Err(wider("secrets").into());
        }
        let mut policy: Self = serde_json::from_value(merged).map_err(syntax)?;
        // A key of the ceiling's goes only to the hosts that are still allowed.
        let allowed = [&policy.network.allow[..], &policy.network.allow_private].concat();
        let (before, now) = (ceiling.network_rules(), policy.network_rules());
        policy.secrets.retain(|name, used| {
            if ceiling.secrets.contains_key(name) && before != now {
                used.hosts.retain(|hosts| {
                    includes(&allowed, hosts)
                        || allowed.iter().any(|it| includes(std::slice::from_ref(hosts), it))
                });
                return !used.hosts.is_empty();
            }
            true
        });
        policy.optional.secrets.retain(|name| policy.secrets.contains_key(name));
        policy.context = ceiling.context;
        own_secrets.retain(|name| !policy.secret_names().any(|kept| kept == name));
        policy.context.withheld_secrets.extend(own_secrets);
        // In a writable tree, a grant to read is what keeps a path from being written.
        for path in ceiling.files.read {
            if !policy.files.read.contains(&path) && policy.explain(Intent::Read, &path)?.allowed {
                policy.files.read.push(path);
            }
        }
        Ok(policy)
    }

    /// Relative paths start from the workspace, so they are first made absolute.
    fn with_inner_workspace(mut self, named: &Value) -> Option<Self> {
        let outer = self.find_workspace().ok()??;
        let inner = outer.join(named.as_str()?).canonicalize().ok()?;
        // Beneath `.git` or `.vscode`, the names that make a file dangerous would be out of sight.
        let mut between = inner.strip_prefix(&outer).ok()?.iter();
        if between.any(|name| name.as_encoded_bytes().starts_with(b"."))
            || !os::stands_alone(&self, &inner)
        {
            return None;
        }
        let is_glob = |path: &Path| path.to_string_lossy().contains(['*', '?', '[', '{']);
        let files = &mut self.files;
        let patterns = files.hide.iter_mut().chain(&mut files.protect);
        let mut paths: Vec<&mut PathBuf> =
            patterns.filter(|it| !(is_glob(it) && it.iter().count() == 1)).collect();
        if is_glob(&outer) && paths.iter().any(|path| path.is_relative()) {
            return None;
        }
        paths.extend(files.read.iter_mut().chain(&mut files.write).chain(&mut files.sockets));
        paths.extend(files.hide_ungranted.iter_mut().chain(&mut files.search));
        paths.extend(&mut self.limits.cgroup);
        paths.extend(self.home.iter_mut().chain(&mut self.stage).chain(&mut self.output.audit));
        paths.extend(self.network.extra_ca.iter_mut().chain(&mut self.env.files));
        let Optional { read, write, sockets, env_files, .. } = &mut self.optional;
        paths.extend([read, write, sockets, env_files].into_iter().flatten());
        for path in paths.into_iter().filter(|path| !path.starts_with("~")) {
            *path = outer.join(&path);
        }
        self.context.is_workspace_checked = true;
        Some(Self { workspace: Some(inner), current_dir: None, ..self })
    }
}

/// `own` is null where the ceiling has its default.
fn narrow_key(key: &str, own: &mut Value, asked: &Value) -> Result<(), PolicyError> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let is_narrower = match key {
        // Not `files.protect`, which would show a file that the preset hides.
        "files.hide" | "network.deny" if asked.is_array() => {
            *own = [list(own), list(asked)].concat().into();
            return Ok(());
        }
        "env.set" if asked.is_object() => {
            let both = own.as_object().into_iter().chain(asked.as_object()).flatten();
            *own = both.map(|(name, value)| (name.clone(), value.clone())).collect();
            return Ok(());
        }
        "current_dir" => true,
        "files.read" | "files.write" | "files.sockets" | "env.pass" | "network.publish" => {
            list(asked).iter().all(|entry| list(own).contains(entry))
        }
        "network.allow" | "network.allow_private" => {
            let own: Vec<HostPattern> = parsed(own).unwrap_or_default();
            parsed::<Vec<HostPattern>>(asked)
                .is_some_and(|all| all.iter().all(|it| includes(&own, it)))
        }
        "limits.timeout" | "limits.grace" => {
            at_most(own, asked, |it| parsed::<Time>(it).map(std::time::Duration::from))
        }
        "limits.memory" => at_most(own, asked, |it| parsed::<Bytes>(it).map(u64::from)),
        "limits.pids" | "limits.cpus" => at_most(own, asked, Value::as_f64),
        "output.redact" => *asked == true || own.is_null(),
        _ if key.starts_with("secrets.") => {
            own.is_null() && asked.is_object() && asked.get("command").is_none()
        }
        _ => own == asked,
    };
    if !is_narrower {
        return Err(wider(key));
    }
    own.clone_from(asked);
    Ok(())
}

fn includes(grants: &[HostPattern], hosts: &HostPattern) -> bool {
    // The text is the only sign of `:*`, which no one port can stand for.
    let ports = match hosts.port() {
        Some(port) => vec![port],
        None if hosts.to_string().ends_with(":*") => return grants.contains(hosts),
        None => vec![443, 80],
    };
    let Some(host) = hosts.host() else { return grants.contains(hosts) };
    let is_granted = |port| grants.iter().any(|it| it.matches(&Target::new(host.clone(), port)));
    ports.into_iter().all(is_granted)
}

fn at_most<T: PartialOrd>(
    own: &Value,
    asked: &Value,
    amount: impl Fn(&Value) -> Option<T>,
) -> bool {
    amount(asked).is_some_and(|asked| own.is_null() || amount(own).is_some_and(|own| asked <= own))
}

fn parsed<T: serde::de::DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn wider(key: &str) -> PolicyError {
    PolicyError::Wider { key: key.into() }
}
