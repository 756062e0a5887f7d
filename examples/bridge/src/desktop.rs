//! `leuria:` links: what they say, and how the desktop comes to hand them to the bridge.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use etcetera::base_strategy::{BaseStrategy, Xdg};
use fumehood::gate::Origin;
use url::Url;

use crate::state::StateDir;

const ENTRY: &str = "fumehood-bridge.desktop";
const SCHEME_TYPE: &str = "x-scheme-handler/leuria";

/// The origin and nonce of a `leuria://connect` link. Its `app` is not used: any site can make a
/// link that names another, so the name is taken from the site's own claim.
pub fn parse_link(text: &str) -> Result<(Origin, String)> {
    let link = Url::parse(text).ok().filter(|link| link.scheme() == "leuria");
    let link = link.context("give a leuria://connect link, or a site and its nonce")?;
    let is_connect = link.host_str().is_some_and(|host| host.eq_ignore_ascii_case("connect"));
    ensure!(is_connect, "the bridge takes only leuria://connect links");
    let only = |name: &str| {
        let mut values = link.query_pairs().filter(|(key, _)| key == name);
        match (values.next(), values.next()) {
            (Some((_, value)), None) => Ok(value.into_owned()),
            _ => bail!("the link must have one `{name}`"),
        }
    };
    Ok((only("origin")?.parse()?, only("nonce")?))
}

/// Shows a page in the visitor's browser. If that starts the browser, it outlives this program.
pub fn open(page: &str) -> Result<()> {
    let mut opener = Command::new("xdg-open");
    opener.arg(page).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    opener.process_group(0).spawn().context("cannot run xdg-open; open that page yourself")?;
    Ok(())
}

pub fn register(state: &StateDir) -> Result<()> {
    let (program, state) = (argument(&env::current_exe()?)?, argument(&state.path(""))?);
    let entry = format!(
        "[Desktop Entry]\nType=Application\nName=fumehood bridge\nNoDisplay=true\n\
         Exec={program} --state {state} link -- %u\nMimeType={SCHEME_TYPE};\n"
    );
    let directory = applications()?;
    let path = directory.join(ENTRY);
    // xdg-mime writes there, and does not make it.
    fs::create_dir_all(Xdg::new()?.config_dir())?;
    fs::create_dir_all(&directory)
        .and_then(|()| fs::write(&path, entry))
        .with_context(|| format!("cannot write {path:?}"))?;
    let status = Command::new("xdg-mime").args(["default", ENTRY, SCHEME_TYPE]).status();
    let status = status.context("cannot run xdg-mime; install xdg-utils")?;
    ensure!(status.success(), "xdg-mime could not set the handler: {status}");
    println!("leuria: links now open the bridge. `bridge register --remove` undoes this.");
    Ok(())
}

/// Desktops pass over a default whose entry is gone.
pub fn unregister() -> Result<()> {
    let path = applications()?.join(ENTRY);
    match fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => println!("It was not registered."),
        Err(error) => return Err(error).context(format!("cannot remove {path:?}")),
        Ok(()) => println!("leuria: links no longer open the bridge."),
    }
    Ok(())
}

fn applications() -> Result<PathBuf> {
    Ok(Xdg::new()?.data_dir().join("applications"))
}

/// A path as one argument of an `Exec` key. It is quoted only if it must be, since xdg-open does
/// not read quotes when it finds no desktop to ask.
fn argument(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    let text = text.with_context(|| format!("a desktop entry cannot name {path:?}"))?;
    if text.chars().all(|letter| letter.is_alphanumeric() || "/._-+@".contains(letter)) {
        return Ok(text.into());
    }
    // Backslashes are read twice: for the key's value, and then for the quoted argument.
    let escaped = text.replace('\\', r"\\\\").replace('%', "%%");
    let escaped = escaped.replace('"', r#"\\""#).replace('`', r"\\`").replace('$', r"\\$");
    Ok(format!("\"{escaped}\""))
}
