//! What a site asks in one turn, and how far that turn has come.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

const MAX_ATTACHMENTS: usize = 10;

pub struct Prompt {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

#[derive(Deserialize)]
#[serde(try_from = "WireAttachment")]
pub enum Attachment {
    Text { name: String, text: String },
    Image { name: String, mime_type: String, base64: String },
}

pub struct Turn {
    pub cancelled: CancellationToken,
    pub asked_at: Instant,
    steps: Mutex<Steps>,
}

/// Held while a tool call is in progress.
pub struct Step;

struct Steps {
    left: Option<u32>,
    current: Weak<Step>,
}

/// Not a tagged enum, for which serde would first copy a whole body into a tree.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireAttachment {
    r#type: String,
    name: Option<String>,
    text: Option<String>,
    mime_type: Option<String>,
    data: Option<String>,
}

impl Prompt {
    pub fn new(text: String, attachments: Vec<Attachment>) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("the prompt is empty".into());
        }
        if attachments.len() > MAX_ATTACHMENTS {
            return Err(format!("a prompt may have {MAX_ATTACHMENTS} attachments"));
        }
        Ok(Self { text, attachments })
    }
}

impl Turn {
    pub fn new(max_steps: Option<u32>) -> Arc<Self> {
        let steps = Mutex::new(Steps { left: max_steps, current: Weak::new() });
        Arc::new(Self { cancelled: CancellationToken::new(), asked_at: Instant::now(), steps })
    }

    /// Counts a tool call. Calls that overlap came from one reply of the model, and share a step.
    pub fn step(&self) -> Result<Arc<Step>, &'static str> {
        if self.cancelled.is_cancelled() {
            return Err("the turn was cancelled");
        }
        let mut steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(step) = steps.current.upgrade() {
            return Ok(step);
        }
        if let Some(left) = &mut steps.left {
            *left = left.checked_sub(1).ok_or("this turn has no more steps; answer now")?;
        }
        let step = Arc::new(Step);
        steps.current = Arc::downgrade(&step);
        Ok(step)
    }
}

impl TryFrom<WireAttachment> for Attachment {
    type Error = &'static str;

    fn try_from(wire: WireAttachment) -> Result<Self, Self::Error> {
        let name = wire.name.unwrap_or_default();
        match &*wire.r#type {
            "text" => {
                Ok(Self::Text { name, text: wire.text.ok_or("a text attachment needs `text`")? })
            }
            "image" => {
                let mime_type = wire.mime_type.filter(|kind| kind.starts_with("image/"));
                let mime_type = mime_type.ok_or("an image needs a `mimeType` of image/...")?;
                let base64 = wire.data.filter(|data| BASE64_STANDARD.decode(data).is_ok());
                let base64 = base64.ok_or("an image needs `data` in base64")?;
                Ok(Self::Image { name, mime_type, base64 })
            }
            _ => Err("an attachment's `type` is \"text\" or \"image\""),
        }
    }
}
