//! One pull request, with a token for its repository alone.

use std::fmt;

use anyhow::Result;
use fumehood::checkout::{CommitId, Source};
use fumehood::egress::http::{Method, StatusCode};
use fumehood::gate::SecretString;
use fumehood::redact::Secret;
use review_bot::draft::{Comment, Draft};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GitHub, status_of};
use crate::log_line;

/// `owner/name`, fit to be part of a URL.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct RepositoryName(String);

#[derive(Clone)]
pub struct PullId {
    pub installation: i64,
    pub repository_id: i64,
    pub repository: RepositoryName,
    pub number: i64,
}

pub struct Pull<'a> {
    github: &'a GitHub,
    /// With the name that the repository has now.
    id: PullId,
    token: SecretString,
}

#[derive(Deserialize)]
pub struct State {
    pub state: String,
    #[serde(default)]
    pub draft: bool,
    pub title: String,
    pub body: Option<String>,
    pub base: Branch,
    pub head: Branch,
    pub updated_at: String,
    pub changed_files: usize,
}

#[derive(Deserialize)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: CommitId,
}

impl<'a> Pull<'a> {
    pub async fn open(github: &'a GitHub, id: &PullId) -> Result<Self> {
        #[derive(Deserialize)]
        struct Granted {
            token: String,
            #[serde(default)]
            repositories: Vec<Named>,
        }
        #[derive(Deserialize)]
        struct Named {
            id: i64,
            full_name: RepositoryName,
        }
        // Leaving out either member would grant all that the App has.
        let wanted = json!({
            "repository_ids": [id.repository_id],
            "permissions": { "contents": "read", "pull_requests": "write" },
        });
        let path = format!("/app/installations/{}/access_tokens", id.installation);
        let app = github.key.jwt(github.app_id)?;
        let Granted { token, repositories } =
            github.call(&app, Method::POST, &path, Some(wanted)).await?;
        // An old name redirects, or is another repository's by now.
        let mut id = id.clone();
        if let Some(named) = repositories.into_iter().find(|it| it.id == id.repository_id) {
            id.repository = named.full_name;
        }
        Ok(Self { github, id, token: token.into() })
    }

    pub fn secret(&self) -> Result<Secret> {
        Ok(Secret::new("GITHUB_TOKEN", self.token.clone())?)
    }

    /// The base repository, which also has the commits of a fork's pull request.
    pub fn source(&self) -> Result<Source> {
        Ok(self.github.source(&self.id.repository.0)?.token(self.token.clone()))
    }

    pub async fn state(&self) -> Result<State> {
        self.github.get(&self.token, &self.path("")).await
    }

    /// Paths and patches, of whatever the head is by now. GitHub lists at most 3,000.
    pub async fn files(&self) -> Result<Vec<(String, Option<String>)>> {
        #[derive(Deserialize)]
        struct File {
            filename: String,
            patch: Option<String>,
        }
        let files: Vec<File> = self.github.list(&self.token, &self.path("/files"), None).await?;
        Ok(files.into_iter().map(|file| (file.filename, file.patch)).collect())
    }

    /// Whether a review with this marker is there. No one else knows it until one is.
    pub async fn has_review(&self, marker: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Review {
            body: Option<String>,
        }
        let reviews: Vec<Review> =
            self.github.list(&self.token, &self.path("/reviews"), None).await?;
        Ok(reviews.into_iter().any(|it| it.body.is_some_and(|body| body.contains(marker))))
    }

    /// One bad position fails a whole review, so a 422 gets one more try without the comments.
    pub async fn publish(&self, commit: &CommitId, draft: &Draft, marker: &str) -> Result<()> {
        match self.post(commit, &draft.body, &draft.comments, marker).await {
            Err(error)
                if status_of(&error) == Some(StatusCode::UNPROCESSABLE_ENTITY)
                    && !draft.comments.is_empty() =>
            {
                log_line(format_args!(
                    "{}: GitHub refused the comments; posting a summary",
                    self.id
                ));
                self.post(commit, &draft.body_alone, &[], marker).await
            }
            posted => posted,
        }
    }

    async fn post(
        &self,
        commit: &CommitId,
        body: &str,
        comments: &[Comment],
        marker: &str,
    ) -> Result<()> {
        let placed = |Comment { path, line, start_line, body, .. }: &Comment| {
            let mut comment = json!({ "path": path, "body": body, "line": line, "side": "RIGHT" });
            if let Some(first) = start_line {
                (comment["start_line"], comment["start_side"]) = (json!(first), json!("RIGHT"));
            }
            comment
        };
        let review = json!({
            "commit_id": commit,
            "event": "COMMENT",
            "body": format!("{body}\n\n<!-- review-bot {marker} -->"),
            "comments": comments.iter().map(placed).collect::<Value>(),
        });
        let path = self.path("/reviews");
        self.github.call::<Value>(&self.token, Method::POST, &path, Some(review)).await.map(drop)
    }

    fn path(&self, rest: &str) -> String {
        format!("/repos/{}/pulls/{}{rest}", self.id.repository.0, self.id.number)
    }
}

impl RepositoryName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for RepositoryName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let is_valid =
            text.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name));
        if is_valid { Ok(Self(text)) } else { Err("a repository's name is owner/name") }
    }
}

impl fmt::Display for PullId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}#{}", self.repository.0, self.number)
    }
}

pub(super) fn is_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
