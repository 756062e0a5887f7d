//! The private directory that holds everything the bridge keeps.

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::base_strategy::{BaseStrategy, Xdg};
use fumehood::contain::{Existing, RelPath, Root};
use fumehood::gate::Sites;

use crate::audit::Audit;

const MAX_TEXT_BYTES: u64 = 1 << 20;

pub struct StateDir {
    path: PathBuf,
    root: Root,
}

impl StateDir {
    pub fn open(chosen: Option<&Path>) -> Result<Self> {
        let default = || Some(Xdg::new().ok()?.state_dir()?.join("fumehood-bridge"));
        let path =
            chosen.map(Into::into).or_else(default).context("no home directory; give --state")?;
        let path = path::absolute(path)?;
        let open = || {
            let (parent, name) = path.parent().zip(path.file_name()).context("it has no name")?;
            fs::create_dir_all(parent)?;
            anyhow::Ok(Root::open(parent)?.private_dir(&RelPath::new(name)?)?)
        };
        let root = open().with_context(|| format!("cannot use the state directory {path:?}"))?;
        Ok(Self { path, root })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Makes this process the only one that changes the paired sites, unless another already is.
    pub fn lock(&self) -> Result<Option<File>> {
        let file = self.append_to("lock")?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).context("cannot lock the state directory")
            }
        }
    }

    pub fn sites(&self) -> Result<Sites> {
        Sites::open(&self.root, &RelPath::new("sites.json")?)
            .with_context(|| format!("in {:?}", self.path))
    }

    pub fn audit(&self) -> Result<Audit> {
        self.append_to("audit.jsonl").map(Audit::new)
    }

    pub fn read(&self, name: &str) -> Result<Option<String>> {
        match self.root.read_to_string(&RelPath::new(name)?, MAX_TEXT_BYTES) {
            Err(error) if error.is_not_found() => Ok(None),
            text => text.map(Some).with_context(|| format!("in {:?}", self.path)),
        }
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(self.root.write(&RelPath::new(name)?, text, Existing::Replace)?)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match self.root.remove_file(&RelPath::new(name)?) {
            Err(error) if error.is_not_found() => Ok(()),
            removed => Ok(removed?),
        }
    }

    fn append_to(&self, name: &str) -> Result<File> {
        self.root.private_file(&RelPath::new(name)?)?;
        Ok(File::options().append(true).open(self.path(name))?)
    }
}
