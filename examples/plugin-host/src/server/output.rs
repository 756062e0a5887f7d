//! What a server prints: its ready line, and a log that it cannot flood or forge.

use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fumehood::gate::RateLimit;
use fumehood::redact::Redactor;
use fumehood::{Child, ChildOutput, Event, sanitize};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::oneshot;

use crate::{confine, log};

/// A longer line is shown in pieces.
const MAX_LINE_BYTES: u64 = 4096;
const LINES_PER_MINUTE: u32 = 600;
/// Reading pauses after this much is dropped, so that a flood holds up the plugin and not the host.
const DROPPED_BYTES_PER_PAUSE: usize = 16 << 10;
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct PluginLog {
    name: Arc<str>,
    redactor: Redactor,
    rate: RateLimit<()>,
    has_dropped: Arc<AtomicBool>,
}

#[derive(Deserialize)]
struct ReadyLine {
    ready: bool,
    port: NonZeroU16,
}

impl PluginLog {
    pub fn new(name: &str, redactor: &Redactor) -> Self {
        let rate = RateLimit::new(LINES_PER_MINUTE, Duration::from_secs(60));
        Self { name: name.into(), redactor: redactor.clone(), rate, has_dropped: Arc::default() }
    }

    /// Logs both of the child's streams until they close, and gives the port of its ready line.
    pub fn follow(&self, child: &mut Child) -> oneshot::Receiver<u16> {
        let (ready, port) = oneshot::channel();
        for (stream, ready) in [(child.stdout.take(), Some(ready)), (child.stderr.take(), None)] {
            stream.map(|stream| tokio::spawn(self.clone().read(stream, ready)));
        }
        port
    }

    pub fn event(&self, event: &Event) {
        if !event.is_routine() && self.admits() {
            log::note(format_args!("{}: {}", self.name, confine::describe(event)));
        }
    }

    async fn read(self, stream: ChildOutput, mut ready: Option<oneshot::Sender<u16>>) {
        let (mut stream, mut line, mut dropped) = (BufReader::new(stream), Vec::new(), 0);
        while let Ok(1..) = (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
            let text = String::from_utf8_lossy(&line);
            if let Some(port) = ready.as_ref().and_then(|_| announced_port(&text)) {
                ready.take().map(|ready| ready.send(port));
            } else if self.admits() {
                self.show(&text);
            } else {
                dropped += line.len();
            }
            if dropped >= DROPPED_BYTES_PER_PAUSE {
                dropped = 0;
                tokio::time::sleep(PAUSE).await;
            }
            line.clear();
        }
    }

    fn show(&self, text: &str) {
        // The stream is redacted already, but removing an escape sequence can join two halves.
        for line in self.redactor.redact(sanitize::terminal(text).as_str()).lines() {
            log::line(&format!("[{}] {line}", self.name));
        }
    }

    fn admits(&self) -> bool {
        let admitted = self.rate.check(&()).is_ok();
        if !admitted && !self.has_dropped.swap(true, Ordering::Relaxed) {
            let name = &self.name;
            log::note(format_args!("{name}: lines past {LINES_PER_MINUTE} a minute are dropped"));
        }
        admitted
    }
}

fn announced_port(line: &str) -> Option<u16> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let ReadyLine { ready, port } = serde_json::from_str(line).ok()?;
    (ready && line.starts_with('{')).then_some(port.get())
}
