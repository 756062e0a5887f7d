//! `review-bot models`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fumehood::agent::{Agent, Key, Profile, Tools};
use fumehood::egress::Client;
use fumehood::redact::Redactor;
use serde::Deserialize;
use url::Url;

use crate::cli::client_for;
use crate::github::AppKey;
use crate::review::model_access;
use crate::{log_line, secrets};

const MAX_PAGES: usize = 20;

/// List the names that `model` in a repository's config can take, as the vendor or gateway gives them
#[derive(clap::Args)]
pub struct Args {
    /// claude, codex or opencode
    #[arg(long, value_name = "NAME", default_value = "claude")]
    agent: Agent,
    /// The GitHub App's private key, only so that no name that holds it is shown
    #[arg(long, value_name = "FILE", env = "REVIEW_BOT_APP_KEY", hide_env_values = true)]
    app_key: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Model>,
    #[serde(default)]
    has_more: bool,
}

#[derive(Deserialize)]
struct Model {
    id: String,
}

pub async fn run(args: Args) -> Result<()> {
    let mut known = secrets::in_environment();
    if let Some(path) = &args.app_key {
        known.push(AppKey::read(path)?.secret()?);
    }
    let known = Redactor::empty().with_secrets(known);
    let plain = Profile::new(args.agent, Tools::ReadOnly);
    // OpenCode puts the provider in a model's name, which then chooses the key.
    let providers = match args.agent {
        Agent::OpenCode => ["anthropic/", "openai/"]
            .map(|it| (it, plain.clone().with_model(format!("{it}any"))))
            .into(),
        _ => vec![("", plain.clone())],
    };
    // With no key at all, this names the variables.
    let _ = model_access(plain.clone())?;

    let mut names = BTreeSet::new();
    for (prefix, profile) in providers {
        if profile.usable_keys().iter().any(|key| secrets::variable(key.variable()).is_some()) {
            let (profile, key) = model_access(profile)?;
            let ids = list(&profile, &key).await;
            let ids =
                ids.with_context(|| format!("cannot list models at {}", profile.endpoint()))?;
            names.extend(ids.iter().map(|id| format!("{prefix}{id}")));
        }
    }
    let count = names.len();
    names.retain(|name| !known.is_match(name) && plain.clone().with_model(name).validate().is_ok());
    if names.len() < count {
        let dropped = count - names.len();
        log_line(format_args!("names left out as malformed or holding a secret: {dropped}"));
    }
    let mut out = io::stdout().lock();
    Ok(names.iter().try_for_each(|name| writeln!(out, "{name}"))?)
}

async fn list(profile: &Profile, key: &str) -> Result<Vec<String>> {
    let endpoint = profile.endpoint();
    let client = client_for(&endpoint.as_str().parse()?)?.build()?;
    let path = match profile.key() {
        Key::Anthropic | Key::AnthropicBearer | Key::ClaudeSubscription => "v1/models?limit=1000",
        _ => "models",
    };
    let mut ids = Vec::<String>::new();
    for _ in 0..MAX_PAGES {
        let mut url = Url::parse(&format!("{endpoint}/{path}"))?;
        if let Some(last) = ids.last() {
            url.query_pairs_mut().append_pair("after_id", last);
        }
        let page = page(&client, &url, profile.key(), key).await?;
        ids.extend(page.data.into_iter().map(|model| model.id));
        if !page.has_more {
            return Ok(ids);
        }
    }
    bail!("the list has over {MAX_PAGES} pages")
}

/// The client follows no redirect. No error quotes the reply, which could repeat the key.
async fn page(client: &Client, url: &Url, kind: Key, key: &str) -> Result<Page> {
    let (request, bearer) = (client.get(url.as_str()), format!("Bearer {key}"));
    let request = match kind {
        Key::Anthropic => {
            request.header("anthropic-version", "2023-06-01").header("x-api-key", key)
        }
        Key::AnthropicBearer => {
            request.header("anthropic-version", "2023-06-01").header("authorization", &bearer)
        }
        Key::ClaudeSubscription => request
            .header("anthropic-version", "2023-06-01")
            .header("anthropic-beta", "oauth-2025-04-20")
            .header("authorization", &bearer),
        _ => request.header("authorization", &bearer),
    };
    let reply = request.send().await?;
    ensure!(reply.status.is_success(), "it answered {}", reply.status);
    serde_json::from_slice(&reply.body).map_err(|_| anyhow!("its reply is no list of models"))
}
