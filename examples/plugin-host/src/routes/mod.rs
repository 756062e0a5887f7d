//! The HTTP interface, and what the door asks for on each route.

mod assets;
mod extract;
mod frame;
mod page;
mod plugins;
mod problem;
mod rpc;
mod socket;
mod storage;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, any, delete, get, post, put};
use fumehood::gate::{Access, Door, Passes, Slots, Token};

use self::problem::Problem;
use crate::server::Servers;
use crate::store::{DirName, Store};

const PASS_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// Half of the host's connections, so that callers of a plugin that hangs leave room for others.
const WAITING_RPCS_PER_PLUGIN: usize = 256;
const SOCKET_PASS_LIFETIME: Duration = Duration::from_secs(60);
const SOCKETS_PER_PLUGIN: usize = 16;

pub struct App {
    store: Arc<Store>,
    pub servers: Servers,
    project: Option<PathBuf>,
    rpc_timeout: Duration,
    waiting_rpcs: Slots<DirName>,
    pub page_passes: Passes,
    /// The scope of each is a plugin's name.
    frame_passes: Passes,
    socket_passes: Passes,
    sockets: Slots<DirName>,
}

impl App {
    pub fn new(
        store: Arc<Store>,
        servers: Servers,
        project: Option<PathBuf>,
        rpc_timeout: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            servers,
            project,
            rpc_timeout,
            waiting_rpcs: Slots::new(WAITING_RPCS_PER_PLUGIN),
            page_passes: Passes::new(PASS_LIFETIME),
            frame_passes: Passes::new(PASS_LIFETIME),
            socket_passes: Passes::new(SOCKET_PASS_LIFETIME),
            sockets: Slots::new(SOCKETS_PER_PLUGIN),
        })
    }
}

pub fn all(app: &Arc<App>, port: u16, token: &Token) -> Router {
    let door = Door::new(port)
        .owner(token.hash())
        .route("/view", Access::Page(app.page_passes.clone()))
        .route("/socket", Access::Page(app.socket_passes.clone()))
        .route("/frame", Access::Asset(app.frame_passes.clone()));
    let frames = Router::new()
        .route("/frame/{pass}/", file("text/html", include_str!("../../web/frame.html")))
        .route("/frame/{pass}/frame.js", script(include_str!("../../web/frame.js")))
        .route("/frame/{pass}/frame-socket.js", script(include_str!("../../web/frame-socket.js")))
        .route("/frame/{pass}/frame-storage.js", script(include_str!("../../web/frame-storage.js")))
        .route("/frame/{pass}/files/{*path}", get(assets::for_frame));
    let routes = Router::new()
        .route("/view/{pass}/", get(page::host))
        .route("/view/{pass}/host.js", script(include_str!("../../web/host.js")))
        .route("/view/{pass}/mount.js", script(include_str!("../../web/mount.js")))
        .route("/view/{pass}/mount-socket.js", script(include_str!("../../web/mount-socket.js")))
        .route("/view/{pass}/mount-storage.js", script(include_str!("../../web/mount-storage.js")))
        .route("/view/{pass}/style.css", file("text/css", include_str!("../../web/style.css")))
        .route("/socket/{pass}", get(socket::relay))
        .route("/api/context", get(page::context))
        .route("/api/plugins", get(plugins::list))
        .route("/api/plugins/", get(plugins::list))
        .route("/api/plugins/{name}", delete(plugins::remove))
        .route("/api/plugins/{name}/manifest", get(plugins::manifest))
        .route("/api/plugins/{name}/enable", put(plugins::enable))
        .route("/api/plugins/{name}/assets/{*path}", get(assets::for_owner))
        .route("/api/plugins/{name}/frame", post(frame::open))
        .route("/api/plugins/{name}/socket", post(socket::open))
        .route("/api/plugins/{name}/storage", get(storage::read).patch(storage::change))
        .route("/api/plugins/{name}/rpc", any(rpc::forward))
        .route("/api/plugins/{name}/rpc/", any(rpc::forward))
        .route("/api/plugins/{name}/rpc/{*path}", any(rpc::forward))
        .merge(frames)
        .fallback(async || Problem::not_found("there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "bad_method",
                "this route has no such method",
            )
        })
        .with_state(Arc::clone(app));
    Router::new().fallback_service(routes).layer(door)
}

fn script(text: &'static str) -> MethodRouter<Arc<App>> {
    file("text/javascript", text)
}

fn file(kind: &str, text: &'static str) -> MethodRouter<Arc<App>> {
    get(([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text))
}
