//! Calls to the page's MCP server from inside the sandbox. That server keeps no session and answers
//! in plain JSON, so each message is one POST.

use std::io::{self, BufRead, Write};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

pub fn request(url: &str, method: &str, params: &Value) -> Result<Value> {
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let mut reply = post(url, &message)?;
    ensure!(reply["error"].is_null(), "{method} failed: {}", reply["error"]);
    Ok(reply["result"].take())
}

/// Turns the server into one that speaks over standard input and output.
pub fn relay(url: &str) -> Result<()> {
    for line in io::stdin().lock().lines() {
        let message: Value = serde_json::from_str(&line?)?;
        let reply = post(url, &message);
        if let Some(id) = message.get("id") {
            let reply = reply.unwrap_or_else(|error| {
                let error = json!({ "code": -32603, "message": error.to_string() });
                json!({ "jsonrpc": "2.0", "id": id, "error": error })
            });
            writeln!(io::stdout(), "{reply}")?;
        }
    }
    Ok(())
}

fn post(url: &str, message: &Value) -> Result<Value> {
    let config = ureq::post(url).config().proxy(None).http_status_as_error(false);
    let mut request = (config.build())
        .content_type("application/json")
        .header("accept", "application/json, text/event-stream");
    // From 2026-07-28, MCP over HTTP repeats these parts of a message in headers.
    let params = &message["params"];
    for (header, value) in [
        ("mcp-protocol-version", &params["_meta"]["io.modelcontextprotocol/protocolVersion"]),
        ("mcp-method", &message["method"]),
        ("mcp-name", &params["name"]),
    ] {
        if let Some(value) = value.as_str() {
            request = request.header(header, value);
        }
    }
    let mut reply = request.send(message.to_string())?;
    Ok(serde_json::from_slice(&reply.body_mut().read_to_vec()?)?)
}
