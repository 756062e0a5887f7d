//! `fumehood doctor`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use fumehood::sandbox::{
    Backend, Brokering, Enforcement, Limits, Sandbox, Spec, apparmor_profile, delegate_own_cgroup,
};
use serde::Serialize;

/// Show what this host can enforce, and how to fix what it cannot. Exits 1 if no sandbox starts with no backend named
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
        let otherwise = if report.enforcement.is_some() { "missing" } else { "FAILED " };
        for Check { name, ok, detail } in &report.checks {
            writeln!(out, "{} {name}: {detail}", if *ok { "ok     " } else { otherwise })?;
        }
        if let Some(enforcement) = &report.enforcement {
            write!(out, "\n{enforcement}")?;
        }
    }
    Ok(if report.enforcement.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Starts real sandboxes, since some hosts fail only late in the set-up.
fn examine() -> Report {
    let native = start(Spec::new());
    let landlock = start(Spec::new().backend(Backend::Landlock));
    let mut checks = vec![
        Check::new("sandbox", native.as_ref().map(|_| "it starts".into())),
        Check::new("landlock alone", landlock.as_ref().map(|_| "it starts".into())),
        check_broker(),
    ];
    let backend = Backend::for_this_host();
    let chosen = if backend == Backend::Native { native } else { landlock };
    if chosen.is_ok() {
        let mut unlimited = Limits::default();
        unlimited.cgroup = delegate_own_cgroup();
        checks.push(check_limit("memory", &unlimited, |limits| limits.memory = Some(64 << 20)));
        checks.push(check_limit("pids", &unlimited, |limits| limits.pids = Some(64)));
        checks.push(check_limit("cpus", &unlimited, |limits| limits.cpus = Some(0.5)));
    }
    Report { version: 1, enforcement: chosen.ok(), checks }
}

fn check_broker() -> Check {
    let (ok, detail) = match Spec::new().backend(Backend::for_this_host()).brokering() {
        Brokering::Unavailable(why) => (false, format!("there is none: {why}")),
        _ => (true, "it judges each change to a workspace".into()),
    };
    Check { name: "file broker", ok, detail }
}

fn check_limit(name: &'static str, unlimited: &Limits, set: fn(&mut Limits)) -> Check {
    let mut limits = unlimited.clone();
    set(&mut limits);
    let describe = |enforcement: &Enforcement| {
        let mechanism = enforcement.mechanisms.iter().find(|mechanism| mechanism.controls == name);
        // What follows the comma is the amount, which is only this check's.
        let by = mechanism.and_then(|mechanism| mechanism.by.split(',').next());
        format!("limited by {}", by.unwrap_or_default())
    };
    Check::new(
        name,
        start(Spec::new().backend(Backend::for_this_host()).limits(limits)).as_ref().map(describe),
    )
}

fn start(spec: Spec) -> anyhow::Result<Enforcement> {
    Ok(Sandbox::start(spec)?.enforcement().clone())
}

impl Check {
    fn new(name: &'static str, result: Result<String, &anyhow::Error>) -> Self {
        Self { name, ok: result.is_ok(), detail: result.unwrap_or_else(crate::advice::describe) }
    }
}
