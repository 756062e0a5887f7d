//! Settles overlapping rules into one entry a path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::entry::{Entries, Entry, Kind};
use super::host::{FileKind, Host, Identity};
use super::precedence;
use super::resolve::{Resolved, Resolver};
use crate::error::PlanError;
use crate::spec::{Access, Origin, Rule, Spec};

/// Half of the kernel's default for one namespace, which leaves room for pins and the host's own.
const MAX_ENTRIES: usize = 50_000;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_SYMLINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

pub(super) struct Layout {
    pub entries: Entries,
    pub pinned_symlinks: BTreeSet<PathBuf>,
    pub absent: BTreeMap<PathBuf, Origin>,
    pub masks: BTreeMap<PathBuf, PathBuf>,
}

struct Draft<'a> {
    host: &'a dyn Host,
    resolver: Resolver<'a>,
    /// The host's trees that a command can write.
    writable: Vec<PathBuf>,
    candidates: Entries,
    pinned_symlinks: BTreeSet<PathBuf>,
    absent: BTreeMap<PathBuf, Origin>,
    masks: BTreeMap<PathBuf, (Vec<u8>, Origin)>,
}

pub(super) fn settle(host: &dyn Host, mut rules: Vec<Rule>) -> Result<Layout, PlanError> {
    rules.extend(DEVICES.map(|path| Rule::preset(Access::Write, path, "a harmless device")));
    let mut resolver = Resolver::new(host);
    let writable = rules.iter().filter_map(writable_tree).map(|tree| resolver.resolve(tree).path);
    let mut draft = Draft {
        host,
        writable: writable.collect(),
        resolver,
        candidates: Entries::default(),
        pinned_symlinks: BTreeSet::new(),
        absent: BTreeMap::new(),
        masks: BTreeMap::new(),
    };
    let (mut guards, grants): (Vec<_>, _) = rules
        .into_iter()
        .partition(|rule| matches!(rule.access, Access::Hide | Access::Mask(_) | Access::Protect));
    for rule in grants {
        let origin = rule.origin;
        // A preset's grant of something that this host lacks is left out.
        if let Err(error) = draft.grant(rule)
            && origin == Origin::User
        {
            return Err(error);
        }
    }
    let granted = draft.candidates.clone();
    // Protecting a path must not show it, so what is hidden is settled first.
    guards.sort_by_key(|rule| rule.access == Access::Protect);
    for rule in guards {
        draft.guard(rule, &granted)?;
    }

    let mut entries = precedence::without_the_overruled(&draft.candidates);
    add_own_entries(&mut entries);
    let masks = add_masks(&mut entries, draft.masks);
    if entries.len() > MAX_ENTRIES {
        return Err(PlanError::TooManyPaths { count: entries.len(), most: MAX_ENTRIES });
    }
    let is_writable = |path: &Path| {
        matches!(entries.matching(path), Some((_, Entry { kind: Kind::Write(_), .. })))
    };
    draft.pinned_symlinks.retain(|symlink| is_writable(symlink));
    draft.absent.retain(|path, _| is_writable(path));
    Ok(Layout { entries, pinned_symlinks: draft.pinned_symlinks, absent: draft.absent, masks })
}

/// The host's tree in which this rule lets a command leave a symlink.
fn writable_tree(rule: &Rule) -> Option<&Path> {
    match &rule.access {
        Access::Write => Some(&rule.path),
        Access::Mapped(from) => Some(from),
        // Changes that were kept may have been copied to the host since.
        Access::CopyOnWrite { .. } if rule.origin == Origin::User => Some(&rule.path),
        _ => None,
    }
}

impl Draft<'_> {
    fn grant(&mut self, Rule { path: written, access, origin }: Rule) -> Result<(), PlanError> {
        let Resolved { path, identity, symlinks } = self.resolve_grant(&written)?;
        let own_file =
            matches!(access, Access::Generated(_)) && path.starts_with(Spec::OWN_DIRECTORY);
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
            Access::Empty => Kind::Empty,
            Access::Generated(bytes) => Kind::Generated(bytes.into()),
            Access::Mapped(from) => {
                let Resolved { path: from, identity, .. } = self.resolve_grant(&from)?;
                let identity =
                    identity.map_err(|cause| PlanError::Unreachable { path: from.clone(), cause });
                Kind::Mapped { identity: directory(&from, identity?)?, from }
            }
            Access::CopyOnWrite { keep_in } => {
                let keep_in = keep_in.map(|path| self.resolve_grant(&path)).transpose()?;
                let keep_in = keep_in.map(|resolved| resolved.path);
                Kind::CopyOnWrite { identity: directory(&path, identity?)?, keep_in }
            }
            Access::Protect | Access::Hide | Access::Mask(_) => return Ok(()),
        };
        self.offer(path, Entry { kind, origin });
        for (symlink, target) in symlinks {
            self.offer(symlink, Entry { kind: Kind::Symlink(target), origin });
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
            let identity = self.host.identify(&path).map_err(unreachable)?;
            let kind = match identity.kind {
                FileKind::Socket => continue,
                FileKind::Symlink => Kind::Symlink(fs::read_link(&path).map_err(unreachable)?),
                _ if *access == Access::Write => Kind::Write(identity),
                _ => Kind::Read(identity),
            };
            self.offer(path, Entry { kind, origin });
        }
        Ok(())
    }

    fn resolve_grant(&mut self, written: &Path) -> Result<Resolved, PlanError> {
        let resolved = self.resolver.resolve(written);
        let in_writable_tree = |symlink: &Path| {
            // No command can change the names directly in `/`, even with a grant of it.
            symlink.parent().is_some_and(|directory| directory.parent().is_some())
                && self.writable.iter().any(|tree| symlink.starts_with(tree))
        };
        match resolved.symlinks.iter().find(|(symlink, _)| in_writable_tree(symlink)) {
            None => Ok(resolved),
            Some((symlink, _)) => Err(PlanError::SymlinkInWritableTree {
                path: written.to_owned(),
                symlink: symlink.clone(),
                target: resolved.path,
            }),
        }
    }

    fn guard(&mut self, rule: Rule, granted: &Entries) -> Result<(), PlanError> {
        let Resolved { path, identity, symlinks } = self.resolver.resolve(&rule.path);
        let origin = rule.origin;
        if origin == Origin::User && (is_reserved(&path) || path.parent().is_none()) {
            return Err(PlanError::Reserved { path: rule.path });
        }
        if origin == Origin::User
            && let Some(path) = in_kept_directory(&path, granted)
        {
            return Err(PlanError::InKeptDirectory { path });
        }
        self.pinned_symlinks.extend(symlinks.into_iter().map(|(symlink, _)| symlink));
        let visible = granted.matching(&path).is_some_and(|(at, entry)| {
            entry.kind.shows_host() || (at == path && matches!(entry.kind, Kind::Socket(_)))
        });
        let is_hidden =
            matches!(self.candidates.matching(&path), Some((_, Entry { kind: Kind::Hide(_), .. })));
        match (identity, rule.access) {
            (Ok(_), _) if !visible && origin != Origin::User => {}
            (Ok(identity), Access::Hide) => {
                self.offer(path, Entry { kind: Kind::Hide(identity), origin });
            }
            (Ok(identity), Access::Mask(contents)) => {
                self.masks.insert(path.clone(), (contents, origin));
                self.offer(path, Entry { kind: Kind::Hide(identity), origin });
            }
            (Ok(identity), _) if visible && !is_hidden => {
                self.offer(path, Entry { kind: Kind::Protect(identity), origin });
            }
            // It grants nothing itself, but the grants beneath it must not be writable.
            (Ok(_), _) => {
                for (at, entry) in self.candidates.iter_mut() {
                    if let Kind::Write(identity) = entry.kind
                        && at.starts_with(&path)
                    {
                        entry.kind = Kind::Protect(identity);
                    }
                }
            }
            // A command could make the directory searchable again, and reach what is in it.
            (Err(cause), _) if visible && cause.kind() == io::ErrorKind::PermissionDenied => {
                let unsearchable =
                    path.ancestors().find_map(|at| Some((at, self.host.identify(at).ok()?)));
                if let Some((directory, identity)) = unsearchable {
                    self.offer(directory.to_owned(), Entry { kind: Kind::Hide(identity), origin });
                }
            }
            (Err(_), Access::Protect) => drop(self.absent.insert(path, origin)),
            (Err(_), _) => {}
        }
        Ok(())
    }

    fn offer(&mut self, path: PathBuf, entry: Entry) {
        if self.candidates.get(&path).is_none_or(|held| precedence::outranks(&entry, held)) {
            self.candidates.insert(path, entry);
        }
    }
}

/// The file that `path` names in a mapped directory, inside or outside the sandbox, if there is one.
fn in_kept_directory(path: &Path, granted: &Entries) -> Option<PathBuf> {
    let matching = granted.matching(path).map(|(at, _)| at);
    for (at, entry) in granted.iter() {
        let Kind::Mapped { from, .. } = &entry.kind else { continue };
        let named_from_inside = path.strip_prefix(at).ok().filter(|_| matching == Some(at));
        let Some(rest) = path.strip_prefix(from).ok().or(named_from_inside) else { continue };
        let kept = from.join(rest);
        if kept != *from && kept.symlink_metadata().is_ok() {
            return Some(kept);
        }
    }
    None
}

/// Generates a file for each mask whose rule was not overruled, and returns where each is.
fn add_masks(
    entries: &mut Entries,
    wanted: BTreeMap<PathBuf, (Vec<u8>, Origin)>,
) -> BTreeMap<PathBuf, PathBuf> {
    let mut masks = BTreeMap::new();
    for (path, (contents, origin)) in wanted {
        if let Some(Entry { kind: Kind::Hide(identity), origin: winner }) = entries.get(&path)
            && *winner == origin
            && !identity.is_directory()
        {
            let file = Path::new(Spec::OWN_DIRECTORY).join(format!("masks/{}", masks.len()));
            entries.insert(file.clone(), Entry { kind: Kind::Generated(contents.into()), origin });
            masks.insert(path, file);
        }
    }
    masks
}

fn add_own_entries(entries: &mut Entries) {
    let origin = Origin::Preset("the sandbox's own processes and terminals");
    entries.insert("/proc".into(), Entry { kind: Kind::Proc, origin });
    entries.insert("/dev/pts".into(), Entry { kind: Kind::Terminals, origin });
    if !entries.contains_key(Path::new("/dev")) {
        for (symlink, target) in DEVICE_SYMLINKS {
            entries.insert(symlink.into(), Entry { kind: Kind::Symlink(target.into()), origin });
        }
    }
}

fn is_reserved(path: &Path) -> bool {
    ["/proc", "/dev/pts", Spec::OWN_DIRECTORY].iter().any(|own| path.starts_with(own))
}

fn not_a_socket(path: &Path, identity: Identity) -> Result<Identity, PlanError> {
    match identity.kind {
        FileKind::Socket => Err(PlanError::IsSocket { path: path.to_owned() }),
        _ => Ok(identity),
    }
}

fn socket(path: &Path, identity: Identity) -> Result<Identity, PlanError> {
    let fix = "name the socket itself, once its server is listening";
    match identity.kind {
        FileKind::Socket => Ok(identity),
        _ => Err(PlanError::WrongType { path: path.to_owned(), wanted: "unix socket", fix }),
    }
}

fn directory(path: &Path, identity: Identity) -> Result<Identity, PlanError> {
    let fix = "name a directory";
    match identity.kind {
        FileKind::Directory => Ok(identity),
        _ => Err(PlanError::WrongType { path: path.to_owned(), wanted: "directory", fix }),
    }
}
