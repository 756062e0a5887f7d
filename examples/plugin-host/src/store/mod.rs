//! The private folder that holds everything the host keeps.

mod manifest;
mod names;
mod publish; // adds and removes plugins
mod scan; // finds them
mod settings;

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fumehood::contain::{RelPath, Root};
use fumehood::gate::Sealer;
use fumehood::{Intent, Policy};

pub use self::manifest::Manifest;
pub use self::names::{Folder, SecretKey};
pub use self::publish::Draft;
pub use self::scan::{NotUsable, Plugin};
pub use self::settings::{MAX_SECRETS_BYTES, Settings};

const KEY_FILE: &str = "key.json";

pub struct Store {
    path: PathBuf,
    root: Root,
    plugins: Root,
    data: Root,
    settings: Root,
    /// Plugins on their way in or out.
    drafts: Root,
    sealer: Sealer,
}

impl Store {
    pub fn open(chosen: Option<&Path>) -> Result<Self> {
        let path = match (
            chosen,
            env::var_os("XDG_STATE_HOME").filter(|base| Path::new(base).is_absolute()),
        ) {
            (Some(chosen), _) => chosen.to_owned(),
            (None, Some(base)) => Path::new(&base).join("fumehood-plugin-host"),
            (None, None) => (env::home_dir().context("there is no home folder; give --state")?)
                .join(".local/state/fumehood-plugin-host"),
        };
        Self::open_at(&path).with_context(|| format!("cannot use the state folder {path:?}"))
    }

    fn open_at(path: &Path) -> Result<Self> {
        let path = path::absolute(path)?;
        let (parent, name) = path.parent().zip(path.file_name()).context("it has no name")?;
        fs::create_dir_all(parent)?;
        let path = parent.canonicalize()?.join(name);
        let root = Root::private(&path)?;
        let folder = |name| anyhow::Ok(root.create_dir_all(&RelPath::new(name)?)?);
        Ok(Self {
            plugins: folder("plugins")?,
            data: folder("data")?,
            settings: folder("settings")?,
            drafts: folder("drafts")?,
            sealer: Sealer::from_key_file(&root, &RelPath::new(KEY_FILE)?, "plugin secrets")?,
            root,
            path,
        })
    }

    pub fn plugin_path(&self, folder: &Folder) -> PathBuf {
        self.path.join("plugins").join(folder.path())
    }

    /// The one folder that a plugin's server may write, made on first use.
    pub fn data_path(&self, folder: &Folder) -> Result<PathBuf> {
        self.data.create_dir_all(&folder.path())?;
        Ok(self.path.join("data").join(folder.path()))
    }

    /// For the real path of a folder that a sandbox is to read.
    pub fn require_apart(&self, folder: &Path) -> Result<()> {
        ensure!(
            !self.path.starts_with(folder) && !folder.starts_with(&self.path),
            "{folder:?} overlaps the state folder {:?}, which has every plugin's secrets; choose \
             another folder, or move the state with --state",
            self.path
        );
        Ok(())
    }

    /// The system's programs and the toolchains on `PATH` are granted too, and could hold the state.
    pub fn require_unreadable(&self, policy: &Policy) -> Result<()> {
        let key = self.path.join(KEY_FILE);
        ensure!(
            !policy.explain(Intent::Read, &key)?.allowed,
            "every sandbox could read the state folder {:?}; move it with --state",
            self.path
        );
        Ok(())
    }

    pub fn lock_for_serving(&self) -> Result<File> {
        let file = self.lock_file("serving.lock")?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("a host is already serving this state folder"),
            locked => locked.map(|()| file).context("cannot lock the state folder"),
        }
    }

    fn lock_for_change(&self) -> Result<File> {
        let file = self.lock_file("changing.lock")?;
        file.lock().map(|()| file).context("cannot lock the state folder")
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let name = RelPath::new(name)?;
        self.root.private_file(&name)?;
        Ok(self.root.open_file(&name)?)
    }
}
