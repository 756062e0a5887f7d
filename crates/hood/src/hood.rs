//! A sandbox, its proxy and its redactor.

use std::ffi::{OsStr, OsString};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use fumehood_egress::proxy::{FetchError, Proxy};
use fumehood_redact::Redactor;
use fumehood_sandbox::{Capabilities, Enforcement, Intent, Origin, Plan, Sandbox, Verdict};
use fumehood_sanitize::Sanitizer;
use fumehood_sanitize::publish::{self, Publishable};
use fumehood_untrusted_frame::Untrusted;

use crate::events::Journal;
use crate::jobs::Jobs;
use crate::{Command, Error, Events, Files, HoodBuilder, Job, Policy, Subscription, Terminal, os};

const LAST_BYTES_PATIENCE: Duration = Duration::from_secs(2);

/// An agent's shell, file and web tools: a sandbox, its proxy and its redactor.
///
/// A clone is cheap, and is the same hood. Dropping the last one ends every process and connection.
/// On a host with no broker, it then quarantines the protected names that commands created.
///
/// ```
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let writer = hood.clone();
/// tokio::spawn(async move { writer.files().write("note", "hello").await }).await??;
/// let output = hood.command("cat").arg("note").output().await?;
/// assert_eq!(output.stdout.to_string(), "hello");
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Clone)]
pub struct Hood {
    /// First, so that the processes end before the proxy does.
    pub(crate) _ending: Arc<Ending>,
    pub(crate) shared: Arc<Shared>,
    pub(crate) proxy: Arc<Proxy>,
    pub(crate) enforcement: Arc<Enforcement>,
    pub(crate) sanitizer: Arc<Sanitizer>,
    pub(crate) live: Arc<os::Live>,
}

/// Ends a hood when it is dropped, though commands and file tools may still hold what they share.
pub(crate) struct Ending(pub Arc<Shared>);

/// What was granted after the start.
#[derive(Default)]
pub(crate) struct Late {
    pub variables: Vec<(String, OsString)>,
    /// Each path to read, and the plan that the hood would have had with it.
    pub plans: Vec<(PathBuf, Plan)>,
}

/// A page from [`Hood::fetch`], redacted. Whatever the server chose is untrusted.
///
/// ```
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// # let server = std::net::TcpListener::bind("127.0.0.1:0")?;
/// # let address = server.local_addr()?;
/// # std::thread::spawn(move || {
/// #     use std::io::{BufRead, Write};
/// #     let (mut client, _) = server.accept().unwrap();
/// #     std::io::BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
/// #     client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello").unwrap();
/// # });
/// hood.allow(address.to_string())?;
/// let page = hood.fetch(&format!("http://{address}/")).await?;
/// assert_eq!(page.status, 200);
/// assert_eq!(page.text.danger_raw(), "hello"); // frame it before a model reads it
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Fetched {
    /// The HTTP status.
    pub status: u16,
    /// The URL after redirects.
    pub url: Untrusted<String>,
    /// The `Content-Type` header.
    pub content_type: Option<Untrusted<String>>,
    /// The body.
    pub text: Untrusted<String>,
}

/// What a hood's commands and file tools hold on to.
pub(crate) struct Shared {
    pub sandbox: Arc<Sandbox>,
    pub plan: Arc<Plan>,
    pub capabilities: Capabilities,
    pub guards: os::Guards,
    pub journal: Arc<Journal>,
    /// For what comes out.
    pub redactor: Redactor,
    pub masks: Arc<os::Masks>,
    pub expects_grants: bool,
    pub jobs: Jobs,
    pub undo: os::Undo,
    pub late: Mutex<Late>,
    pub has_ended: AtomicBool,
    pub network_env: Vec<(String, OsString)>,
    /// The user's home, if the sandbox has a private one in its place.
    pub private_home: Option<PathBuf>,
    pub tool_files: os::ToolFiles,
}

impl Hood {
    /// Starts a hood that has no secrets. It needs a tokio runtime with the I/O and time drivers.
    pub async fn start(policy: Policy) -> Result<Self, Error> {
        Self::builder(policy).start().await
    }

    /// Prepares a hood.
    pub fn builder(policy: Policy) -> HoodBuilder {
        HoodBuilder::new(policy)
    }

    /// Prepares a command. All of a hood's commands share its files and its loopback.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(Arc::clone(&self.shared), program.as_ref())
    }

    /// The commands that are running or have left a process running, oldest first.
    pub fn jobs(&self) -> Vec<Job> {
        self.shared.jobs.running()
    }

    /// The id of this run, which each line of the audit log has, and which `fumehood undo` takes.
    pub fn id(&self) -> &str {
        &self.shared.journal.run
    }

    /// The files, with the view and the refusals that a command gets.
    pub fn files(&self) -> Files {
        Files::new(Arc::clone(&self.shared))
    }

    /// Gets a URL under the policy's host rules, which are checked again at each redirect. A URL
    /// that holds a secret is refused.
    pub async fn fetch(&self, url: &str) -> Result<Fetched, FetchError> {
        let page = self.proxy.fetch(url).await?;
        Ok(Fetched {
            status: page.status.as_u16(),
            url: Untrusted::new(page.url),
            content_type: page.content_type.map(Untrusted::new),
            text: Untrusted::new(page.text),
        })
    }

    /// Redacts secrets and recognisable tokens and sanitizes Markdown, until neither changes it.
    pub fn publishable(&self, markdown: &str) -> Result<Publishable, publish::Error> {
        publish::publishable(&self.shared.redactor.with_token_kinds(), &self.sanitizer, markdown)
    }

    /// Listens on `127.0.0.1` inside the sandbox, so that commands reach a server of the caller's
    /// with no network grant. Port 0 takes a free one.
    pub fn listen(&self, port: u16) -> io::Result<TcpListener> {
        self.shared.sandbox.listen((Ipv4Addr::LOCALHOST, port).into())
    }

    /// Connects to a server on `127.0.0.1` inside the sandbox. What it sends is not redacted.
    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let sandbox = Arc::clone(&self.shared.sandbox);
        blocking(move || sandbox.connect((Ipv4Addr::LOCALHOST, port).into())).await
    }

    /// A terminal of the sandbox's own, for [`Command::terminal`]. Call it within the runtime.
    pub fn terminal(&self) -> io::Result<Terminal> {
        let master = os::Master::new(self.shared.sandbox.terminal()?);
        master.map(|master| Terminal::new(master, self.shared.redactor.stream()))
    }

    /// The redactor that output goes through. A secret added to it is kept out of later commands'
    /// arguments and variables. It is masked at once in running commands' output too, but for output
    /// that was inherited while there was nothing to redact and no [`Policy::expect_grants`].
    pub fn redactor(&self) -> &Redactor {
        &self.shared.redactor
    }

    /// What commands hold in place of the brokered secret `name`.
    pub fn placeholder(&self, name: &str) -> Option<&str> {
        self.proxy.placeholder(name)
    }

    /// From now on, lets commands use the brokered secret `name` in at most this many requests, or
    /// with `None` in any number. Requests with a safe method, such as GET, do not count.
    pub fn limit_secret(&self, name: &str, requests: Option<u64>) {
        self.proxy.limit_key(name, requests);
    }

    /// A variable as commands get it.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.shared.sandbox.variable(name)
    }

    /// The time that each command gets, unless it sets its own.
    pub fn timeout(&self) -> Option<Duration> {
        self.shared.sandbox.timeout()
    }

    /// Where commands start.
    pub fn current_dir(&self) -> &Path {
        self.shared.sandbox.current_dir()
    }

    /// The real paths that the preset hides from commands, or shows without their credentials.
    pub fn hidden_by_preset(&self) -> impl Iterator<Item = &Path> {
        let hidden = self.shared.plan.hidden_paths();
        hidden.filter(|(_, origin)| *origin != Origin::User).map(|(path, _)| path)
    }

    /// What is in force, by which mechanism, and every gap.
    pub fn enforcement(&self) -> &Enforcement {
        &self.enforcement
    }

    /// Takes the denials, limits and other events since the last call.
    pub fn events(&self) -> Events {
        self.shared.journal.take()
    }

    /// Follows the same events from now on, and takes none from [`Self::events`].
    pub fn subscribe(&self) -> Subscription {
        self.shared.journal.subscribe()
    }

    /// Ends every process as dropping does, but leaves [`Self::events`] to be read.
    pub fn end(&self) {
        self.shared.end();
    }

    /// Like [`Self::end`], and then takes up to two seconds to pass on what commands had already sent
    /// through tunnels and ports, such as a server's last reply. Returns whether that was enough.
    pub async fn finish(&self) -> bool {
        self.end();
        tokio::time::timeout(LAST_BYTES_PATIENCE, self.proxy.finish()).await.is_ok()
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl fmt::Debug for Hood {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Hood")
            .field("enforcement", &self.enforcement)
            .finish_non_exhaustive()
    }
}

impl Shared {
    pub fn late(&self) -> MutexGuard<'_, Late> {
        self.late.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The plan's verdict, or that of a later grant which matches the path.
    pub fn explain(&self, intent: Intent, path: &Path) -> Verdict {
        for (granted, plan) in &self.late().plans {
            let (verdict, top) = (plan.explain(intent, path), plan.explain(intent, granted).path);
            if verdict.path.starts_with(top) {
                return verdict;
            }
        }
        self.plan.explain(intent, path)
    }

    fn end(&self) {
        self.sandbox.end();
        for event in self.guards.finish() {
            self.journal.record(event);
        }
        self.jobs.forget_all();
        self.undo.end();
        if !self.has_ended.swap(true, Ordering::SeqCst) {
            self.journal.audit(|| serde_json::json!({"event": "ended"}));
        }
    }

    pub fn quarantine_new_names(&self) {
        for event in self.guards.quarantine_new_names() {
            self.journal.record(event);
        }
    }
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and will drop this task.
        Err(_) => std::future::pending().await,
    }
}
