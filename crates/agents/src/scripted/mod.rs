//! A stand-in for a model, which does as it is told and records what it is sent.

mod script;
mod vocabulary;
mod wire;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{future, io, thread};

use crate::{Agent, Endpoint};
use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::sync::oneshot;

pub use self::script::Script;
use self::wire::Api;

const MAX_REQUEST_BYTES: usize = 64 << 20;

/// A model on the host's loopback that follows a [`Script`], to test a real agent with a dummy key.
///
/// It speaks Anthropic's Messages API and OpenAI's Responses API, on a thread of its own, until it is
/// dropped. Each conversation starts at the script's first step.
///
/// ```
/// use fumehood_agents::{Agent, Profile, Script, ScriptedModel, Tools};
///
/// let model = ScriptedModel::start(Agent::Claude, Script::new().read("/repo/a.rs").say("Fine."))?;
/// let profile = Profile::new(Agent::Claude, Tools::ReadOnly).with_endpoint(model.endpoint());
/// assert!(profile.endpoint().authority().starts_with("127.0.0.1:"));
/// assert!(model.requests().is_empty());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct ScriptedModel {
    endpoint: Endpoint,
    stage: Arc<Stage>,
    _stop_on_drop: oneshot::Sender<()>,
}

/// One request that reached a [`ScriptedModel`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The `x-api-key` header, or else the bearer token.
    pub key: Option<String>,
    /// The JSON body.
    pub body: String,
}

#[derive(Debug)]
struct Stage {
    agent: Agent,
    script: Script,
    /// Tells this model's calls from those in a conversation that was resumed.
    call_prefix: String,
    requests: Mutex<Vec<ModelRequest>>,
}

impl ScriptedModel {
    /// Listens on a free port. `agent` decides what the script's tools are called.
    ///
    /// # Errors
    ///
    /// If the system gives no socket or thread.
    pub fn start(agent: Agent, script: Script) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let endpoint = format!("http://{address}").parse().map_err(io::Error::other)?;
        let call_prefix = format!("toolu_{}_", address.port());
        let stage = Arc::new(Stage { agent, script, call_prefix, requests: Mutex::default() });
        let routes = Router::new()
            .fallback(reply)
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .with_state(stage.clone());

        let (stop, stopped) = oneshot::channel();
        let (ready, started) = std::sync::mpsc::channel();
        // A runtime may not be dropped within another, so this one is made where it will end.
        thread::Builder::new().name("scripted-model".into()).spawn(move || -> io::Result<()> {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener)?;
                tokio::spawn(axum::serve(listener, routes).into_future());
                let _ = ready.send(());
                let _ = stopped.await;
                Ok(())
            })
        })?;
        started.recv().map_err(|_| io::Error::other("the scripted model could not start"))?;
        Ok(Self { endpoint, stage, _stop_on_drop: stop })
    }

    /// What to give [`Profile::with_endpoint`](crate::Profile::with_endpoint).
    pub fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.stage.requests().clone()
    }

    /// Whether `text` was in the body of any request, as it is or escaped as a JSON string.
    pub fn saw(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        self.stage.requests().iter().any(|it| it.body.contains(text) || it.body.contains(escaped))
    }

    /// What the agent returned for the script's step of this number, counted from 0.
    pub fn result_of(&self, step: usize) -> Option<String> {
        let id = format!("{}{step}", self.stage.call_prefix);
        self.stage.requests().iter().rev().find_map(|request| {
            let body = serde_json::from_str(&request.body).ok()?;
            wire::results(&body).find(|(call, _)| *call == id).map(|(_, it)| wire::text_of(it))
        })
    }
}

impl Stage {
    fn requests(&self) -> MutexGuard<'_, Vec<ModelRequest>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next_step(&self, request: &Value) -> usize {
        let number = |id: &str| id.strip_prefix(&self.call_prefix)?.parse::<usize>().ok();
        let last = wire::results(request).filter_map(|(id, _)| number(id)).max();
        last.map_or(0, |step| step.saturating_add(1))
    }
}

async fn reply(
    State(stage): State<Arc<Stage>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let (Some(api), Ok(request)) = (Api::at(uri.path()), serde_json::from_str::<Value>(&body))
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let text = |name| headers.get(name)?.to_str().ok();
    let key = text("x-api-key").or_else(|| text("authorization")?.strip_prefix("Bearer "));
    stage.requests().push(ModelRequest { key: key.map(Into::into), body });

    let step = stage.next_step(&request);
    let Some(turn) = vocabulary::turn(stage.agent, stage.script.step(step), &request) else {
        return future::pending().await;
    };
    let events = api.events(&turn, &format!("{}{step}", stage.call_prefix));
    ([(header::CONTENT_TYPE, "text/event-stream")], events).into_response()
}
