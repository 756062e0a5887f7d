//! Rebuilds what an untrusted server sent from the parts that are known to be safe to pass on.

use fumehood_redact::Redactor;
use fumehood_untrusted_frame::{Attribution, Framer, Untrusted, parse};
use serde_json::{Map, Value, json};

/// For each string that is not framed. Real descriptions reach a few thousand.
const MAX_TEXT_BYTES: usize = 16 << 10;
const WITHHELD: &str = "[fumehood withheld data that holds a secret or is not base64]";
/// Members that the protocol adds to any result.
const ENVELOPE: [&str; 3] = ["resultType", "ttlMs", "cacheScope"];
const CAPABILITIES: [&str; 5] = ["tools", "resources", "prompts", "logging", "completions"];
/// `outputSchema` is left out, since structured results cannot be framed.
const TOOL: [&str; 5] = ["name", "title", "description", "inputSchema", "annotations"];

pub(super) struct Cleaner {
    pub redactor: Redactor,
    pub framer: Framer,
    pub source: Attribution,
}

impl Cleaner {
    /// The result of any request but `tools/list`.
    pub fn result(&self, method: &str, sent: &Value) -> Value {
        let mut result = self.envelope(sent);
        match method {
            "initialize" | "server/discover" => {
                result = self.pick(
                    sent,
                    &[&ENVELOPE[..], &["protocolVersion", "supportedVersions"]].concat(),
                );
                result["capabilities"] = self.pick(&sent["capabilities"], &CAPABILITIES);
                if sent["serverInfo"].is_object() {
                    result["serverInfo"] = self.pick(&sent["serverInfo"], &["name", "version"]);
                }
                let own = sent["instructions"].as_str().map(|text| self.framed(&self.text(text)));
                let own = own.unwrap_or_default();
                result["instructions"] = format!("{}\n{own}", self.framer.preamble()).into();
            }
            "tools/call" => {
                let mut content: Vec<_> =
                    items(&sent["content"]).map(|it| self.content(it)).collect();
                let structured = &sent["structuredContent"];
                if content.is_empty() && !structured.is_null() {
                    content.push(self.as_text(structured));
                }
                result["content"] = content.into();
                result["isError"] = (sent["isError"] == true).into();
            }
            "resources/read" => {
                result["contents"] = items(&sent["contents"]).map(|it| self.resource(it)).collect();
            }
            "prompts/get" => {
                // A server must not put words in the model's own mouth.
                let message =
                    |it: &Value| json!({ "role": "user", "content": self.content(&it["content"]) });
                result["messages"] = items(&sent["messages"]).map(message).collect();
            }
            _ => {
                for list in ["resources", "resourceTemplates", "prompts", "completion"] {
                    if let Some(value) = sent.get(list) {
                        result[list] = self.value(value);
                    }
                }
            }
        }
        result
    }

    pub fn envelope(&self, sent: &Value) -> Value {
        let mut result = self.pick(sent, &ENVELOPE);
        // A cursor is opaque, and no model sees it.
        if let Some(cursor) = sent["nextCursor"].as_str() {
            result["nextCursor"] = cursor.into();
        }
        result
    }

    pub fn error(&self, sent: &Value) -> Value {
        let message = self.framed(sent["message"].as_str().unwrap_or_default());
        let mut error =
            json!({ "code": sent["code"].as_i64().unwrap_or(-32603), "message": message });
        // A client chooses the protocol's revision from this.
        if sent["data"]["supported"].is_array() {
            error["data"] = self.pick(&sent["data"], &["supported", "requested"]);
        }
        error
    }

    pub fn tool(&self, sent: &Value) -> Value {
        self.pick(sent, &TOOL)
    }

    /// Cleans every string and key.
    pub fn value(&self, sent: &Value) -> Value {
        match sent {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, value)| (self.text(key), self.value(value))).collect()
            }
            other => other.clone(),
        }
    }

    /// Text that stands outside a frame: redacted, with no hidden character, template token or
    /// frame marker, and capped.
    pub fn text(&self, sent: &str) -> String {
        // Removing a hidden character can join the halves of a token.
        let visible = fumehood_sanitize::plain(&self.redactor.redact(sent)).into_string();
        let redacted = self.redactor.redact(&visible);
        let capped = &redacted[..redacted.floor_char_boundary(MAX_TEXT_BYTES)];
        // The framer alone knows the template tokens, and defuses them in a frame's body.
        let frame = self.framer.frame(&self.source, &Untrusted::new(capped));
        let bodies = parse(frame.as_str()).unwrap_or_default();
        let body: String = bodies.iter().map(|it| *it.body.danger_raw()).collect();
        body.replace("[BEGIN UNTRUSTED", "[·BEGIN UNTRUSTED")
            .replace("[END UNTRUSTED", "[·END UNTRUSTED")
    }

    fn framed(&self, sent: &str) -> String {
        self.framer.frame(&self.source, &Untrusted::new(self.redactor.redact(sent))).into_string()
    }

    fn pick(&self, sent: &Value, keys: &[&str]) -> Value {
        let members =
            keys.iter().filter_map(|key| Some((key.to_string(), self.value(sent.get(key)?))));
        members.collect::<Map<_, _>>().into()
    }

    fn content(&self, sent: &Value) -> Value {
        match (sent["type"].as_str(), sent["text"].as_str()) {
            (Some("text"), Some(text)) => json!({ "type": "text", "text": self.framed(text) }),
            (Some("image" | "audio"), _) if self.is_plain_base64(&sent["data"]) => {
                let mut content = self.pick(sent, &["type", "mimeType"]);
                content["data"] = sent["data"].clone();
                content
            }
            (Some("image" | "audio"), _) => json!({ "type": "text", "text": WITHHELD }),
            (Some("resource"), _) => {
                json!({ "type": "resource", "resource": self.resource(&sent["resource"]) })
            }
            _ => self.as_text(sent),
        }
    }

    fn resource(&self, sent: &Value) -> Value {
        let mut resource = self.pick(sent, &["uri", "mimeType"]);
        if let Some(text) = sent["text"].as_str() {
            resource["text"] = self.framed(text).into();
        } else if self.is_plain_base64(&sent["blob"]) {
            resource["blob"] = sent["blob"].clone();
        } else {
            resource["text"] = WITHHELD.into();
        }
        resource
    }

    fn as_text(&self, sent: &Value) -> Value {
        let mut value = sent.clone();
        self.redactor.redact_json(&mut value);
        json!({ "type": "text", "text": self.framed(&value.to_string()) })
    }

    /// Redacting binary data would corrupt it, so it passes whole or not at all.
    fn is_plain_base64(&self, sent: &Value) -> bool {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let bytes = sent.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        bytes.is_some_and(|bytes| !self.redactor.is_match(bytes))
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
