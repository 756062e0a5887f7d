//! `review-bot digest`, and the secret URL to which it is sent.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::{Result, ensure};
use fumehood::egress::Client;
use fumehood::gate::{ExposeSecret, Sealer};
use fumehood::osv::{Osv, Report};
use fumehood::sanitize::code_span;
use serde_json::{Value, json};
use url::Url;

use crate::cli::{AppArgs, transport};
use crate::github::AppKey;
use crate::log_line;
use crate::review::{OsvArgs, Package};
use crate::store::{DAY, Store};

/// Short of a week, so that a weekly timer that fires a little early does not skip one.
const MIN_INTERVAL: i64 = 6 * DAY + DAY / 2;
const MAX_URL_BYTES: usize = 2048;
const MAX_TEXT_LINES: usize = 50;
const LOCAL_ENDINGS: &[&str] =
    &["arpa", "corp", "home", "internal", "lan", "local", "localdomain", "localhost"];

/// Send the advisory digest to each installation that asked for it and has had none this week
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    app: AppArgs,
    #[command(flatten)]
    osv: OsvArgs,
}

struct Sender<'a> {
    store: &'a Store,
    sealer: Sealer,
    client: Client,
    osv: Osv,
}

pub async fn run(args: Args) -> Result<()> {
    let sender = Sender {
        sealer: AppKey::read(&args.app.app_key)?.digest_sealer()?,
        store: &args.app.store.open().await?,
        client: Client::builder().transport(transport()?).build()?,
        osv: args.osv.unscoped()?,
    };
    let failures = sender.send_all(sender.store.now().await?).await?;
    for failure in &failures {
        log_line(failure);
    }
    ensure!(failures.is_empty(), "some digests were not sent; the next run tries them again");
    Ok(())
}

/// Refuses what could never be sent to. The guarded client checks the address at each sending.
pub fn seal_url(sealer: &Sealer, installation: i64, text: &str) -> Result<String, &'static str> {
    let url =
        Url::parse(text).ok().filter(|url| url.scheme() == "https" && text.len() <= MAX_URL_BYTES);
    let url = url.ok_or("the URL must start with https:// and have at most 2,048 bytes")?;
    let name = url.domain().ok_or("the URL must have a host's name, not an address")?;
    let ending = name.trim_end_matches('.').rsplit_once('.').map(|(_, ending)| ending);
    if url.port().is_some() {
        Err("the URL must use port 443")
    } else if url.authority().contains('@') {
        Err("the URL must not hold a user name or password")
    } else if ending.is_none_or(|ending| LOCAL_ENDINGS.contains(&ending)) {
        Err("the URL must not name a local host")
    } else {
        Ok(sealer.seal(&["installation", &installation.to_string()], url.as_str()))
    }
}

impl Sender<'_> {
    /// One installation's failure does not hold up the next; each is returned.
    async fn send_all(&self, now: i64) -> Result<Vec<String>> {
        let (mut failures, mut reports) = (Vec::new(), HashMap::new());
        for (installation, sealed) in self.store.digests_due(now - MIN_INTERVAL).await? {
            match self.send(installation, &sealed, &mut reports).await {
                Ok(()) => self.store.digest_sent(installation, now).await?,
                Err(error) => failures.push(format!("installation {installation}: {error:#}")),
            }
        }
        Ok(failures)
    }

    async fn send(
        &self,
        installation: i64,
        sealed: &str,
        reports: &mut HashMap<Package, Report>,
    ) -> Result<()> {
        let url = self.sealer.open_text(&["installation", &installation.to_string()], sealed)?;
        let (mut lines, mut advisories, mut unchecked) = (Vec::new(), Vec::new(), 0);
        for (repository, packages) in self.store.packages(installation).await? {
            for package in packages {
                let (ecosystem, name, version) = &package;
                if !reports.contains_key(&package) {
                    reports
                        .insert(package.clone(), self.osv.query(*ecosystem, name, version).await?);
                }
                let report = &reports[&package];
                unchecked += usize::from(!report.gaps.is_empty());
                let found = report.findings.iter().filter(|finding| !finding.withdrawn);
                let ids: Vec<_> = found.map(|finding| finding.id.as_str()).collect();
                if !ids.is_empty() {
                    let package = format!("{ecosystem} {name} {version}");
                    lines.push(format!("{repository}: {} {}", code_span(&package), ids.join(", ")));
                    advisories
                        .push(json!({ "repository": repository, "package": package, "ids": ids }));
                }
            }
        }
        if advisories.is_empty() && unchecked == 0 {
            return Ok(());
        }
        let request =
            self.client.post(url.expose_secret()).header("content-type", "application/json");
        // The reply's body is left out of the error, because it could repeat the URL.
        let status =
            request.body(message(lines, advisories, unchecked).to_string()).send().await?.status;
        ensure!(status.is_success(), "its webhook answered {status}");
        Ok(())
    }
}

/// Chat services show `text`.
fn message(mut lines: Vec<String>, advisories: Vec<Value>, unchecked: usize) -> Value {
    lines.truncate(MAX_TEXT_LINES);
    lines.insert(0, format!("Packages with advisories: {}", advisories.len()));
    if unchecked > 0 {
        lines.push(format!("Packages that could not be checked in full: {unchecked}"));
    }
    json!({ "version": 1, "text": lines.join("\n"), "advisories": advisories })
}
