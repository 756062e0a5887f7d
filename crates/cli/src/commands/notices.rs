//! Prints a hood's events, each once.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use fumehood::egress::{Reason, proxy};
use fumehood::{Event, Policy, sandbox, undo};

use super::control;
use crate::{advice, say};

/// A command that tries host after host, or file after file, must not fill the screen.
const MAX_DENIAL_LINES: usize = 100;

/// When they are printed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum When {
    AtOnce,
    /// For a program that draws the whole screen.
    AtTheEnd,
}

pub(super) struct Notices {
    is_quiet: bool,
    lines: Mutex<Lines>,
}

struct Lines {
    seen: HashSet<String>,
    /// `None` if they go to the screen.
    held: Option<Vec<String>>,
}

impl Notices {
    pub fn new(policy: &Policy, when: When) -> Self {
        let lines = Lines { seen: HashSet::new(), held: (when == When::AtTheEnd).then(Vec::new) };
        Self { is_quiet: policy.is_quiet(), lines: Mutex::new(lines) }
    }

    pub fn add(&self, event: &Event) {
        let is_urgent = matches!(
            event,
            Event::NotQuarantined { .. }
                | Event::AuditFailed(_)
                | Event::Sandbox(sandbox::Event::Lost(_) | sandbox::Event::Unresponsive)
        );
        if event.is_routine() || (self.is_quiet && !is_urgent) {
            return;
        }
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        let is_denial =
            matches!(event, Event::Network(_) | Event::Sandbox(sandbox::Event::Refused(_)));
        let has_room = lines.seen.len() < MAX_DENIAL_LINES || !is_denial;
        if has_room && lines.seen.insert(event.to_string()) {
            lines.print(describe(event));
            if lines.seen.len() == MAX_DENIAL_LINES {
                lines.print("further denials are not shown; --audit records them all".into());
            }
        }
    }

    /// Prints those that were held, and later ones at once.
    pub fn release(&self) {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        lines.held.take().into_iter().flatten().for_each(say);
    }
}

fn describe(event: &Event) -> String {
    match event {
        Event::Network(proxy::Event::Denied(denial))
            if denial.reason == Reason::NotListed && control::takes_grants() =>
        {
            let flag = denial.flag().unwrap_or_default();
            let hosts = flag.trim_start_matches("--allow ");
            format!("{event}, or run `fumehood allow {hosts}` in another terminal")
        }
        Event::Sandbox(sandbox::Event::Refused(denial))
            if denial.because == Some(undo::REFUSAL) =>
        {
            format!("{denial}; add --undo-limit with a larger size, or --no-undo")
        }
        _ => advice::describe_event(event),
    }
}

impl Lines {
    fn print(&mut self, line: String) {
        match &mut self.held {
            Some(held) => held.push(line),
            None => say(line),
        }
    }
}
