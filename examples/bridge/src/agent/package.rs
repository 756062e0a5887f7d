//! `bridge install`: an adapter from the visitor's registry, kept in the state directory.

use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::InitializeRequest;
use agent_client_protocol::{Agent, Client};
use anyhow::{Context, Result, bail, ensure};
use fumehood::package::{Npm, Package, Registry, Release, Slot};
use fumehood::{Policy, Stdio};
use tokio::time::timeout;

use super::confine;
use super::installed::SETTINGS;
use super::settings::Settings;
use crate::state::StateDir;

const SLOT: &str = "agent";
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);

/// The adapter that `install` last switched in.
pub fn current(state: &StateDir) -> Result<Option<Package>> {
    let slot = state.path(SLOT);
    if slot.exists() { Ok(Slot::open(slot)?.current()?) } else { Ok(None) }
}

pub async fn install(state: &StateDir, release: &Release, from: Option<Registry>) -> Result<()> {
    let settings = Settings::parse(state.read(SETTINGS)?.as_deref());
    let settings = settings.with_context(|| format!("in {:?}", state.path(SETTINGS)))?;
    ensure!(
        !settings.names_a_program(),
        "{:?} names a `program`; remove that line to use an installed package",
        state.path(SETTINGS)
    );
    let registry = from.map_or_else(Registry::configured, Ok)?;
    let npm = Npm::new(registry, Policy::system().fall_back())?;
    let slot = Slot::open(state.path(SLOT))?;
    let staged = slot.stage(&npm, release).await?;
    let greeted = greet(&settings.with_package(staged.package())?).await;
    greeted
        .with_context(|| format!("{release} did not answer as an ACP agent, so it is not used"))?;
    let package = staged.switch()?;
    println!("Installed {release} ({}).\nRun `bridge test` next.", package.integrity());
    Ok(())
}

/// Starts the adapter with no network and no key, and opens the protocol with it.
async fn greet(settings: &Settings) -> Result<()> {
    let (_hood, mut command) = confine::offline(settings).await?;
    let mut child =
        command.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped).spawn()?;
    let (transport, stderr) = super::connect(&mut child)?;
    let greeting = Client.v1().connect_with(transport, async |agent: ConnectionTo<Agent>| {
        agent.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await
    });
    match timeout(GREETING_TIMEOUT, greeting).await.context("it was silent")? {
        Ok(_) => Ok(()),
        Err(error) => bail!("{error}\n{}", super::last_words(stderr).await),
    }
}
