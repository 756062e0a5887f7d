//! With no mounts, a private directory or a generated file lives in the scratch directory, and the
//! variables that name it are pointed there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::backend::linux::kernel::landlock::{self, Rights};
use crate::backend::linux::own_files::INIT_PROGRAM;
use crate::plan::{Entry, Kind, Plan};
use crate::spec::Spec;

#[derive(Default)]
pub(super) struct StandIns {
    /// By the path that they stand in for.
    pub places: BTreeMap<PathBuf, PathBuf>,
    /// Paths in the scratch directory, and the rights that commands need there.
    pub grants: Vec<(PathBuf, Rights)>,
}

impl StandIns {
    /// What is granted inside a private directory, such as `~/.cargo/bin`, is linked into its stand-in.
    pub fn make(plan: &Plan, scratch: &Path) -> io::Result<Self> {
        let mut this = Self::default();
        // They are counted apart, so that the home's path does not depend on which files a run has.
        let mut directories = (0..).map(|number| scratch.join(format!("{number}")));
        let mut files = (0..).map(|number| scratch.join(format!("file-{number}")));
        for (path, Entry { kind, .. }) in plan.displaced.iter() {
            let inside = plan.displaced.above(path).and_then(|(outer, entry)| {
                let directory = this.places.get(outer).filter(|_| entry.kind == Kind::Private)?;
                Some(directory.join(path.strip_prefix(outer).ok()?))
            });
            if let Some(parent) = inside.as_deref().and_then(Path::parent) {
                fs::create_dir_all(parent)?;
            }
            let is_named = plan.env.values().any(|value| value == path || quotes(value, path));
            let (place, rights) = match (kind, inside) {
                (Kind::Mapped { from, .. }, inside) => {
                    inside.map_or(Ok(()), |place| symlink(from, place))?;
                    (from.clone(), None)
                }
                (Kind::Private, inside) => {
                    let place = inside.or_else(|| directories.next()).unwrap_or_default();
                    fs::create_dir(&place)?;
                    (place, Some(landlock::WRITE_TREE))
                }
                (Kind::Generated(contents), inside) if inside.is_some() || is_named => {
                    let place = inside.or_else(|| files.next()).unwrap_or_default();
                    fs::write(&place, contents)?;
                    (place, Some(landlock::READ))
                }
                (Kind::Hide(_), _) | (_, None) => continue,
                (Kind::Symlink(_), Some(place)) => {
                    symlink(this.target_of(plan, path).as_deref().unwrap_or(path), place)?;
                    continue;
                }
                (_, Some(place)) => {
                    symlink(path, place)?;
                    continue;
                }
            };
            if let Some(rights) = rights {
                this.grants.push((place.clone(), rights));
            }
            this.places.insert(path.clone(), place);
        }
        if plan.env.values().any(|value| value == Spec::OWN_PROGRAM) {
            let place = scratch.join("init");
            fs::write(&place, INIT_PROGRAM)?;
            fs::set_permissions(&place, fs::Permissions::from_mode(0o500))?;
            this.grants.push((place.clone(), landlock::READ));
            this.places.insert(Spec::OWN_PROGRAM.into(), place);
        }
        Ok(this)
    }

    /// Where a symlink leads in a stand-in, if it stays in its private directory, as those to dotfiles do.
    fn target_of(&self, plan: &Plan, symlink: &Path) -> Option<PathBuf> {
        let (outer, _) = plan.displaced.above(symlink)?;
        Some(self.places.get(outer)?.join(symlink.canonicalize().ok()?.strip_prefix(outer).ok()?))
    }

    pub fn point_at(&self, env: &mut BTreeMap<OsString, OsString>, current_dir: &mut PathBuf) {
        if self.places.contains_key(Path::new("/tmp")) {
            env.entry("TMPDIR".into()).or_insert_with(|| "/tmp".into());
        }
        for (name, value) in env {
            // Commands can use those that are shared, so `OUT=/tmp` means the host's.
            let is_a_home = name == "TMPDIR" || name.as_encoded_bytes().ends_with(b"HOME");
            let stand_in = |path: &Path| {
                let is_shared =
                    Spec::TEMPORARY_DIRECTORIES.iter().any(|shared| path == Path::new(shared));
                self.places.get(path).filter(|_| is_a_home || !is_shared).cloned()
            };
            if let Some(place) = stand_in(Path::new(value)) {
                *value = place.into();
            } else if name.as_encoded_bytes().ends_with(b"PATH") {
                let paths = env::split_paths(value).map(|path| stand_in(&path).unwrap_or(path));
                *value = env::join_paths(paths).unwrap_or_else(|_| value.clone());
            }
            if let Some((path, place)) = self.places.iter().find(|(path, _)| quotes(value, path)) {
                let [from, to] = [path, place].map(|it| format!("\"{}\"", it.display()));
                *value = value.to_string_lossy().replace(&from, &to).into();
            }
        }
        if let Some(place) = self.places.get(current_dir) {
            current_dir.clone_from(place);
        }
    }
}

/// Whether a variable names one of the sandbox's own files among other text, as the JVM's options do.
fn quotes(value: &OsStr, path: &Path) -> bool {
    path.starts_with(Spec::OWN_DIRECTORY)
        && value.to_str().is_some_and(|text| text.contains(&format!("\"{}\"", path.display())))
}
