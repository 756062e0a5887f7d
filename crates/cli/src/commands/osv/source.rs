//! The options that choose where answers come from.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use etcetera::base_strategy::{BaseStrategy, Xdg};
use fumehood::egress::{Transport, UpstreamProxy};
use fumehood::osv::{Api, Database, IndexState, Osv, Scope};

use crate::say;

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
pub struct SourceArgs {
    /// Answer from an OSV zip export or a directory of records, and send nothing
    #[arg(long, global = true, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Neither use nor keep an index of the database
    #[arg(long, global = true)]
    no_cache: bool,
    /// Ask this host instead of the public OSV API
    #[arg(long, global = true, value_name = "URL")]
    base_url: Option<String>,
    /// Give up on a request after this long [default: 60]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Make at most this many requests [default: 10000]
    #[arg(long, global = true, value_name = "N")]
    max_requests: Option<u32>,
}

impl SourceArgs {
    pub fn is_offline(&self) -> bool {
        self.db.is_some()
    }

    pub fn open(self, scope: Option<Scope>) -> anyhow::Result<Osv> {
        let osv = match &self.db {
            Some(path) => {
                ensure!(self.base_url.is_none(), "give --db or --base-url, not both");
                let database = match cache_directory().filter(|_| !self.no_cache) {
                    Some(cache) => Database::open_cached(path, cache)?,
                    None => Database::open(path)?,
                };
                if let IndexState::NotSaved(error) = database.index_state() {
                    say(format_args!(
                        "cannot keep the index: {error}; set XDG_CACHE_HOME or add --no-cache"
                    ));
                }
                Osv::offline(database)
            }
            None => Osv::danger_online_unscoped(self.api()?),
        };
        Ok(match scope {
            Some(scope) => osv.with_scope(scope),
            None => osv,
        })
    }

    fn api(self) -> anyhow::Result<Api> {
        let mut api = Api::builder();
        if let Some(proxy) = UpstreamProxy::from_env()? {
            api = api.transport(Transport::new().upstream_proxy(proxy));
        }
        if let Some(url) = self.base_url {
            api = api.base_url(url);
        }
        if let Some(seconds) = self.timeout {
            api = api.timeout(Duration::from_secs(seconds.into()));
        }
        if let Some(requests) = self.max_requests {
            api = api.max_requests(requests);
        }
        Ok(api.build()?)
    }
}

fn cache_directory() -> Option<PathBuf> {
    Some(Xdg::new().ok()?.cache_dir().join("fumehood/osv"))
}
