//! Claude Code's hook protocol. Whatever goes wrong, the client carries on.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::address::Address;
use crate::error::{Error, Result};
use crate::projection::Pending;
use crate::receipt::{self, Failure, State};
use crate::report::{self, CAUTION};
use crate::resource::Resource;
use crate::session::{self, Identity};
use crate::store::{self, BusyTimeout, Store};
use crate::{claim, program};

pub const EDIT_TOOLS: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];
const DEADLINE: Duration = Duration::from_secs(4);
const MAX_INPUT_BYTES: u64 = 256 << 20;
/// Claude Code replaces longer context with a preview of its start, which would cut a frame.
const MAX_BUDGET: usize = 10_000;

/// Handle one of Claude Code's hook events, read from standard input. It always exits 0
#[derive(clap::Args)]
pub struct Hook {
    #[arg(ignore_case = true)]
    event: Event,
    /// The most bytes to add to a prompt; more than 10,000 counts as 10,000
    #[arg(long, env = "COORDINATOR_BUDGET", default_value_t = 6000, value_name = "BYTES")]
    budget: usize,
    /// The name to attach under; by default `claude-` and eight digits
    #[arg(long, env = "COORDINATOR_PARTICIPANT", value_name = "NAME")]
    participant: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    SessionEnd,
}

/// The fields that are used. The prompt and the transcript's path are never read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    session_id: String,
    cwd: Option<PathBuf>,
    source: String,
    tool_name: String,
    tool_input: ToolInput,
}

#[derive(Default, Deserialize)]
struct ToolInput {
    #[serde(alias = "notebook_path")]
    file_path: Option<PathBuf>,
}

struct Call {
    hook: Hook,
    input: Input,
    /// From the hook's own command line. Otherwise the session is the one that `SessionStart` opened.
    given: Option<Identity>,
}

/// Gives up, with a line on standard error, after an error, a panic or the deadline.
pub fn run(hook: Hook, given: Option<Identity>) {
    let (done, outcome) = mpsc::channel();
    let worker = std::thread::Builder::new().spawn(move || done.send(handle(hook, given)));
    let why = match worker.map(|_| outcome.recv_timeout(DEADLINE)) {
        Ok(Ok(Ok(()))) => return,
        Ok(Ok(Err(error))) => error.printable(),
        _ => "it did not finish".into(),
    };
    report::print_error(&format!("coordinator: hook skipped: {why}"));
}

fn handle(hook: Hook, given: Option<Identity>) -> Result<()> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes)?;
    // The parser's own message could quote the prompt.
    let input: Input = serde_json::from_slice(&bytes)
        .map_err(|_| Error::Data("standard input is not a hook event in JSON".into()))?;
    let call = Call { hook, input, given };
    let mut store = Store::open(BusyTimeout::Hook)?;
    match call.hook.event {
        Event::SessionStart => call.start(&mut store).and_then(|()| crate::update::start_if_due()),
        Event::UserPromptSubmit => call.prompt(&mut store),
        Event::PreToolUse => call.edit(&mut store),
        Event::SessionEnd => store.transact(|db| match call.identity(db)? {
            Some(identity) => session::close(db, &identity.verify(db)?).map(drop),
            None => Ok(()),
        }),
    }
}

impl Call {
    fn start(&self, store: &mut Store) -> Result<()> {
        let (identity, name) = store.transact(|db| {
            let identity = match self.identity(db)? {
                // Compacting loses the introduction, but it is still the same session.
                Some(identity) if self.input.source == "compact" || self.given.is_some() => {
                    identity
                }
                // A client compacts by itself, so that must not take a name back.
                None if self.input.source == "compact" => self.attach_if_free(db)?,
                _ => self.attach(db)?,
            };
            let name = identity.verify(db)?.name().clone();
            Ok((identity, name))
        })?;
        let text = introduction(&name, &identity)?;
        Ok(self.answer(json!({ "additionalContext": text }))?)
    }

    fn prompt(&self, store: &mut Store) -> Result<()> {
        let found = store.transact(|db| {
            let Some(identity) = self.identity(db)? else { return Ok(None) };
            Ok(Some((Pending::gather(db, &identity.verify(db)?)?, identity)))
        })?;
        let Some((pending, identity)) = found else { return self.start_late(store) };
        let budget = self.hook.budget.min(MAX_BUDGET);
        let projected = pending.project(&report::framer()?, &program::shortest()?, budget);
        let written = match projected.text.as_str() {
            "" => Ok(()),
            text => self.answer(json!({ "additionalContext": text })),
        };
        identity.act(store, |db, caller| {
            receipt::fail(db, caller.name(), &projected.over_budget, Failure::OverBudget)?;
            receipt::fail(db, caller.name(), &projected.deferred, Failure::Deferred)?;
            match written {
                Ok(()) => receipt::advance(db, caller, &projected.shown, State::Offered),
                Err(_) => receipt::fail(db, caller.name(), &projected.shown, Failure::OutputFailed),
            }
        })?;
        Ok(written?)
    }

    /// `SessionStart` may have failed open. Make up for it, but never take a name back from a newer
    /// session.
    fn start_late(&self, store: &mut Store) -> Result<()> {
        let name = self.name()?;
        let text = store.transact(|db| {
            let text = introduction(&name, &self.attach_if_free(db)?)?;
            if text.len() > self.hook.budget {
                return Err(Error::Data("the budget has no room for the introduction".into()));
            }
            Ok(text)
        })?;
        Ok(self.answer(json!({ "additionalContext": text }))?)
    }

    /// It can deny or warn, and never allows: approval is the user's to give.
    fn edit(&self, store: &mut Store) -> Result<()> {
        let is_edit = EDIT_TOOLS.contains(&self.input.tool_name.as_str());
        let Some(path) = self.input.tool_input.file_path.as_ref().filter(|_| is_edit) else {
            return Ok(());
        };
        let file = Resource::anywhere(&self.cwd().join(path))?;
        let claims = store.transact(|db| {
            // An unknown or stale editor holds nothing, so every claim counts against it.
            let editor = self.identity(db)?.and_then(|identity| identity.verify(db).ok());
            claim::against_edit(db, editor.as_ref(), &file)
        })?;
        let Some(claim) = claims.first() else { return Ok(()) };
        let text = format!(
            "Another participant has claimed this file. Message the holder, or work elsewhere until \
             the claim ends. {CAUTION}\n{}",
            claim.frame(&report::framer()?)
        );
        Ok(self.answer(if claim.guarded {
            json!({ "permissionDecision": "deny", "permissionDecisionReason": text })
        } else {
            json!({ "additionalContext": text })
        })?)
    }

    fn identity(&self, db: &Connection) -> Result<Option<Identity>> {
        match &self.given {
            Some(identity) => Ok(Some(identity.clone())),
            None => Identity::of_client(db, &self.input.session_id),
        }
    }

    fn attach(&self, db: &Connection) -> Result<Identity> {
        if self.input.session_id.is_empty() {
            return Err(Error::Data("the event has no session_id".into()));
        }
        let workspace = session::workspace_around(self.cwd())?;
        session::open(db, &self.name()?, &workspace, Some(&self.input.session_id))
    }

    /// A session that has been quiet for long still owns its name, inbox and claims.
    fn attach_if_free(&self, db: &Connection) -> Result<Identity> {
        let name = self.name()?;
        let sql = "SELECT 1 FROM participants WHERE name = ?1 AND session IS NOT NULL";
        if db.prepare(sql)?.exists([&name])? {
            return Err(Error::Conflict("a newer session has this participant's name".into()));
        }
        self.attach(db)
    }

    fn name(&self) -> Result<Address> {
        match self.hook.participant.as_deref() {
            None | Some("") => {
                format!("claude-{:.8}", store::sha256(&self.input.session_id)).parse()
            }
            Some(name) => name.parse(),
        }
    }

    fn cwd(&self) -> &Path {
        self.input.cwd.as_deref().unwrap_or(Path::new("."))
    }

    fn answer(&self, mut output: Value) -> io::Result<()> {
        output["hookEventName"] = format!("{:?}", self.hook.event).into();
        report::print(&json!({ "hookSpecificOutput": output }).to_string())
    }
}

fn introduction(name: &Address, identity: &Identity) -> Result<String> {
    Ok(format!(
        "Other agents on this machine can reach you as `{name}`. To work with them, run \
         `{program} VERB ... {flags}`. Every command needs those last two options; never share them.\n\
         status | inbox [--message ID] | reply --message ID --body TEXT | ack --message ID\n\
         message --to NAME --kind note|question|request|decision --subject TEXT --body TEXT\n\
         claim --resource file:PATH [--guarded] | release --own [--resource file:PATH]\n\
         work --summary TEXT [--resource file:PATH] | finish [--to NAME --summary TEXT]\n\
         {preamble}",
        name = name.as_str(),
        program = program::shortest()?,
        flags = identity.flags(),
        preamble = report::framer()?.preamble(),
    ))
}
