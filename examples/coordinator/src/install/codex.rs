//! What Codex's home gains: hooks, trust in them, an MCP server, and a rules file.

use std::path::{self, Path, PathBuf};

use rusqlite::Connection;
use serde_json::json;

use super::additions::{self, Entry};
use super::blocks::Block;
use super::file::{Change, File};
use super::splice::Document;
use super::{EVERYDAY, Wake, hook_entry};
use crate::client::Client;
use crate::error::Result;
use crate::hook::Event;
use crate::program;

pub const HOOKS: &str = "hooks.json";
/// Codex passes a server only the variables that it names.
const VARIABLES: [&str; 3] = ["COORDINATOR_HOME", "COORDINATOR_REDACT", "XDG_STATE_HOME"];

/// The hooks, the settings and the rules.
pub fn files(hooks: &Path) -> [PathBuf; 3] {
    let beside = |name| hooks.with_file_name(name);
    [hooks.into(), beside("config.toml"), beside("rules").join("coordinator.rules")]
}

/// The changes, and what the user should know of them.
pub fn plan(db: &Connection, hooks: &Path, wake: Wake) -> Result<(Vec<Change>, Vec<&'static str>)> {
    let mut entries = super::hook_entries(Client::Codex)?;
    if wake == Wake::On {
        let mut entry = hook_entry(Client::Codex, "Stop", Event::Idle)?;
        entry.value["hooks"][0]["async"] = true.into();
        entries.push(entry);
    }
    let [hooks_file, settings, rules] = files(hooks).map(|path| File::at(&path));
    let (hooks_change, document) = hooks_file?.add_entries(db, &entries)?;

    let mut blocks = vec![server()?];
    for path in spellings(hooks)? {
        blocks.extend(entries.iter().filter_map(|entry| trust(&path, &document, entry)));
    }
    let (settings_change, in_the_way) = settings?.add_blocks(db, &blocks)?;
    let has_own = |table| in_the_way.iter().any(|block| block.table[0] == table);
    let mut notes = vec![match has_own("hooks") {
        true => {
            "Codex has other records for some of these hooks. Review and trust them in its /hooks."
        }
        false => {
            "Codex runs only hooks that are marked as trusted, so these, and no others, now are."
        }
    }];
    if has_own("mcp_servers") {
        notes.push("Codex already has an MCP server named coordinator. It was left as it is.");
    }
    let rules_change = rules?.add_blocks(db, &[allow_rules()?])?.0;
    Ok((vec![hooks_change, settings_change, rules_change], notes))
}

fn server() -> Result<Block> {
    let program = toml::Value::from(program::unquoted_path()?);
    let text = format!(
        "[mcp_servers.{}]\ncommand = {program}\nargs = [\"mcp\", \"--codex\"]\nenv_vars = {VARIABLES:?}\n\
         default_tools_approval_mode = \"approve\"\n",
        program::NAME
    );
    Ok(Block { table: vec!["mcp_servers".into(), program::NAME.into()], text })
}

/// What Codex itself writes when the user trusts a hook. If a later version hashes in another way,
/// it asks the user instead.
fn trust(hooks: &str, document: &Document, entry: &Entry) -> Option<Block> {
    let mut event = String::new();
    for letter in entry.path[1].chars() {
        if letter.is_ascii_uppercase() && !event.is_empty() {
            event.push('_');
        }
        event.push(letter.to_ascii_lowercase());
    }
    let key = format!("{hooks}:{event}:{}:0", additions::position(document, entry)?);
    let mut identity = entry.value.clone();
    identity["event_name"] = event.into();
    identity["hooks"][0]["async"] = (entry.value["hooks"][0]["async"] == true).into();
    // A JSON string is a TOML key too.
    let (quoted, hash) = (json!(key), additions::fingerprint(identity));
    let text = format!("[hooks.state.{quoted}]\ntrusted_hash = \"sha256:{hash}\"\n");
    Some(Block { table: vec!["hooks".into(), "state".into(), key], text })
}

/// Codex follows the symlinks in `$CODEX_HOME`, and not those in `~/.codex`.
fn spellings(hooks: &Path) -> Result<Vec<String>> {
    let given = path::absolute(hooks)?;
    let real = Path::new(&File::at(&given.with_file_name("."))?.0).join(HOOKS);
    let mut both = vec![given.display().to_string(), real.display().to_string()];
    both.dedup();
    Ok(both)
}

/// A command that a rule allows runs outside Codex's sandbox, where it can write the store.
fn allow_rules() -> Result<Block> {
    let program = program::unquoted_path()?;
    let rules = EVERYDAY.map(|verb| {
        let words: Vec<_> = [program.as_str()].into_iter().chain(verb.split(' ')).collect();
        format!("prefix_rule(pattern = {}, decision = \"allow\")\n", json!(words))
    });
    Ok(Block { table: Vec::new(), text: rules.concat() })
}
