//! What is left of a plan with no mounts. Landlock only adds rights, so only a broker can
//! withhold something inside a writable tree.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::{Entries, Entry, Kind};
use super::resolved::Plan;
use crate::enforcement::Gap;
use crate::error::PlanError;
use crate::spec::Origin;

const IN_WRITABLE: &str = "with no broker, Landlock cannot withhold part of a writable directory";
const NO_MOUNTS: &str = "that needs a mount";
/// libc reads these by name, so with no broker the host's must do.
const NAME_DATABASES: [&str; 4] = ["/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf"];

/// Leaves `Read`, `Write`, `Socket`, `Proc`, `Hide` for what must be cut out of a grant, and with a
/// broker `Protect` and some of `Generated`.
pub(super) fn adapt(plan: &mut Plan) -> Result<(), PlanError> {
    let written = std::mem::take(&mut plan.entries);
    let is_brokered = plan.is_brokered();
    let (mut exposed, mut unprotected) = (Vec::new(), Vec::new());
    let mut kept = Entries::default();
    for entry in written.values() {
        if let Kind::Mapped { from, identity } = &entry.kind {
            kept.insert(from.clone(), Entry { kind: Kind::Write(*identity), ..*entry });
        }
    }
    for (path, Entry { kind, origin }) in written.iter() {
        let by_user = *origin == Origin::User;
        let refuse = |what: &str, why| plan.refusal(format!("{what} {path:?}"), why);
        let above = || path.ancestors().skip(1).filter_map(|above| kept.get(above));
        let in_writable = above().any(|outer| matches!(outer.kind, Kind::Write(_)));
        let in_readable = above().any(|outer| matches!(outer.kind, Kind::Read(_)));
        let kind = match kind {
            Kind::Hide(_) | Kind::Protect(_) | Kind::Read(_) | Kind::Generated(_)
                if in_writable && is_brokered =>
            {
                kind.clone()
            }
            Kind::Private | Kind::Mapped { .. } if in_writable && is_brokered => {
                let Ok(identity) = plan.host.identify(path) else { continue };
                Kind::Hide(identity)
            }
            Kind::Hide(_) if in_writable && by_user => return Err(refuse("hide", IN_WRITABLE)),
            Kind::Protect(_) | Kind::Read(_) if in_writable && by_user => {
                return Err(refuse("prevent writes to", IN_WRITABLE));
            }
            Kind::CopyOnWrite { .. } if by_user => {
                return Err(refuse("stage changes to", NO_MOUNTS));
            }
            Kind::Generated(_) if by_user && !plan.env.values().any(|value| value == path) => {
                return Err(refuse("put a file at", NO_MOUNTS));
            }
            Kind::Socket(_) if !plan.confines_sockets && !is_brokered => {
                return Err(refuse(
                    "grant the socket",
                    "with no broker before Linux 7.1, that would grant them all",
                ));
            }
            Kind::Hide(_) | Kind::Private | Kind::Mapped { .. } if in_writable => {
                exposed.push(path);
                continue;
            }
            Kind::Protect(_) if in_writable => {
                unprotected.push(path);
                continue;
            }
            Kind::Read(_) | Kind::CopyOnWrite { .. } | Kind::Generated(_) if in_writable => {
                continue;
            }
            Kind::Read(identity) | Kind::Protect(identity) | Kind::CopyOnWrite { identity, .. } => {
                Kind::Read(*identity)
            }
            Kind::Generated(contents)
                if NAME_DATABASES.iter().any(|name| path == Path::new(name)) =>
            {
                let Ok(real) = path.canonicalize() else { continue };
                let Ok(identity) = plan.host.identify(&real) else { continue };
                let kind = match is_brokered {
                    true => Kind::Generated(with_host_name(path, contents)),
                    false => Kind::Read(identity),
                };
                kept.insert(real, Entry { kind, origin: *origin });
                continue;
            }
            // The broker shows it in place of the host's, if that has one.
            Kind::Generated(_) if is_brokered && (path.starts_with("/etc") || path.is_file()) => {
                kind.clone()
            }
            Kind::Private | Kind::Mapped { .. } | Kind::Generated(_) | Kind::Terminals => {
                match plan.host.identify(path) {
                    Ok(identity) if in_readable => Kind::Hide(identity),
                    _ => continue,
                }
            }
            Kind::Symlink(_) | Kind::Empty => continue,
            Kind::Write(_) | Kind::Socket(_) | Kind::Hide(_) | Kind::Proc => kind.clone(),
        };
        if !matches!(kept.get(path), Some(Entry { kind: Kind::Write(_), .. })) {
            kept.insert(path.clone(), Entry { kind, origin: *origin });
        }
    }
    plan.gaps.extend(gap("hidden-paths-exposed", exposed, "read and changed"));
    plan.gaps.extend(gap(
        "protected-paths-writable",
        unprotected,
        "changed, though the host runs them",
    ));
    plan.entries = kept;
    plan.displaced = without_shortcuts_past_own_files(written);
    if !is_brokered {
        plan.pinned_symlinks.clear();
    }
    Ok(())
}

/// In a stand-in, an empty directory is a symlink to the host's, which would lead past what the sandbox
/// has of its own beneath it.
fn without_shortcuts_past_own_files(mut entries: Entries) -> Entries {
    let is_own = |(_, entry): (&PathBuf, &Entry)| {
        matches!(entry.kind, Kind::Private | Kind::Mapped { .. } | Kind::Generated(_))
    };
    let shortcuts = entries
        .iter()
        .filter(|(path, entry)| entry.kind == Kind::Empty && entries.beneath(path).any(is_own));
    for path in shortcuts.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
        entries.remove(&path);
    }
    entries
}

/// With no namespace, commands see the host's own name. Servers bind to it, so it must be the loopback.
fn with_host_name(path: &Path, contents: &Arc<[u8]>) -> Arc<[u8]> {
    match fs::read("/proc/sys/kernel/hostname") {
        Ok(line) if path == Path::new("/etc/hosts") => {
            [contents, &b"127.0.0.1 "[..], &line].concat().into()
        }
        _ => Arc::clone(contents),
    }
}

/// Names the shallowest paths, so that `~/.ssh` comes before a file deep in the workspace.
fn gap(name: &'static str, mut paths: Vec<&PathBuf>, can_be: &str) -> Option<Gap> {
    const NAMED: usize = 5;
    paths.sort_by_key(|path| path.iter().count());
    let mut names: Vec<_> = paths.iter().take(NAMED).map(|path| format!("{path:?}")).collect();
    if paths.len() > NAMED {
        names.push(format!("{} more", paths.len() - NAMED));
    }
    let detail = format!("with Landlock alone these can be {can_be}: {}", names.join(", "));
    let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    (!paths.is_empty()).then(|| Gap { paths, ..Gap::new(name, detail) })
}
