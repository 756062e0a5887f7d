//! The Engine API, with blocking calls. They run on a thread of its own, so that the caller needs no
//! runtime and may be inside one.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, SystemTime};
use std::{iter, thread};

use bollard::errors::Error::{self, DockerResponseServerError as Refused};
use bollard::models::{ContainerCreateBody, ContainerSummaryStateEnum, ImageConfig};
use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
use bollard::{API_DEFAULT_VERSION, Docker};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::caller;
use crate::{Container, StartError};

/// Docker 20.10. Older engines ignore some of the settings that confine a container.
const OLDEST_API: (u32, u32) = (1, 41);
const REQUEST_SECONDS: u64 = 60;
const FIRST_ANSWER_PATIENCE: Duration = Duration::from_secs(10);
const REMOVAL_POLL: Duration = Duration::from_millis(5);
/// A container that has not run for this long is nobody's, whichever machine its caller was on.
const IDLE_SECONDS_UNTIL_ABANDONED: i64 = 3600;

pub(super) struct Engine {
    pub docker: Docker,
    address: String,
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

/// A container, which is removed when this is dropped.
pub(super) struct Created {
    pub engine: Arc<Engine>,
    pub id: String,
}

/// The answer to a request that is under way.
pub(super) struct Pending<T>(mpsc::Receiver<Result<T, Failure>>);

pub(super) struct Checks<'a>(&'a Engine, Pending<ImageConfig>);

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

impl Engine {
    pub fn connect(container: &Container) -> Result<Self, StartError> {
        let address = container.daemon_address();
        let docker = match address.split_once("://") {
            Some(("unix", _)) => Docker::connect_with_unix,
            Some(("tcp", _)) if std::env::var_os("DOCKER_TLS_VERIFY").is_none() => {
                Docker::connect_with_http
            }
            _ => {
                return Err(StartError::Docker {
                    cause: format!("{address:?} is neither a unix socket nor plain TCP"),
                    fix: "Forward its socket with `ssh -L`, and set DOCKER_HOST to `unix://PATH`."
                        .into(),
                });
            }
        }(&address, REQUEST_SECONDS, API_DEFAULT_VERSION);
        let docker = docker.map_err(|error| explain(&address, error.into()))?;

        let (stop, stopped) = oneshot::channel::<()>();
        let serve = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let handle = runtime.handle().clone();
            thread::Builder::new().name("fumehood-docker".into()).spawn(move || {
                let _ = runtime.block_on(stopped);
                runtime.shutdown_background();
            })?;
            std::io::Result::Ok(handle)
        };
        let runtime = serve().map_err(StartError::during("start its Docker client"))?;
        let impatient = docker.clone().with_timeout(FIRST_ANSWER_PATIENCE);
        let engine = Self { docker, address, runtime, _stop: stop };
        let answer = engine.begin(async move { Ok(impatient.ping().await?) }).wait();
        answer.map_err(|failure| engine.explain(failure))?;
        Ok(engine)
    }

    pub fn begin<T: Send + 'static>(
        &self,
        request: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Pending<T> {
        let (sender, receiver) = mpsc::channel();
        self.runtime.spawn(async move { drop(sender.send(request.await)) });
        Pending(receiver)
    }

    /// Checks the engine, the image and the network, and removes what dead callers left.
    pub fn begin_checks(&self, container: &Container) -> Checks<'_> {
        let (docker, Container { image: name, network, .. }) =
            (self.docker.clone(), container.clone());
        let checks = async move {
            // The plan knows the host's network by its name, but not by its id.
            if let Some(network) = network
                && docker.inspect_network(&network, None).await?.driver.as_deref() == Some("host")
            {
                return Err(Failure::HostNetwork(network));
            }
            let (version, image, ()) = tokio::join!(
                docker.version(),
                docker.inspect_image(&name),
                remove_abandoned(&docker)
            );
            let version = version?.api_version.unwrap_or_default();
            let numbers =
                version.split_once('.').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
            match image {
                _ if numbers < Some(OLDEST_API) => Err(Failure::OldApi(version)),
                Err(Refused { status_code: 400 | 404, .. }) => Err(Failure::NoImage(name)),
                image => Ok(image?.config.unwrap_or_default()),
            }
        };
        Checks(self, self.begin(checks))
    }

    pub fn create(self: &Arc<Self>, settings: ContainerCreateBody) -> Result<Created, Failure> {
        let limits = settings.host_config.as_ref();
        let has_limit =
            limits.is_some_and(|set| set.memory.or(set.pids_limit).or(set.cpu_quota).is_some());
        let docker = self.docker.clone();
        let reply =
            self.begin(async move { Ok(docker.create_container(None, settings).await?) }).wait()?;
        let created = Created { engine: Arc::clone(self), id: reply.id };
        let is_about_a_limit = |warning: &String| has_limit && warning.contains("support");
        match reply.warnings.into_iter().find(is_about_a_limit) {
            Some(warning) => Err(Failure::LimitDropped(warning)),
            None => Ok(created),
        }
    }

    pub fn remove(&self, id: &str) {
        let (docker, id) = (self.docker.clone(), id.to_owned());
        let removal = async move {
            remove(&docker, &id).await;
            Ok(())
        };
        let _ = self.begin(removal).wait();
    }

    pub fn explain(&self, failure: Failure) -> StartError {
        explain(&self.address, failure)
    }
}

impl Created {
    pub fn start(&self) -> Result<(), Failure> {
        let (docker, id) = (self.engine.docker.clone(), self.id.clone());
        self.engine.begin(async move { Ok(docker.start_container(&id, None).await?) }).wait()
    }

    pub fn is_running(&self) -> bool {
        let (docker, id) = (self.engine.docker.clone(), self.id.clone());
        let found =
            self.engine.begin(async move { Ok(docker.inspect_container(&id, None).await?) });
        found.wait().is_ok_and(|found| found.state.and_then(|state| state.running) == Some(true))
    }

    pub fn remove(&self) {
        self.engine.remove(&self.id);
    }

    /// The id of a container that is left for someone else to remove.
    pub fn keep(mut self) -> String {
        std::mem::take(&mut self.id)
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        if !self.id.is_empty() {
            self.remove();
        }
    }
}

impl<T> Pending<T> {
    pub fn wait(self) -> Result<T, Failure> {
        self.0.recv().unwrap_or(Err(Failure::Api(Error::RequestTimeoutError)))
    }
}

impl Checks<'_> {
    pub fn wait(self) -> Result<ImageConfig, StartError> {
        self.1.wait().map_err(|failure| self.0.explain(failure))
    }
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

/// Kills the container, and returns once it is gone.
pub(super) async fn remove(docker: &Docker, id: &str) {
    let options = RemoveContainerOptions { force: true, v: true, link: false };
    let until_gone = async {
        // A conflict means that the daemon is removing it already.
        while let Err(Refused { status_code: 409, .. }) =
            docker.remove_container(id, Some(options.clone())).await
        {
            tokio::time::sleep(REMOVAL_POLL).await;
        }
    };
    let _ = tokio::time::timeout(Duration::from_secs(REQUEST_SECONDS), until_gone).await;
}

async fn remove_abandoned(docker: &Docker) {
    let filters = Some(HashMap::from([("label".to_owned(), vec![caller::LABEL.to_owned()])]));
    let options = ListContainersOptions { all: true, filters, ..Default::default() };
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64);
    for found in docker.list_containers(Some(options)).await.unwrap_or_default() {
        let label = found.labels.as_ref().and_then(|labels| labels.get(caller::LABEL));
        let never_ran = found.state == Some(ContainerSummaryStateEnum::CREATED)
            && found.created.is_some_and(|created| now - created > IDLE_SECONDS_UNTIL_ABANDONED);
        if let (Some(label), Some(id)) = (label, &found.id)
            && (never_ran || caller::is_dead(label))
        {
            remove(docker, id).await;
        }
    }
}

fn explain(address: &str, failure: Failure) -> StartError {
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
            "Allow hosts with --allow, or make a network with `docker network create`.",
        ),
        Failure::NoSource(message) => (
            format!("the daemon cannot see a granted path: {message:?}"),
            "Share that folder with the daemon's machine.",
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
            } else if lower.contains(crate::Spec::OWN_PROGRAM) {
                "Set TMPDIR to a folder that allows executing, and use a daemon on this processor type."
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
