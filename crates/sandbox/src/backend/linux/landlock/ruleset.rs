//! Turns a plan into Landlock rules on the host's own files.

use std::os::fd::AsFd;
use std::path::Path;
use std::{fs, io};

use ::landlock::AccessFs;
use rustix::fs::CWD;
use rustix::io::Errno;

use crate::backend::linux::kernel::landlock::{self, Abi, Rights, Ruleset};
use crate::backend::linux::pre_exec::{REPLACED, identify, open_same_file, open_without_symlinks};
use crate::error::StartError;
use crate::plan::{Entry, FileKind, Identity, Kind, Plan};

pub(super) fn of(plan: &Plan, abi: Abi) -> Result<Ruleset, StartError> {
    let mut ruleset =
        Ruleset::denying_tcp_too(abi).map_err(StartError::during("make its Landlock ruleset"))?;
    for (path, Entry { kind, .. }) in plan.entries.iter() {
        let rules = &mut ruleset;
        match *kind {
            Kind::Read(identity) => allow_reading(rules, plan, path, identity)?,
            Kind::Write(identity) if plan.trees.contains_key(path) => {
                allow_path(rules, path, Some(identity), landlock::READ)?;
            }
            Kind::Write(identity) => allow_path(rules, path, Some(identity), landlock::WRITE_TREE)?,
            // Only where Landlock has that right. Elsewhere the broker alone connects.
            Kind::Socket(_) if !abi.confines_sockets_by_path() => {}
            Kind::Socket(identity) => allow_path(rules, path, Some(identity), landlock::CONNECT)?,
            // Landlock still denies the memory, environment and files of outside processes.
            Kind::Proc => allow_path(rules, path, None, landlock::READ)?,
            _ => {}
        }
    }
    Ok(ruleset)
}

/// Follows no symlink, and fails unless `path` still names `identity`, if one is given.
pub(super) fn allow_path(
    ruleset: &mut Ruleset,
    path: &Path,
    identity: Option<Identity>,
    rights: Rights,
) -> Result<(), StartError> {
    let opened = match identity {
        Some(identity) => open_same_file(CWD, path, identity),
        None => open_without_symlinks(CWD, path),
    };
    let allowed = match opened {
        Ok(file) => ruleset.allow(file.as_fd(), rights),
        Err(Errno::STALE | Errno::LOOP) => Err(io::Error::other(REPLACED)),
        Err(Errno::NOSYS) => {
            Err(io::Error::other("`openat2` is refused here, as it is to root in another sandbox"))
        }
        Err(errno) => Err(errno.into()),
    };
    allowed.map_err(|cause| StartError::Setup { step: format!("grant {path:?}"), cause })
}

/// A rule applies to its whole tree, so a directory with something hidden in it gets one for each of
/// its other names.
fn allow_reading(
    ruleset: &mut Ruleset,
    plan: &Plan,
    path: &Path,
    identity: Identity,
) -> Result<(), StartError> {
    let hidden = plan.entries.beneath(path).filter_map(|(_, entry)| match entry.kind {
        Kind::Hide(identity) => Some(identity),
        _ => None,
    });
    let hidden: Vec<_> = hidden.collect();
    if hidden.is_empty() {
        let mut rights = landlock::READ;
        if path.starts_with("/dev") {
            rights |= landlock::READ_DEVICE;
        }
        return allow_path(ruleset, path, Some(identity), rights);
    }
    // The right to list would reach into a hidden directory too.
    if !hidden.iter().any(|file| file.is_directory()) {
        allow_path(ruleset, path, Some(identity), AccessFs::ReadDir.into())?;
    }
    // A directory that the caller cannot list shows a command nothing either.
    for inner in fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(identity) = identify(&inner) else { continue };
        if identity.kind == FileKind::Symlink || plan.entries.contains_key(&inner) {
            continue;
        }
        let allowed = allow_reading(ruleset, plan, &inner, identity);
        // A name that has just gone or been replaced is left out.
        if allowed.is_err() && identify(&inner) == Ok(identity) {
            return allowed;
        }
    }
    Ok(())
}
