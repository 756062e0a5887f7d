//! Choosing what confines commands.

use fumehood_egress::Rules;
use fumehood_sandbox::{Backend, Container};

use super::{Docker, Network, Policy, PolicyError};

impl Policy {
    /// Chooses what confines commands. A rule that the backend cannot keep is refused at the start.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The image for [`Backend::Docker`]. The daemon must already have it.
    pub fn image(self, name: impl Into<String>) -> Self {
        self.with(|policy| policy.docker.image = Some(name.into()))
    }

    /// A runtime for [`Backend::Docker`], such as `runsc`.
    pub fn docker_runtime(self, name: impl Into<String>) -> Self {
        self.with(|policy| policy.docker.runtime = Some(name.into()))
    }

    /// A network for [`Backend::Docker`]. Commands reach all that it does, so it cannot be combined
    /// with host rules or secrets.
    pub fn docker_network(self, name: impl Into<String>) -> Self {
        self.with(|policy| policy.docker.network = Some(name.into()))
    }

    /// The backend that it asks for.
    pub fn requested_backend(&self) -> Backend {
        self.backend
    }

    pub(crate) fn container(&self) -> Option<Container> {
        let mut container = Container::new(self.docker.image.clone()?);
        container.runtime.clone_from(&self.docker.runtime);
        container.network.clone_from(&self.docker.network);
        Some(container)
    }

    /// Apart from [`Self::validate`], since a flag can choose the backend for a file's settings, and
    /// `auto` depends on the host.
    pub(crate) fn check_backend(&self) -> Result<(), PolicyError> {
        self.backend_conflict().map_or(Ok(()), |conflict| Err(PolicyError::Conflict(conflict)))
    }

    fn backend_conflict(&self) -> Option<&'static str> {
        let Docker { image, runtime, network } = &self.docker;
        let Network { allow, allow_private, publish, .. } = &self.network;
        let needs_network = !(allow.is_empty() && allow_private.is_empty() && publish.is_empty());
        let names = || [image, runtime, network].into_iter().flatten();
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"._-/:@".contains(c);
        if self.backend != Backend::Docker && names().next().is_some() {
            Some("an image, a runtime or a Docker network needs --backend docker")
        } else if self.stage.is_some() && self.backend.resolve() != Backend::Native {
            Some("only the native backend can stage a workspace")
        } else if needs_network && self.backend.resolve() == Backend::Landlock {
            Some(
                "the landlock backend has no loopback of its own, so it cannot allow hosts, broker secrets or publish ports; `fumehood doctor` says how to get the native one",
            )
        } else if names()
            .any(|name| name.is_empty() || name.contains(is_odd) || name.contains(".."))
        {
            Some(
                "the name of an image, a runtime or a network holds only letters, digits and `._-/:@`",
            )
        } else if network.is_some()
            && (self.network_rules() != Rules::new() || !self.secrets.is_empty())
        {
            Some(
                "a Docker network cannot be combined with host rules or secrets, since commands could go around the proxy",
            )
        } else {
            None
        }
    }
}
