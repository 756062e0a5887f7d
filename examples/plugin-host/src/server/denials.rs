//! What a server asked for and did not get, with the command that would grant it.
//!
//! The kernel does not report a file that is out of sight, so the server's own process does. A plugin
//! can forge such a report, so this is only ever advice for the operator, and never reaches the plugin.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, io};

use fumehood::egress::{AddressClass, Host, HostPattern, Reason, Target, proxy};
use fumehood::{Event, sanitize};
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;

use crate::grant::is_variable_name;
use crate::store::{Plugin, Rights, Settings};

const MAX_KEPT: usize = 20;
const MAX_REPORT_BYTES: u64 = 8 << 10;
/// After this many from one run, the pipe is closed.
const MAX_REPORTS: usize = 10_000;

#[derive(Clone, Default)]
pub struct Denials(Arc<Mutex<Vec<Wanted>>>);

#[derive(Serialize)]
pub struct Denial {
    what: String,
    command: String,
}

/// Reads what `node/report.cjs` writes: lines of `[KIND, SUBJECT]`.
pub struct Reports {
    pub denials: Denials,
    pub data: PathBuf,
    pub state: PathBuf,
}

#[derive(Clone, PartialEq)]
enum Wanted {
    Path(Rights, PathBuf),
    Variable(String),
    Host(Target),
    PrivateHost(Target),
}

impl Denials {
    pub fn record_event(&self, event: &Event) {
        let Event::Network(proxy::Event::Denied(denial)) = event else { return };
        match denial.reason {
            Reason::NotListed => self.record(Wanted::Host(denial.target.clone())),
            Reason::NotPublic(_) => self.record(Wanted::PrivateHost(denial.target.clone())),
            _ => {}
        }
    }

    pub fn outstanding(&self, plugin: &Plugin) -> Vec<Denial> {
        let mut kept = self.kept();
        kept.retain(|wanted| !wanted.is_granted(&plugin.settings));
        kept.iter().filter_map(|wanted| wanted.describe(plugin)).collect()
    }

    fn record(&self, wanted: Wanted) {
        let mut kept = self.kept();
        if kept.len() < MAX_KEPT && !kept.contains(&wanted) {
            kept.push(wanted);
        }
    }

    fn kept(&self) -> MutexGuard<'_, Vec<Wanted>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reports {
    pub async fn follow(self, pipe: io::PipeReader) -> io::Result<()> {
        let mut pipe = BufReader::new(pipe::Receiver::from_owned_fd(pipe.into())?);
        for _ in 0..MAX_REPORTS {
            let mut line = Vec::new();
            if (&mut pipe).take(MAX_REPORT_BYTES).read_until(b'\n', &mut line).await? == 0 {
                break;
            }
            let report = serde_json::from_slice::<(String, String)>(&line).ok();
            if let Some(wanted) = report.and_then(|(kind, subject)| self.judge(&kind, subject)) {
                self.denials.record(wanted);
            }
        }
        Ok(())
    }

    /// Only what the operator has is worth a mention.
    fn judge(&self, kind: &str, subject: String) -> Option<Wanted> {
        let rights = match kind {
            "env" => {
                let is_set = is_variable_name(&subject) && env::var_os(&subject).is_some();
                return is_set.then_some(Wanted::Variable(subject));
            }
            "connect" => return subject.parse().ok().map(Wanted::Host),
            "write" => Rights::Write,
            _ => Rights::Read,
        };
        let named = Path::new(&subject);
        let path = match named.strip_prefix(&self.data) {
            Ok(in_home) => env::home_dir()?.join(in_home),
            Err(_) => named.to_owned(),
        };
        // A file that is not there yet is granted with its directory.
        let path = if rights == Rights::Write && !path.exists() { path.parent()? } else { &path };
        let is_the_sandboxs_own = ["/dev", "/proc", "/sys"].iter().any(|it| path.starts_with(it));
        let is_grantable =
            path.is_absolute() && !is_the_sandboxs_own && !path.starts_with(&self.state);
        (is_grantable && path.exists()).then(|| Wanted::Path(rights, path.components().collect()))
    }
}

impl Wanted {
    fn is_granted(&self, settings: &Settings) -> bool {
        match self {
            Self::Path(rights, path) => settings.paths.iter().any(|grant| {
                (path.starts_with(&grant.path) || path.starts_with(&grant.real))
                    && (grant.rights == Rights::Write || *rights == Rights::Read)
            }),
            Self::Variable(name) => settings.env.contains_key(name),
            Self::Host(target) => settings.all_hosts().any(|it| it.matches(target)),
            Self::PrivateHost(target) => settings.private_hosts.iter().any(|it| it.matches(target)),
        }
    }

    /// `None` for text that would not read on the page as it runs in a shell.
    fn describe(&self, Plugin { manifest, settings, .. }: &Plugin) -> Option<Denial> {
        let grant = |option: String, value: &str| vec!["grant".into(), option, value.to_owned()];
        let (what, mut words) = match self {
            Self::Path(rights, path) => (
                format!("{rights} {}", path.display()),
                grant(format!("--{rights}"), path.to_str()?),
            ),
            Self::Variable(name) => {
                (format!("read the variable {name}"), grant("--env".into(), name))
            }
            Self::Host(target) if !is_private_address(target.host()) => {
                (format!("reach {target}"), allow(settings, target.to_string()))
            }
            Self::Host(target) | Self::PrivateHost(target) => {
                let what = format!("reach {target}, which has no public address");
                (what, allow(settings, format!("--private={target}")))
            }
        };
        words.insert(1, manifest.name.to_string());
        let command =
            format!("plugin-host {}", shlex::try_join(words.iter().map(String::as_str)).ok()?);
        let is_plain =
            !command.contains(char::is_control) && sanitize::plain(&command).as_str() == command;
        is_plain.then_some(Denial { what, command })
    }
}

fn is_private_address(host: &Host) -> bool {
    let is_public = |address| AddressClass::of(address).is_public();
    !host.is_loopback() && host.address().is_some_and(|address| !is_public(address))
}

/// `allow` sets the whole list.
fn allow(settings: &Settings, more: String) -> Vec<String> {
    let public = settings.hosts.iter().map(HostPattern::to_string);
    let private = settings.private_hosts.iter().map(|host| format!("--private={host}"));
    ["allow".into()].into_iter().chain(public).chain(private).chain([more]).collect()
}
