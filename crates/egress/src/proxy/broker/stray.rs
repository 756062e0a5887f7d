//! Reporting a placeholder that leaves in a place where it does not become its key. The server
//! would only say that the key is wrong.

use std::sync::Arc;

use http::HeaderName;
use http::header::AUTHORIZATION;
use http::request::Parts;
use memchr::memmem;

use super::brokered::{Brokered, Usage};
use crate::Target;
use crate::proxy::gate::Gate;
use crate::proxy::{Event, Place};

/// Searches a request's body as it passes.
pub(in crate::proxy) struct BodyWatch {
    gate: Arc<Gate>,
    target: Target,
    unreported: Vec<Arc<Brokered>>,
    /// The end of the body so far, where a placeholder may have begun.
    tail: Vec<u8>,
}

const MAX_HEADER_NAME_SHOWN: usize = 64;

pub(super) fn report_in_head(gate: &Gate, head: &Parts, target: &Target) {
    let url = head.uri.path_and_query().map_or("", |path| path.as_str());
    for key in gate.broker.keys.iter() {
        let header = head
            .headers
            .iter()
            .find(|(name, value)| key.is_in(value) && !is_replaced(gate, key, name, target));
        if let Some((name, _)) = header {
            report(gate, key, target, Place::Header { header: shown(gate, name) });
        } else if url.contains(key.sent_placeholder()) {
            report(gate, key, target, Place::Url);
        }
    }
}

/// Names for one value share a placeholder, and any of them may be the one that replaces it.
fn is_replaced(gate: &Gate, key: &Brokered, header: &HeaderName, target: &Target) -> bool {
    let mut twins = gate.broker.keys.iter().filter(|twin| twin.placeholder == key.placeholder);
    twins.any(|twin| {
        twin.is_for(target)
            && match &twin.usage {
                Usage::Headers(names) => names.contains(header),
                Usage::Aws(_) => header == AUTHORIZATION,
            }
    })
}

/// The sandbox chose the name, so it could hold a secret.
fn shown(gate: &Gate, name: &HeaderName) -> String {
    let name = name.as_str();
    let is_safe = name.len() <= MAX_HEADER_NAME_SHOWN && !gate.holds_secret_in_any_case(name);
    if is_safe { name } else { "HEADER" }.to_owned()
}

fn report(gate: &Gate, key: &Brokered, target: &Target, place: Place) {
    let place = if key.is_for(target) { place } else { Place::OtherHost };
    gate.emit(Event::PlaceholderSent { key: key.name.clone(), target: target.clone(), place });
}

impl BodyWatch {
    pub(super) fn new(gate: &Arc<Gate>, target: &Target) -> Self {
        let unreported = gate.broker.keys.to_vec();
        Self { gate: gate.clone(), target: target.clone(), unreported, tail: Vec::new() }
    }

    pub(in crate::proxy) fn push(&mut self, piece: &[u8]) {
        let Self { gate, target, unreported, tail } = self;
        tail.extend_from_slice(piece);
        unreported.retain(|key| {
            let is_sent = memmem::find(tail, key.sent_placeholder().as_bytes()).is_some();
            if is_sent {
                report(gate, key, target, Place::Body);
            }
            !is_sent
        });
        let longest = unreported.iter().map(|key| key.sent_placeholder().len()).max();
        tail.drain(..tail.len().saturating_sub(longest.unwrap_or(0)));
    }
}
