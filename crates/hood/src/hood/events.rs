//! What happened in a hood: a bounded queue, the caller's callback, and the audit log.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;
use std::{fmt, mem};

use fumehood_egress::proxy;
use fumehood_redact::Redactor;
use rustix::fs::{Mode, OFlags};
use serde_json::{Value, json};

use fumehood_workspace::quarantine as sweep;

const MAX_QUEUED: usize = 1024;

/// Something that was denied, limited or undone. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The proxy did something. Only [`HoodBuilder::on_event`](crate::HoodBuilder::on_event) and the
    /// audit log hear of connections that were allowed.
    Network(proxy::Event),
    /// A limit struck, or the host replaced a hidden or protected path.
    Sandbox(fumehood_sandbox::Event),
    /// A protected name appeared, and was renamed so that the host does not run it.
    #[non_exhaustive]
    Moved {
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
    /// A protected name appeared and is still in place. Look at it before the host uses it.
    #[non_exhaustive]
    NotMoved {
        /// The protected name.
        path: PathBuf,
        /// Why it could not be moved.
        cause: String,
    },
    /// The audit log could not be written, for this reason. It is reported once.
    AuditFailed(String),
}

/// The events since the last call of [`Hood::events`](crate::Hood::events).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Events {
    /// Oldest first. At most 1,024 are of the network, so a flood of denials displaces no other kind.
    pub list: Vec<Event>,
    /// How many more there were.
    pub dropped: u64,
}

pub(super) type Callback = Box<dyn Fn(&Event) + Send + Sync>;

pub(super) struct Journal {
    queue: Mutex<Queue>,
    callback: Option<Callback>,
    audit: Mutex<Option<File>>,
    redactor: Redactor,
}

#[derive(Default)]
struct Queue {
    events: Events,
    /// Of the network, and of the rest.
    counts: [usize; 2],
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
            Self::Sandbox(Inner::Restored(path)) => {
                json!({"event": "restored", "path": text(path)})
            }
            Self::Sandbox(Inner::Lost(path)) => json!({"event": "lost", "path": text(path)}),
            Self::Sandbox(Inner::MemoryLimit) => json!({"event": "limit_hit", "limit": "memory"}),
            Self::Sandbox(Inner::PidLimit) => json!({"event": "limit_hit", "limit": "pids"}),
            Self::Moved { from, to } => {
                json!({"event": "moved", "path": text(from), "to": text(to)})
            }
            Self::ConfigCleaned { path, keys, original } => {
                json!({"event": "config_cleaned", "path": text(path), "keys": keys, "to": text(original)})
            }
            Self::NotMoved { path, cause } => {
                json!({"event": "not_moved", "path": text(path), "cause": cause})
            }
            Self::Sandbox(_) | Self::AuditFailed(_) => {
                json!({"event": "other", "cause": self.to_string()})
            }
        }
    }
}

impl From<sweep::Event> for Event {
    fn from(event: sweep::Event) -> Self {
        match event {
            sweep::Event::Moved { from, to } => Self::Moved { from, to },
            sweep::Event::ConfigCleaned { path, keys, original } => {
                Self::ConfigCleaned { path, keys, original }
            }
            sweep::Event::NotMoved { path, cause } => Self::NotMoved { path, cause },
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(event) => event.fmt(formatter),
            Self::Sandbox(event) => event.fmt(formatter),
            Self::Moved { from, to } => write!(
                formatter,
                "{from:?} appeared during the run and is protected, so it is now {to:?}; read it \
                 before you move it back"
            ),
            Self::ConfigCleaned { path, keys, original } => write!(
                formatter,
                "removed {} from the new {path:?}, since git might run them; the original is {original:?}",
                keys.join(", ")
            ),
            Self::NotMoved { path, cause } => write!(
                formatter,
                "{path:?} appeared during the run and could not be moved aside ({cause}); read it \
                 before you use this folder"
            ),
            Self::AuditFailed(cause) => write!(formatter, "the audit log has stopped: {cause}"),
        }
    }
}

impl Journal {
    pub fn new(callback: Option<Callback>, audit: Option<File>, redactor: Redactor) -> Self {
        Self { queue: Mutex::default(), callback, audit: Mutex::new(audit), redactor }
    }

    pub fn record(&self, event: Event) {
        self.audit(|| event.to_json());
        if let Some(callback) = &self.callback {
            callback(&event);
        }
        if !event.is_routine() {
            let Queue { events, counts } =
                &mut *self.queue.lock().unwrap_or_else(PoisonError::into_inner);
            let count = &mut counts[usize::from(!matches!(event, Event::Network(_)))];
            *count += 1;
            if *count <= MAX_QUEUED { events.list.push(event) } else { events.dropped += 1 }
        }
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
        record["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
        // JSON leaves C1 controls and bidi overrides as they are, and people read this in a terminal.
        let line = record.to_string().encode_utf16().fold(String::new(), |mut line, unit| {
            match u8::try_from(unit) {
                Ok(byte @ ..0x7f) => line.push(byte.into()),
                _ => line.push_str(&format!("\\u{unit:04x}")),
            }
            line
        });
        if let Err(error) = file.write_all((line + "\n").as_bytes()) {
            *audit = None;
            drop(audit);
            self.record(Event::AuditFailed(error.to_string()));
        }
    }
}

pub(super) fn open_audit_log(path: &Path) -> io::Result<File> {
    // Without NONBLOCK, a named pipe left there would hold up the start for ever.
    let flags =
        OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file = rustix::fs::open(path, flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)?;
    rustix::fs::fcntl_setfl(&file, OFlags::APPEND)?;
    Ok(file.into())
}
