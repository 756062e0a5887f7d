//! What a plugin's frontend keeps in `localStorage`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::extract::{Named, read_body};
use super::{App, Problem};
use crate::store::{MAX_STORAGE_BYTES, StorageChange};

pub async fn read(
    State(app): State<Arc<App>>,
    Named(plugin): Named,
) -> Result<Json<Value>, Problem> {
    Ok(Json(json!({ "items": block_in_place(|| app.store.read_storage(&plugin))? })))
}

pub async fn change(
    State(app): State<Arc<App>>,
    Named(plugin): Named,
    body: Body,
) -> Result<StatusCode, Problem> {
    let body = read_body(body, MAX_STORAGE_BYTES).await?;
    let change: StorageChange = serde_json::from_slice(&body).map_err(|_| {
        Problem::bad_request(r#"the body must be {"clear": BOOLEAN, "items": {KEY: TEXT or null}}"#)
    })?;
    if !block_in_place(|| app.store.change_storage(&plugin, change))? {
        let error = format!("the plugin's storage would be over {MAX_STORAGE_BYTES} bytes");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", error));
    }
    Ok(StatusCode::NO_CONTENT)
}
