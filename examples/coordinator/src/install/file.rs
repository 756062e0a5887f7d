//! One of a client's files, and the record of what was added to it.

use std::fs;
use std::path::Path;

use fumehood::contain::{Existing, Name, RelPath, Root};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::additions::{self, Addition, Entry};
use super::blocks::{self, Appended, Block};
use super::splice::Document;
use crate::error::{Error, Result};
use crate::resource::real_path;

const MAX_BYTES: u64 = 16 << 20;
const NEW_JSON: &str = "{}\n";

/// Its real path: a symlink into a dotfiles directory must stay a symlink.
pub struct File(pub String);

/// It holds no copy of the file, which may have keys in it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    created_file: bool,
    created_directory: bool,
    additions: Vec<Addition>,
    blocks: Vec<Appended>,
}

/// A file's new text, which has not been written yet.
pub struct Change {
    pub file: File,
    text: String,
    before: Record,
    after: Record,
}

impl File {
    pub fn at(path: &Path) -> Result<Self> {
        if path.to_str().is_none() {
            return Err(Error::Data(format!("the path {path:?} is not UTF-8")));
        }
        Ok(Self(real_path(path)?))
    }

    pub fn add_entries(self, db: &Connection, entries: &[Entry]) -> Result<(Change, Document)> {
        let (text, before) = self.text_or(db, NEW_JSON)?;
        let mut after = before.clone();
        let mut edit = || {
            let mut document = Document::parse(text.clone())?;
            // Codex trusts a hook by its position, so those that follow ours must not move for nothing.
            let is_complete = |entry| additions::position(&document, entry).is_some();
            if !(entries.iter().all(is_complete)
                && additions::are_still_wanted(&before.additions, entries))
            {
                // Entries of an earlier install may name a program that has since moved.
                additions::remove(&mut document, &before.additions)?;
                after.additions = additions::add(&mut document, entries)?;
            }
            Ok::<_, String>(document)
        };
        let document = edit().map_err(|why| self.left_alone(&why))?;
        Ok((Change { file: self, text: document.text().into(), before, after }, document))
    }

    /// Also gives the blocks that the user's own settings are in the way of.
    pub fn add_blocks<'a>(
        self,
        db: &Connection,
        blocks: &'a [Block],
    ) -> Result<(Change, Vec<&'a Block>)> {
        let (mut text, before) = self.text_or(db, "")?;
        let (appended, in_the_way) = blocks::remove(&mut text, &before.blocks)
            .and_then(|_| blocks::append(&mut text, blocks))
            .map_err(|why| self.left_alone(&why))?;
        let after = Record { blocks: appended, ..before.clone() };
        Ok((Change { file: self, text, before, after }, in_the_way))
    }

    /// The text without what was added, and how many additions no longer match.
    pub fn without_additions(&self, record: &Record) -> Result<Option<(String, usize)>> {
        let Some(mut text) = self.read()? else { return Ok(None) };
        let changed = if record.additions.is_empty() {
            blocks::remove(&mut text, &record.blocks)
        } else {
            Document::parse(text.clone()).and_then(|mut document| {
                let changed = additions::remove(&mut document, &record.additions)?;
                text = document.text().into();
                Ok(changed)
            })
        };
        Ok(Some((text, changed.map_err(|why| self.left_alone(&why))?)))
    }

    /// Puts back what [`without_additions`](Self::without_additions) gave.
    pub fn restore(&self, record: &Record, text: &str) -> Result<()> {
        if !(record.created_file && [NEW_JSON, ""].contains(&text)) {
            return self.write(text);
        }
        let (directory, name) = self.open()?;
        directory.remove_file(&name)?;
        if record.created_directory {
            // It stays if the client has put anything there.
            let _ = fs::remove_dir(self.directory());
        }
        Ok(())
    }

    pub fn read(&self) -> Result<Option<String>> {
        match self.open().and_then(|(directory, name)| directory.read_to_string(&name, MAX_BYTES)) {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(self.left_alone(&error.to_string())),
        }
    }

    pub fn record(&self, db: &Connection) -> Result<Option<Record>> {
        let sql = "SELECT record FROM installs WHERE settings = ?1";
        let json: Option<String> = db.query_row(sql, [&self.0], |row| row.get(0)).optional()?;
        json.map(|json| serde_json::from_str(&json).map_err(|_| Error::corrupt())).transpose()
    }

    fn text_or(&self, db: &Connection, new: &str) -> Result<(String, Record)> {
        let (text, mut record) = (self.read()?, self.record(db)?.unwrap_or_default());
        record.created_file |= text.is_none();
        record.created_directory |= !self.directory().exists();
        Ok((text.unwrap_or_else(|| new.into()), record))
    }

    fn directory(&self) -> &Path {
        Path::new(&self.0).parent().unwrap_or(self.0.as_ref())
    }

    fn open(&self) -> Result<(Root, RelPath), fumehood::contain::Error> {
        let name = Name::new(Path::new(&self.0).file_name().unwrap_or_default())?;
        Ok((Root::open(self.directory())?, name.into()))
    }

    fn write(&self, text: &str) -> Result<()> {
        let (directory, name) = self.open()?;
        Ok(directory.write(&name, text, Existing::Replace)?)
    }

    fn save(&self, db: &Connection, record: &Record) -> Result<()> {
        db.execute("REPLACE INTO installs VALUES (?1, ?2)", (&self.0, json!(record).to_string()))?;
        Ok(())
    }

    fn left_alone(&self, why: &str) -> Error {
        Error::Data(format!("left {:?} unchanged: {why}", self.0))
    }
}

impl Change {
    /// Records both the old additions and the new, so a crash leaves nothing that uninstall misses.
    pub fn prepare(&self, db: &Connection) -> Result<()> {
        let mut both = self.before.clone();
        both.additions.extend(self.after.additions.iter().cloned());
        both.blocks.extend(self.after.blocks.iter().cloned());
        self.file.save(db, &both)
    }

    pub fn apply(&self, db: &Connection) -> Result<()> {
        fs::create_dir_all(self.file.directory())?;
        self.file.write(&self.text)?;
        self.file.save(db, &self.after)
    }
}
