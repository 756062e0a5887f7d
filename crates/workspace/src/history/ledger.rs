//! Which of a repository's tips were the user's, and which appeared while a sandbox could move them.
//!
//! A ledger is a header, and then a line for each tip in the order that they were first seen: `+ID`
//! for the user's, and `-ID` for the others. A file beside it exists while a run may be moving tips,
//! so that a run that is killed leaves nothing trusted.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use sha2::{Digest, Sha256};

use crate::git::objects::Id;
use crate::git::refs::Refs;

const HEADER: &str = "fumehood tips 1";

pub(super) struct Ledger {
    file: PathBuf,
    running: PathBuf,
}

/// A shared lock on the file that says that a run is under way.
pub(super) struct Run(File);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Mark {
    Users(Id),
    Moved(Id),
}

impl Ledger {
    pub fn of(directory: &Path, common_dir: &Path) -> Self {
        let name = Id(Sha256::digest(common_dir.as_os_str().as_encoded_bytes()).to_vec());
        let file = directory.join(name.to_string());
        Self { running: file.with_extension("running"), file }
    }

    /// Those that are written down, and then one for each other tip. None if the ledger is unreadable.
    pub fn marks(&self, refs: &Refs) -> Vec<Mark> {
        let Ok(mut marks) = self.read() else { return Vec::new() };
        marks.extend(self.new_marks(&marks, refs));
        marks
    }

    pub fn begin(&self, refs: &Refs) -> io::Result<Run> {
        let _locked = self.add_new_marks(refs)?;
        let running = File::create(&self.running)?;
        flock(&running, FlockOperation::LockShared)?;
        Ok(Run(running))
    }

    pub fn end(&self, Run(running): Run, refs: &Refs) -> io::Result<()> {
        let _locked = self.add_new_marks(refs)?;
        // It fails while another run is under way.
        flock(&running, FlockOperation::NonBlockingLockExclusive)?;
        fs::remove_file(&self.running)
    }

    /// Leaves the repository as a killed run would.
    pub fn distrust(&self) -> io::Result<()> {
        self.make_directory()?;
        File::create(&self.running).map(drop)
    }

    /// Whether a run is under way, or was killed.
    pub fn is_in_doubt(&self) -> bool {
        self.running.exists()
    }

    pub fn remove(&self) {
        for file in [&self.file, &self.running] {
            let _ = fs::remove_file(file);
        }
    }

    fn read(&self) -> io::Result<Vec<Mark>> {
        let text = match fs::read_to_string(&self.file) {
            Err(_) if !self.file.exists() => String::new(),
            text => text?,
        };
        let mut lines = text.lines();
        if lines.next().is_some_and(|header| header != HEADER) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mark = |line: &str| match line.as_bytes().split_first()? {
            (b'+', id) => Id::from_hex(id).map(Mark::Users),
            (_, id) => Id::from_hex(id).map(Mark::Moved),
        };
        Ok(lines.filter_map(mark).collect())
    }

    fn new_marks(&self, marks: &[Mark], refs: &Refs) -> Vec<Mark> {
        let known: HashSet<_> =
            marks.iter().map(|(Mark::Users(id) | Mark::Moved(id))| id).collect();
        let is_in_doubt = refs.has_hard_links || self.is_in_doubt();
        let mark = if is_in_doubt { Mark::Moved } else { Mark::Users };
        refs.tips().into_iter().filter(|tip| !known.contains(tip)).cloned().map(mark).collect()
    }

    /// Returns the ledger, which is locked until that is dropped.
    fn add_new_marks(&self, refs: &Refs) -> io::Result<File> {
        self.make_directory()?;
        let mut file = File::options().append(true).create(true).open(&self.file)?;
        flock(&file, FlockOperation::LockExclusive)?;
        let mut text = String::from(if file.metadata()?.len() == 0 { HEADER } else { "" });
        // Each line starts with its break, so that one which was cut short spoils no other.
        for mark in self.new_marks(&self.read()?, refs) {
            text += &match mark {
                Mark::Users(id) => format!("\n+{id}"),
                Mark::Moved(id) => format!("\n-{id}"),
            };
        }
        file.write_all(text.as_bytes())?;
        Ok(file)
    }

    fn make_directory(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.file.with_file_name(""))
    }
}

#[cfg(test)]
#[test]
fn version_1_ledgers_are_read_and_later_ones_trust_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let ledger = Ledger::of(directory.path(), "/repository".as_ref());
    let [first, second] = ["a".repeat(40), "b".repeat(64)];
    let id = |hex: &str| Id::from_hex(hex.as_bytes()).unwrap();
    for line_end in ["\n", "\r\n"] {
        let lines = ["fumehood tips 1", &format!("+{first}"), "+abc", "", &format!("-{second}")];
        fs::write(&ledger.file, lines.join(line_end)).unwrap();
        let marks = ledger.marks(&Refs::default());
        assert_eq!(marks, [Mark::Users(id(&first)), Mark::Moved(id(&second))]);
    }
    let later = format!("fumehood tips 2\n+{first}");
    fs::write(&ledger.file, &later).unwrap();
    assert!(ledger.marks(&Refs::default()).is_empty() && ledger.begin(&Refs::default()).is_err());
    assert_eq!(fs::read_to_string(&ledger.file).unwrap(), later);
}
