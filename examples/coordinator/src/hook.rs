//! The hook protocol of Claude Code, which Codex shares. Whatever goes wrong, the client carries on.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::address::Address;
use crate::client::{Client, Conversation, ToolInput};
use crate::error::{Error, Result};
use crate::projection::Pending;
use crate::receipt::{self, Failure, State};
use crate::report::{self, CAUTION};
use crate::resource::Resource;
use crate::session::{self, Identity, Opener};
use crate::store::{self, BusyTimeout, Store};
use crate::{claim, idle, introduction, lifetime};

const DEADLINE: Duration = Duration::from_secs(4);
const MAX_INPUT_BYTES: u64 = 256 << 20;
/// Both clients shorten longer context, which would cut a frame.
const MAX_BUDGET: usize = 10_000;

/// Handle one of a client's hook events, read from standard input. On any fault it exits 0
#[derive(clap::Args)]
pub struct Hook {
    #[arg(ignore_case = true)]
    event: Event,
    /// Whose hook it is
    #[arg(long, default_value = "claude", ignore_case = true)]
    client: Client,
    /// The most bytes to add to a prompt; more than 10,000 counts as 10,000
    #[arg(long, env = "COORDINATOR_BUDGET", default_value_t = 6000, value_name = "BYTES")]
    budget: usize,
    /// The name to attach under; by default the client's and eight digits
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
    /// Waits in the background, to wake the client
    Idle,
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

struct Call {
    hook: Hook,
    input: Input,
    conversation: Conversation,
    /// From the hook's own command line. Otherwise the session is the one that `SessionStart` opened.
    given: Option<Identity>,
}

/// Gives up, with a line on standard error, after an error, a panic or the deadline.
pub fn run(hook: Hook, given: Option<Identity>) -> ExitCode {
    let skipped = |why: &str| {
        report::print_error(&format!("coordinator: hook skipped: {why}"));
        ExitCode::SUCCESS
    };
    if hook.event == Event::Idle {
        let conversation = read_input().map(|input| Conversation::of_parent(input.session_id));
        let woken = conversation.and_then(|conversation| idle::wait(hook.client, &conversation));
        return woken.unwrap_or_else(|error| skipped(&error.printable()));
    }
    let (done, outcome) = mpsc::channel();
    let worker = std::thread::Builder::new().spawn(move || done.send(handle(hook, given)));
    match worker.map(|_| outcome.recv_timeout(DEADLINE)) {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        Ok(Ok(Err(error))) => skipped(&error.printable()),
        _ => skipped("it did not finish"),
    }
}

fn read_input() -> Result<Input> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes)?;
    // The parser's own message could quote the prompt.
    serde_json::from_slice(&bytes)
        .map_err(|_| Error::Data("standard input is not a hook event in JSON".into()))
}

fn handle(hook: Hook, given: Option<Identity>) -> Result<()> {
    let input = read_input()?;
    let conversation = Conversation::of_parent(input.session_id.clone());
    let call = Call { hook, input, conversation, given };
    let mut store = Store::open(BusyTimeout::Hook)?;
    match call.hook.event {
        Event::SessionStart => call.start(&mut store).and_then(|()| crate::update::start_if_due()),
        Event::UserPromptSubmit => call.prompt(&mut store),
        Event::PreToolUse => call.edit(&mut store),
        Event::SessionEnd => store.transact(|db| match call.identity(db)? {
            Some(identity) => session::close(db, &identity.verify(db)?).map(drop),
            None => Ok(()),
        }),
        Event::Idle => Ok(()),
    }
}

impl Call {
    fn start(&self, store: &mut Store) -> Result<()> {
        let opener = self.opener();
        let (identity, name) = store.transact(|db| {
            let identity = match self.identity(db)? {
                // Compacting loses the introduction, but it is still the same session.
                Some(identity) if self.input.source == "compact" || self.given.is_some() => {
                    identity
                }
                // A client compacts by itself, so that must not take a name back.
                None if self.input.source == "compact" => self.attach_if_free(db, &opener)?,
                _ => self.attach(db, &self.unused_name(db)?, &opener)?,
            };
            let name = identity.verify(db)?.name().clone();
            Ok((identity, name))
        })?;
        let text = introduction::of(self.hook.client, &name, &identity)?;
        Ok(self.answer(json!({ "additionalContext": text }))?)
    }

    fn prompt(&self, store: &mut Store) -> Result<()> {
        let found = store.transact(|db| {
            let Some(identity) = self.identity(db)? else { return Ok(None) };
            Ok(Some((Pending::gather(db, &identity.verify(db)?)?, identity)))
        })?;
        let Some((pending, identity)) = found else { return self.start_late(store) };
        let budget = self.hook.budget.min(MAX_BUDGET);
        let projected = pending.project(&report::framer()?, &self.hook.client.program()?, budget);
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
        let (name, opener) = (self.name()?, self.opener());
        let text = store.transact(|db| {
            let identity = self.attach_if_free(db, &opener)?;
            let text = introduction::of(self.hook.client, &name, &identity)?;
            if text.len() > self.hook.budget {
                return Err(Error::Data("the budget has no room for the introduction".into()));
            }
            Ok(text)
        })?;
        Ok(self.answer(json!({ "additionalContext": text }))?)
    }

    /// It can deny or warn, and never allows: approval is the user's to give.
    fn edit(&self, store: &mut Store) -> Result<()> {
        let paths = self.hook.client.edited_files(&self.input.tool_name, &self.input.tool_input);
        // A path that cannot be resolved must not let the others in a patch through.
        let files = paths.iter().flat_map(|path| Resource::anywhere(&self.cwd().join(path)));
        let files: Vec<_> = files.collect();
        if files.is_empty() {
            return Ok(());
        }
        let claims = store.transact(|db| {
            // An unknown or stale editor holds nothing, so every claim counts against it.
            let editor = self.identity(db)?.and_then(|identity| identity.verify(db).ok());
            claim::against_edit(db, editor.as_ref(), &files)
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
            None => Identity::of_client(db, &self.conversation),
        }
    }

    fn opener(&self) -> Opener {
        Opener {
            client: Some(self.conversation.key()),
            process: self.conversation.process.clone(),
            is_verified: self.hook.client.is_verified(&self.conversation),
        }
    }

    fn attach(&self, db: &Connection, name: &Address, opener: &Opener) -> Result<Identity> {
        if self.input.session_id.is_empty() {
            return Err(Error::Data("the event has no session_id".into()));
        }
        session::open(db, name, &session::workspace_around(self.cwd())?, opener)
    }

    /// A session that has been quiet for long still owns its name, inbox and claims.
    fn attach_if_free(&self, db: &Connection, opener: &Opener) -> Result<Identity> {
        let name = self.name()?;
        let sql = "SELECT 1 FROM participants WHERE name = ?1 AND session IS NOT NULL";
        if db.prepare(sql)?.exists([&name])? {
            return Err(Error::Conflict("a newer session has this participant's name".into()));
        }
        self.attach(db, &name, opener)
    }

    /// The name may have come down from a client that started this one, and is still running.
    fn unused_name(&self, db: &Connection) -> Result<Address> {
        if let Some(identity) = self.identity(db)? {
            return Ok(identity.verify(db)?.name().clone());
        }
        let name = self.name()?;
        // Claude Code has one conversation at a time. Codex's daemon has those of every window.
        let is_own = |holder: lifetime::Holder| {
            let is_same = holder.process.is_some() && holder.process == self.conversation.process;
            is_same && holder.is_hooked && self.hook.client == Client::Claude
        };
        if lifetime::holder(db, &name)?.is_none_or(is_own) {
            return Ok(name);
        }
        lifetime::name_beside(db, &name)
    }

    fn name(&self) -> Result<Address> {
        match self.hook.participant.as_deref() {
            None | Some("") => {
                let digits = store::sha256(&self.input.session_id);
                format!("{}-{digits:.8}", self.hook.client.name()).parse()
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
