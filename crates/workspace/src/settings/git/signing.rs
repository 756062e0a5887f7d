//! Signs commits through an agent whose socket the user has granted. No private key is carried.

use std::path::{Path, PathBuf};

use fumehood_sandbox::{Access, Rule};

use crate::git;
use crate::git::config::{Config, Setting};
use crate::settings::carry::{Carried, Carrier};

const BECAUSE: &str = "public keys, and the way to the granted agent";
/// Git quotes the program that it cannot run, so this reaches whoever commits, at that moment.
const NO_AGENT: &str =
    "[fumehood: to sign, grant the socket of your ssh or gpg agent; or use --no-gpg-sign]";
/// GnuPG's public keys and trust, in each of its layouts.
const PUBLIC_FILES: [&str; 5] =
    ["pubring.kbx", "pubring.gpg", "trustdb.gpg", "common.conf", "public-keys.d/pubring.db"];
const MAX_KEYRING_BYTES: u64 = 64 << 20;

impl Carrier<'_> {
    pub(super) fn add_signing(
        &self,
        config: &Config,
        settings: &mut Vec<Setting>,
        carried: &mut Carried,
    ) {
        let ssh_agent = self.caller.variable("SSH_AUTH_SOCK").map(PathBuf::from);
        let ssh_agent = ssh_agent.filter(|agent| self.sockets.iter().any(|it| is_same(it, agent)));
        if let Some(agent) = &ssh_agent {
            let real = agent.canonicalize().unwrap_or_else(|_| agent.clone());
            carried.variables.push(("SSH_AUTH_SOCK".into(), real.into()));
        }
        let key = config.last("user", "signingkey");
        if key.is_none() && config.last("commit", "gpgsign").is_none() {
            return;
        }
        let format = config.last("gpg", "format").map_or(&b"openpgp"[..], |format| &format.value);
        let can_sign = match format {
            b"ssh" => {
                let file = key.map(|key| key.path(&self.caller.home));
                let is_granted = file.as_ref().is_some_and(|file| self.grants(file));
                let public = file.filter(|_| !is_granted).and_then(|file| public_key(&file));
                settings.extend(public.map(|key| Setting::new("user", None, "signingkey", key)));
                is_granted || !self.sockets.is_empty()
            }
            b"openpgp" => self.add_gnupg(carried),
            _ => true,
        };
        if !can_sign {
            settings.push(Setting::new("gpg", Some(format), "program", NO_AGENT));
        }
    }

    /// Whether commands have a way to sign.
    fn add_gnupg(&self, carried: &mut Carried) -> bool {
        let host = self.caller.directory("GNUPGHOME", ".gnupg");
        let is_agent = |socket: &&PathBuf| {
            socket
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"S.gpg-agent"))
        };
        let Some(agent) = self.sockets.iter().find(is_agent).filter(|_| !self.grants(&host)) else {
            return self.grants(&host);
        };
        // Not `~/.gnupg`, where the socket itself may be.
        let inside = self.caller.home.join(".gnupg-public");
        carried.rules.push(Rule::preset(Access::Private, &inside, BECAUSE));
        let mut generate = |name: &str, contents| {
            carried.rules.push(Rule::preset(
                Access::Generated(contents),
                inside.join(name),
                BECAUSE,
            ));
        };
        for name in PUBLIC_FILES {
            if let Some(contents) = git::read(&host.join(name), MAX_KEYRING_BYTES) {
                generate(name, contents);
            }
        }
        generate("gpg.conf", b"no-permission-warning\nno-auto-check-trustdb\n".into());
        generate("S.gpg-agent", format!("%Assuan%\nsocket={}\n", agent.display()).into());
        carried.variables.push(("GNUPGHOME".into(), inside.into()));
        true
    }

    fn grants(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.granted.contains(&real))
    }
}

/// The public half of the key in `file`, in the form that git takes in place of a path.
fn public_key(file: &Path) -> Option<String> {
    [file.with_added_extension("pub"), file.to_owned()].iter().find_map(|file| {
        let text = String::from_utf8(git::read(file, git::MAX_TEXT_BYTES)?).ok()?;
        let is_public = ["ssh-", "ecdsa-", "sk-"].iter().any(|kind| text.starts_with(kind));
        is_public.then(|| format!("key::{}", text.lines().next().unwrap_or_default()))
    })
}

fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|real| other.canonicalize().is_ok_and(|it| it == real))
}
