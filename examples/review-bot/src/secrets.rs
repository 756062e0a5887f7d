//! The secrets that the bot is given as variables. An argument would show in the process list.

use std::borrow::Cow;
use std::env;
use std::sync::LazyLock;

use fumehood::agent::Agent;
use fumehood::redact::{Redactor, Secret};
use percent_encoding::percent_decode_str;
use url::Url;

pub const WEBHOOK_SECRET: &str = "REVIEW_BOT_WEBHOOK_SECRET";
pub const DATABASE_URL: &str = "REVIEW_BOT_DATABASE_URL";

/// A variable that is set, and not empty.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// All that are set, whether or not this command needs them. One under 8 bytes cannot be masked.
pub fn in_environment() -> Vec<Secret> {
    let keys = Agent::ALL.iter().flat_map(|agent| agent.keys()).map(|key| key.variable());
    let mut named: Vec<_> = keys.map(|name| (name, variable(name))).collect();
    named.push(("WEBHOOK_SECRET", variable(WEBHOOK_SECRET)));
    named.push(("DATABASE_URL", variable(DATABASE_URL)));
    named.push(("DATABASE_PASSWORD", variable("PGPASSWORD")));
    if let Some(url) = variable(DATABASE_URL).and_then(|url| Url::parse(&url).ok()) {
        let in_user = url.password().map(|it| percent_decode_str(it).decode_utf8_lossy());
        let in_query = url.query_pairs().filter(|(key, _)| key == "password").map(|(_, it)| it);
        named.extend(in_query.chain(in_user).map(|it| ("DATABASE_PASSWORD", Some(it.into()))));
    }
    named.into_iter().filter_map(|(name, value)| Secret::new(name, value?).ok()).collect()
}

/// For the log, where a library's error could quote one.
pub fn mask(text: &str) -> Cow<'_, str> {
    static KNOWN: LazyLock<Redactor> = LazyLock::new(|| {
        Redactor::empty().with_secrets(in_environment().into_iter().map(Secret::whole_only))
    });
    KNOWN.redact(text)
}
