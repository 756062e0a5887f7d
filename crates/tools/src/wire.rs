//! JSON-RPC 2.0, one message a line.

use std::{io, mem};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

/// The lines of a stream, in bounded memory.
pub(crate) struct Lines<R> {
    reader: BufReader<R>,
    max_bytes: usize,
    line: Vec<u8>,
    is_too_long: bool,
}

/// A line past the limit. It has been read to its end and dropped.
pub(crate) struct TooLong;

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, max_bytes: usize) -> Self {
        let reader = BufReader::with_capacity(64 << 10, reader);
        Self { reader, max_bytes, line: Vec::new(), is_too_long: false }
    }

    /// The next line that is not blank, without a BOM. Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Option<Result<Vec<u8>, TooLong>>> {
        loop {
            let bytes = self.reader.fill_buf().await?;
            let is_last = bytes.is_empty();
            let end = bytes.iter().position(|byte| *byte == b'\n');
            let part = &bytes[..end.unwrap_or(bytes.len())];
            self.is_too_long |= self.line.len() + part.len() > self.max_bytes;
            if self.is_too_long {
                self.line = Vec::new();
            } else {
                self.line.extend_from_slice(part);
            }
            let used = part.len() + usize::from(end.is_some());
            self.reader.consume(used);
            if end.is_none() && !is_last {
                continue;
            }
            if mem::take(&mut self.is_too_long) {
                return Ok(Some(Err(TooLong)));
            }
            let mut line = mem::take(&mut self.line);
            if line.starts_with("\u{feff}".as_bytes()) {
                line.drain(..3);
            }
            if !line.trim_ascii().is_empty() {
                return Ok(Some(Ok(line)));
            }
            if is_last {
                return Ok(None);
            }
        }
    }
}

pub(crate) async fn send(
    output: &mut (impl AsyncWrite + Unpin),
    message: &Value,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    output.write_all(&line).await?;
    output.flush().await
}

pub(crate) fn request(id: &Value, method: &str, params: Value) -> Value {
    let mut message = notification(method, params);
    message["id"] = id.clone();
    message
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    let mut message = json!({ "jsonrpc": "2.0", "method": method });
    if !params.is_null() {
        message["params"] = params;
    }
    message
}

pub(crate) fn response(id: &Value, outcome: Result<Value, Value>) -> Value {
    let mut message = json!({ "jsonrpc": "2.0", "id": id });
    match outcome {
        Ok(result) => message["result"] = result,
        Err(error) => message["error"] = error,
    }
    message
}
