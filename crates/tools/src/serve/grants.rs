//! `session.*` for what changes while commands run.

use fumehood_hood::Hood;
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::Failure;
use super::{Result, Server, parse};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Hosts {
    hosts: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct At {
    path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Secret {
    name: String,
    value: Value,
    #[serde(default)]
    hosts: Vec<String>,
}

pub(super) async fn call(server: &Server, hood: &Hood, method: &str, params: Value) -> Result {
    match method {
        "session.allow" => {
            let Hosts { hosts } = parse(params)?;
            server.check_within("network", "allow", &hosts)?;
            hood.allow(hosts)?;
        }
        "session.allow_private" => {
            let Hosts { hosts } = parse(params)?;
            server.check_within("network", "allow_private", &hosts)?;
            hood.allow_private(hosts)?;
        }
        "session.revoke" => hood.revoke(parse::<Hosts>(params)?.hosts)?,
        "session.allow_read" => {
            let At { path } = parse(params)?;
            // From a narrowed workspace, the ceiling's relative path would be another file.
            let path = hood.current_dir().join(path);
            server.check_within("files", "read", &path.to_string_lossy())?;
            hood.allow_read(path).await?;
        }
        "session.add_secret" => {
            let Secret { name, value, hosts } = parse(params)?;
            hood.add_secret(&name, server.clients_secret(&name, &value)?, hosts)?;
        }
        "session.rotate_secret" => {
            let Secret { name, value, hosts } = parse(params)?;
            if !hosts.is_empty() {
                return Err(Failure::invalid("a secret keeps its hosts when it is rotated"));
            }
            hood.rotate_secret(&name, server.clients_secret(&name, &value)?)?;
        }
        _ => return Err(Failure::no_method(method)),
    }
    Ok(json!({}))
}

impl Server {
    /// A later grant must be one that the session could have been opened with.
    fn check_within(&self, section: &str, key: &str, entry: &str) -> Result<()> {
        if let Some(ceiling) = &self.ceiling {
            let asked = [(section.to_owned(), json!({ key: [entry] }))];
            drop(ceiling.narrow(&asked.into_iter().collect())?);
        }
        Ok(())
    }
}
