//! Accounts for what a command would meet at a path.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use super::entry::{Entry, Kind};
use super::host::Intent;
use super::resolve::MAX_SYMLINKS;
use super::resolved::Plan;
use crate::guard::{Change, Denial, Node, Ruling};
use crate::spec::{Origin, Spec};

const EDITED_COPY: &str = "protected, and shown as an edited copy";

/// Whether something is allowed, and by which rule. It prints as one sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether it is allowed.
    pub allowed: bool,
    /// The path after following the symlinks that the sandbox would.
    pub path: PathBuf,
    /// The path of the rule that decided, and who wrote it.
    pub rule: Option<(PathBuf, Origin)>,
    /// Whether a rule hides or protects it, as opposed to none granting it.
    pub guarded: bool,
    state: &'static str,
}

impl Plan {
    /// Says whether a command may do this. A relative path starts from the working directory.
    pub fn explain(&self, intent: Intent, path: impl AsRef<Path>) -> Verdict {
        let path = self.resolve_inside(path.as_ref());
        let absent = path.ancestors().find_map(|path| self.absent.get_key_value(path));
        if let (Intent::Write, Some((at, origin))) = (intent, absent) {
            let state =
                if self.is_brokered() { "protected" } else { "protected: it would be quarantined" };
            let rule = Some((at.clone(), *origin));
            return Verdict { allowed: false, path, rule, guarded: true, state };
        }
        let matching = match self.entries.matching(&path) {
            Some((at, _)) if self.left_to_guard.contains(at) => self.entries.above(at),
            matching => matching,
        };
        let Some((at, Entry { kind, origin })) = matching else {
            let own = self.capabilities.mounts
                && intent == Intent::Read
                && path.starts_with(Spec::OWN_DIRECTORY);
            let state = if own {
                "the sandbox's own"
            } else if self.capabilities.image {
                "not granted: the image's is there, read-only, if it has one"
            } else {
                "not granted"
            };
            return Verdict { allowed: own, path, rule: None, guarded: false, state };
        };
        let shows_masks = self.capabilities.mounts || self.is_brokered();
        if let Some(verdict) = self.ask_the_guard(intent, at, &path) {
            return verdict;
        }
        let (mut allowed, mut state) = match (kind, intent) {
            (Kind::Hide(_), _) if shows_masks && self.masks.contains_key(at) => {
                (intent == Intent::Read, EDITED_COPY)
            }
            (Kind::Hide(_), _) => (false, "hidden"),
            (Kind::Socket(_), _) => (intent == Intent::Connect, "granted as a socket"),
            (Kind::Write(_) | Kind::Protect(_), Intent::Connect) if self.reaches_sockets() => {
                (true, "in a writable grant, whose sockets this kernel cannot shut off")
            }
            // An overlay shuts sockets off, but only the user's read grants get one.
            (Kind::Read(_), Intent::Connect)
                if (!self.capabilities.overlays || *origin != Origin::User)
                    && self.reaches_sockets() =>
            {
                (true, "in a grant, whose sockets this kernel cannot shut off")
            }
            (_, Intent::Connect) => (false, "not granted as a socket"),
            (Kind::Protect(_), _) => (intent == Intent::Read, "protected"),
            (Kind::Write(_) | Kind::Terminals, _) => (true, "writable"),
            (Kind::CopyOnWrite { .. }, _) => (true, "copy-on-write: the host's stays as it is"),
            (Kind::Empty, _) => (false, "not granted"),
            (Kind::Private, Intent::Read) if at != path => {
                (false, "in a private directory, which starts with none of the host's files")
            }
            (Kind::Mapped { from, .. }, Intent::Read) => {
                let kept = from.join(path.strip_prefix(at).unwrap_or(&path)).exists();
                (kept, "in the sandbox's own kept directory, which has none of the host's files")
            }
            (Kind::Private | Kind::Mapped { .. }, _) => {
                (true, "private: the host's stays as it is")
            }
            (Kind::Read(_) | Kind::Generated(_) | Kind::Symlink(_) | Kind::Proc, _) => {
                (intent == Intent::Read, "read-only")
            }
        };
        if allowed && kind.shows_host() && !self.host.permits(intent, &path) {
            (allowed, state) = (false, "granted, but the file's own permissions forbid it");
        }
        let guarded = matches!(kind, Kind::Hide(_) | Kind::Protect(_));
        Verdict { allowed, rule: Some((at.to_owned(), *origin)), path, guarded, state }
    }

    /// `None` unless `path` is in the brokered `tree`, and the guard objects.
    fn ask_the_guard(&self, intent: Intent, tree: &Path, path: &Path) -> Option<Verdict> {
        let guard = self.guard.as_ref()?;
        let mut on_host = self.trees.get(tree)?.clone();
        on_host.extend(path.strip_prefix(tree).ok()?);
        let (allowed, state) = match (guard.mask(&on_host), intent) {
            (_, Intent::Connect) | (None, Intent::Read) => return None,
            (Some(shown), _) if shown.is_empty() => (false, "hidden"),
            (Some(_), _) => (intent == Intent::Read, EDITED_COPY),
            (None, _) => (false, "protected"),
        };
        let change = match self.host.identify(&on_host) {
            Ok(file) if file.is_directory() => Change::Metadata(&on_host),
            Ok(_) => Change::Write(&on_host),
            Err(_) => Change::Create(&on_host, Node::File),
        };
        let Ruling::Refuse(Denial { rule, because, .. }) = guard.judge(change) else { return None };
        let rule = Some((rule, because.map_or(Origin::User, Origin::Preset)));
        Some(Verdict { allowed, path: path.to_owned(), rule, guarded: true, state })
    }

    pub(super) fn why_not_a_working_directory(&self, path: &Path) -> Option<&'static str> {
        match self.entries.matching(&self.resolve_inside(path)) {
            Some((_, Entry { kind: Kind::Hide(_), .. })) => Some("hidden"),
            Some((at, entry)) if entry.kind.shows_host() || at == path => None,
            _ if path.parent().is_none() => None,
            _ => Some("not granted"),
        }
    }

    /// With no mounts, the broker judges each connection, or seccomp refuses them all.
    fn reaches_sockets(&self) -> bool {
        self.capabilities.mounts && !self.confines_sockets
    }

    /// Follows only the symlinks that exist inside the sandbox.
    fn resolve_inside(&self, path: &Path) -> PathBuf {
        let (mut real, mut pending) = (PathBuf::from("/"), self.current_dir.join(path));
        'restart: for _ in 0..=MAX_SYMLINKS {
            let mut components = pending.components();
            while let Some(component) = components.next() {
                match component {
                    Component::ParentDir => drop(real.pop()),
                    Component::CurDir => {}
                    _ => real.push(component),
                }
                let target = match self.entries.matching(&real) {
                    Some((at, Entry { kind: Kind::Symlink(to), .. })) if at == real => {
                        Some(to.clone())
                    }
                    Some((_, entry)) if entry.kind.shows_host() => real.read_link().ok(),
                    _ if !self.capabilities.mounts => real.read_link().ok(),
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
