//! Which backend a sandbox asks for.

use std::fmt;
use std::str::FromStr;

use serde::de::{IntoDeserializer, value};
use serde::{Deserialize, Serialize};

/// What confines a sandbox. A rule of the user's that a backend cannot enforce is refused, and a
/// preset's becomes a gap in [`Enforcement`](crate::Enforcement).
///
/// ```
/// use fumehood_sandbox::Backend;
///
/// assert_eq!("landlock".parse(), Ok(Backend::Landlock));
/// assert_ne!(Backend::Auto.resolve(), Backend::Auto);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// Namespaces, a new root, Landlock and seccomp.
    #[default]
    Native,
    /// Landlock, seccomp and a broker, for hosts that block namespaces. Where no broker can run it has
    /// no network, and cannot hide or protect anything inside a writable directory.
    Landlock,
    /// A [`Container`]. It needs the feature `docker`.
    Docker,
    /// [`Self::Native`] where the host allows it, and otherwise [`Self::Landlock`].
    Auto,
}

/// What the Docker backend runs. The image supplies the programs, in place of a preset's read grants.
///
/// ```
/// use fumehood_sandbox::{Backend, Container, Spec};
///
/// let mut container = Container::new("my-agent");
/// container.runtime = Some("runsc".to_owned());
/// let spec = Spec::new().write(".").backend(Backend::Docker).container(container);
/// assert_eq!(spec.rules().len(), 1);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Container {
    /// An image that the daemon already has. None is ever pulled.
    pub image: String,
    /// A runtime that the daemon knows, such as `runsc`.
    pub runtime: Option<String>,
    /// A Docker network to join, all of which commands can then reach. By default there is none.
    pub network: Option<String>,
    /// `unix://PATH` or `tcp://HOST:PORT`. By default `DOCKER_HOST`, or else Docker's usual socket.
    pub daemon: Option<String>,
    /// Gives each command a container of its own, for a daemon or a runtime that the init's socket
    /// cannot cross. Nothing then watches the mounts, only Docker's seccomp profile applies, and
    /// `docker inspect` shows a command's arguments and variables.
    pub danger_container_per_command: bool,
}

impl Backend {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Landlock => "landlock",
            Self::Docker => "docker",
            Self::Auto => "auto",
        }
    }
}

impl Container {
    /// The default runtime and daemon, and no network.
    pub fn new(image: impl Into<String>) -> Self {
        Self {
            image: image.into(),
            runtime: None,
            network: None,
            daemon: None,
            danger_container_per_command: false,
        }
    }

    pub(crate) fn daemon_address(&self) -> String {
        let named = || std::env::var("DOCKER_HOST").ok().filter(|address| !address.is_empty());
        self.daemon.clone().or_else(named).unwrap_or_else(|| "unix:///var/run/docker.sock".into())
    }
}

impl FromStr for Backend {
    type Err = value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
