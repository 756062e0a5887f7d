//! The least of two vendors' streaming APIs that their clients accept.

use serde_json::{Value, json};

pub(super) enum Turn {
    Text(String),
    /// Arguments that are a string go to a tool that takes free text.
    Call {
        namespace: Option<String>,
        name: String,
        arguments: Value,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Api {
    Messages,
    Responses,
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        match path.rsplit('/').next()? {
            "messages" => Some(Self::Messages),
            "responses" => Some(Self::Responses),
            _ => None,
        }
    }

    pub fn events(self, turn: &Turn, id: &str) -> String {
        let events = match self {
            Self::Messages => message_events(turn, id),
            Self::Responses => response_events(turn, id),
        };
        let kind = |event: &Value| event["type"].as_str().unwrap_or_default().to_owned();
        events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", kind(event))).collect()
    }
}

/// Each tool result in a request of either API, with the id of its call.
pub(super) fn results(request: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let blocks = items(&request["messages"]).flat_map(|message| items(&message["content"]));
    let anthropic = blocks.filter_map(|it| Some((it["tool_use_id"].as_str()?, &it["content"])));
    let openai = items(&request["input"])
        .filter_map(|it| Some((it["call_id"].as_str()?, it.get("output")?)));
    anthropic.chain(openai)
}

/// A result is a string or a list of parts.
pub(super) fn text_of(result: &Value) -> String {
    let parts = items(result).filter_map(|part| part["text"].as_str());
    result.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn message_events(turn: &Turn, id: &str) -> Vec<Value> {
    let (block, delta, stop_reason) = match turn {
        Turn::Text(text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Turn::Call { name, arguments, .. } => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
            "tool_use",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted",
        "content": [], "usage": usage,
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn response_events(turn: &Turn, id: &str) -> Vec<Value> {
    let item = match turn {
        Turn::Text(text) => json!({
            "type": "message", "role": "assistant", "id": format!("msg_{id}"),
            "content": [{ "type": "output_text", "text": text }],
        }),
        Turn::Call { name, arguments: Value::String(input), .. } => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
        }
        Turn::Call { namespace, name, arguments } => json!({
            "type": "function_call", "call_id": id, "namespace": namespace, "name": name,
            "arguments": arguments.to_string(),
        }),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
    vec![
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ]
}
