//! What GitHub says of the holder of a user's token.

use anyhow::Result;
use fumehood::egress::http::StatusCode;
use fumehood::gate::SecretString;
use serde::Deserialize;
use serde_json::Value;

use super::pull::is_name;
use super::{GitHub, status_of};

#[derive(Deserialize)]
struct Installation {
    id: i64,
    app_id: u64,
    account: Value,
}

#[derive(Deserialize)]
struct Numbered {
    id: i64,
}

impl GitHub {
    /// The installation and id of each repository that the user may see. Seeing an installation
    /// does not mean seeing all its repositories.
    pub async fn visible_repositories(&self, token: &SecretString) -> Result<Vec<(i64, i64)>> {
        let mut visible = Vec::new();
        for Installation { id, .. } in self.installations(token).await? {
            let path = format!("/user/installations/{id}/repositories");
            let listed: Vec<Numbered> = self.list(token, &path, Some("repositories")).await?;
            visible.extend(listed.iter().map(|repository| (id, repository.id)));
        }
        Ok(visible)
    }

    /// Whether the installation is on the user's own account, or on an organization that they own.
    pub async fn is_admin(&self, token: &SecretString, installation: i64) -> Result<bool> {
        let found = self.installations(token).await?.into_iter().find(|it| it.id == installation);
        let account = found.map(|installation| installation.account).unwrap_or_default();
        match (account["type"].as_str(), account["login"].as_str()) {
            (Some("User"), _) => {
                Ok(account["id"] == self.get::<Numbered>(token, "/user").await?.id)
            }
            (Some("Organization"), Some(name)) if is_name(name) => {
                match self.get::<Value>(token, &format!("/user/memberships/orgs/{name}")).await {
                    Ok(member) => Ok(member["role"] == "admin" && member["state"] == "active"),
                    Err(error) if status_of(&error) == Some(StatusCode::NOT_FOUND) => Ok(false),
                    Err(error) => Err(error),
                }
            }
            _ => Ok(false),
        }
    }

    async fn installations(&self, token: &SecretString) -> Result<Vec<Installation>> {
        let all: Vec<Installation> =
            self.list(token, "/user/installations", Some("installations")).await?;
        Ok(all.into_iter().filter(|installation| installation.app_id == self.app_id).collect())
    }
}
