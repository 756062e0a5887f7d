//! The private directory that holds everything the host keeps.

mod grants;
mod manifest;
mod names;
mod publish; // adds, replaces and removes plugins
mod scan; // finds them
mod settings;
mod storage; // what a frontend keeps

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use etcetera::base_strategy::{BaseStrategy, Xdg};
use fumehood::contain::{Existing, RelPath, Root};
use fumehood::gate::Sealer;
use fumehood::{Intent, Policy};

pub use self::grants::{PathGrant, Rights};
pub use self::manifest::Manifest;
pub use self::names::{DirName, SecretKey};
pub use self::publish::Draft;
pub use self::scan::{NotUsable, Plugin};
pub use self::settings::{MAX_SECRETS_BYTES, Settings, Source};
pub use self::storage::{MAX_STORAGE_BYTES, StorageChange};

const KEY_FILE: &str = "key.json";

pub struct Store {
    path: PathBuf,
    root: Root,
    plugins: Root,
    data: Root,
    settings: Root,
    storage: Root,
    /// Plugins on their way in or out.
    drafts: Root,
    sealer: Sealer,
}

impl Store {
    pub fn open(chosen: Option<&Path>) -> Result<Self> {
        let default = || Some(Xdg::new().ok()?.state_dir()?.join("fumehood-plugin-host"));
        let path = chosen.map(Path::to_owned).or_else(default);
        let path = path.context("there is no home directory; give --state")?;
        Self::open_at(&path).with_context(|| format!("cannot use the state directory {path:?}"))
    }

    fn open_at(path: &Path) -> Result<Self> {
        let path = path::absolute(path)?;
        let (parent, name) = path.parent().zip(path.file_name()).context("it has no name")?;
        fs::create_dir_all(parent)?;
        let path = parent.canonicalize()?.join(name);
        let root = Root::private(&path)?;
        let create = |name| anyhow::Ok(root.create_dir_all(&RelPath::new(name)?)?);
        Ok(Self {
            plugins: create("plugins")?,
            data: create("data")?,
            settings: create("settings")?,
            storage: create("storage")?,
            drafts: create("drafts")?,
            sealer: Sealer::from_key_file(&root, &RelPath::new(KEY_FILE)?, "plugin secrets")?,
            root,
            path,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves a file of this program's own, for sandboxes to read.
    pub fn save_own_file(&self, name: &str, contents: &str) -> Result<PathBuf> {
        self.root.write(&RelPath::new(name)?, contents, Existing::Replace)?;
        Ok(self.path.join(name))
    }

    pub fn plugin_path(&self, dir_name: &DirName) -> PathBuf {
        self.path.join("plugins").join(dir_name.path())
    }

    /// The one directory that a plugin's server may write, made on first use.
    pub fn data_path(&self, dir_name: &DirName) -> Result<PathBuf> {
        self.data.create_dir_all(&dir_name.path())?;
        Ok(self.path.join("data").join(dir_name.path()))
    }

    /// For the real path of a directory that a sandbox is to read.
    pub fn require_no_overlap(&self, directory: &Path) -> Result<()> {
        ensure!(
            !self.path.starts_with(directory) && !directory.starts_with(&self.path),
            "{directory:?} overlaps the state directory {:?}, which has every plugin's secrets; choose \
             another directory, or move the state with --state",
            self.path
        );
        Ok(())
    }

    /// The system's directories are granted too, and could hold the state.
    pub fn require_unreadable(&self, policy: &Policy) -> Result<()> {
        let key = self.path.join(KEY_FILE);
        ensure!(
            !policy.explain(Intent::Read, &key)?.allowed,
            "every sandbox could read the state directory {:?}; move it with --state",
            self.path
        );
        Ok(())
    }

    pub fn lock_for_serving(&self) -> Result<File> {
        let file = self.lock_file("serving.lock")?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("a host is already serving this state directory")
            }
            locked => locked.map(|()| file).context("cannot lock the state directory"),
        }
    }

    fn lock_for_change(&self) -> Result<File> {
        let file = self.lock_file("changing.lock")?;
        file.lock().map(|()| file).context("cannot lock the state directory")
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let name = RelPath::new(name)?;
        self.root.private_file(&name)?;
        Ok(self.root.open_file(&name)?)
    }
}
