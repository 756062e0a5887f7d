//! `fumehood allow`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use fumehood::{Policy, UserDirectories};
use toml_edit::{Array, DocumentMut, Value};

use super::control::{self, Reply, Request};
use super::options::absolute;
use crate::say;

/// Grant something to this project's running sandboxes, and with --save to later ones too
///
/// It reaches `run`, `mcp` and `agent --tools all`, unless they were started with --policy.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("grant").required(true).multiple(true))]
pub struct Args {
    /// Also save it for later runs, in a policy file in your config directory
    #[arg(long)]
    save: bool,
    /// A public host (ports 443 and 80 unless given), *.DOMAIN, or 127.0.0.1:PORT of this machine
    #[arg(value_name = "HOST[:PORT]", group = "grant")]
    hosts: Vec<String>,
    /// A path to read
    #[arg(long, value_name = "PATH", group = "grant")]
    read: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let workspace = Policy::default().find_workspace()?.context("there is no project here")?;
    let (mut added, mut read) = (Policy::default(), Vec::new());
    for hosts in &args.hosts {
        added = added.allow(hosts);
    }
    for path in &args.read {
        let path = absolute(path)?;
        // One that is missing would stop every later run.
        if !path.starts_with("~") {
            path.metadata().with_context(|| format!("cannot grant {path:?}"))?;
        }
        added = added.read(&path);
        read.push(path);
    }
    added.validate()?;
    if args.save {
        save(&workspace, &added)?;
    }

    let request = Request::Grant { hosts: args.hosts, read };
    let (mut reached, mut failed) = (0, 0);
    for run in control::runs(&workspace) {
        let errors = match control::send(&workspace, &run, &request) {
            Ok(None | Some(Reply::TakesNoGrants)) => continue,
            Ok(Some(Reply::Done)) => Vec::new(),
            Ok(Some(Reply::Failed(errors))) => errors,
            Err(error) => vec![format!("{error:#}")],
        };
        if errors.is_empty() {
            say(format!("granted to the run {run}"));
        }
        reached += 1;
        failed += errors.len();
        errors.iter().for_each(|error| say(format!("the run {run}: {error}")));
    }
    ensure!(
        reached > 0 || args.save,
        "no sandbox that takes grants is running in {workspace:?}; --save grants it to later ones"
    );
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn save(workspace: &Path, added: &Policy) -> Result<()> {
    let file = UserDirectories::current().saved_policy(workspace);
    let text = match fs::read_to_string(&file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            format!("# For {workspace:?}\nversion = 1\n")
        }
        text => text.with_context(|| format!("cannot read {file:?}"))?,
    };
    let text =
        with_grants(&text, &added.to_toml()?).with_context(|| format!("cannot add to {file:?}"))?;
    write(&file, &text).with_context(|| format!("cannot write {file:?}"))?;
    say(format!("saved in {file:?}"));
    Ok(())
}

/// Keeps the user's comments and layout.
fn with_grants(saved: &str, added: &str) -> Result<String> {
    let _ = Policy::from_toml(saved)?;
    let (mut saved, added) = (saved.parse::<DocumentMut>()?, added.parse::<DocumentMut>()?);
    for (table, key) in [("files", "read"), ("network", "allow")] {
        let new = added.get(table).and_then(|table| table.get(key)?.as_array());
        for value in new.into_iter().flatten().filter_map(Value::as_str) {
            let list = saved[table].or_insert(toml_edit::table())[key]
                .or_insert(toml_edit::value(Array::new()));
            let list = list.as_array_mut().context("that key is not a list")?;
            if list.iter().all(|old| old.as_str() != Some(value)) {
                list.push(value);
            }
        }
    }
    let text = saved.to_string();
    Policy::from_toml(&text)?.validate()?;
    Ok(text)
}

/// Whole or not at all, and through a dotfile manager's symlink.
fn write(file: &Path, text: &str) -> Result<()> {
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let directory = file.parent().context("it has no directory")?;
    fs::create_dir_all(directory)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    draft.write_all(text.as_bytes())?;
    draft.persist(&file)?;
    Ok(())
}
