//! `fetch`.

use fumehood_hood::Hood;
use schemars::JsonSchema;
use serde::Deserialize;

use super::text::with_note;
use super::{PAGE_BYTES, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fetch {
    /// An https or http URL.
    url: String,
    /// The byte of a long page to start from.
    offset: Option<usize>,
}

pub(super) async fn fetch(hood: &Hood, asked: Fetch) -> Result<String> {
    let page = hood.fetch(&asked.url).await?;
    // The caller frames the whole reply.
    let (url, body) = (page.url.danger_raw(), page.text.danger_raw());
    let start = body.floor_char_boundary(asked.offset.unwrap_or(0));
    let end = body.floor_char_boundary(start + PAGE_BYTES);
    let text = format!("HTTP {} from {url}\n\n{}", page.status, &body[start..end]);
    if end == body.len() {
        return Ok(text);
    }
    Ok(with_note(text, format_args!("of {} bytes: go on with offset {end}", body.len())))
}
