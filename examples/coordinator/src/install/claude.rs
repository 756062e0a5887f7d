//! What Claude Code's settings gain.

use serde_json::json;

use super::additions::Entry;
use super::{EVERYDAY, Wake, hook_entry};
use crate::client::Client;
use crate::error::Result;
use crate::hook::Event;
use crate::program;

pub fn entries(wake: Wake) -> Result<Vec<Entry>> {
    let mut entries = super::hook_entries(Client::Claude)?;
    if wake == Wake::On {
        for event in ["SessionStart", "Stop"] {
            let mut entry = hook_entry(Client::Claude, event, Event::Idle)?;
            entry.value["hooks"][0]["asyncRewake"] = true.into();
            entries.push(entry);
        }
    }
    let mut spellings = vec![program::full_path()?, program::shortest()?];
    spellings.dedup();
    for spelling in spellings {
        entries.extend(EVERYDAY.map(|verb| Entry {
            path: ["permissions", "allow"],
            value: json!(format!("Bash({spelling} {verb}:*)")),
        }));
    }
    Ok(entries)
}
