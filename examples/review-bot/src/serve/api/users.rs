//! `/api`, for callers with a GitHub user's token. GitHub decides what each may see.

use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use fumehood::gate::{ExposeSecret, SecretString, TokenHash};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Visible;
use super::{Api, Problem};
use crate::digest;
use crate::github::{Refusal, status_of};

const MAX_BODY_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
pub struct Page {
    before: Option<i64>,
}

pub(super) async fn reviews(
    State(api): State<Arc<Api>>,
    headers: HeaderMap,
    Query(page): Query<Page>,
) -> Result<impl IntoResponse, Problem> {
    let visible = visible(&api, &bearer(&headers)?).await?;
    let reviews = api.store.reviews(&visible, page.before.unwrap_or(i64::MAX)).await;
    let reply = json!({ "version": 1, "reviews": reviews.map_err(Problem::store)? });
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(reply)))
}

/// The body is read only from an admin, and not by axum's own extractor, whose errors can quote it.
pub(super) async fn set_digest(
    State(api): State<Arc<Api>>,
    Path(installation): Path<i64>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, Problem> {
    require_admin(&api, &headers, installation).await?;
    let body = to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let url = body["url"].as_str().ok_or(r#"the body must be {"url": "https://..."}, in 16 KiB"#);
    let sealed = url.and_then(|url| digest::seal_url(&api.sealer, installation, url));
    let sealed = sealed.map_err(|why| Problem::new(StatusCode::BAD_REQUEST, why))?;
    api.store.set_digest_url(installation, Some(sealed)).await.map_err(Problem::store)?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn clear_digest(
    State(api): State<Arc<Api>>,
    Path(installation): Path<i64>,
    headers: HeaderMap,
) -> Result<StatusCode, Problem> {
    require_admin(&api, &headers, installation).await?;
    api.store.set_digest_url(installation, None).await.map_err(Problem::store)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn visible(api: &Api, token: &SecretString) -> Result<Visible, Problem> {
    let (hash, now) = (TokenHash::of(token.expose_secret()), Instant::now());
    if let Some(visible) = api.access.recall(hash, now) {
        return Ok(visible);
    }
    may_ask(api)?;
    let visible = Visible::from(api.github.visible_repositories(token).await.map_err(refused)?);
    api.access.remember(hash, now, visible.clone());
    Ok(visible)
}

/// Never from the cache, because it guards a change.
async fn require_admin(api: &Api, headers: &HeaderMap, installation: i64) -> Result<(), Problem> {
    let token = bearer(headers)?;
    may_ask(api)?;
    if api.github.is_admin(&token, installation).await.map_err(refused)? {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::FORBIDDEN,
        "only an owner of the installation's account may do this",
    ))
}

fn may_ask(api: &Api) -> Result<(), Problem> {
    api.access.lookups.check(&()).map_err(|over| Problem::new(StatusCode::TOO_MANY_REQUESTS, over))
}

fn bearer(headers: &HeaderMap) -> Result<SecretString, Problem> {
    let value = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match value.and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.into()),
        _ => Err(Problem::new(StatusCode::UNAUTHORIZED, "send Authorization: Bearer USER_TOKEN")),
    }
}

/// GitHub's own words are left out, in case they repeat the token.
fn refused(error: anyhow::Error) -> Problem {
    let (status, why) = match (status_of(&error), error.downcast_ref()) {
        (Some(StatusCode::UNAUTHORIZED), _) => {
            (StatusCode::UNAUTHORIZED, "GitHub does not know this token")
        }
        (Some(StatusCode::FORBIDDEN), _) => (
            StatusCode::FORBIDDEN,
            "GitHub refused; the token must be a user's for this App, which must be able to read members",
        ),
        (_, Some(Refusal::RateLimited(_))) => {
            (StatusCode::TOO_MANY_REQUESTS, "GitHub's rate limit was reached")
        }
        _ => (StatusCode::BAD_GATEWAY, "GitHub gave no usable answer"),
    };
    Problem::new(status, why)
}
