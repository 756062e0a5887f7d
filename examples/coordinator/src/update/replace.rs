//! Downloads a release, tries it, and renames it over this program. Hooks and MCP entries name this
//! program's path, so they need no change.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs, io};

use fumehood::Policy;
use fumehood::contain::{Existing, RelPath, Root};
use fumehood::package::{Npm, Package, PackageError, Release, Slot};
use rusqlite::{Connection, OpenFlags};
use semver::Version;

use super::settings::Source;
use super::{Description, running};
use crate::error::{Error, Result};
use crate::program;
use crate::session::IS_LIVE;
use crate::store::{self, BusyTimeout, Store, location};

/// Gives the version that is installed afterwards.
pub fn replace_program(source: &Source, pin: Option<&str>) -> Result<Version> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let own_path = env::current_exe()?;
        let policy = Policy::system().fall_back();
        if policy.has_fallen_back() {
            crate::report::print_error(
                "using the landlock backend, since this host forbids namespaces",
            );
        }
        let npm = Npm::new(source.registry.parse()?, policy)?;
        let release = match pin {
            Some(pin) => format!("{}@{pin}", source.package).parse()?,
            None => npm.latest(&source.package.parse()?).await?,
        };
        let version = release.version();
        let is_stable = version.pre.is_empty();
        if pin.is_some() && !is_stable {
            return Err(Error::Usage(format!("{version} is not a stable release")));
        }
        if *version == running() || (pin.is_none() && (!is_stable || *version < running())) {
            return Ok(running());
        }

        let downloads = Slot::open(location::directory()?.join("downloads"))?;
        let staged = downloads.stage(&npm, &release).await?;
        let store_version = try_out(&npm, staged.package()).await?;
        let new = staged.package().program(Some(program::NAME))?;
        when_compatible(&release, store_version, || copy_over(&new, &own_path))?;
        Ok(version.clone())
    })
}

/// Gives the version of the store that the new program speaks.
async fn try_out(npm: &Npm, package: &Package) -> Result<i64> {
    // Only that file is kept, so a launcher that passed with its package would leave nothing that runs.
    let printed = npm.trial_alone(package, Some(program::NAME), ["update", "--describe"]).await?;
    let release = package.release();
    match serde_json::from_str(&printed) {
        Ok(Description { version, store }) if version == release.version().to_string() => Ok(store),
        _ => {
            Err(Error::Data(format!("in its trial, {release} did not say that it is that version")))
        }
    }
}

fn when_compatible(
    release: &Release,
    speaks: i64,
    switch: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let stored = stored_version()?;
    if stored.is_none_or(|stored| stored == speaks) {
        return switch();
    }
    if stored > Some(speaks) {
        return Err(Error::Data(format!("{release} is too old to open your store")));
    }
    // The write lock keeps a session from attaching between the count and the switch.
    Store::open(BusyTimeout::Verb)?.transact(|db| {
        let sql = format!("SELECT count(*) FROM participants WHERE {IS_LIVE}");
        match db.query_row(&sql, [], |row| row.get::<_, i64>(0))? {
            0 => switch(),
            live => Err(Error::Conflict(format!(
                "{release} has another version of the store, and sessions are live ({live}); update \
                 once they have ended"
            ))),
        }
    })
}

/// Not through `Store`, which refuses a newer store: an update is the way out of that.
fn stored_version() -> Result<Option<i64>> {
    let path = location::directory()?.join(store::FILE);
    if !path.exists() {
        return Ok(None);
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let db = Connection::open_with_flags(path, flags)?;
    Ok(Some(db.pragma_query_value(None, "user_version", |row| row.get(0))?))
}

fn copy_over(new: &Path, own: &Path) -> Result<()> {
    let copy = || -> Result<()> {
        let directory = Root::open(own.parent().unwrap_or(own))?;
        let mut draft =
            directory.draft_file(&RelPath::new(own.file_name().unwrap_or_default())?)?;
        io::copy(&mut fs::File::open(new)?, &mut draft)?;
        draft.set_mode(own.metadata()?.permissions().mode() & 0o777)?;
        Ok(draft.publish(Existing::Replace)?)
    };
    copy().map_err(|cause| Error::Failed(format!("cannot replace {own:?}: {cause}")))
}

impl From<PackageError> for Error {
    fn from(error: PackageError) -> Self {
        use PackageError::{Busy, Mismatch, Name, Registry, Unverified, Version};
        match error {
            Name(_) | Registry(_) => Self::Usage(error.to_string()),
            Mismatch { .. } | Unverified { .. } | Version(_) => Self::Data(error.to_string()),
            Busy(_) => Self::Conflict(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}
