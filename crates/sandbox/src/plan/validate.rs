//! Checks on the parts of a spec that are not paths.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::error::PlanError;
use crate::spec::Limits;

pub(super) fn variables(env: &BTreeMap<OsString, OsString>) -> Result<(), PlanError> {
    for (name, value) in env {
        let bad_name =
            name.is_empty() || name.as_encoded_bytes().iter().any(|byte| b"=\0".contains(byte));
        if bad_name || value.as_encoded_bytes().contains(&0) {
            return Err(PlanError::Variable { name: name.clone() });
        }
    }
    Ok(())
}

pub(super) fn limits(limits: &Limits) -> Result<(), PlanError> {
    let Limits { timeout, memory, pids, cpus, .. } = *limits;
    let checks = [
        ("time", "at least 1 ms", timeout.is_none_or(|time| time.as_millis() > 0)),
        ("memory", "at least 1 MiB", memory.is_none_or(|bytes| bytes >= 1 << 20)),
        ("pids", "from 1 to 4,000,000", pids.is_none_or(|n| (1..=4_000_000).contains(&n))),
        ("cpus", "from 0.01 to 4096", cpus.is_none_or(|n| (0.01..=4096.0).contains(&n))),
    ];
    match checks.into_iter().find(|(.., holds)| !holds) {
        Some((limit, range, _)) => Err(PlanError::Limit { limit, range }),
        None => Ok(()),
    }
}
