//! A running sandbox.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use crate::backend::{self, Confinement, Job, Started, StrandedPaths, Terminal};
use crate::command::Command;
use crate::enforcement::Enforcement;
use crate::error::{PlanError, StartError};
use crate::event::Event;
use crate::plan::{LateGrant, Plan};
use crate::spec::{Limits, Spec};
use crate::view::View;

/// A confined place in which any number of commands run, sharing its files and its loopback.
///
/// Dropping it ends every process in it, and so does the death of the caller.
pub struct Sandbox {
    confinement: Arc<dyn Confinement>,
    enforcement: Enforcement,
    env: BTreeMap<OsString, OsString>,
    current_dir: PathBuf,
    stand_ins: BTreeMap<PathBuf, PathBuf>,
    limits: Limits,
}

impl Sandbox {
    /// Starts a sandbox. It can be called from any thread of a process of any size.
    pub fn start(spec: Spec) -> Result<Self, StartError> {
        let backend = spec.backend.resolve();
        match Plan::new(spec.backend(backend)) {
            Ok(plan) => Self::from_plan(&plan, drop),
            Err(PlanError::Unsupported) => Err(StartError::Unsupported),
            Err(error) => Err(error.into()),
        }
    }

    /// Starts a sandbox that enforces `plan`. `report` is called, on any thread, with each [`Event`].
    /// The broker may be waiting for it, so it must not wait for a command.
    pub fn from_plan(
        plan: &Plan,
        report: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self, StartError> {
        let Started { confinement, enforcement, env, current_dir, stand_ins } =
            backend::start(plan, Arc::new(report))?;
        Ok(Self {
            confinement,
            enforcement,
            env,
            current_dir,
            stand_ins,
            limits: plan.limits.clone(),
        })
    }

    /// Prepares a command. A `program` with no `/` is looked for on the command's own `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let job = Job {
            program: program.as_ref().to_owned(),
            env: self.env.clone(),
            current_dir: self.current_dir.clone(),
            timeout: self.limits.timeout,
            grace: self.limits.grace,
            ..Job::default()
        };
        Command::new(Arc::clone(&self.confinement), job)
    }

    /// The time that each command gets, unless it sets its own.
    pub fn timeout(&self) -> Option<std::time::Duration> {
        self.limits.timeout
    }

    /// What is in force, and every gap.
    pub fn enforcement(&self) -> &Enforcement {
        &self.enforcement
    }

    /// A variable as commands get it. It differs from the plan's where an image sets it, and where
    /// the Landlock backend points it at a private directory.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.env.get(name.as_ref()).map(OsString::as_os_str)
    }

    /// Where commands have the private directory for this real path. That is the path itself, except on the
    /// Landlock backend.
    pub fn private_directory<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.stand_ins.get(path).map_or(path, PathBuf::as_path)
    }

    /// Where commands start.
    pub fn current_dir(&self) -> &Path {
        &self.current_dir
    }

    /// The files, as a command sees them.
    pub fn view(&self) -> View {
        View::new(Arc::clone(&self.confinement), self.current_dir.clone())
    }

    /// Mounts over a file or directory, and keeps it so for as long as any [guard](Spec::guard) hides it.
    /// A file shows `shown`, or nothing. It needs a backend that can mount after the start, and ends the
    /// sandbox if it cannot hide what is there. Returns whether commands could read it until now.
    pub fn hide(&self, path: &Path, shown: Option<Vec<u8>>) -> io::Result<bool> {
        self.confinement.hide(path, shown)
    }

    /// Lets commands read one more path, those that are running too. With no mounts they cannot
    /// execute what is there, since a Landlock ruleset never widens.
    pub fn grant(&self, grant: &LateGrant) -> io::Result<()> {
        self.confinement.grant(grant)
    }

    /// Where the user's work may be in private directories, which end with the sandbox. Only a broker
    /// records any.
    pub fn stranded(&self) -> StrandedPaths {
        self.confinement.stranded()
    }

    /// A new terminal of the sandbox's own, for [`Command::terminal`].
    pub fn terminal(&self) -> io::Result<Terminal> {
        Terminal::new(self.confinement.open_terminal()?)
    }

    /// Listens on the sandbox's own loopback. Commands connect to the caller there with no relay,
    /// and nobody else can. On the Landlock backend the listener's own address has another port, which
    /// commands can use too.
    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        self.confinement.listen(address)
    }

    /// Connects to a server on the sandbox's own loopback.
    pub fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.confinement.connect(address)
    }

    /// Stops every process in the sandbox, calls `meanwhile`, and lets them go on. If one cannot be
    /// kept stopped, this fails without calling it.
    ///
    /// # Security
    ///
    /// A thread of the caller guards hidden and protected paths. So a caller that stops itself, as for
    /// Ctrl-Z, must do that in `meanwhile`. Those paths are checked before anything runs again.
    pub fn while_suspended(&self, mut meanwhile: impl FnMut()) -> io::Result<()> {
        self.confinement.while_suspended(&mut meanwhile)
    }

    /// Ends every process in the sandbox, and returns once nothing is left of it. So does dropping it.
    pub fn end(&self) {
        self.confinement.end();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.end();
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Sandbox")
            .field("enforcement", &self.enforcement)
            .finish_non_exhaustive()
    }
}
