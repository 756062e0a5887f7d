//! GitHub's REST API, through the guarded client.

mod app_key;
mod pull;
mod user;

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use fumehood::checkout::Source;
use fumehood::egress::http::{Method, StatusCode};
use fumehood::egress::{Client, Response};
use fumehood::gate::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

pub use self::app_key::AppKey;
pub use self::pull::{Pull, PullId};
use crate::cli::client_for;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_WAIT: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
#[group(id = "github")]
pub struct Args {
    /// The GitHub App's id
    #[arg(long, value_name = "ID", env = "REVIEW_BOT_APP_ID")]
    app_id: u64,
    /// GitHub's API
    #[arg(
        long,
        value_name = "URL",
        env = "REVIEW_BOT_API_URL",
        default_value = "https://api.github.com"
    )]
    api_url: Url,
    /// Where repositories are fetched from
    #[arg(
        long,
        value_name = "URL",
        env = "REVIEW_BOT_GIT_URL",
        default_value = "https://github.com"
    )]
    git_url: Url,
}

pub struct GitHub {
    client: Client,
    api_url: String,
    git_url: String,
    app_id: u64,
    pub key: AppKey,
}

/// A reply other than success.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("GitHub's rate limit was reached")]
    RateLimited(Duration),
    #[error("GitHub answered {0}: {1}")]
    Status(StatusCode, String),
}

impl GitHub {
    pub fn new(args: &Args, key: AppKey) -> Result<Self> {
        let [api_url, git_url] =
            [&args.api_url, &args.git_url].map(|url| url.as_str().trim_end_matches('/').to_owned());
        let client = client_for(&args.api_url).context("cannot use --api-url")?;
        let client = client.max_body_bytes(MAX_REPLY_BYTES);
        let github = Self { client: client.build()?, api_url, git_url, app_id: args.app_id, key };
        github.source("owner/name").context("cannot use --git-url")?;
        Ok(github)
    }

    fn source(&self, repository: &str) -> Result<Source> {
        let url = format!("{}/{repository}.git", self.git_url);
        let is_plain = url.starts_with("http:");
        Ok(if is_plain { Source::danger_loopback(&url) } else { Source::remote(&url) }?)
    }

    async fn get<T: DeserializeOwned>(&self, token: &SecretString, path: &str) -> Result<T> {
        self.call(token, Method::GET, path, None).await
    }

    /// Every item of a list, which is the reply itself or else its `member`.
    async fn list<T: DeserializeOwned>(
        &self,
        token: &SecretString,
        path: &str,
        member: Option<&str>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for number in 1.. {
            ensure!(number <= MAX_PAGES, "GitHub's list at {path} has over {MAX_PAGES} pages");
            let path = format!("{path}?per_page={PAGE_SIZE}&page={number}");
            let reply: Value = self.get(token, &path).await?;
            let page = Vec::<T>::deserialize(member.map_or(&reply, |member| &reply[member]))?;
            let is_last = page.len() < PAGE_SIZE;
            items.extend(page);
            if is_last {
                break;
            }
        }
        Ok(items)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        token: &SecretString,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        let mut request = (self.client.request(method, &format!("{}{path}", self.api_url)))
            .header("authorization", &format!("Bearer {}", token.expose_secret()))
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let reply = request.send().await.context("cannot reach GitHub")?;
        if let Some(wait) = rate_limit(&reply) {
            return Err(Refusal::RateLimited(wait.clamp(Duration::from_secs(1), MAX_WAIT)).into());
        }
        if !reply.status.is_success() {
            let words = String::from_utf8_lossy(&reply.body).into_owned();
            return Err(Refusal::Status(reply.status, words).into());
        }
        serde_json::from_slice(&reply.body).context("GitHub's reply is not as documented")
    }
}

/// The status with which GitHub refused, if that is what `error` is.
pub fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
    match error.downcast_ref()? {
        Refusal::Status(status, _) => Some(*status),
        Refusal::RateLimited(_) => None,
    }
}

/// GitHub says this with several statuses, and seldom changes its mind.
pub fn is_diff_unavailable(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(Refusal::Status(_, words)) if words.contains("taking too long to generate")
    )
}

fn rate_limit(reply: &Response) -> Option<Duration> {
    let number = |name| reply.headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let until_reset = || {
        let reset =
            number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
        Some(reset.saturating_sub(unix_seconds()))
    };
    let seconds = number("retry-after").or_else(until_reset);
    let says_limited = || {
        let words = String::from_utf8_lossy(&reply.body).to_lowercase();
        words.contains("rate limit") || words.contains("abuse detection")
    };
    match reply.status {
        // A secondary limit may show only in the message. GitHub then asks for a minute or more.
        StatusCode::FORBIDDEN if !says_limited() => seconds,
        StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => seconds.or(Some(60)),
        _ => None,
    }
    .map(Duration::from_secs)
}

fn unix_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
