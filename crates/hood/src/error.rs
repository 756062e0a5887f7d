//! Why a hood could not be started or widened. Paths are printed with `{:?}`, which escapes control characters.

use std::io;
use std::path::PathBuf;

use fumehood_egress::TransportError;
use fumehood_egress::proxy::ProxyError;
use fumehood_sandbox::{PlanError, StartError};

use crate::PolicyError;
use crate::policy::fix_for;

/// A hood that could not be started, or a grant that a running one could not take.
///
/// ```
/// use fumehood_hood::{Error, Hood, Policy};
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// let refusal = Hood::start(Policy::workspace("absent")).await.unwrap_err();
/// assert!(matches!(refusal, Error::Workspace { .. }));
/// assert!(matches!(hood.allow("not a host"), Err(Error::Policy(_))));
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "a hood needs Linux; on macOS or Windows, run this program in a Linux container, a virtual \
         machine or WSL2"
    )]
    Unsupported,
    #[error(transparent)]
    Policy(#[from] PolicyError),
    #[error(transparent)]
    Sandbox(#[from] StartError),
    #[error(transparent)]
    Proxy(#[from] ProxyError),
    #[cfg(target_os = "linux")]
    #[error(transparent)]
    Stage(#[from] fumehood_workspace::stage::Error),
    /// A git config cannot be read whole, so the hooks that it names are not known.
    #[error("{0}")]
    GitConfig(String),
    #[error("the workspace has over 8 MiB of git config; remove some, or search less deeply")]
    TooMuchGitConfig,
    #[error("{0}; change your https_proxy, or use no upstream proxy")]
    Transport(TransportError),
    #[error("cannot use {path:?} as the workspace: {cause}; name a directory that you can read")]
    Workspace { path: PathBuf, cause: io::Error },
    #[error(
        "{path:?} holds your whole home, which is too much to grant by default; change to a \
         project's directory, or name it as the workspace if you mean it"
    )]
    WorkspaceTooWide { path: PathBuf },
    #[error(
        "cannot use that glob: {0}; to match a special character, put it in brackets, as in [[]"
    )]
    Glob(String),
    #[error("the secret {name:?} has no value; set that variable, or call `HoodBuilder::secret`")]
    MissingSecret { name: String },
    #[error("the secret {name:?} cannot be used: {cause}")]
    Secret { name: String, cause: fumehood_redact::Error },
    #[error("cannot get the secret {name:?} from its command: {cause}")]
    SecretCommand { name: String, cause: String },
    #[error("cannot use {path:?} as {role}: {cause}{}", fix_for(cause))]
    File { path: PathBuf, role: &'static str, cause: io::Error },
    #[error("{0}, since the policy needed none; start from `Policy::expect_grants`")]
    ExpectsNoGrants(&'static str),
    #[error("cannot grant {path:?} now: {cause}; grant it to a new sandbox")]
    LateGrant { path: PathBuf, cause: io::Error },
    #[error("this run's changes cannot be kept for undoing: {0}")]
    NoUndo(String),
    #[error("cannot {purpose} port {port}: {cause}; free it or choose another")]
    Port { purpose: &'static str, port: u16, cause: io::Error },
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        Self::Sandbox(error.into())
    }
}
