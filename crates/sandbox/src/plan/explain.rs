//! Accounts for what a command would meet at a path.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access as Permission, AtFlags, CWD, accessat};

use super::{Entry, Kind, Plan};
use crate::landlock::Abi;
use crate::{Backend, Origin, Spec};

/// What a command wants to do with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Intent {
    /// Read the host's file, or list its folder.
    Read,
    /// Change it, or make it.
    Write,
    /// Connect to the host's unix socket.
    Connect,
}

/// Whether something is allowed, and by which rule. It prints as one sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether it is allowed.
    pub allowed: bool,
    /// The path after following the links that the sandbox would.
    pub path: PathBuf,
    /// The path of the rule that decided, and who wrote it.
    pub rule: Option<(PathBuf, Origin)>,
    /// Whether a rule hides or protects it, as opposed to none granting it.
    pub guarded: bool,
    state: &'static str,
}

impl Plan {
    /// Says whether a command may do this. A relative path starts from the working folder.
    pub fn explain(&self, intent: Intent, path: impl AsRef<Path>) -> Verdict {
        let path = self.resolve_inside(path.as_ref());
        let absent = path.ancestors().find_map(|path| self.absent.get_key_value(path));
        if let (Intent::Write, Some((at, origin))) = (intent, absent) {
            let (rule, state) = (Some((at.clone(), *origin)), "protected: it would be moved aside");
            return Verdict { allowed: false, path, rule, guarded: true, state };
        }
        let Some((at, Entry { kind, origin })) = self.entries.covering(&path) else {
            let own = path.starts_with(Spec::OWN_FOLDER) && intent == Intent::Read;
            let own = own && self.backend != Backend::Landlock;
            let state = match self.backend {
                _ if own => "the sandbox's own",
                Backend::Docker => "not granted: the image's is there, read-only, if it has one",
                _ => "not granted",
            };
            return Verdict { allowed: own, path, rule: None, guarded: false, state };
        };
        let (mut allowed, mut state) = match (kind, intent) {
            (Kind::Hide(_), _) => (false, "hidden"),
            (Kind::Socket(_), _) => (intent == Intent::Connect, "granted as a socket"),
            (Kind::Write(_) | Kind::Protect(_), Intent::Connect) if self.reaches_sockets() => {
                (true, "in a writable grant, whose sockets this kernel cannot shut off")
            }
            // The native backend covers only the user's read grants with an overlay.
            (Kind::Read(_), Intent::Connect)
                if (self.backend == Backend::Docker || *origin != Origin::User)
                    && self.reaches_sockets() =>
            {
                (true, "in a grant, whose sockets this kernel cannot shut off")
            }
            (_, Intent::Connect) => (false, "not granted as a socket"),
            (Kind::Protect(_), _) => (intent == Intent::Read, "protected"),
            (Kind::Write(_) | Kind::Terminals, _) => (true, "writable"),
            (Kind::CopyOnWrite { .. }, _) => (true, "copy-on-write: the host's stays as it is"),
            (Kind::Private, Intent::Read) if at != path => {
                (false, "in a private folder, which starts with none of the host's files")
            }
            (Kind::Mapped { from, .. }, Intent::Read) => {
                let kept = from.join(path.strip_prefix(at).unwrap_or(&path)).exists();
                (kept, "in the sandbox's own kept folder, which has none of the host's files")
            }
            (Kind::Private | Kind::Mapped { .. }, _) => {
                (true, "private: the host's stays as it is")
            }
            (Kind::Read(_) | Kind::Generated(_) | Kind::Link(_) | Kind::Proc, _) => {
                (intent == Intent::Read, "read-only")
            }
        };
        if allowed && kind.shows_host() && !permitted(&path, intent) {
            (allowed, state) = (false, "granted, but the file's own permissions forbid it");
        }
        let guarded = matches!(kind, Kind::Hide(_) | Kind::Protect(_));
        Verdict { allowed, rule: Some((at.to_owned(), *origin)), path, guarded, state }
    }

    pub(crate) fn why_not_a_working_folder(&self, path: &Path) -> Option<&'static str> {
        match self.entries.covering(&self.resolve_inside(path)) {
            Some((_, Entry { kind: Kind::Hide(_), .. })) => Some("hidden"),
            Some((at, entry)) if entry.kind.shows_host() || at == path => None,
            _ if path.parent().is_none() => None,
            _ => Some("not granted"),
        }
    }

    fn reaches_sockets(&self) -> bool {
        self.backend != Backend::Landlock
            && !Abi::detect(self.landlock_cap).is_ok_and(Abi::confines_sockets_by_path)
    }

    /// Follows only the links that exist inside the sandbox.
    fn resolve_inside(&self, path: &Path) -> PathBuf {
        let (mut real, mut pending) = (PathBuf::from("/"), self.current_dir.join(path));
        'restart: for _ in 0..=super::resolve::MAX_LINKS {
            let mut components = pending.components();
            while let Some(component) = components.next() {
                match component {
                    Component::ParentDir => drop(real.pop()),
                    Component::CurDir => {}
                    _ => real.push(component),
                }
                let target = match self.entries.covering(&real) {
                    Some((at, Entry { kind: Kind::Link(to), .. })) if at == real => {
                        Some(to.clone())
                    }
                    Some((_, entry)) if entry.kind.shows_host() => real.read_link().ok(),
                    _ if self.backend == Backend::Landlock => real.read_link().ok(),
                    _ => None,
                };
                if let Some(target) = target {
                    real.pop();
                    pending = target.join(components.as_path());
                    continue 'restart;
                }
            }
            break;
        }
        real
    }
}

/// Asks about the file, or about the folder that it would be made in.
fn permitted(path: &Path, intent: Intent) -> bool {
    use std::os::unix::fs::MetadataExt;
    let Some((existing, metadata)) =
        path.ancestors().find_map(|at| Some((at, at.metadata().ok()?)))
    else {
        return true;
    };
    let (wanted, bit) =
        if intent == Intent::Write { (Permission::WRITE_OK, 2) } else { (Permission::READ_OK, 4) };
    if !rustix::process::geteuid().is_root() {
        return accessat(CWD, existing, wanted, AtFlags::EACCESS).is_ok();
    }
    // Root's command has no capabilities, so the mode applies to it as to anyone.
    let same_group = metadata.gid() == rustix::process::getegid().as_raw();
    let shift = if metadata.uid() == 0 { 6 } else { 3 * u32::from(same_group) };
    metadata.mode() >> shift & bit != 0
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} is {}", self.path, self.state)?;
        match &self.rule {
            None => Ok(()),
            Some((at, Origin::User)) => write!(formatter, " (your rule for {at:?})"),
            Some((at, Origin::Preset(why))) => {
                write!(formatter, " (the preset's rule for {at:?}: {why})")
            }
        }
    }
}
