//! Settles overlapping rules into one entry a path.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::resolve::{Identity, Resolved, Resolver};
use super::{Entries, Entry, Kind};
use crate::{Access, Contents, Origin, PlanError, Rule, Spec};

/// Half of the kernel's default for one namespace, which leaves room for pins and the host's own.
const MAX_ENTRIES: usize = 50_000;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

pub(super) struct Layout {
    pub entries: Entries,
    pub pinned_links: BTreeSet<PathBuf>,
    pub absent: BTreeMap<PathBuf, Origin>,
}

#[derive(Default)]
struct Draft {
    resolver: Resolver,
    /// The host's trees that a command can write.
    writable: Vec<PathBuf>,
    candidates: BTreeMap<PathBuf, Entry>,
    pinned_links: BTreeSet<PathBuf>,
    absent: BTreeMap<PathBuf, Origin>,
}

pub(super) fn settle(mut rules: Vec<Rule>) -> Result<Layout, PlanError> {
    let mut draft = Draft::default();
    rules.extend(DEVICES.map(|path| Rule::preset(Access::Write, path, "a harmless device")));
    for rule in &rules {
        if let (Access::Write, path) | (Access::Mapped(path), _) = (&rule.access, &rule.path) {
            draft.writable.push(draft.resolver.resolve(path).path);
        }
        // Changes that were kept may have been copied to the host since.
        if let (Access::CopyOnWrite { .. }, Origin::User) = (&rule.access, rule.origin) {
            draft.writable.push(draft.resolver.resolve(&rule.path).path);
        }
    }
    let (guards, grants): (Vec<_>, _) =
        rules.into_iter().partition(|rule| matches!(rule.access, Access::Hide | Access::Protect));
    for rule in grants {
        let origin = rule.origin;
        match draft.grant(rule) {
            Err(error) if origin == Origin::User => return Err(error),
            _ => {}
        }
    }
    let granted = Entries::from(draft.candidates.clone());
    guards.into_iter().try_for_each(|rule| draft.guard(rule, &granted))?;

    let mut entries = Entries::from(without_the_overruled(draft.candidates));
    add_own_entries(&mut entries);
    if entries.len() > MAX_ENTRIES {
        return Err(PlanError::TooManyPaths { count: entries.len(), most: MAX_ENTRIES });
    }
    let changeable = |path: &Path| {
        matches!(entries.covering(path), Some((_, Entry { kind: Kind::Write(_), .. })))
    };
    draft.pinned_links.retain(|link| changeable(link));
    draft.absent.retain(|path, _| changeable(path));
    Ok(Layout { entries, pinned_links: draft.pinned_links, absent: draft.absent })
}

fn without_the_overruled(mut candidates: BTreeMap<PathBuf, Entry>) -> BTreeMap<PathBuf, Entry> {
    // A folder comes just before what is in it, so those above each path are on this stack.
    let mut above = Vec::<(&Path, &Entry)>::new();
    let stands = candidates.iter().map(|(path, entry)| {
        while above.pop_if(|(outer, _)| !path.starts_with(outer)).is_some() {}
        let stands = above.last().is_none_or(|(_, outer)| !entry.gives_way_to(outer));
        above.extend(stands.then_some((path.as_path(), entry)));
        stands
    });
    let mut stands = stands.collect::<Vec<_>>().into_iter();
    candidates.retain(|_, _| stands.next() == Some(true));
    candidates
}

impl Draft {
    fn grant(&mut self, Rule { path: written, access, origin }: Rule) -> Result<(), PlanError> {
        let Resolved { path, identity, links } = self.resolve_grant(&written)?;
        let own_file = matches!(access, Access::Generated(_) | Access::Deferred(_))
            && path.starts_with(Spec::OWN_FOLDER);
        if is_reserved(&path) && !own_file {
            return Err(PlanError::Reserved { path: written });
        }
        let identity = identity.map_err(|cause| PlanError::Unreachable { path: written, cause });
        let kind = match access {
            Access::Read | Access::Write if path.parent().is_none() => {
                return self.grant_top_level(&access, origin);
            }
            _ if path.parent().is_none() => return Err(PlanError::Reserved { path }),
            Access::Read => Kind::Read(not_a_socket(&path, identity?)?),
            Access::Write => Kind::Write(not_a_socket(&path, identity?)?),
            Access::Socket => Kind::Socket(socket(&path, identity?)?),
            Access::Private => Kind::Private,
            Access::Generated(bytes) => Kind::Generated(Contents::new(|| bytes)),
            Access::Deferred(contents) => Kind::Generated(contents),
            Access::Mapped(from) => {
                let Resolved { path: from, identity, .. } = self.resolve_grant(&from)?;
                let identity =
                    identity.map_err(|cause| PlanError::Unreachable { path: from.clone(), cause });
                Kind::Mapped { identity: folder(&from, identity?)?, from }
            }
            Access::CopyOnWrite { keep_in } => {
                let keep_in = keep_in.map(|path| self.resolve_grant(&path)).transpose()?;
                let keep_in = keep_in.map(|resolved| resolved.path);
                Kind::CopyOnWrite { identity: folder(&path, identity?)?, keep_in }
            }
            Access::Protect | Access::Hide => return Ok(()),
        };
        self.offer(path, Entry { kind, origin });
        for (link, target) in links {
            self.offer(link, Entry { kind: Kind::Link(target), origin });
        }
        Ok(())
    }

    /// The root itself is always the sandbox's own, so a grant of `/` is one of each name in it.
    fn grant_top_level(&mut self, access: &Access, origin: Origin) -> Result<(), PlanError> {
        let unreachable = |cause| PlanError::Unreachable { path: "/".into(), cause };
        for name in fs::read_dir("/").map_err(unreachable)? {
            let path = name.map_err(unreachable)?.path();
            if is_reserved(&path) || path == Path::new("/dev") || path == Path::new("/tmp") {
                continue;
            }
            let identity = Identity::of(&path).map_err(unreachable)?;
            let kind = match identity.kind {
                FileType::Socket => continue,
                FileType::Symlink => Kind::Link(fs::read_link(&path).map_err(unreachable)?),
                _ if *access == Access::Write => Kind::Write(identity),
                _ => Kind::Read(identity),
            };
            self.offer(path, Entry { kind, origin });
        }
        Ok(())
    }

    fn resolve_grant(&mut self, written: &Path) -> Result<Resolved, PlanError> {
        let resolved = self.resolver.resolve(written);
        let in_writable_tree = |link: &Path| {
            // No command can change the names directly in `/`, even with a grant of it.
            link.parent().is_some_and(|folder| folder.parent().is_some())
                && self.writable.iter().any(|tree| link.starts_with(tree))
        };
        match resolved.links.iter().find(|(link, _)| in_writable_tree(link)) {
            None => Ok(resolved),
            Some((link, _)) => Err(PlanError::LinkInWritableTree {
                path: written.to_owned(),
                link: link.clone(),
                target: resolved.path,
            }),
        }
    }

    fn guard(&mut self, rule: Rule, granted: &Entries) -> Result<(), PlanError> {
        let Resolved { path, identity, links } = self.resolver.resolve(&rule.path);
        let origin = rule.origin;
        if origin == Origin::User && (is_reserved(&path) || path.parent().is_none()) {
            return Err(PlanError::Reserved { path: rule.path });
        }
        if origin == Origin::User
            && let Some(path) = in_kept_folder(&path, granted)
        {
            return Err(PlanError::InKeptFolder { path });
        }
        self.pinned_links.extend(links.into_iter().map(|(link, _)| link));
        let visible = granted.covering(&path).is_some_and(|(at, entry)| {
            entry.kind.shows_host() || (at == path && matches!(entry.kind, Kind::Socket(_)))
        });
        match (identity, rule.access) {
            (Ok(_), _) if !visible && origin != Origin::User => {}
            (Ok(identity), Access::Hide) => {
                self.offer(path, Entry { kind: Kind::Hide(identity), origin });
            }
            (Ok(identity), _) if visible => {
                self.offer(path, Entry { kind: Kind::Protect(identity), origin });
            }
            // It grants nothing itself, but the grants beneath it must not be writable.
            (Ok(_), _) => {
                let beneath = self.candidates.iter_mut().filter(|(at, _)| at.starts_with(&path));
                beneath.for_each(|(_, entry)| entry.stop_writes());
            }
            // A command could make the folder searchable again, and reach what is in it.
            (Err(cause), _) if visible && cause.kind() == std::io::ErrorKind::PermissionDenied => {
                let shut = path.ancestors().find_map(|at| Some((at, Identity::of(at).ok()?)));
                if let Some((folder, identity)) = shut {
                    self.offer(folder.to_owned(), Entry { kind: Kind::Hide(identity), origin });
                }
            }
            (Err(_), Access::Protect) => drop(self.absent.insert(path, origin)),
            (Err(_), _) => {}
        }
        Ok(())
    }

    fn offer(&mut self, path: PathBuf, entry: Entry) {
        if self.candidates.get(&path).is_none_or(|held| held.rank() < entry.rank()) {
            self.candidates.insert(path, entry);
        }
    }
}

impl Entry {
    fn rank(&self) -> (bool, u8) {
        let strength = match self.kind {
            Kind::Hide(_) => 5,
            Kind::Protect(_) => 4,
            Kind::Write(_) | Kind::Mapped { .. } | Kind::Socket(_) => 3,
            Kind::Private | Kind::CopyOnWrite { .. } | Kind::Generated(_) => 2,
            _ => 1,
        };
        (self.origin == Origin::User, strength)
    }

    fn stop_writes(&mut self) {
        if let Kind::Write(identity) = self.kind {
            self.kind = Kind::Protect(identity);
        }
    }

    /// Whether this entry adds nothing to the one that it lies in, or is overruled by it.
    fn gives_way_to(&self, outer: &Self) -> bool {
        let (by_user, outer_by_user) = (self.origin == Origin::User, outer.origin == Origin::User);
        match (&outer.kind, &self.kind) {
            (Kind::Hide(_), _) => outer_by_user || !by_user,
            (Kind::Protect(_), Kind::Write(_) | Kind::Protect(_)) => outer_by_user || !by_user,
            (Kind::Protect(_), Kind::Read(_)) => true,
            (Kind::Read(_), Kind::Protect(_)) => !by_user,
            (Kind::Read(_), Kind::Read(_)) => outer_by_user || !by_user,
            (Kind::Write(_), Kind::Write(inner)) => inner.is_folder(),
            (Kind::Write(_), Kind::Read(_) | Kind::CopyOnWrite { .. }) => !by_user,
            (Kind::CopyOnWrite { .. }, Kind::Read(_)) => !by_user,
            (Kind::CopyOnWrite { .. }, Kind::Write(_)) => outer_by_user,
            (Kind::CopyOnWrite { .. }, Kind::CopyOnWrite { .. }) => outer_by_user && !by_user,
            (outer, Kind::Link(_)) => outer.shows_host(),
            (outer, Kind::Generated(_)) => outer.shows_host() && !by_user,
            _ => false,
        }
    }
}

/// The file that `path` names in a mapped folder, inside or outside the sandbox, if there is one.
fn in_kept_folder(path: &Path, granted: &Entries) -> Option<PathBuf> {
    let covering = granted.covering(path);
    granted.iter().find_map(|(at, entry)| {
        let Kind::Mapped { from, .. } = &entry.kind else { return None };
        let inside =
            path.strip_prefix(at).ok().filter(|_| covering.is_some_and(|(top, _)| top == at));
        let kept = from.join(path.strip_prefix(from).ok().or(inside)?);
        (kept != *from && Identity::of(&kept).is_ok()).then_some(kept)
    })
}

fn add_own_entries(entries: &mut Entries) {
    let origin = Origin::Preset("the sandbox's own processes and terminals");
    entries.insert("/proc".into(), Entry { kind: Kind::Proc, origin });
    entries.insert("/dev/pts".into(), Entry { kind: Kind::Terminals, origin });
    if !entries.contains_key(Path::new("/dev")) {
        for (link, target) in DEVICE_LINKS {
            entries.insert(link.into(), Entry { kind: Kind::Link(target.into()), origin });
        }
    }
}

fn is_reserved(path: &Path) -> bool {
    ["/proc", "/dev/pts", Spec::OWN_FOLDER].iter().any(|own| path.starts_with(own))
}

fn not_a_socket(path: &Path, identity: Identity) -> Result<Identity, PlanError> {
    let fix = "grant a socket as a socket (`--socket`)";
    expect(identity.kind != FileType::Socket, path, "file or folder", fix).map(|()| identity)
}

fn socket(path: &Path, identity: Identity) -> Result<Identity, PlanError> {
    let fix = "name the socket itself, once its server is listening";
    expect(identity.kind == FileType::Socket, path, "unix socket", fix).map(|()| identity)
}

fn folder(path: &Path, identity: Identity) -> Result<Identity, PlanError> {
    expect(identity.is_folder(), path, "folder", "name a folder").map(|()| identity)
}

fn expect(
    holds: bool,
    path: &Path,
    wanted: &'static str,
    fix: &'static str,
) -> Result<(), PlanError> {
    if holds { Ok(()) } else { Err(PlanError::WrongType { path: path.to_owned(), wanted, fix }) }
}
