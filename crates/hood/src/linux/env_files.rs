//! Turns a policy's dotenv files into variables for the sandbox, and for nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{io, mem};

use fumehood_redact::Redactor;
use fumehood_sandbox::Gap;
use fumehood_workspace::settings::keys::Keys;
use fumehood_workspace::settings::read_without_symlinks;
use secrecy::SecretString;

use super::preset::Places;
use crate::policy::dotenv::{self, Entry};
use crate::{Error, Policy};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Linux takes no longer variable.
const MAX_VALUE_BYTES: usize = 128 << 10;
const MAX_NAMES_SHOWN: usize = 8;

/// A later file beats an earlier one. The policy's own values and the caller's secrets beat them all.
pub(super) fn apply(
    policy: &mut Policy,
    secrets: &mut BTreeMap<String, SecretString>,
) -> Result<(), Error> {
    if policy.env.files.is_empty() {
        return Ok(());
    }
    let places = Places::new(policy)?;
    let (mut set, mut brokered, mut left_out) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
    for path in mem::take(&mut policy.env.files) {
        let failed = |cause| Error::File { path: path.clone(), role: "a dotenv file", cause };
        let text = read(policy, &places, &path).map_err(failed)?;
        for entry in dotenv::parse(&text).map_err(io::Error::other).map_err(failed)? {
            let name = entry.name.to_owned();
            if name.is_empty()
                || !name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it))
            {
                let cause =
                    format!("line {}: a name has only letters, digits and `_.-`", entry.line);
                return Err(failed(io::Error::other(cause)));
            }
            let is_passed = policy.env.pass.contains(&name);
            if policy.keeps_from_commands(&name) {
                brokered.insert(name, entry.value());
            } else if let Some(value) =
                substituted(&entry, &set).filter(|_| is_passed || is_setting(&entry))
            {
                left_out.remove(&name);
                set.insert(name, value);
            } else {
                set.remove(&name);
                left_out.insert(name);
            }
        }
    }
    for (name, value) in brokered {
        secrets.entry(name).or_insert_with(|| value.into());
    }
    left_out
        .retain(|name| !policy.env.set.contains_key(name) && !policy.secrets.contains_key(name));
    for (name, value) in set {
        if !policy.env.pass.contains(&name) || places.caller.variable(&name).is_none() {
            policy.env.set.entry(name).or_insert(value);
        }
    }
    policy.context.gaps.extend(gap(&left_out));
    Ok(())
}

fn read(policy: &Policy, places: &Places, named: &Path) -> io::Result<String> {
    let real = places.locate(named).canonicalize()?;
    // A symlink may lead from `.env` to `.env.local`, but not out of the workspace.
    if !places.workspace().is_some_and(|workspace| real.starts_with(workspace)) {
        places.locate_for_host(policy, named)?;
    }
    let text = String::from_utf8(read_without_symlinks(&real, MAX_FILE_BYTES)?).ok();
    text.filter(|text| !text.contains('\0')).ok_or_else(|| io::ErrorKind::InvalidData.into())
}

fn is_setting(entry: &Entry<'_>) -> bool {
    entry.secrets().is_ok_and(|secrets| secrets.is_empty())
        && !Redactor::new().is_match(entry.value())
        && !Keys::default().has_named_credential(&entry.value())
}

/// The value with each `${NAME}` replaced, or `None` if one is not among the settings so far.
fn substituted(entry: &Entry<'_>, set: &BTreeMap<String, String>) -> Option<String> {
    let value = entry.value();
    if entry.is_literal() {
        return Some(value);
    }
    let mut parts = value.split("${");
    let mut result = parts.next()?.to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}')?;
        result.extend([set.get(name)?, rest]);
        if result.len() > MAX_VALUE_BYTES {
            return None;
        }
    }
    Some(result)
}

fn gap(left_out: &BTreeSet<String>) -> Option<Gap> {
    let mut names: Vec<_> = left_out.iter().take(MAX_NAMES_SHOWN).cloned().collect();
    if left_out.len() > names.len() {
        names.push(format!("{} more", left_out.len() - names.len()));
    }
    let detail = format!(
        "these variables are not set, since each may be a secret or refers to one that is not set: {}; \
         broker or pass those that you need by name",
        names.join(", ")
    );
    (!names.is_empty()).then(|| Gap::new("variables-left-out", detail))
}
