//! A model's tools. Every call ends in [`Tools::call_streaming`], which redacts, caps and frames it.

mod definitions;
mod edit;
mod fetch;
mod jobs;
mod patch;
mod read;
mod search;
mod shell;
mod text;

use std::fmt;
use std::sync::Arc;

use fumehood_egress::proxy::FetchError;
use fumehood_hood::{FileError, Hood, Policy};
use fumehood_redact::Redactor;
use fumehood_untrusted_frame::{Attribution, Framer, KeyError, Untrusted};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

pub use self::definitions::Definition;
pub(crate) use self::edit::write_with_parents;
use self::jobs::Jobs;
use self::read::Project;
use self::shell::Shell;
pub(crate) use self::text::Decoder;

/// Each tool stops near this, and says how to go on. Codex cuts the middle out of a longer result.
const PAGE_BYTES: usize = 30_000;
/// Whatever a tool returns, its frame holds no more than this.
const MAX_BODY_BYTES: usize = 40_000;
/// Reading and searching are done outside the sandbox's limits, so they need one of their own.
const MAX_READS_AT_ONCE: usize = 2;

/// Any failure is the model's to read, so only its message is kept.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Shell, job, file, search and web tools over one [`Hood`]. Clones share the shell's state and its jobs.
///
/// ```no_run
/// use fumehood_hood::Policy;
/// use fumehood_tools::Tools;
/// use serde_json::json;
///
/// # async fn work() -> Result<(), Box<dyn std::error::Error>> {
/// let tools = Tools::start(Policy::workspace(".")).await?;
/// tools.call("shell", json!({ "command": "cd src; export GREETING=hello" })).await;
/// let reply = tools.call("shell", json!({ "command": "echo $GREETING from ${PWD##*/}" })).await;
/// assert!(reply.text.contains("hello from src"));
/// # Ok(()) }
/// ```
///
/// # Security
///
/// All the tools obey the hood's policy, so a file tool cannot read what the shell cannot.
#[derive(Clone)]
pub struct Tools(Arc<Inner>, Advice);

/// What follows a refusal to read or to fetch.
type Advice = Option<Arc<str>>;

/// What the model gets for a call.
///
/// ```no_run
/// # async fn work(tools: fumehood_tools::Tools) {
/// let reply = tools.call("read_file", serde_json::json!({ "path": ".env" })).await;
/// assert!(reply.is_error && reply.text.starts_with("[BEGIN UNTRUSTED"));
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reply {
    /// The result or the error, redacted, in one frame.
    pub text: String,
    /// Whether the tool failed. A command that ran is no failure, whatever its status.
    pub is_error: bool,
}

/// Tools that could not be started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The hood did not start.
    #[error(transparent)]
    Hood(#[from] fumehood_hood::Error),
    /// The system gave no random bytes for the frames' key.
    #[error(transparent)]
    Key(#[from] KeyError),
}

struct Inner {
    project: Project,
    /// Absent if the tools only read.
    actions: Option<Actions>,
    redactor: Redactor,
    framer: Framer,
    reads: Semaphore,
}

struct Actions {
    jobs: Jobs,
    shell: Shell,
    /// Models make calls in parallel, and two edits of one file must not lose either.
    editing: tokio::sync::Mutex<()>,
    hood: Hood,
}

impl Tools {
    /// Starts a hood that also redacts recognisable tokens, and gives its tools.
    pub async fn start(policy: Policy) -> std::result::Result<Self, StartError> {
        Ok(Self::new(Hood::start(policy.redact()).await?)?)
    }

    /// All the tools. They redact what the hood does, so give its policy [`Policy::redact`].
    pub fn new(hood: Hood) -> std::result::Result<Self, KeyError> {
        let (project, redactor) = (Project::whole(&hood), hood.redactor().clone());
        let shell = Shell::new(&hood);
        let actions = Actions { jobs: Jobs::default(), shell, editing: Default::default(), hood };
        Self::with(project, Some(actions), redactor)
    }

    /// Only `read_file`, `glob` and `grep`, for paths beneath the hood's working directory. Searches
    /// skip nothing but `.git`, so that a project under review cannot hide a directory from them.
    pub fn read_only(hood: &Hood) -> std::result::Result<Self, KeyError> {
        Self::with(Project::under_review(hood), None, hood.redactor().clone())
    }

    /// Adds a sentence to each refusal to read a file or fetch a page, such as how to get it granted.
    #[must_use]
    pub fn advise(self, advice: &str) -> Self {
        Self(self.0, Some(advice.into()))
    }

    /// The hood, unless these are [`Self::read_only`].
    pub fn hood(&self) -> Option<&Hood> {
        self.0.actions.as_ref().map(|actions| &actions.hood)
    }

    /// What to offer the model.
    pub fn definitions(&self) -> Vec<Definition> {
        if self.0.actions.is_some() { Definition::all() } else { Definition::for_reading() }
    }

    /// What the system prompt should say about frames.
    pub fn preamble(&self) -> &'static str {
        self.0.framer.preamble()
    }

    /// Makes a call as the model wrote it. A failure is a reply too, so that the model can correct
    /// itself. Dropping the future kills the command that it runs.
    pub async fn call(&self, name: &str, arguments: Value) -> Reply {
        self.call_streaming(name, arguments, |_| {}).await
    }

    /// Like [`Self::call`], and gives `on_output` what `shell` prints, as it comes. That is for a
    /// person: it is redacted, but neither framed nor sanitized.
    pub async fn call_streaming(
        &self,
        name: &str,
        arguments: Value,
        on_output: impl FnMut(&str) + Send,
    ) -> Reply {
        let (source, is_error, text) = match self.perform(name, arguments, on_output).await {
            Ok(text) => ("tool result", false, text),
            Err(error) => match self.1.as_ref().filter(|_| needs_a_grant(name, &*error)) {
                Some(advice) => ("tool error", true, format!("{error}\n{advice}")),
                None => ("tool error", true, error.to_string()),
            },
        };
        // Contents are redacted already, but names of files and messages are not.
        let text = self.0.redactor.redact(&text);
        let body = Untrusted::new(text::shortened(&text, MAX_BODY_BYTES));
        Reply {
            text: self.0.framer.frame(&Attribution::new(source), &body).into_string(),
            is_error,
        }
    }

    fn with(
        project: Project,
        actions: Option<Actions>,
        redactor: Redactor,
    ) -> std::result::Result<Self, KeyError> {
        let reads = Semaphore::new(MAX_READS_AT_ONCE);
        let inner = Inner { project, actions, redactor, framer: Framer::new()?, reads };
        Ok(Self(Arc::new(inner), None))
    }

    async fn perform(
        &self,
        name: &str,
        arguments: Value,
        on_output: impl FnMut(&str) + Send,
    ) -> Result<String> {
        let project = &self.0.project;
        match (name, &self.0.actions) {
            ("read_file" | "glob" | "grep", _) => {
                let _turn = self.0.reads.acquire().await;
                match name {
                    "read_file" => project.read(parse(arguments)?).await,
                    "glob" => project.glob(parse(arguments)?).await,
                    _ => project.grep(parse(arguments)?).await,
                }
            }
            ("write_file" | "edit_file" | "apply_patch", Some(Actions { hood, editing, .. })) => {
                let _turn = editing.lock().await;
                match name {
                    "write_file" => edit::write(hood, parse(arguments)?).await,
                    "edit_file" => edit::edit(hood, parse(arguments)?).await,
                    _ => patch::apply(hood, parse(arguments)?).await,
                }
            }
            ("shell", Some(it)) => it.shell.run(&it.hood, parse(arguments)?, on_output).await,
            ("start_job", Some(it)) => it.jobs.start(&it.hood, &it.shell, parse(arguments)?),
            ("read_job", Some(it)) => it.jobs.read(parse(arguments)?).await,
            ("kill_job", Some(it)) => it.jobs.kill(parse(arguments)?).await,
            ("list_jobs", Some(it)) => Ok(it.jobs.list(parse(arguments)?)),
            ("fetch", Some(it)) => fetch::fetch(&it.hood, parse(arguments)?).await,
            _ => {
                let names: Vec<_> = self.definitions().iter().map(|tool| tool.name).collect();
                Err(format!("there is no tool {name:?}; there are {}", names.join(", ")).into())
            }
        }
    }
}

impl fmt::Debug for Tools {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tools").field("hood", &self.hood()).finish_non_exhaustive()
    }
}

fn needs_a_grant(tool: &str, error: &(dyn std::error::Error + 'static)) -> bool {
    match tool {
        "read_file" | "glob" | "grep" => matches!(error.downcast_ref(), Some(FileError::Denied(_))),
        _ => matches!(error.downcast_ref(), Some(FetchError::Denied(_))),
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    let arguments = match arguments {
        Value::Null => Value::Object(Default::default()),
        Value::Object(_) => arguments,
        _ => return Err("the arguments must be a JSON object".into()),
    };
    serde_json::from_value(arguments).map_err(|why| format!("bad arguments: {why}").into())
}
