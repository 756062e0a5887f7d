//! A frontend's `localStorage`: `storage/DIR.json`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use fumehood::contain::Existing;
use serde::{Deserialize, Serialize};

use super::settings::file_of;
use super::{Plugin, Store};

/// Of the file. The frame's quota of 5 Mi characters fits, at four bytes each once they are escaped.
pub const MAX_STORAGE_BYTES: usize = 32 << 20;
const VERSION: u64 = 1;

pub type Items = BTreeMap<String, String>;

/// Only what changed, so that two tabs do not undo each other's work.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StorageChange {
    #[serde(default)]
    clear: bool,
    /// `None` removes an item.
    #[serde(default)]
    items: BTreeMap<String, Option<String>>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    #[serde(default)]
    items: Items,
}

impl Store {
    pub fn read_storage(&self, plugin: &Plugin) -> Result<Items> {
        let file = file_of(&plugin.dir_name)?;
        let text = match self.storage.read_to_string(&file, MAX_STORAGE_BYTES as u64) {
            Err(error) if error.is_not_found() => return Ok(Items::new()),
            text => text?,
        };
        let Stored { version, items } =
            serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .with_context(|| format!("storage/{file} is damaged; restore or delete it"))?;
        ensure!(version == VERSION, "storage/{file} has version {version}; upgrade");
        Ok(items)
    }

    /// Returns whether it fitted. If not, nothing has changed.
    pub fn change_storage(&self, plugin: &Plugin, change: StorageChange) -> Result<bool> {
        let _lock = self.lock_for_change()?;
        self.reload(plugin).context("the plugin was removed or replaced meanwhile")?;
        let mut items = if change.clear { Items::new() } else { self.read_storage(plugin)? };
        for (key, value) in change.items {
            match value {
                Some(value) => items.insert(key, value),
                None => items.remove(&key),
            };
        }
        let text = serde_json::to_string(&Stored { version: VERSION, items })? + "\n";
        let fits = text.len() <= MAX_STORAGE_BYTES;
        if fits {
            self.storage.write(&file_of(&plugin.dir_name)?, text, Existing::Replace)?;
        }
        Ok(fits)
    }
}
