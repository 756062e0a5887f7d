//! Running semgrep or opengrep with no network, no key and nothing to write.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fumehood::agent::Interpreter;
use fumehood::{Hood, Policy};
use review_bot::diff::Diff;
use serde::Serialize;
use serde_json::Value;

const MAX_HINTS: usize = 200;
const MAX_MESSAGE_CHARS: usize = 500;
const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// Only SARIF has a rule's message as it was written, with no matched code put in.
const OPTIONS: &[&str] = &[
    "scan",
    "--sarif",
    "--quiet",
    "--disable-nosem",
    "--no-git-ignore",
    "--no-rewrite-rule-ids",
    "--max-target-bytes=0",
    "--jobs=2",
];

pub struct Scanner {
    program: PathBuf,
    rules: PathBuf,
    installation: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Hint {
    rule: String,
    path: String,
    line: u32,
    severity: String,
    message: String,
}

impl Scanner {
    /// A program of a Docker image's. The rules are still the host's.
    pub fn inside(program: &Path, rules: &Path) -> Result<Self> {
        Ok(Self { program: program.into(), rules: real_path(rules)?, installation: Vec::new() })
    }

    pub fn on_host(program: &Path, rules: &Path) -> Result<Self> {
        let (program, rules) = (real_path(program)?, real_path(rules)?);
        let mut installation = vec![program.clone(), program.with_file_name("pysemgrep")];
        installation.retain(|path| path.exists());
        let interpreter = Interpreter::of(&program, &env::var_os("PATH").unwrap_or_default());
        installation.extend(interpreter.iter().flat_map(Interpreter::files));
        Ok(Self { installation, program, rules })
    }

    /// The hints for the diff's files, those on its lines first.
    pub async fn scan(&self, policy: Policy, checkout: &Path, diff: &Diff) -> Result<Vec<Hint>> {
        let present = diff.keys().filter(|path| checkout.join(path).is_file());
        let targets: Vec<_> = present.map(|path| format!("./{path}")).collect();
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        let mut policy = policy.read(&self.rules);
        for path in &self.installation {
            policy = policy.read(path);
        }
        // Named targets are scanned whatever it lists, but a malformed one could stop the scan.
        let policy = policy.read(checkout).hide(checkout.join("**/.semgrepignore"));
        let hood = Hood::start(policy.current_dir(checkout)).await?;
        let mut command = hood.command(&self.program);
        command.args(OPTIONS).arg("--config").arg(&self.rules).arg("--").args(targets);
        command.env("SEMGREP_SEND_METRICS", "off").env("SEMGREP_ENABLE_VERSION_CHECK", "0");
        let output = command.output_cap(MAX_OUTPUT_BYTES).output().await?;
        ensure!(output.outcome.success(), "the scanner {}: {}", output.outcome, output.stderr);
        let sarif: Value = serde_json::from_slice(&output.stdout.to_vec())
            .context("the scanner's output is not JSON")?;
        let results =
            sarif["runs"][0]["results"].as_array().context("the scanner gave no results")?;
        let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array();

        let hints = results.iter().filter_map(|result| hint(result, rules?));
        let mut hints: Vec<_> = hints.filter(|hint| diff.contains_key(&hint.path)).collect();
        hints.sort_by_key(|hint| !diff[&hint.path].has_range(hint.line, hint.line));
        hints.truncate(MAX_HINTS);
        Ok(hints)
    }
}

fn hint(result: &Value, rules: &[Value]) -> Option<Hint> {
    let rule = rules.iter().find(|rule| rule["id"] == result["ruleId"])?;
    let place = &result["locations"][0]["physicalLocation"];
    Some(Hint {
        rule: rule["id"].as_str()?.into(),
        path: place["artifactLocation"]["uri"].as_str()?.trim_start_matches("./").into(),
        line: place["region"]["startLine"].as_u64()?.try_into().ok()?,
        severity: rule["defaultConfiguration"]["level"].as_str().unwrap_or("warning").into(),
        message: rule["fullDescription"]["text"]
            .as_str()?
            .chars()
            .take(MAX_MESSAGE_CHARS)
            .collect(),
    })
}

fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot use {path:?}"))
}
