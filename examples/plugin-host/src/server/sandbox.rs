//! What one plugin's server is granted, and where it finds that.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fumehood::Policy;
use fumehood::contain::{Existing, Kind, RelPath, Root};

use crate::log;
use crate::store::{PathGrant, Plugin, Rights, Store};

pub struct Sandbox {
    pub policy: Policy,
    pub files: PathBuf,
    pub data: PathBuf,
    /// The data directory, unless the operator's whole home is granted.
    pub home: PathBuf,
}

impl Sandbox {
    pub fn prepare(store: &Store, plugin: &Plugin, shared: Policy) -> Result<Self> {
        let Plugin { dir_name, manifest, settings, .. } = plugin;
        let (files, data) = (store.plugin_path(dir_name), store.data_path(dir_name)?);
        let policy = shared.read(&files).write(&data).current_dir(&files);
        let mut this = Self { policy, files, home: data.clone(), data };
        for host in &settings.hosts {
            this.policy = this.policy.allow(host.to_string());
        }
        for host in &settings.private_hosts {
            this.policy = this.policy.allow_private(host.to_string());
        }
        for grant in &settings.paths {
            // The state may have been moved, or the path replaced, since it was granted.
            if store.path_grant(&grant.path, grant.rights).is_ok_and(|now| now == *grant) {
                this.policy = add_path(this.policy, grant, store.path());
                if let Err(error) = this.show_in_home(grant) {
                    log::note(format_args!(
                        "{}: cannot put {:?} in its home: {error}",
                        manifest.name, grant.path
                    ));
                }
            } else {
                let (name, path) = (&manifest.name, &grant.path);
                log::note(format_args!(
                    "{name}: {path:?} is gone or leads elsewhere; grant it again"
                ));
            }
        }
        Ok(this)
    }

    /// Plugins look for `~/.claude` and the like beneath `HOME`, so a symlink there leads to the grant.
    fn show_in_home(&mut self, grant: &PathGrant) -> Result<()> {
        let Some(home) = env::home_dir() else { return Ok(()) };
        let real_home = home.canonicalize()?;
        if real_home.starts_with(&grant.real) {
            self.home = real_home;
            return Ok(());
        }
        let in_home = grant.path.strip_prefix(&home).or(grant.path.strip_prefix(&real_home));
        let Ok(in_home) = in_home else { return Ok(()) };
        let (data, path) = (Root::open(&self.data)?, RelPath::new(in_home)?);
        remove_placeholders(&data, &path);
        let parent = path.parent().unwrap_or_else(RelPath::root);
        match data.create_dir_all(&parent) {
            // A wider grant's symlink already leads there.
            Err(_) if self.data.join(&path).canonicalize().is_ok_and(|it| it == grant.real) => {
                Ok(())
            }
            made => Ok(made.and_then(|_| data.symlink(&grant.real, &path, Existing::Keep))?),
        }
    }
}

fn add_path(policy: Policy, PathGrant { rights, path, real }: &PathGrant, state: &Path) -> Policy {
    let mut policy = if *rights == Rights::Write { policy.write(path) } else { policy.read(path) };
    if real.is_dir() {
        policy = policy.search(real);
    }
    if state.starts_with(real) { policy.hide_ungranted(state) } else { policy }
}

/// Clears `path` of symlinks and empty directories, as an earlier grant or a search leaves them. A
/// file of the plugin's stays.
fn remove_placeholders(data: &Root, path: &RelPath) {
    const MAX_DEPTH: usize = 16;
    let _ = match data.metadata(path).map(|found| found.kind) {
        Ok(Kind::Symlink) => data.remove_file(path),
        Ok(Kind::Dir) if path.names().count() < MAX_DEPTH => {
            for entry in data.list(path).unwrap_or_default() {
                remove_placeholders(data, &path.join(entry.name));
            }
            data.remove_dir(path)
        }
        _ => Ok(()),
    };
}
