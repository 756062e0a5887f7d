//! `coordinator update`: what to take from the registry, and when.

#[cfg(target_os = "linux")]
mod replace;
mod settings;

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::settings::Settings;
use crate::error::{Error, Result};
use crate::report::Report;
use crate::store::{self, location};

const OFF_VARIABLE: &str = "COORDINATOR_NO_UPDATE";

/// Replace this program with a stable release from your registry, verified and tried in a sandbox
#[derive(clap::Args)]
pub struct Update {
    /// The npm-style registry that has the releases; it is remembered. There is no default
    #[arg(long, value_name = "URL", requires = "package")]
    registry: Option<String>,
    /// Their package in that registry
    #[arg(long, value_name = "NAME", requires = "registry")]
    package: Option<String>,
    /// Take this version, and stay on it
    #[arg(long, value_name = "VERSION")]
    pin: Option<Version>,
    /// Follow the latest release again
    #[arg(long, conflicts_with = "pin")]
    unpin: bool,
    /// Whether a session's start may begin an update, once a day. Alone, it downloads nothing now
    #[arg(long)]
    auto: Option<Switch>,
    /// Print this program's version and its store's, as an earlier release asks in its trial
    #[arg(long, hide = true)]
    describe: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

/// What `--describe` prints. Every later release must go on printing these members.
#[derive(Serialize, Deserialize)]
struct Description {
    version: String,
    store: i64,
}

pub fn run(update: Update) -> Result<Report> {
    if update.describe {
        let own = json!(Description { version: running().to_string(), store: store::VERSION });
        return Ok(Report::new(own.to_string(), own));
    }
    let mut settings = Settings::read()?;
    let is_only_a_setting =
        update.auto.is_some() && update.registry.is_none() && update.pin.is_none() && !update.unpin;
    if let Some(auto) = update.auto {
        settings.auto = auto == Switch::On;
    }
    if is_only_a_setting && (settings.source.is_some() || !settings.auto) {
        settings.write()?;
        let text = format!("Automatic updates are {}.", if settings.auto { "on" } else { "off" });
        return Ok(Report::new(text, json!({ "auto": settings.auto })));
    }
    if is_turned_off() {
        return Err(Error::Usage(format!("{OFF_VARIABLE} is set, which turns updates off")));
    }
    if let Some((registry, package)) = update.registry.zip(update.package) {
        settings.source = Some(settings::Source { registry, package });
    }
    if update.pin.is_some() || update.unpin {
        settings.pin = update.pin.map(|pin| pin.to_string());
    }
    let Some(source) = &settings.source else {
        let why = "no registry is configured, so there are no updates; name one with \
                   `update --registry URL --package NAME`";
        return Err(Error::Usage(why.into()));
    };
    let is_changed = settings != Settings::read()?;
    let version = replace_program(source, settings.pin.as_deref())?;
    // Only now, so that a mistyped registry or pin is not remembered.
    if is_changed {
        settings.write()?;
    }
    let is_updated = version != running();
    let pinned = if settings.pin.is_some() { ", and pinned there" } else { "" };
    let text = match is_updated {
        true => format!("Updated from {} to {version}{pinned}.", running()),
        false => format!("Up to date at {version}{pinned}."),
    };
    Ok(Report::new(text, json!({ "version": version.to_string(), "updated": is_updated })))
}

/// For a hook, which must not wait or download: starts `update` apart from it, if one is due.
pub fn start_if_due() -> Result<()> {
    if is_turned_off() || !Settings::read()?.auto {
        return Ok(());
    }
    let Some(log) = settings::begin_daily_log()? else { return Ok(()) };
    let mut update = Command::new(env::current_exe()?);
    // A client waits for its hook's pipes to close, and may end the hook's process group.
    update.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
    Ok(update.arg("update").current_dir("/").spawn().map(drop)?)
}

fn is_turned_off() -> bool {
    location::variable(OFF_VARIABLE).is_some()
}

fn running() -> Version {
    env!("CARGO_PKG_VERSION").parse().expect("Cargo has checked it")
}

#[cfg(target_os = "linux")]
use self::replace::replace_program;

#[cfg(not(target_os = "linux"))]
fn replace_program(_: &settings::Source, _: Option<&str>) -> Result<Version> {
    Err(Error::Failed("an update needs Linux, for its sandbox".into()))
}
