//! The open sessions.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use fumehood_egress::proxy::Answer;
use fumehood_egress::{Decision, Target};
use fumehood_hood::{Hood, Policy};
use fumehood_redact::Redactor;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::client::Client;
use super::failure::{Code, Failure};
use super::{Result, Server, blocking, commands, files, grants, parse, undo};
use crate::{Tools, lock};

const MAX_REQUESTS_IN_SESSION: usize = 64;

pub(super) struct Sessions {
    server: Server,
    client: Client,
    /// Absent once the connection has ended.
    open: Mutex<Option<HashMap<u64, Arc<Session>>>>,
    places: Arc<Semaphore>,
    last_id: AtomicU64,
    tokens: Redactor,
}

struct Session {
    hood: Hood,
    tools: Tools,
    requests: Semaphore,
    is_closed: watch::Sender<bool>,
    place: Mutex<Option<OwnedSemaphorePermit>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Open {
    #[serde(default)]
    policy: Map<String, Value>,
    /// Not strings yet, since serde would quote a value of another type in its error.
    #[serde(default)]
    secrets: BTreeMap<String, Value>,
    #[serde(default)]
    ask: bool,
}

impl Sessions {
    pub fn new(server: Server, client: Client) -> Self {
        let places = Arc::new(Semaphore::new(server.max_sessions.min(Semaphore::MAX_PERMITS)));
        let open = Mutex::new(Some(HashMap::new()));
        Self { server, client, open, places, last_id: AtomicU64::new(0), tokens: Redactor::new() }
    }

    pub fn limit(&self) -> usize {
        self.server.max_sessions
    }

    pub async fn call(&self, method: &str, mut params: Value, request: Value) -> Result {
        let group = method.split('.').next().unwrap_or_default();
        if method == "session.open" {
            return self.open(parse(params)?).await.map_err(|it| it.redacted(&self.tokens));
        } else if !["command", "file", "session", "tool", "undo"].contains(&group) {
            return Err(Failure::no_method(method));
        }
        let id = take_id(&mut params)?.ok_or_else(|| Failure::invalid("`session` is missing"))?;
        let session = self.find(id)?;
        if method == "session.close" {
            lock(&self.open).as_mut().map(|open| open.remove(&id));
            return blocking(move || session.end()).await;
        }
        let Ok(_turn) = session.requests.try_acquire() else {
            return Err(Failure::new(Code::Limit, "a session can have 64 requests in progress"));
        };
        let hood = &session.hood;
        let output = |room| self.client.output(request, room);
        let work = async {
            match method {
                "session.events" => Ok(events(hood)),
                "command.run" => commands::run(hood, parse(params)?, output).await,
                "tool.call" => commands::call_tool(&session.tools, parse(params)?, output).await,
                _ if group == "session" => grants::call(&self.server, hood, method, params).await,
                _ if group == "undo" => undo::call(hood, method, params).await,
                _ => files::call(hood, method, params).await,
            }
        };
        let mut is_closed = session.is_closed.subscribe();
        tokio::select! {
            biased;
            _ = is_closed.wait_for(|is_closed| *is_closed) => Err(no_session(id)),
            result = work => result.map_err(|failure| failure.redacted(hood.redactor())),
        }
    }

    /// Recognisable tokens, and the secrets of the session that `params` may name.
    pub fn redactor(&self, mut params: Value) -> Result<(Redactor, Value)> {
        Ok(match take_id(&mut params)? {
            Some(id) => (self.find(id)?.hood.redactor().with_token_kinds(), params),
            None => (self.tokens.clone(), params),
        })
    }

    pub fn end_all(&self) {
        let open = lock(&self.open).take();
        for session in open.unwrap_or_default().values() {
            session.end();
        }
    }

    async fn open(&self, Open { policy, secrets, ask }: Open) -> Result {
        let place = Arc::clone(&self.places).try_acquire_owned().map_err(|_| {
            let why = format!("{} sessions are open, which is the limit; close one", self.limit());
            Failure::new(Code::Limit, why)
        })?;
        let ceiling = self.server.ceiling.clone();
        let policy = blocking(move || chosen_policy(ceiling, policy)).await??;
        let policy = if self.server.falls_back { policy.fall_back() } else { policy };
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;

        let mut builder = Hood::builder(policy.expect_grants());
        for (name, value) in &self.server.secrets {
            builder = builder.secret(name, value.clone());
        }
        for (name, value) in secrets {
            builder = builder.secret(&name, self.server.clients_secret(&name, &value)?);
        }
        if ask {
            let client = self.client.clone();
            let ceiling = self.server.ceiling.as_ref().map(Policy::network_rules);
            builder = builder.ask(move |target: Target| {
                let decision = ceiling.as_ref().map(|rules| rules.decide(&target));
                let question = client.clone().ask(id, target);
                async move {
                    match decision {
                        Some(Decision::Denied(_)) => Answer::Deny,
                        _ => question.await,
                    }
                }
            });
        }
        let hood = builder.start().await.map_err(Failure::failed)?;
        let directory = hood.current_dir().to_string_lossy();
        let opened = json!({ "session": id, "run": hood.id(), "directory": directory, "enforcement": hood.enforcement() });
        let session = Session {
            tools: Tools::new(hood.clone()).map_err(Failure::failed)?,
            hood,
            requests: Semaphore::new(MAX_REQUESTS_IN_SESSION),
            is_closed: watch::Sender::new(false),
            place: Mutex::new(Some(place)),
        };
        lock(&self.open).as_mut().ok_or_else(|| no_session(id))?.insert(id, Arc::new(session));
        Ok(opened)
    }

    fn find(&self, id: u64) -> Result<Arc<Session>> {
        lock(&self.open)
            .as_ref()
            .and_then(|open| open.get(&id).cloned())
            .ok_or_else(|| no_session(id))
    }
}

impl Session {
    /// It blocks. Gives the events that had not been taken, the last quarantine's among them.
    fn end(&self) -> Value {
        self.is_closed.send_replace(true);
        self.hood.end();
        lock(&self.place).take();
        events(&self.hood)
    }
}

fn chosen_policy(ceiling: Option<Policy>, mut asked: Map<String, Value>) -> Result<Policy> {
    let redacts =
        asked.get("output").and_then(|output| output.get("redact")) != Some(&false.into());
    asked.entry("version").or_insert(1.into());
    let mut policy: Policy = parse(asked.clone().into())?;
    if let Some(ceiling) = ceiling {
        policy = ceiling.narrow(&asked)?;
    }
    policy.validate().map_err(Failure::invalid)?;
    Ok(if redacts { policy.redact() } else { policy })
}

fn take_id(params: &mut Value) -> Result<Option<u64>> {
    params.as_object_mut().and_then(|params| params.remove("session")).map(parse).transpose()
}

fn no_session(id: u64) -> Failure {
    Failure::new(Code::NoSession, format_args!("session {id} is not open"))
}

fn events(hood: &Hood) -> Value {
    let events = hood.events();
    let list = events.list.iter().map(|event| {
        let mut record = json!(event);
        record["message"] = event.to_string().into();
        hood.redactor().redact_json(&mut record);
        record
    });
    json!({ "events": list.collect::<Value>(), "dropped": events.dropped })
}
