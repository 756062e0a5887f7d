//! The parts of the host that any program needs.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use crate::backend::{self, accounts};
use crate::spec::{Access, Rule, Spec};

const PROGRAMS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/sys/devices/system/cpu",
];

/// Names in `/etc`; a trailing `*` stands for a version. It is an allow-list because root, even
/// with no capabilities, can read every secret there.
const PUBLIC_CONFIGURATION: &[&str] = &[
    "ImageMagick-*",
    "R",
    "alternatives",
    "bash.bashrc",
    "ca-certificates",
    "chromium.d",
    "crypto-policies",
    "debian_version",
    "fonts",
    "inputrc",
    "java",
    "java-*",
    "ld-musl-*",
    "ld.so.cache",
    "locale.alias",
    "localtime",
    "magic",
    "manpath.config",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "perl",
    "pki/ca-trust",
    "pki/java",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "profile",
    "protocols",
    "services",
    "shells",
    "ssh/ssh_known_hosts",
    "ssl/cert.pem",
    "ssl/certs",
    // On NixOS these are symlinks through `/etc/static`, which naming them grants.
    "ssl/certs/ca-bundle.crt",
    "ssl/certs/ca-certificates.crt",
    "ssl/openssl.cnf",
    "terminfo",
    "texmf",
    "timezone",
    "vim",
    "xml",
    "zsh",
];

/// Hidden even when the user grants `/etc`.
const HOST_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/security/opasswd",
    "/etc/krb5.keytab",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/ssh/ssh_host_dsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
    "/var/backups",
];

impl Spec {
    /// Grants the system's programs, libraries and public configuration, a private `/tmp` and
    /// `/dev/shm`, and a user database that holds the caller alone, whose home is `home`.
    ///
    /// # Security
    ///
    /// Only listed names of `/etc` are granted, so password hashes and host keys stay out of reach
    /// even for root. A secret kept under `/usr` is readable.
    pub fn system(mut self, home: impl AsRef<Path>) -> Self {
        let read = |path: &Path, because| Rule::preset(Access::Read, path, because);
        self.extend(
            PROGRAMS.iter().map(|path| read(path.as_ref(), "system programs and libraries")),
        );
        self.extend(configuration().iter().map(|path| read(path, "public system configuration")));
        self.extend(HOST_SECRETS.iter().map(|path| {
            Rule::preset(Access::Hide, path, "password hashes and host keys are never readable")
        }));
        self.extend(Self::TEMPORARY_DIRECTORIES.map(|path| {
            Rule::preset(Access::Private, path, "a private directory that ends with the sandbox")
        }));
        self.extend(name_databases(home.as_ref()).map(|(path, contents)| {
            Rule::preset(
                Access::Generated(contents),
                path,
                "names the caller and the loopback only",
            )
        }));
        self.default_env.insert("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into());
        self
    }
}

/// The paths in `/etc` that [`PUBLIC_CONFIGURATION`] lists.
fn configuration() -> Vec<PathBuf> {
    let etc = Path::new("/etc");
    let mut paths = Vec::new();
    for entry in fs::read_dir(etc).into_iter().flatten().flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        for listed in PUBLIC_CONFIGURATION {
            match listed.strip_suffix('*') {
                Some(stem) if name.starts_with(stem) => paths.push(etc.join(&name)),
                None if listed.split('/').next() == Some(&name) => paths.push(etc.join(listed)),
                _ => {}
            }
        }
    }
    paths
}

/// Generated, so that a user who exists only in a directory service has a name inside too.
fn name_databases(home: &Path) -> [(&'static str, Vec<u8>); 4] {
    let (uid, gid) = backend::user_and_group();
    let user = accounts::user_name(uid);
    let group = accounts::group_name(gid).unwrap_or_else(|| user.clone());
    let home = home.to_str().filter(|home| accounts::fits_a_field(home)).unwrap_or("/");
    let mut users = format!("{user}:x:{uid}:{gid}::{home}:/bin/sh\n");
    let mut groups = format!("{group}:x:{gid}:\n");
    for (name, id) in [("root", 0), ("nobody", 65534)] {
        if id != uid {
            let _ = writeln!(users, "{name}:x:{id}:{id}::/:/bin/false");
        }
        if id != gid {
            let _ = writeln!(groups, "{name}:x:{id}:");
        }
    }
    [
        ("/etc/passwd", users.into()),
        ("/etc/group", groups.into()),
        (
            "/etc/hosts",
            format!("127.0.0.1 localhost {}\n::1 ip6-localhost\n", Spec::HOST_NAME).into(),
        ),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".into()),
    ]
}
