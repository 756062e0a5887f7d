//! A plugin's files, from beneath its directory and through no symlink.

use std::fs::File;
use std::io::{self, Read, Take};
use std::iter;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use fumehood::contain::RelPath;
use fumehood::gate::Caller;
use futures_util::stream;
use mime_guess::mime;

use super::extract::{FilePath, Named, require_enabled};
use super::{App, Problem};
use crate::store::Plugin;

const CHUNK_BYTES: u64 = 64 << 10;

pub async fn for_owner(
    State(app): State<Arc<App>>,
    Named(plugin): Named,
    FilePath(path): FilePath,
) -> Result<Response, Problem> {
    send(&app, &plugin, &path).ok_or_else(no_such_file)
}

/// The plugin is chosen by the pass, never by anything else that the frame sends.
pub async fn for_frame(
    State(app): State<Arc<App>>,
    Extension(caller): Extension<Caller>,
    FilePath(path): FilePath,
) -> Result<Response, Problem> {
    let Caller::Pass(scope) = caller else { return Err(no_such_file()) };
    let plugin = app.store.find_by_pass_scope(&scope)?;
    require_enabled(&plugin)?;
    send(&app, &plugin, &path).ok_or_else(no_such_file)
}

fn send(app: &App, plugin: &Plugin, path: &str) -> Option<Response> {
    let path = RelPath::new(path).ok()?;
    let file = app.store.files(&plugin.dir_name).ok()?.open_file(&path).ok()?;
    let length = file.metadata().ok()?.len();
    // A browser imports a module only with this type, whatever its name.
    let kind = if path == plugin.manifest.entry.0 {
        mime::TEXT_JAVASCRIPT
    } else {
        mime_guess::from_path(&path).first_or_octet_stream()
    };
    let charset = if kind.type_() == mime::TEXT { "; charset=utf-8" } else { "" };
    let headers =
        [(CONTENT_TYPE, format!("{kind}{charset}")), (CONTENT_LENGTH, length.to_string())];
    Some((headers, Body::from_stream(stream::iter(chunks(file.take(length))))).into_response())
}

fn chunks(mut file: Take<File>) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    iter::from_fn(move || {
        let mut chunk = Vec::new();
        let read = file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
        read.map(|length| (length > 0).then_some(chunk)).transpose()
    })
}

/// The same for every cause, so that it tells nothing of what is outside.
fn no_such_file() -> Problem {
    Problem::not_found("the plugin has no such file")
}
