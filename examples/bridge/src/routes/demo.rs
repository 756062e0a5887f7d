//! The demo: an ordinary website, with no rights that another would lack.

use axum::Router;
use axum::response::Html;
use axum::routing::get;

use super::{STYLE, file, script};

pub fn site(bridge_port: u16) -> Router {
    let page = include_str!("../../web/demo.html").replace("{port}", &bridge_port.to_string());
    Router::new()
        .route("/", get(Html(page)))
        .route("/style.css", file("text/css", STYLE))
        .route("/demo.js", script(include_str!("../../web/demo.js")))
        .route("/client.js", script(include_str!("../../web/client.js")))
        .route("/tools.js", script(include_str!("../../web/tools.js")))
}
