//! The command line.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::{Parser, Subcommand};
use fumehood::gate::SecretString;
use fumehood::sanitize;
use tokio::signal::unix::{SignalKind, signal};

use crate::store::{MAX_SECRETS_BYTES, Plugin, SecretKey, Store};
use crate::{grant, install, log, serve};

/// Runs third-party plugins that need not be trusted.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Where the plugins, their data and their secrets are kept
    /// [default: ~/.local/state/fumehood-plugin-host]
    #[arg(long, global = true, env = "PLUGIN_HOST_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Fetch and build a plugin, in sandboxes
    Install {
        #[arg(help = "Its git repository: https://HOST/PATH or git@HOST:PATH")]
        url: OsString,
        #[command(flatten)]
        options: install::Options,
    },
    /// Fetch and build a plugin again, keeping its data, secrets and grants
    Update {
        name: String,
        /// Its git repository [default: where it was last installed from]
        url: Option<OsString>,
        #[command(flatten)]
        options: install::Options,
    },
    /// List the plugins, and say why any cannot be used
    List,
    /// Stop a plugin, and delete it with its data and secrets
    Remove {
        name: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Change the secrets that a plugin's server gets with each RPC
    Secret {
        #[command(subcommand)]
        change: SecretChange,
    },
    /// Set the hosts that a plugin's server may reach; with none, it has no network
    Allow {
        name: String,
        #[command(flatten)]
        hosts: grant::Hosts,
    },
    /// Add to the files and variables that a plugin's server gets; with no option, take them all back
    Grant {
        name: String,
        #[command(flatten)]
        grants: grant::Grants,
    },
    /// Serve the host page and the API on 127.0.0.1
    Serve(serve::Options),
}

#[derive(Subcommand)]
enum SecretChange {
    /// Read a secret's value from standard input, and seal it
    Set { name: String, key: String },
    /// Delete a secret
    Remove { name: String, key: String },
}

#[tokio::main]
pub async fn run() -> Result<()> {
    let cli = Cli::parse();
    let store = Store::open(cli.state.as_deref())?;
    match cli.command {
        Command::Install { url, options } => {
            let plugin = unless_interrupted(install::install(&store, &url, &options)).await?;
            writeln!(io::stdout(), "Installed {}", describe(&plugin))?;
        }
        Command::Update { name, url, options } => {
            let update = install::update(&store, &name, url.as_deref(), &options);
            writeln!(io::stdout(), "Updated {}", describe(&unless_interrupted(update).await?))?;
        }
        Command::List => list(&store)?,
        Command::Remove { name, yes } => {
            let dir_name = store.dir_name_of(&name)?;
            if !yes && !confirm(&format!("Delete {name} with its data and secrets?"))? {
                bail!("nothing was removed; --yes removes without asking, and `update` keeps data");
            }
            store.remove(&dir_name)?;
            writeln!(io::stdout(), "Removed {name}, with its data and secrets.")?;
        }
        Command::Secret { change: SecretChange::Set { name, key } } => {
            let (plugin, key): (_, SecretKey) = (store.find(&name)?, key.parse()?);
            store.set_secret(&plugin, &key, &read_secret()?)?;
            writeln!(io::stdout(), "{name} gets it as {}.", key.header())?;
        }
        Command::Secret { change: SecretChange::Remove { name, key } } => {
            let key: SecretKey = key.parse()?;
            store.change(&store.find(&name)?, |settings| {
                settings.secrets.remove(&key).context("it has no such secret; see `list`").map(drop)
            })?;
            writeln!(io::stdout(), "{name} no longer gets {}.", key.header())?;
        }
        Command::Allow { name, hosts } => {
            hosts.set(&store, &store.find(&name)?)?;
            writeln!(io::stdout(), "{}", describe(&store.find(&name)?))?;
        }
        Command::Grant { name, grants } => {
            grants.add(&store, &store.find(&name)?)?;
            writeln!(io::stdout(), "{}", describe(&store.find(&name)?))?;
        }
        Command::Serve(options) => serve::run(store, options, stop_signal()?).await?,
    }
    Ok(())
}

async fn unless_interrupted(work: impl Future<Output = Result<Plugin>>) -> Result<Plugin> {
    let interrupted = stop_signal()?;
    tokio::select! {
        plugin = work => plugin,
        () = interrupted => bail!("interrupted; nothing was installed"),
    }
}

/// The end of the input counts as no.
fn confirm(question: &str) -> Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_ascii_lowercase(), "y" | "yes"))
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn list(store: &Store) -> Result<()> {
    let scan = store.scan()?;
    if scan.plugins.is_empty() && scan.unusable.is_empty() {
        writeln!(io::stdout(), "No plugin is installed.")?;
    }
    for plugin in &scan.plugins {
        writeln!(io::stdout(), "{}", describe(plugin))?;
    }
    for unusable in &scan.unusable {
        log::note(unusable);
    }
    Ok(())
}

fn describe(Plugin { manifest, settings, .. }: &Plugin) -> String {
    let joined =
        |items: Vec<String>| if items.is_empty() { "none".into() } else { items.join(", ") };
    let title = [&manifest.display_name].into_iter().chain(&manifest.version);
    let title = title.flat_map(|text| text.split_whitespace()).collect::<Vec<_>>().join(" ");
    let paths = settings.paths.iter().map(ToString::to_string);
    let grants = paths.chain(settings.env.keys().map(|name| format!("env {name}")));
    format!(
        "{}\t{}\t{}\thosts: {}\tsecrets: {}\tgrants: {}",
        manifest.name,
        sanitize::terminal(&title),
        if settings.enabled { "enabled" } else { "disabled" },
        joined(settings.all_hosts().map(ToString::to_string).collect()),
        joined(settings.secrets.keys().map(ToString::to_string).collect()),
        sanitize::terminal(&joined(grants.collect())),
    )
}

/// Never an argument, which other users can see and the shell remembers.
fn read_secret() -> Result<SecretString> {
    let mut text = String::new();
    if io::stdin().is_terminal() {
        text = rpassword::prompt_password("Value: ")?;
    } else {
        // Enough to tell that a value is too long.
        let mut input = io::stdin().take(2 * MAX_SECRETS_BYTES as u64);
        input.read_to_string(&mut text).context("cannot read the value from standard input")?;
    }
    Ok(text.trim_start_matches('\u{feff}').trim().into())
}
