//! Adding the hooks to Claude Code's settings, and taking them out again.

mod additions;
mod splice;

use std::path::{Path, PathBuf};

use fumehood::contain::{Existing, Name, RelPath, Root};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::additions::Addition;
use self::splice::Document;
use crate::error::{Error, Result};
use crate::program;
use crate::report::Report;
use crate::resource::real_path;
use crate::store::{Store, all_rows, location};

const MAX_SETTINGS_BYTES: u64 = 16 << 20;
const NEW_FILE: &str = "{}\n";

#[derive(clap::Args)]
pub struct Target {
    /// The file to change; by default settings.json in $CLAUDE_CONFIG_DIR or ~/.claude
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

/// It holds no copy of the settings, which may have keys in them.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    created_file: bool,
    additions: Vec<Addition>,
}

/// The real path of a settings file: a symlink into a dotfiles directory must stay a symlink.
struct Settings(String);

pub fn install(store: &mut Store, target: &Target) -> Result<Report> {
    let settings = Settings::locate(target)?;
    let mut spellings = vec![program::full_path()?, program::shortest()?];
    spellings.dedup();
    // The record commits before the file changes, so a crash leaves nothing that uninstall misses.
    let (document, record) = store.transact(|db| {
        let mut record = settings.record(db)?.unwrap_or_default();
        let mut document = match settings.read()? {
            Some(document) => document,
            None => {
                record.created_file = true;
                settings.parse(NEW_FILE.into())?
            }
        };
        // Entries of an earlier install may name a program that has since moved.
        let added = additions::remove(&mut document, &record.additions)
            .and_then(|_| additions::add(&mut document, &spellings[0], &spellings))
            .map_err(|why| settings.left_alone(&why))?;
        record.additions.extend(added.iter().cloned());
        settings.save(db, &record)?;
        Ok((document, Record { additions: added, ..record }))
    })?;
    store.transact(|db| {
        std::fs::create_dir_all(settings.directory())?;
        settings.write(&document)?;
        settings.save(db, &record)
    })?;
    let text =
        format!("Installed in {:?}. It applies to sessions that start from now.", settings.0);
    Ok(Report::new(text, json!({ "settings": settings.0 })))
}

pub fn uninstall(store: &mut Store, target: &Target) -> Result<Report> {
    let settings = Settings::locate(target)?;
    store.transact(|db| {
        let mut changed = 0;
        let record = settings.record(db)?;
        let installed = record.is_some();
        if let Some((record, mut document)) = record.zip(settings.read()?) {
            changed = additions::remove(&mut document, &record.additions)
                .map_err(|why| settings.left_alone(&why))?;
            if record.created_file && document.text() == NEW_FILE {
                let (directory, name) = settings.open()?;
                directory.remove_file(&name)?;
            } else {
                settings.write(&document)?;
            }
        }
        db.execute("DELETE FROM installs WHERE settings = ?1", [&settings.0])?;
        let outcome = if installed { "Uninstalled from" } else { "Nothing was installed in" };
        let mut report = Report::new(
            format!("{outcome} {:?}.", settings.0),
            json!({ "settings": settings.0, "was_installed": installed, "changed": changed }),
        );
        if changed > 0 {
            report.line(&format!(
                "Entries that you had changed or removed, left as they are: {changed}."
            ));
        }
        // The record goes with the store, which may have been renamed since.
        let ours = program::full_path()?;
        let left = settings.read()?.is_some_and(|document| additions::runs_hooks(&document, &ours));
        if left {
            report.line("Coordinator hooks remain there. Remove them and any allow rules by hand.");
        }
        report.json["hooks_left"] = left.into();
        Ok(report)
    })
}

/// Each settings file that was installed into, and whether every entry is still as it was written.
pub fn survey(db: &Connection) -> Result<Vec<(String, bool)>> {
    let files = all_rows(db, "SELECT settings FROM installs", [], |row| row.get(0).map(Settings))?;
    let check = |settings: Settings| {
        let record = settings.record(db)?.unwrap_or_default();
        let intact = settings.read().ok().flatten().is_some_and(|mut document| {
            additions::remove(&mut document, &record.additions) == Ok(0)
        });
        Ok((settings.0, intact))
    };
    files.into_iter().map(check).collect()
}

impl Settings {
    fn locate(target: &Target) -> Result<Self> {
        let path = match (&target.settings, location::variable("CLAUDE_CONFIG_DIR")) {
            (Some(path), _) => path.clone(),
            (None, Some(directory)) => directory.join("settings.json"),
            (None, None) => location::home()?.join(".claude/settings.json"),
        };
        if path.to_str().is_none() {
            return Err(Error::Data(format!("the path {path:?} is not UTF-8")));
        }
        Ok(Self(real_path(&path)?))
    }

    fn directory(&self) -> &Path {
        Path::new(&self.0).parent().unwrap_or(self.0.as_ref())
    }

    fn open(&self) -> Result<(Root, RelPath), fumehood::contain::Error> {
        let name = Name::new(Path::new(&self.0).file_name().unwrap_or_default())?;
        Ok((Root::open(self.directory())?, name.into()))
    }

    fn read(&self) -> Result<Option<Document>> {
        match self
            .open()
            .and_then(|(directory, name)| directory.read_to_string(&name, MAX_SETTINGS_BYTES))
        {
            Ok(text) => self.parse(text).map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(self.left_alone(&error.to_string())),
        }
    }

    fn parse(&self, text: String) -> Result<Document> {
        Document::parse(text).map_err(|why| self.left_alone(&why))
    }

    fn write(&self, document: &Document) -> Result<()> {
        let (directory, name) = self.open()?;
        Ok(directory.write(&name, document.text(), Existing::Replace)?)
    }

    fn record(&self, db: &Connection) -> Result<Option<Record>> {
        let sql = "SELECT record FROM installs WHERE settings = ?1";
        let json: Option<String> = db.query_row(sql, [&self.0], |row| row.get(0)).optional()?;
        json.map(|json| serde_json::from_str(&json).map_err(|_| Error::corrupt())).transpose()
    }

    fn save(&self, db: &Connection, record: &Record) -> Result<()> {
        db.execute("REPLACE INTO installs VALUES (?1, ?2)", (&self.0, json!(record).to_string()))?;
        Ok(())
    }

    fn left_alone(&self, why: &str) -> Error {
        Error::Data(format!("left {:?} unchanged: {why}", self.0))
    }
}
