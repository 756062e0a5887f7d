//! What each route demands and gives.

use std::collections::HashMap;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::{Value, json};

use super::{APP_ID, INSTALLATION, POST_REVIEW, REPOSITORY_ID, Site, token, unix_seconds};
use crate::repo::Repo;
use crate::world::MODEL_KEY;

pub struct Request<'a> {
    pub line: &'a str,
    pub query: HashMap<String, String>,
    pub authorization: &'a str,
    pub api_key: &'a str,
    pub body: &'a [u8],
}

pub fn error(status: u16, why: &str) -> Response {
    let body = json!({ "message": "Refused", "errors": [why] });
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

/// Git's smart HTTP protocol. `line` starts with the method.
pub fn upload_pack(repo: &Repo, line: &str, body: &[u8]) -> Response {
    let (kind, option) = match line.starts_with("GET") {
        true => ("advertisement", "--advertise-refs"),
        false => ("result", "--no-strict"),
    };
    let pack = repo.git_with_input(&["upload-pack", "--stateless-rpc", option, "."], body);
    ([("content-type", format!("application/x-git-upload-pack-{kind}"))], pack).into_response()
}

impl Site {
    pub fn pull_request(&self) -> Value {
        json!({
            "number": 1,
            "state": if self.is_open { "open" } else { "closed" },
            "draft": self.is_draft,
            "title": self.title,
            "body": null,
            "base": { "ref": self.base, "sha": self.repo.sha(self.base) },
            "head": { "ref": "change", "sha": self.repo.sha("change") },
            "updated_at": format!("2026-01-01T00:00:{:02}Z", self.clock),
            "changed_files": self.repo.changes(self.base).len(),
        })
    }

    pub(super) fn route(&mut self, request: &Request<'_>) -> Response {
        let Request { line, authorization, .. } = *request;
        let bearer = authorization.strip_prefix("Bearer ").unwrap_or_default();
        let body: Value = serde_json::from_slice(request.body).unwrap_or_default();
        if line.contains("/acme/") && !line.contains(self.name) {
            return error(301, "Moved Permanently");
        }
        let line = &*line.replace(self.name, "acme/app");
        let reply = match line {
            _ if line.contains(" /acme/app.git/") => return self.git(request),
            _ if line.starts_with("GET /user") => return user(request, bearer),
            "POST /v1/querybatch" if body["queries"][0]["package"]["name"] == "demo" => {
                json!({ "results": [{ "vulns": [{ "id": "DEMO-1" }] }] })
            }
            "POST /v1/querybatch" => json!({ "results": [{}] }),
            "GET /v1/vulns/DEMO-1" => json!({
                "id": "DEMO-1", "modified": "2026-01-01T00:00:00Z",
                "affected": [{ "package": { "ecosystem": "PyPI", "name": "demo" }, "versions": ["1.0", "1.1"] }],
            }),
            "POST /app/installations/42/access_tokens" if self.is_app(bearer) == Some(true) => {
                let is_own = body["repository_ids"] == json!([REPOSITORY_ID]);
                if !is_own {
                    return error(422, "There is at least one repository that does not exist");
                }
                let repository = json!({ "id": REPOSITORY_ID, "full_name": self.name });
                json!({ "token": token(), "repositories": [repository] })
            }
            "GET /v1/models" if request.api_key == MODEL_KEY || bearer == MODEL_KEY => {
                let after = request.query.get("after_id");
                let start =
                    self.models.iter().position(|id| Some(id) == after).map_or(0, |at| at + 1);
                let data: Value =
                    self.models[start..].iter().take(3).map(|id| json!({ "id": id })).collect();
                json!({ "data": data, "has_more": start + 3 < self.models.len() })
            }
            "GET /openai/v1/models" if bearer == MODEL_KEY => json!({ "data": [{ "id": "c-3" }] }),
            _ if bearer != token() => return error(401, "Bad credentials"),
            "GET /repos/acme/app/pulls/1" => self.pull_request(),
            "GET /repos/acme/app/pulls/1/files" => {
                let file = |(name, patch)| match patch {
                    Some(patch) => json!({ "filename": name, "patch": patch }),
                    None => json!({ "filename": name }),
                };
                page(request, self.repo.changes(self.base).into_iter().take(3000).map(file))
            }
            "GET /repos/acme/app/pulls/1/reviews" => page(request, self.reviews.iter().cloned()),
            POST_REVIEW => match self.flaw_in(&body) {
                Some(flaw) => return error(422, flaw),
                None => {
                    self.reviews.push(body);
                    json!({ "id": self.reviews.len() })
                }
            },
            _ => return error(404, "Not Found"),
        };
        Json(reply).into_response()
    }

    fn is_app(&self, jwt: &str) -> Option<bool> {
        let (signed, signature) = jwt.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key);
        key.verify(signed.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let decode =
            |part| serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let (header, claims) = signed.split_once('.')?;
        let (header, claims, now) = (decode(header)?, decode(claims)?, unix_seconds());
        let is_current =
            claims["iat"].as_u64()? <= now && (now..=now + 600).contains(&claims["exp"].as_u64()?);
        Some(
            header["alg"] == "RS256" && claims["iss"].as_str()?.parse() == Ok(APP_ID) && is_current,
        )
    }

    fn git(&self, request: &Request<'_>) -> Response {
        let credentials = STANDARD.encode(format!("x-access-token:{}", token()));
        if request.authorization != format!("Basic {credentials}") {
            return error(401, "Bad credentials");
        }
        upload_pack(&self.repo, request.line, request.body)
    }

    /// One bad comment spoils the whole review.
    fn flaw_in(&self, review: &Value) -> Option<&'static str> {
        let comments = review["comments"].as_array().cloned().unwrap_or_default();
        let fits = |it: &Value| {
            it["body"].as_str().is_some_and(|it| (1..=65_536).contains(&it.chars().count()))
        };
        let patches: HashMap<_, _> = self.repo.changes(self.base).into_iter().collect();
        let is_placed = |comment: &Value| {
            let patch = patches.get(comment["path"].as_str()?)?.as_ref()?;
            let last = comment["line"].as_u64().filter(|_| comment["side"] == "RIGHT")?;
            let first = match comment.get("start_line") {
                Some(first) => {
                    first.as_u64().filter(|it| *it < last && comment["start_side"] == "RIGHT")?
                }
                None => last,
            };
            let sides = patch
                .lines()
                .filter(|line| line.starts_with("@@"))
                .filter_map(|line| line.split(' ').nth(2));
            sides.into_iter().find(|side| {
                let (start, count) = side[1..].split_once(',').unwrap_or((&side[1..], "1"));
                let (start, count) = (start.parse::<u64>().unwrap(), count.parse::<u64>().unwrap());
                start <= first && last < start + count
            })?;
            Some(())
        };
        if !comments.iter().chain([review]).all(fits) {
            Some("Body is missing or too long")
        } else if !comments.iter().all(|comment| is_placed(comment).is_some()) {
            Some("Line could not be resolved")
        } else {
            None
        }
    }
}

/// `owner` and `member` see the repository. `guest` sees its installation, but another repository.
fn user(request: &Request<'_>, who: &str) -> Response {
    let listed =
        |member: &str, items: Vec<Value>| json!({ member: page(request, items.into_iter()) });
    let installation = |id, kind| json!({ "id": id, "app_id": APP_ID, "account": { "id": 5, "login": "acme", "type": kind } });
    let reply = match (request.line, who) {
        _ if !["owner", "member", "guest", "stranger"].contains(&who) => return error(401, who),
        ("GET /user", _) => json!({ "id": if who == "stranger" { 5 } else { 6 } }),
        ("GET /user/installations", "stranger") => {
            listed("installations", vec![installation(43, "User")])
        }
        ("GET /user/installations", _) => {
            listed("installations", vec![installation(INSTALLATION, "Organization")])
        }
        ("GET /user/installations/42/repositories", "owner" | "member") => {
            listed("repositories", (900..=REPOSITORY_ID).map(|id| json!({ "id": id })).collect())
        }
        (
            "GET /user/installations/42/repositories" | "GET /user/installations/43/repositories",
            _,
        ) => listed("repositories", vec![json!({ "id": 2 })]),
        ("GET /user/memberships/orgs/acme", "owner") => {
            json!({ "role": "admin", "state": "active" })
        }
        ("GET /user/memberships/orgs/acme", "member") => {
            json!({ "role": "member", "state": "active" })
        }
        _ => return error(404, "Not Found"),
    };
    Json(reply).into_response()
}

fn page(request: &Request<'_>, items: impl Iterator<Item = Value>) -> Value {
    let number =
        |name, default| request.query.get(name).map_or(default, |it: &String| it.parse().unwrap());
    let size: usize = number("per_page", 30).min(100);
    items.skip((number("page", 1) - 1) * size).take(size).collect()
}
