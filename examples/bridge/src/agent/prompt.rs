//! A site's prompt, as the agent gets it.

use agent_client_protocol::v1::schema::{ContentBlock, ImageContent, PromptCapabilities};
use fumehood::frame::{Attribution, Framer, Untrusted};
use fumehood::gate::Origin;

use crate::session::{Attachment, Prompt, Session};

pub struct Writer<'a> {
    origin: &'a Origin,
    framer: &'a Framer,
    accepted: PromptCapabilities,
    /// Goes before the first prompt only.
    opening: String,
}

impl<'a> Writer<'a> {
    pub fn new(session: &'a Session, framer: &'a Framer, accepted: PromptCapabilities) -> Self {
        let (origin, preamble) = (&session.origin, framer.preamble());
        let opening = format!(
            "You are answering a visitor of the website {origin}, and have only that page's tools. \
             {preamble}\n\nInstructions from the page:\n{}\n\n",
            session.take_instructions()
        );
        Self { origin, framer, accepted, opening }
    }

    pub fn blocks(&mut self, prompt: Prompt) -> Vec<ContentBlock> {
        // The site's text never comes first, where an adapter would take `/name` for a command.
        let opening = std::mem::take(&mut self.opening);
        let mut blocks = vec![format!("{opening}Message from the page:\n{}", prompt.text).into()];
        blocks.extend(prompt.attachments.into_iter().map(|attachment| self.block(attachment)));
        blocks
    }

    fn block(&self, attachment: Attachment) -> ContentBlock {
        let (name, text) = match attachment {
            Attachment::Image { base64, mime_type, .. } if self.accepted.image => {
                return ContentBlock::Image(ImageContent::new(base64, mime_type));
            }
            Attachment::Image { name, .. } => (name, "An image, which you cannot be shown.".into()),
            Attachment::Text { name, text } => (name, text),
        };
        let source = Attribution::new(self.origin.as_str()).with("attachment", &name);
        self.framer.frame(&source, &Untrusted::new(text)).into_string().into()
    }
}
