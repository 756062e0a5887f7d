//! What happened in a hood: a bounded queue, the caller's callback, and the audit log.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;
use std::{fmt, mem};

use fumehood_egress::proxy;
use fumehood_redact::Redactor;
use fumehood_sandbox::Denial;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use tokio::sync::broadcast;

use crate::subscription::{self, Subscription};

const MAX_QUEUED: usize = 1024;

/// Something that was denied, limited or undone. It prints as one line, and serializes as its
/// line of the audit log does, without `version`, `time` and `run`.
///
/// ```
/// use fumehood_hood::Event;
///
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// hood.fetch("https://unlisted.test/").await.unwrap_err();
/// let event = hood.events().list.remove(0);
/// assert!(matches!(event, Event::Network(_)));
/// assert_eq!(serde_json::to_value(&event)?["flag"], "--allow unlisted.test");
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The proxy did something. Only [`HoodBuilder::on_event`](crate::HoodBuilder::on_event) and the
    /// audit log hear of connections that were allowed.
    Network(proxy::Event),
    /// A change was refused, a limit struck, or the host replaced a hidden or protected path.
    Sandbox(fumehood_sandbox::Event),
    /// A command left a start-up file in a clone or scaffold of its own, where the file's tool asks
    /// before it runs anything. It is reported when the hood ends.
    #[non_exhaustive]
    StartUpFileMade {
        /// The file or directory.
        path: PathBuf,
    },
    /// A key file was created on a host with no broker. Whoever made it, commands now read it as empty.
    #[non_exhaustive]
    KeyFileHidden {
        /// The file or directory.
        path: PathBuf,
    },
    /// A protected name was created, and was renamed so that the host does not run it.
    #[non_exhaustive]
    Quarantined {
        /// The protected name.
        from: PathBuf,
        /// Where its contents are now.
        to: PathBuf,
    },
    /// A new repository's config lost the keys that are not known to be inert.
    #[non_exhaustive]
    ConfigCleaned {
        /// The config file.
        path: PathBuf,
        /// The first 20 of those keys.
        keys: Vec<String>,
        /// Where the whole file is now.
        original: PathBuf,
    },
    /// A protected name was created and is still in place. Look at it before the host uses it.
    #[non_exhaustive]
    NotQuarantined {
        /// The protected name.
        path: PathBuf,
        /// Why it could not be renamed.
        cause: String,
    },
    /// The audit log could not be written, for this reason. It is reported once.
    AuditFailed(String),
}

/// The events since the last call of [`Hood::events`](crate::Hood::events).
///
/// ```
/// # async fn example(hood: fumehood_hood::Hood) -> Result<(), Box<dyn std::error::Error>> {
/// hood.fetch("https://unlisted.test/").await.unwrap_err();
/// let events = hood.events();
/// assert_eq!((events.list.len(), events.dropped), (1, 0));
/// assert!(hood.events().list.is_empty());
/// # Ok(()) }
/// # mod lab { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doc/lab.rs")); } lab::run(example);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Events {
    /// Oldest first. At most 1,024 are of the network and 1,024 are refused changes, so a flood of
    /// denials displaces no other kind.
    pub list: Vec<Event>,
    /// How many more there were.
    pub dropped: u64,
}

pub(crate) type Callback = Box<dyn Fn(&Event) + Send + Sync>;

pub(crate) struct Journal {
    pub run: String,
    queue: Mutex<Queue>,
    callback: Option<Callback>,
    subscribers: broadcast::Sender<Event>,
    audit: Mutex<Option<File>>,
    redactor: Redactor,
}

#[derive(Default)]
struct Queue {
    events: Events,
    network_count: usize,
    refused_count: usize,
    other_count: usize,
}

impl Event {
    /// Whether it only records that something was allowed.
    pub fn is_routine(&self) -> bool {
        use proxy::Event::{Allowed, KeyRefreshed, KeyUsed};
        matches!(self, Self::Network(Allowed { .. } | KeyUsed { .. } | KeyRefreshed { .. }))
    }

    fn to_json(&self) -> Value {
        use fumehood_sandbox::Event as Inner;
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        match self {
            Self::Network(event) => json!(event),
            Self::Sandbox(Inner::Refused(denial)) => json!({
                "event": "refused",
                "path": text(&denial.path),
                "rule": text(&denial.rule),
                "because": denial.because,
                "detail": denial.detail,
                "fix": fix(denial),
            }),
            Self::StartUpFileMade { path } => {
                json!({"event": "start_up_file_made", "path": text(path)})
            }
            Self::KeyFileHidden { path } => json!({"event": "key_file_hidden", "path": text(path)}),
            Self::Sandbox(Inner::Restored(path)) => {
                json!({"event": "restored", "path": text(path)})
            }
            Self::Sandbox(Inner::Lost(path)) => json!({"event": "lost", "path": text(path)}),
            Self::Sandbox(Inner::MemoryLimit) => json!({"event": "limit_hit", "limit": "memory"}),
            Self::Sandbox(Inner::PidLimit) => json!({"event": "limit_hit", "limit": "pids"}),
            Self::Quarantined { from, to } => {
                json!({"event": "moved", "path": text(from), "to": text(to)})
            }
            Self::ConfigCleaned { path, keys, original } => {
                json!({"event": "config_cleaned", "path": text(path), "keys": keys, "to": text(original)})
            }
            Self::NotQuarantined { path, cause } => {
                json!({"event": "not_moved", "path": text(path), "cause": cause})
            }
            Self::Sandbox(_) | Self::AuditFailed(_) => {
                json!({"event": "other", "cause": self.to_string()})
            }
        }
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(event) => event.fmt(formatter),
            Self::Sandbox(fumehood_sandbox::Event::Refused(denial)) => {
                write!(formatter, "{denial}; {}", fix(denial))
            }
            Self::Sandbox(event) => event.fmt(formatter),
            Self::StartUpFileMade { path } => write!(
                formatter,
                "a command made {path:?}; read it before you let a tool trust that directory"
            ),
            Self::KeyFileHidden { path } => write!(
                formatter,
                "{path:?} is a new key file, and now reads as empty; if a command made it, grant that \
                 path for writing"
            ),
            Self::Quarantined { from, to } => write!(
                formatter,
                "{from:?} was created during the run and is protected, so it was quarantined as \
                 {to:?}; read it before you restore it"
            ),
            Self::ConfigCleaned { path, keys, original } => write!(
                formatter,
                "removed {} from the new {path:?}, since git might run them; the original is {original:?}",
                keys.join(", ")
            ),
            Self::NotQuarantined { path, cause } => write!(
                formatter,
                "{path:?} was created during the run and could not be quarantined ({cause}); read it \
                 before you use this directory"
            ),
            Self::AuditFailed(cause) => write!(formatter, "the audit log has stopped: {cause}"),
        }
    }
}

fn fix(denial: &Denial) -> String {
    match denial.because {
        Some(_) => format!("make the change outside, or grant writing to {:?}", denial.rule),
        None => "remove that rule to allow it".to_owned(),
    }
}

impl Queue {
    fn push(&mut self, event: Event) {
        let count = match event {
            Event::Network(_) => &mut self.network_count,
            Event::Sandbox(fumehood_sandbox::Event::Refused(_)) => &mut self.refused_count,
            _ => &mut self.other_count,
        };
        if *count < MAX_QUEUED {
            *count += 1;
            self.events.list.push(event);
        } else {
            self.events.dropped += 1;
        }
    }
}

impl Journal {
    pub fn new(callback: Option<Callback>, audit: Option<File>, redactor: Redactor) -> Self {
        let subscribers = broadcast::Sender::new(subscription::CAPACITY);
        Self {
            run: new_run_id(),
            queue: Mutex::default(),
            callback,
            subscribers,
            audit: Mutex::new(audit),
            redactor,
        }
    }

    pub fn subscribe(&self) -> Subscription {
        Subscription(self.subscribers.subscribe())
    }

    pub fn record(&self, event: Event) {
        self.audit(|| event.to_json());
        if let Some(callback) = &self.callback {
            callback(&event);
        }
        if !event.is_routine() {
            let _ = self.subscribers.send(event.clone());
            self.queue.lock().unwrap_or_else(PoisonError::into_inner).push(event);
        }
    }

    /// For text of a command's or a model's choosing, which the log must not keep a token of.
    pub fn without_tokens(&self, text: &str) -> String {
        self.redactor.with_token_kinds().redact(text).into_owned()
    }

    pub fn take(&self) -> Events {
        mem::take(&mut *self.queue.lock().unwrap_or_else(PoisonError::into_inner)).events
    }

    pub fn audit(&self, record: impl FnOnce() -> Value) {
        let mut audit = self.audit.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(file) = &mut *audit else { return };
        let mut record = record();
        self.redactor.redact_json(&mut record);
        record["version"] = 1.into();
        record["run"] = self.run.as_str().into();
        record["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
        let line = ascii_only(&record.to_string());
        if let Err(error) = file.write_all((line + "\n").as_bytes()) {
            *audit = None;
            drop(audit);
            self.record(Event::AuditFailed(error.to_string()));
        }
    }
}

/// Like `20260131-093000-5c1e90ab`, in UTC.
fn new_run_id() -> String {
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let time = time.replace(['-', ':', 'Z'], "").replace('T', "-");
    format!("{time}-{:08x}", RandomState::new().hash_one(&time) as u32)
}

/// JSON leaves C1 controls and bidi overrides as they are, and people read the log in a terminal.
fn ascii_only(json: &str) -> String {
    let mut line = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => line.push(byte.into()),
            _ => line.push_str(&format!("\\u{unit:04x}")),
        }
    }
    line
}

#[cfg(test)]
#[test]
fn events_serialize_as_the_audit_log_has_them() {
    let (path, to) = (PathBuf::from("a"), PathBuf::from("b"));
    for (event, expected) in [
        (
            Event::Quarantined { from: path.clone(), to },
            json!({"event": "moved", "path": "a", "to": "b"}),
        ),
        (
            Event::NotQuarantined { path, cause: "c".into() },
            json!({"event": "not_moved", "path": "a", "cause": "c"}),
        ),
        (
            Event::Sandbox(fumehood_sandbox::Event::PidLimit),
            json!({"event": "limit_hit", "limit": "pids"}),
        ),
    ] {
        assert_eq!(serde_json::to_value(event).unwrap(), expected);
    }
}
