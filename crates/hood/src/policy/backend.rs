//! Choosing what confines commands.

use fumehood_egress::Rules;
use fumehood_sandbox::{Backend, Capabilities, Container};

use super::{Docker, Network, Policy, PolicyError};

impl Policy {
    /// Chooses what confines commands. A rule that the backend cannot enforce is refused at the start.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// If it names no backend, takes [`Backend::for_this_host`] in place of the native one. The command
    /// line does. Tell your user when it [has](Self::has_fallen_back).
    pub fn fall_back(self) -> Self {
        self.with(|policy| policy.context.falls_back = true)
    }

    /// Whether it names no backend, and gets the Landlock one because this host forbids namespaces.
    pub fn has_fallen_back(&self) -> bool {
        self.backend.is_none() && self.requested_backend() != Backend::Native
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

    /// Gives each command a container of its own, for a Docker daemon or runtime that descriptors
    /// cannot cross. That is weaker, and has no host rules, secrets, terminals or file tools.
    pub fn danger_container_per_command(self) -> Self {
        self.with(|policy| policy.docker.danger_container_per_command = true)
    }

    /// The backend that it asks for.
    pub fn requested_backend(&self) -> Backend {
        let unnamed = || self.context.falls_back.then(Backend::for_this_host).unwrap_or_default();
        self.backend.unwrap_or_else(unnamed)
    }

    /// What that backend can do on this host, with these settings.
    pub fn capabilities(&self) -> Capabilities {
        let mut capabilities = self.requested_backend().capabilities();
        capabilities.loopback &= !self.docker.danger_container_per_command;
        capabilities
    }

    pub(crate) fn container(&self) -> Option<Container> {
        let mut container = Container::new(self.docker.image.clone()?);
        container.runtime.clone_from(&self.docker.runtime);
        container.network.clone_from(&self.docker.network);
        container.danger_container_per_command = self.docker.danger_container_per_command;
        Some(container)
    }

    /// Apart from [`Self::validate`], since a flag can choose the backend for a file's settings, and
    /// `auto` depends on the host.
    pub(crate) fn check_backend(&self) -> Result<(), PolicyError> {
        let capabilities = self.capabilities();
        let Docker { image, runtime, network, .. } = &self.docker;
        let docker_names: Vec<_> = [image, runtime, network].into_iter().flatten().collect();
        if !capabilities.image && self.docker != Docker::default() {
            return Err(PolicyError::NeedsDocker);
        }
        let Network { allow, allow_private, publish, .. } = &self.network;
        let needs_network = !(allow.is_empty() && allow_private.is_empty() && publish.is_empty());
        let needs_proxy = self.network_rules() != Rules::new() || !self.secrets.is_empty();
        if needs_network && !capabilities.loopback {
            return Err(PolicyError::NeedsLoopback);
        }
        let conflict = if self.stage.is_some() && !capabilities.overlays {
            "only the native backend can stage a workspace"
        } else if !docker_names.iter().all(|name| is_docker_name(name)) {
            "the name of an image, a runtime or a network holds only letters, digits and `._-/:@`"
        } else if network.is_some() && needs_proxy {
            "a Docker network cannot be combined with host rules or secrets, since commands could go \
             around the proxy"
        } else {
            return Ok(());
        };
        Err(PolicyError::Conflict(conflict))
    }
}

fn is_docker_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    !name.is_empty() && name.chars().all(is_allowed) && !name.contains("..")
}
