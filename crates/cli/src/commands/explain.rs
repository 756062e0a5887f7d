//! `fumehood explain`.

use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::process::ExitCode;

use fumehood::egress::Decision;
use fumehood::sandbox::Origin;
use fumehood::{Intent, Policy};

use super::options::Options;

/// Say whether a command may do something, and by which rule. Exits 0 if allowed and 1 if denied
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// What the command would do
    action: Action,
    /// A path; for `connect`, HOST[:PORT], a URL, or the path of a unix socket
    target: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    Read,
    Write,
    Connect,
}

pub fn run(Args { options, action, target }: Args) -> anyhow::Result<ExitCode> {
    let policy = options.everyday_policy()?;
    let host = target.to_str().filter(|text| {
        !text.starts_with(['/', '.']) && (text.contains("://") || !text.contains('/'))
    });
    let (allowed, line) = match (action, host) {
        (Action::Read, _) => explain_path(&policy, Intent::Read, "--read", target)?,
        (Action::Write, _) => explain_path(&policy, Intent::Write, "--write", target)?,
        (Action::Connect, None) => explain_path(&policy, Intent::Connect, "--socket", target)?,
        (Action::Connect, Some(host)) => {
            let decision = policy.explain_host(&host.parse()?)?;
            (matches!(decision, Decision::Allowed(_)), decision.to_string())
        }
    };
    writeln!(io::stdout(), "{line}")?;
    Ok(if allowed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn explain_path(
    policy: &Policy,
    intent: Intent,
    flag: &str,
    path: PathBuf,
) -> anyhow::Result<(bool, String)> {
    let verdict = policy.explain(intent, path::absolute(path)?)?;
    if verdict.allowed {
        return Ok((true, format!("allowed: {verdict}")));
    }
    let grant = match &verdict.rule {
        Some((_, Origin::User)) if verdict.guarded => {
            return Ok((false, format!("denied: {verdict}; to allow it, remove that rule")));
        }
        Some((guarded, _)) if verdict.guarded => guarded.as_path(),
        _ if intent != Intent::Write => &verdict.path,
        _ => verdict.path.ancestors().find(|path| path.exists()).unwrap_or(&verdict.path),
    };
    let is_in_workspace =
        || policy.find_workspace().ok().flatten().is_some_and(|top| grant.starts_with(top));
    let first = if grant.exists() || (intent == Intent::Write && is_in_workspace()) {
        ""
    } else {
        "create it and "
    };
    Ok((false, format!("denied: {verdict}; to allow it, {first}add {flag} {grant:?}")))
}
