//! `fumehood doctor`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use fumehood::sandbox::{
    Backend, Enforcement, Limits, Sandbox, Spec, apparmor_profile, delegate_own_cgroup,
};
use serde::Serialize;

/// Show what this host can enforce, and how to fix what it cannot. Exits 1 if the native backend cannot start
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print an AppArmor profile that lets this program start sandboxes on Ubuntu 24.04
    #[arg(long, value_name = "PROGRAM", conflicts_with = "json")]
    apparmor: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    version: u32,
    enforcement: Option<Enforcement>,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    /// The mechanism, or the cause and the fix.
    detail: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = io::stdout().lock();
    if let Some(program) = args.apparmor {
        let real = program
            .canonicalize()
            .with_context(|| format!("cannot find {program:?}; give its path"))?;
        let profile = apparmor_profile(&real)
            .context("AppArmor would read that path as a pattern; move the program")?;
        writeln!(
            out,
            "# Save as /etc/apparmor.d/fumehood, then: sudo apparmor_parser -r /etc/apparmor.d/fumehood\n{profile}"
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let report = examine();
    if args.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?;
    } else {
        for Check { name, ok, detail } in &report.checks {
            writeln!(out, "{} {name}: {detail}", if *ok { "ok     " } else { "FAILED " })?;
        }
        report.enforcement.iter().try_for_each(|enforcement| write!(out, "\n{enforcement}"))?;
    }
    Ok(if report.enforcement.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Starts real sandboxes, since some hosts fail only late in the set-up.
fn examine() -> Report {
    let start = |limits| {
        Sandbox::start(Spec::new().limits(limits)).map(|sandbox| sandbox.enforcement().clone())
    };
    let check = |name, result: Result<String, String>| Check {
        name,
        ok: result.is_ok(),
        detail: result.unwrap_or_else(|cause| cause),
    };
    let enforcement = start(Limits::default()).map_err(|error| error.to_string());
    let mut checks = vec![check("sandbox", enforcement.clone().map(|_| "it starts".to_owned()))];
    let fallback = Sandbox::start(Spec::new().backend(Backend::Landlock));
    let fallback = fallback.map(|_| "it starts, with `--backend landlock` or `auto`".to_owned());
    checks.push(check("landlock alone", fallback.map_err(|error| error.to_string())));
    if enforcement.is_ok() {
        let cgroup = delegate_own_cgroup();
        type Set = fn(&mut Limits);
        let limits: [(_, Set); 3] = [
            ("memory", |limits| limits.memory = Some(64 << 20)),
            ("pids", |limits| limits.pids = Some(64)),
            ("cpus", |limits| limits.cpus = Some(0.5)),
        ];
        for (name, set) in limits {
            let mut limits = Limits::default();
            limits.cgroup.clone_from(&cgroup);
            set(&mut limits);
            let mechanism = |enforcement: Enforcement| {
                let found = enforcement
                    .mechanisms
                    .into_iter()
                    .filter(|mechanism| mechanism.controls == name);
                found
                    .filter_map(|mechanism| {
                        Some(format!("limited by {}", mechanism.by.split(',').next()?))
                    })
                    .collect()
            };
            checks
                .push(check(name, start(limits).map(mechanism).map_err(|error| error.to_string())));
        }
    }
    Report { version: 1, enforcement: enforcement.ok(), checks }
}
