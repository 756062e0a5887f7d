//! The Engine API, with blocking calls. They run on a thread of its own, so that the caller needs no
//! runtime and may be inside one.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use bollard::errors::Error::{self, DockerResponseServerError as Refused};
use bollard::models::{ContainerCreateBody, ContainerSummaryStateEnum, ImageConfig};
use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions};
use bollard::{API_DEFAULT_VERSION, Docker};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::caller;
use super::failure::{Failure, OLDEST_API, explain};
use crate::error::StartError;
use crate::spec::{Container, Limits};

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

impl Engine {
    pub fn connect(container: &Container) -> Result<Self, StartError> {
        let address = container.daemon_address();
        let connect = match address.split_once("://") {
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
        };
        let docker = connect(&address, REQUEST_SECONDS, API_DEFAULT_VERSION);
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
    pub fn check(&self, container: &Container) -> Result<ImageConfig, Failure> {
        let (docker, Container { image, network, .. }) = (self.docker.clone(), container.clone());
        let checks = async move {
            let version = docker.version().await?.api_version.unwrap_or_default();
            let numbers =
                version.split_once('.').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
            if numbers < Some(OLDEST_API) {
                return Err(Failure::OldApi(version));
            }
            // The plan knows the host's network by its name, but not by its id.
            if let Some(network) = network
                && docker.inspect_network(&network, None).await?.driver.as_deref() == Some("host")
            {
                return Err(Failure::HostNetwork(network));
            }
            remove_abandoned(&docker).await;
            match docker.inspect_image(&image).await {
                Err(Refused { status_code: 400 | 404, .. }) => Err(Failure::NoImage(image)),
                found => Ok(found?.config.unwrap_or_default()),
            }
        };
        self.begin(checks).wait()
    }

    /// The daemon drops a limit that it cannot enforce, with a warning. For one of `limits` that is an
    /// error.
    pub fn create(
        self: &Arc<Self>,
        settings: ContainerCreateBody,
        limits: &Limits,
    ) -> Result<Created, Failure> {
        let has_limit = limits.memory.is_some() || limits.pids.is_some() || limits.cpus.is_some();
        let docker = self.docker.clone();
        let reply =
            self.begin(async move { Ok(docker.create_container(None, settings).await?) }).wait()?;
        let created = Created { engine: Arc::clone(self), id: reply.id };
        match reply.warnings.into_iter().find(|warning| warning.contains("support")) {
            Some(warning) if has_limit => Err(Failure::LimitDropped(warning)),
            _ => Ok(created),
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

    /// The id of a container that is left for someone else to remove.
    pub fn keep(mut self) -> String {
        std::mem::take(&mut self.id)
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        if !self.id.is_empty() {
            self.engine.remove(&self.id);
        }
    }
}

impl<T> Pending<T> {
    pub fn wait(self) -> Result<T, Failure> {
        self.0.recv().unwrap_or(Err(Failure::Api(Error::RequestTimeoutError)))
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
