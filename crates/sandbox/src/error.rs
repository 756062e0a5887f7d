//! One error for each phase. Paths are printed with `{:?}`, which escapes control characters.
//! No message names a command-line flag: the variant says what is wrong, and a program words its own.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use crate::spec::Backend;

const UNSUPPORTED: &str = "the sandbox needs Linux on x86-64 or arm64; elsewhere, run this program \
                           in a Linux virtual machine, in WSL2, or in a container";

/// A [`Spec`](crate::Spec) that cannot be enforced.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum PlanError {
    #[error("cannot use {path:?}: {cause}; create it, or remove the rule that names it")]
    Unreachable { path: PathBuf, cause: io::Error },
    #[error(
        "{path:?} leads through the symlink {symlink:?}, which a sandboxed command could have made; \
         if you mean where it points, grant {target:?}"
    )]
    SymlinkInWritableTree { path: PathBuf, symlink: PathBuf, target: PathBuf },
    #[error("{path:?} is not a {wanted}; {fix}")]
    WrongType { path: PathBuf, wanted: &'static str, fix: &'static str },
    #[error("{path:?} is a unix socket, not a file or directory; grant it as a socket")]
    IsSocket { path: PathBuf },
    #[error("{path:?} is the sandbox's own; remove the rule that names it")]
    Reserved { path: PathBuf },
    #[error("{count} paths need a mount and the most is {most}; hide or protect whole directories")]
    TooManyPaths { count: usize, most: usize },
    #[error(
        "the working directory {path:?} is {why}; grant it, or start in a directory that is granted"
    )]
    WorkingDirectory { path: PathBuf, why: &'static str },
    #[error("the variable {name:?} is not valid: a name holds no `=`, and no part holds a NUL")]
    Variable { name: OsString },
    #[error("the {limit} limit must be {range}")]
    Limit { limit: &'static str, range: &'static str },
    #[error("the {backend} backend cannot {what}: {why}; remove that rule, or use another backend")]
    Unkept { backend: Backend, what: String, why: &'static str },
    #[error(
        "{path:?} is in the sandbox's kept directory, where nothing can be hidden or protected; remove \
         that rule, or the file"
    )]
    InKeptDirectory { path: PathBuf },
    #[error("a guard needs a broker, and this host has none: {why}")]
    NoBroker { why: &'static str },
    #[error("the docker backend needs an image")]
    NoImage,
    #[error("an image needs the docker backend, and not {backend}")]
    ImageWithoutDocker { backend: Backend },
    #[error("a plan is for one backend; choose it with `Backend::resolve` first")]
    UnresolvedBackend,
    #[error("{UNSUPPORTED}")]
    Unsupported,
}

/// A sandbox that could not be started. No command has run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum StartError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error("{UNSUPPORTED}")]
    Unsupported,
    #[error("user namespaces are blocked: {cause}\n{fix}")]
    NamespacesBlocked { cause: String, fix: String },
    #[error(
        "the sandbox cannot mount its own /proc, because parts of this one are masked, as a \
         container's are.\nStart the container with `--security-opt systempaths=unconfined` (Docker) \
         or `--security-opt unmask=ALL` (Podman)."
    )]
    MaskedProc,
    #[error(
        "this process is not dumpable, so the kernel does not let its child map its ids; call \
         `prctl(PR_SET_DUMPABLE, 1)` while the sandbox starts, or use the landlock backend"
    )]
    NotDumpable,
    #[error("Landlock is not available: {cause}\n{fix}")]
    NoLandlock { cause: &'static str, fix: &'static str },
    #[error("the {limit} limit cannot be enforced: {cause}\n{fix}")]
    Limit { limit: &'static str, cause: String, fix: String },
    #[error("Docker cannot be used: {cause}\n{fix}")]
    Docker { cause: String, fix: String },
    #[error(
        "Docker cannot be used: {cause}. That leaves a weaker mode, with a container for each \
         command, which must be asked for by name"
    )]
    NeedsContainerPerCommand { cause: &'static str },
    #[error("the sandbox could not {step}: {cause}")]
    Setup { step: String, cause: io::Error },
}

/// A command that could not be started or waited for.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum SpawnError {
    #[error("{program:?} was not found in the sandbox")]
    NotFound { program: OsString },
    #[error("{program:?} cannot be executed: {cause}")]
    NotExecutable { program: OsString, cause: io::Error },
    #[error("the working directory {path:?} cannot be used: {cause}")]
    WorkingDirectory { path: PathBuf, cause: io::Error },
    #[error("the command is not valid: {0}")]
    Invalid(&'static str),
    #[error("the sandbox has ended")]
    Ended,
    #[error("the command could not be run: {0}")]
    Io(io::Error),
}

impl StartError {
    /// For `map_err`. The step completes "the sandbox could not …".
    pub(crate) fn during<E: Into<io::Error>>(step: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| Self::Setup { step: step.to_owned(), cause: cause.into() }
    }
}

impl From<io::Error> for SpawnError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::Ended,
            _ => Self::Io(error),
        }
    }
}
