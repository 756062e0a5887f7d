//! `link` and `sites`, over a socket in the private state directory. No website can reach it.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use fumehood::gate::{Origin, Pairing};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use crate::app::App;
use crate::audit::Audit;
use crate::state::StateDir;

const SOCKET: &str = "control.sock";
const MAX_REQUEST_BYTES: u64 = 4096;
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Link { origin: Origin, nonce: String },
    Sites,
    Revoke(Origin),
}

/// The approval page's address or the text to print; or an error message.
type Reply = Result<String, String>;

/// The caller must hold the directory's lock, which shows that any socket there is stale.
pub fn listen(state: &StateDir) -> Result<UnixListener> {
    state.remove(SOCKET)?;
    let path = state.path(SOCKET);
    UnixListener::bind(&path).with_context(|| format!("cannot listen on {path:?}"))
}

pub async fn serve(listener: UnixListener, app: &App) {
    loop {
        match listener.accept().await {
            // A caller that stalls or hangs up has nobody left to tell.
            Ok((stream, _)) => drop(tokio::time::timeout(TIMEOUT, answer(stream, app)).await),
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

/// Asks the running bridge, or works on the file of sites itself if there is none.
pub async fn send(state: &StateDir, request: Request) -> Result<String> {
    if let Some(_lock) = state.lock()? {
        let pairing = Pairing::new(state.sites()?);
        return match request {
            Request::Link { .. } => bail!("the bridge is not running; start `bridge serve` first"),
            Request::Sites => Ok(list(&pairing)),
            Request::Revoke(origin) => revoke(&pairing, &state.audit()?, &origin),
        };
    }
    let mut stream =
        UnixStream::connect(state.path(SOCKET)).await.context("cannot reach the running bridge")?;
    stream.write_all(&serde_json::to_vec(&request)?).await?;
    stream.shutdown().await?;
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).await?;
    let reply: Reply = serde_json::from_slice(&reply).context("the bridge gave no answer")?;
    reply.map_err(|message| anyhow!(message))
}

async fn answer(mut stream: UnixStream, app: &App) -> Result<()> {
    let mut request = Vec::new();
    (&mut stream).take(MAX_REQUEST_BYTES).read_to_end(&mut request).await?;
    let reply: Reply = execute(&request, app).map_err(|error| format!("{error:#}"));
    Ok(stream.write_all(&serde_json::to_vec(&reply)?).await?)
}

fn execute(request: &[u8], app: &App) -> Result<String> {
    match serde_json::from_slice(request)? {
        Request::Link { origin, nonce } => {
            Ok(app.announce_question(&app.pairing.link(&origin, nonce.parse()?)?))
        }
        Request::Sites => Ok(list(&app.pairing)),
        Request::Revoke(origin) => {
            let revoked = revoke(&app.pairing, &app.audit, &origin);
            app.sessions.end_all(&origin);
            app.pairing_changed.notify_waiters();
            revoked
        }
    }
}

fn list(pairing: &Pairing) -> String {
    let lines = pairing.sites().list().into_iter().map(|site| {
        // The formatter fails on a year past 9999, which an edited file could hold.
        let granted = Duration::from_secs(site.granted_at.min(u32::MAX.into()));
        let time = humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + granted);
        format!("{}\tpaired {time}", site.origin)
    });
    lines.reduce(|all, line| all + "\n" + &line).unwrap_or_else(|| "No site is paired.".into())
}

fn revoke(pairing: &Pairing, audit: &Audit, origin: &Origin) -> Result<String> {
    ensure!(pairing.revoke(origin)?, "{origin} is not paired; `bridge sites` lists those that are");
    audit.record(origin, "revoked", json!({}));
    Ok(format!("Revoked {origin}."))
}
