//! Fetched commits, and what can be learnt from them before any file is written.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use fumehood_contain::RelPath;

use super::directory::{self, Directory};
use super::git::Git;
use super::{Change, Checkout, CheckoutError, CommitId, Source, changes};

const MAX_DIFF_BYTES: u64 = 64 << 20;
const MAX_LISTING_BYTES: u64 = 128 << 20;
const MEASURE_EVERY: Duration = Duration::from_millis(20);

/// This file outranks a repository's own, with which it could re-encode a file or hide its diff.
const ATTRIBUTES: &str = "* -text -eol -ident -filter -working-tree-encoding !diff\n";

/// How much a repository may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Of all that is downloaded, and again of the files; 1 GiB by default. A download is measured
    /// every 20 ms, so it can overshoot before it is stopped.
    pub bytes: u64,
    /// Files and directories in a checkout; 500,000 by default.
    pub files: usize,
    /// For each git command; 5 minutes by default.
    pub time: Duration,
}

/// Commits from one [`Source`], without their history. Dropping it, or a future of its, ends git.
#[derive(Debug)]
pub struct Repository {
    source: Source,
    limits: Limits,
    directory: Directory,
}

impl Default for Limits {
    fn default() -> Self {
        Self { bytes: 1 << 30, files: 500_000, time: Duration::from_secs(300) }
    }
}

impl Repository {
    /// Starts empty, in a new private directory in `parent` whose name starts with a dot. It also removes
    /// the directories that killed processes left there.
    pub async fn new(
        source: Source,
        parent: impl AsRef<Path>,
        limits: Limits,
    ) -> Result<Self, CheckoutError> {
        let repository = Self { source, limits, directory: Directory::new_in(parent.as_ref())? };
        repository.git().line(&["init", "--quiet", "--bare", "--template="]).await?;
        fs::create_dir(repository.git_dir().join("info"))?;
        fs::write(repository.git_dir().join("info/attributes"), ATTRIBUTES)?;
        Ok(repository)
    }

    /// Fetches exactly this commit, wherever the branches have moved since.
    pub async fn fetch(&self, commit: &CommitId) -> Result<(), CheckoutError> {
        let fetched = self.fetch_revision(commit.as_str()).await?;
        if fetched == *commit { Ok(()) } else { Err(CheckoutError::NotACommit(commit.clone())) }
    }

    /// Fetches the latest commit of the default branch.
    pub async fn fetch_default(&self) -> Result<CommitId, CheckoutError> {
        self.fetch_revision("HEAD").await
    }

    /// One file of a fetched commit, if it has one at `path`. A symlink reads as its target's name.
    pub async fn read(
        &self,
        commit: &CommitId,
        path: &RelPath,
        max_bytes: u64,
    ) -> Result<Option<Vec<u8>>, CheckoutError> {
        let list = ["ls-tree", commit.as_str(), "--"].map(OsStr::new);
        let entry = self.git().line(&[&list[..], &[path.as_path().as_os_str()]].concat()).await?;
        match entry.split([' ', '\t']).collect::<Vec<_>>()[..] {
            [_, "blob", id, ..] if !path.is_root() => {
                self.git().output(&["cat-file", "blob", id], "the file", max_bytes).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// What differs between two fetched commits, with renames found. The diff may have 64 MiB.
    pub async fn diff(&self, old: &CommitId, new: &CommitId) -> Result<Vec<Change>, CheckoutError> {
        let diff = async |form: &[&str]| {
            let start = ["diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv"];
            let arguments = [&start, form, &[old.as_str(), new.as_str()]].concat();
            self.git().output(&arguments, "the diff", MAX_DIFF_BYTES).await
        };
        Ok(changes::pair(&diff(&["--name-status", "-z"]).await?, &diff(&["--patch"]).await?))
    }

    /// Writes the files of a fetched commit, if they are within the limits, and removes all else.
    /// A submodule becomes an empty directory.
    pub async fn check_out(self, commit: &CommitId) -> Result<Checkout, CheckoutError> {
        self.check_size(commit).await?;
        let files = self.directory.path.join("files");
        fs::create_dir(&files)?;
        let mut git = self.git();
        git.command.env("GIT_WORK_TREE", &files);
        git.line(&["read-tree", "--reset", "-u", commit.as_str()]).await?;
        directory::remove(&self.git_dir()).map_err(io::Error::other)?;
        Ok(Checkout { commit: commit.clone(), files, _directory: self.directory })
    }

    async fn fetch_revision(&self, revision: &str) -> Result<CommitId, CheckoutError> {
        let name = format!("refs/fetched/{revision}");
        let refspec = format!("+{revision}:{name}");
        let start = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--"];
        let arguments =
            [&start.map(OsStr::new)[..], &[&self.source.location, refspec.as_ref()]].concat();
        let mut fetch = std::pin::pin!(self.git().reaching(&self.source).line(&arguments));
        while tokio::time::timeout(MEASURE_EVERY, &mut fetch).await.ok().transpose()?.is_none() {
            self.check_download()?;
        }
        self.check_download()?;
        self.git().line(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]).await?.parse()
    }

    fn check_download(&self) -> Result<(), CheckoutError> {
        let packs = fs::read_dir(self.git_dir().join("objects/pack"))?.flatten();
        let bytes = packs.filter_map(|pack| Some(pack.metadata().ok()?.len())).sum();
        self.check_bytes("the download", bytes)
    }

    /// A few small objects can name each other so often that they fill any disk.
    async fn check_size(&self, commit: &CommitId) -> Result<(), CheckoutError> {
        let list = ["ls-tree", "-r", "-t", "--long", "-z", commit.as_str()];
        let listing = self.git().output(&list, "the list of files", MAX_LISTING_BYTES).await?;
        let entries = listing.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
        if entries.clone().count() > self.limits.files {
            return Err(CheckoutError::TooManyFiles(self.limits.files));
        }
        let size = |entry: &[u8]| {
            let columns = entry.split(|byte| *byte == b'\t').next()?;
            str::from_utf8(columns).ok()?.rsplit(' ').next()?.parse().ok()
        };
        self.check_bytes("the checkout", entries.filter_map(size).fold(0, u64::saturating_add))
    }

    fn check_bytes(&self, what: &'static str, bytes: u64) -> Result<(), CheckoutError> {
        let limit = self.limits.bytes;
        if bytes > limit { Err(CheckoutError::TooLarge { what, limit }) } else { Ok(()) }
    }

    fn git(&self) -> Git {
        let mut git = Git::new(self.limits);
        git.command.env("GIT_DIR", self.git_dir()).current_dir(&self.directory.path);
        git
    }

    fn git_dir(&self) -> PathBuf {
        self.directory.path.join("git")
    }
}
