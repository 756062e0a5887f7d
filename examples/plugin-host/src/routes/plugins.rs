//! Listing, enabling and removing plugins.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use fumehood::sanitize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::extract::{Named, read_body};
use super::{App, Problem};
use crate::store::Plugin;

const MAX_BODY_BYTES: usize = 4096;

type Reply = Result<Json<Value>, Problem>;

pub async fn list(State(app): State<Arc<App>>) -> Reply {
    let scan = app.store.scan()?;
    let plugins: Vec<_> = scan.plugins.iter().map(|plugin| describe(&app, plugin)).collect();
    Ok(Json(json!({ "plugins": plugins, "unusable": scan.unusable })))
}

pub async fn manifest(State(app): State<Arc<App>>, Named(plugin): Named) -> Json<Value> {
    Json(describe(&app, &plugin))
}

pub async fn enable(State(app): State<Arc<App>>, Named(plugin): Named, body: Body) -> Reply {
    let body = serde_json::from_slice::<Value>(&read_body(body, MAX_BODY_BYTES).await?);
    let enabled = body.ok().and_then(|body| body.get("enabled")?.as_bool()).ok_or_else(|| {
        Problem::bad_request(r#"the body must be {"enabled": true} or {"enabled": false}"#)
    })?;
    block_in_place(|| {
        app.store.change(&plugin, |settings| {
            settings.enabled = enabled;
            Ok(())
        })
    })?;
    let name = plugin.manifest.name.as_str();
    if enabled {
        app.servers.start(&app.store.find(name)?);
    } else {
        app.frame_passes.revoke(&plugin.pass_scope());
        app.servers.stop(&plugin.dir_name).await;
    }
    Ok(Json(json!({ "success": true, "name": name, "enabled": enabled })))
}

pub async fn remove(State(app): State<Arc<App>>, uri: Uri) -> Reply {
    let name = uri.path().rsplit('/').next().unwrap_or_default();
    let dir_name = app.store.dir_name_of(name)?;
    if let Ok(plugin) = app.store.find(name) {
        app.frame_passes.revoke(&plugin.pass_scope());
    }
    app.servers.stop(&dir_name).await;
    block_in_place(|| app.store.remove(&dir_name))?;
    Ok(Json(json!({ "success": true, "name": name })))
}

fn describe(app: &App, plugin: &Plugin) -> Value {
    let Plugin { dir_name, manifest, settings, .. } = plugin;
    let mut described = json!(manifest);
    described["displayName"] = sanitize::plain(&manifest.display_name).as_str().into();
    described["dirName"] = json!(dir_name);
    described["enabled"] = settings.enabled.into();
    described["hosts"] = json!(settings.all_hosts().collect::<Vec<_>>());
    described["paths"] = json!(settings.paths);
    described["env"] = json!(settings.env.keys().collect::<Vec<_>>());
    described["denied"] = json!(app.servers.denied(plugin));
    described["serverRunning"] = app.servers.is_running(dir_name).into();
    described
}
