//! The frame that a plugin's frontend runs in. The door gives it an opaque origin, and lets it load
//! only its own files.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::extract::{Named, require_enabled};
use super::{App, Problem};

/// Makes an address that opens this plugin's files and nothing else.
pub async fn open(
    State(app): State<Arc<App>>,
    Named(plugin): Named,
) -> Result<Json<Value>, Problem> {
    require_enabled(&plugin)?;
    let pass = app.frame_passes.issue(plugin.pass_scope());
    Ok(Json(json!({ "url": format!("/frame/{}/", pass.expose()) })))
}
