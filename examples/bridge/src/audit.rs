//! The JSON Lines log of who was allowed what. It holds no prompt, answer or token.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::SystemTime;

use fumehood::gate::Origin;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Audit(Arc<File>);

impl Audit {
    pub fn new(appending: File) -> Self {
        Self(Arc::new(appending))
    }

    /// `details` is an object, whose members join the line.
    pub fn record(&self, origin: &Origin, event: &str, mut details: Value) {
        details["version"] = json!(1);
        details["time"] = json!(humantime::format_rfc3339_millis(SystemTime::now()).to_string());
        details["origin"] = json!(origin);
        details["event"] = json!(event);
        if let Err(error) = (&*self.0).write_all(format!("{details}\n").as_bytes()) {
            eprintln!("bridge: cannot write the audit log: {error}");
        }
    }
}
