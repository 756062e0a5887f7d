//! Adding the hooks to each client's settings, and taking them out again.

mod additions;
mod blocks;
mod claude;
mod codex;
mod file;
mod splice;

use std::env;
use std::path::PathBuf;

use rusqlite::Connection;
use serde_json::json;

use self::additions::Entry;
use self::file::File;
use crate::client::Client;
use crate::error::Result;
use crate::hook::Event;
use crate::program;
use crate::report::Report;
use crate::store::{Store, all_rows, location};

/// `attach` could take another's name, so it asks the user. A rule matches a prefix, so plain
/// `release` would match `--force`; `--own` makes the parser refuse that, however it is quoted.
const EVERYDAY: [&str; 9] =
    ["message", "inbox", "reply", "ack", "claim", "release --own", "work", "finish", "status"];
const WEEK_SECONDS: u32 = 7 * 24 * 3600;

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    target: Target,
    /// Let a message start a turn in an idle session, which spends your quota
    #[arg(long)]
    wake: bool,
}

#[derive(clap::Args)]
pub struct Target {
    /// Only this client
    #[arg(long, ignore_case = true)]
    client: Option<Client>,
    /// Only this file: Claude Code's settings, or hooks.json in Codex's home with the files beside it
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Wake {
    On,
    Off,
}

pub fn install(store: &mut Store, options: &Install) -> Result<Report> {
    let wake = if options.wake { Wake::On } else { Wake::Off };
    let clients = options.target.clients()?;
    // No file changes unless all of them can, and not before the record has committed.
    let (changes, mut notes) = store.transact(|db| {
        let (mut changes, mut notes) = (Vec::new(), Vec::new());
        for (client, path) in &clients {
            if *client == Client::Claude {
                changes.push(File::at(path)?.add_entries(db, &claude::entries(wake)?)?.0);
            } else {
                let (more_changes, more_notes) = codex::plan(db, path, wake)?;
                changes.extend(more_changes);
                notes.extend(more_notes);
            }
        }
        changes.iter().try_for_each(|change| change.prepare(db))?;
        Ok((changes, notes))
    })?;
    store.transact(|db| changes.iter().try_for_each(|change| change.apply(db)))?;

    let files: Vec<_> = changes.iter().map(|change| &change.file.0).collect();
    let mut lines: Vec<_> = files.iter().map(|file| format!("Installed in {file:?}.")).collect();
    notes.push("It applies to sessions that start from now.");
    lines.extend(notes.into_iter().map(String::from));
    lines.extend(clients.iter().map(|(client, _)| {
        format!("Guarded claims are verified with {} {}.", client.name(), client.verified_version())
    }));
    Ok(Report::new(lines.join("\n"), json!({ "settings": files[0], "files": files })))
}

pub fn uninstall(store: &mut Store, target: &Target) -> Result<Report> {
    let paths = target.clients()?.into_iter().flat_map(|(client, path)| match client {
        Client::Claude => vec![path],
        Client::Codex => codex::files(&path).into(),
    });
    let files = paths.map(|path| File::at(&path)).collect::<Result<Vec<_>>>()?;
    store.transact(|db| {
        let (mut restored, mut lines, mut changed) = (Vec::new(), Vec::new(), 0);
        for file in &files {
            let Some(record) = file.record(db)? else { continue };
            if let Some((text, unmatched)) = file.without_additions(&record)? {
                changed += unmatched;
                restored.push((file, record, text));
            }
            db.execute("DELETE FROM installs WHERE settings = ?1", [&file.0])?;
            lines.push(format!("Uninstalled from {:?}.", file.0));
        }
        // Last first, so that a directory is empty when its turn comes.
        restored.iter().rev().try_for_each(|(file, record, text)| file.restore(record, text))?;
        let was_installed = !lines.is_empty();
        if !was_installed {
            lines.push(format!("Nothing was installed in {:?}.", files[0].0));
        }
        if changed > 0 {
            lines.push(format!("Entries that you had changed or removed, left as they are: {changed}."));
        }
        // The record goes with the store, which may have been renamed since.
        let hook = json!(format!("{} hook ", program::full_path()?)).to_string();
        let texts = files.iter().map(File::read).collect::<Result<Vec<_>>>()?;
        let left = texts.iter().flatten().any(|text| text.contains(hook.trim_end_matches('"')));
        if left {
            lines.push("Coordinator hooks remain there. Remove them and any allow rules by hand.".into());
        }
        let json = json!({
            "settings": files[0].0, "was_installed": was_installed, "changed": changed, "hooks_left": left,
        });
        Ok(Report::new(lines.join("\n"), json))
    })
}

/// Each file that was installed into, and whether every entry is still as it was written.
pub fn survey(db: &Connection) -> Result<Vec<(String, bool)>> {
    let files = all_rows(db, "SELECT settings FROM installs", [], |row| row.get(0).map(File))?;
    let check = |file: File| {
        let record = file.record(db)?.unwrap_or_default();
        let intact = matches!(file.without_additions(&record), Ok(Some((_, 0))));
        Ok((file.0, intact))
    };
    files.into_iter().map(check).collect()
}

impl Target {
    /// Each client, with the file that holds its hooks.
    fn clients(&self) -> Result<Vec<(Client, PathBuf)>> {
        if let Some(path) = &self.settings {
            let by_name = if path.ends_with(codex::HOOKS) { Client::Codex } else { Client::Claude };
            return Ok(vec![(self.client.unwrap_or(by_name), path.clone())]);
        }
        let home = env::home_dir().map_or_else(location::home, Ok)?;
        let claude = location::variable("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude"));
        let codex = location::variable("CODEX_HOME").unwrap_or(home.join(".codex"));
        let search_path = env::var_os("PATH").unwrap_or_default();
        let has_codex =
            codex.is_dir() || env::split_paths(&search_path).any(|it| it.join("codex").is_file());
        let mut clients = vec![
            (Client::Claude, claude.join("settings.json")),
            (Client::Codex, codex.join(codex::HOOKS)),
        ];
        clients.retain(|&(client, _)| match self.client {
            Some(chosen) => client == chosen,
            None => client == Client::Claude || has_codex,
        });
        Ok(clients)
    }
}

fn hook_entries(client: Client) -> Result<Vec<Entry>> {
    let events = [
        ("SessionStart", Event::SessionStart),
        ("UserPromptSubmit", Event::UserPromptSubmit),
        ("PreToolUse", Event::PreToolUse),
        ("SessionEnd", Event::SessionEnd),
    ];
    events.into_iter().map(|(name, event)| hook_entry(client, name, event)).collect()
}

/// Runs the hook for `event` at the client's event `name`.
fn hook_entry(client: Client, name: &'static str, event: Event) -> Result<Entry> {
    let option = if client == Client::Codex { " --client codex" } else { "" };
    let command = format!("{} hook {event:?}{option}", program::full_path()?);
    let timeout = match (client, event) {
        (_, Event::Idle) => WEEK_SECONDS,
        // Codex allows no more.
        (Client::Codex, Event::SessionEnd) => 3,
        _ => 5,
    };
    let mut value =
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
    if event == Event::PreToolUse {
        value["matcher"] = client.edit_tools().join("|").into();
    }
    Ok(Entry { path: ["hooks", name], value })
}
