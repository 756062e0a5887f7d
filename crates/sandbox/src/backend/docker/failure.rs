//! What can go wrong with the daemon, and the fix for each.

use std::iter;

use bollard::errors::Error::{self, DockerResponseServerError as Refused};

use crate::error::StartError;
use crate::spec::Spec;

/// Docker 20.10. Older engines ignore some of the settings that confine a container.
pub(super) const OLDEST_API: (u32, u32) = (1, 41);

pub(super) enum Failure {
    Api(Error),
    OldApi(String),
    NoImage(String),
    HostNetwork(String),
    /// The daemon's message, which names the path.
    NoSource(String),
    /// The daemon would have run the container without a limit that it was given.
    LimitDropped(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Refused { message, .. } if message.contains("bind source path does not exist") => {
                Self::NoSource(message)
            }
            error => Self::Api(error),
        }
    }
}

pub(super) fn explain(address: &str, failure: Failure) -> StartError {
    let (cause, fix) = match failure {
        Failure::OldApi(version) => (
            format!(
                "its API version is {version:?}, and {}.{} is the oldest that will do",
                OLDEST_API.0, OLDEST_API.1
            ),
            "Upgrade the daemon to Docker 20.10 or later.",
        ),
        Failure::NoImage(name) => (
            format!("the daemon has no image {name:?}"),
            "fumehood never pulls one. Use `docker pull` or `docker build` first.",
        ),
        Failure::HostNetwork(name) => (
            format!("the network {name:?} is not the sandbox's own, but the host's"),
            "Allow hosts by name, or make a network with `docker network create`.",
        ),
        Failure::NoSource(message) => (
            format!("the daemon cannot see a granted path: {message:?}"),
            "Share that directory with the daemon's machine.",
        ),
        Failure::LimitDropped(warning) => (
            format!("a limit cannot be enforced: {warning:?}"),
            "Enable that cgroup controller on the daemon's machine, or remove the limit.",
        ),
        Failure::Api(Refused { message, .. }) => {
            let lower = message.to_lowercase();
            let fix = if lower.contains("unknown runtime") || lower.contains("invalid runtime name")
            {
                "Register that runtime in the daemon's daemon.json; `docker info` lists those it has."
            } else if lower.contains("network") && lower.contains("not found") {
                "Make it with `docker network create`."
            } else if lower.contains(Spec::OWN_PROGRAM) {
                "Set TMPDIR to a directory that allows executing, and use a daemon on this processor type."
            } else {
                "The daemon's log may say more."
            };
            (format!("the daemon refused: {message:?}"), fix)
        }
        Failure::Api(error) => {
            let error: &dyn std::error::Error = &error;
            let deepest =
                iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
            (
                format!("no daemon answers at {address:?}: {}", deepest.to_string().escape_debug()),
                "Start Docker, check that your user may use it, or set DOCKER_HOST.",
            )
        }
    };
    StartError::Docker { cause, fix: fix.to_owned() }
}
