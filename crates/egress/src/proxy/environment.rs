//! The variables that make ordinary tools use the proxy and trust its CA.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use super::Proxy;

/// Where the sandbox finds the proxy and its certificates.
#[derive(Clone, Debug)]
#[must_use]
pub struct Inside {
    proxy: SocketAddr,
    ca_bundle: Option<PathBuf>,
    java_trust_store: Option<PathBuf>,
}

/// Tools differ in which case they read. `all_proxy` is HTTP too, because some clients fail at
/// start-up on a SOCKS URL unless an extra package is installed.
const PROXY_VARIABLES: [&str; 6] =
    ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

/// Loopback is the sandbox's own: its servers are there, and so are forwarded ports.
const NO_PROXY: &str = "localhost,127.0.0.1,::1";

const CA_BUNDLE_VARIABLES: [&str; 15] = [
    "SSL_CERT_FILE", // OpenSSL, Python, Go, Ruby, uv, rustls-native-certs
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS", // also npm, Bun, Claude Code and OpenCode
    "DENO_CERT",
    "CODEX_CA_CERTIFICATE",
    "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "CONDA_SSL_VERIFY",
    "MAMBA_SSL_VERIFY",
    "NIX_SSL_CERT_FILE",
];

impl Inside {
    /// The proxy's address, as the sandbox sees it.
    pub fn new(proxy: SocketAddr) -> Self {
        Self { proxy, ca_bundle: None, java_trust_store: None }
    }

    /// A PEM file with the system's certificates and [`Proxy::ca_pem`]. Most tools then trust that
    /// file alone.
    pub fn ca_bundle(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_bundle = Some(path.into());
        self
    }

    /// A file that holds those CAs as [`TrustStore::to_java`](super::TrustStore::to_java) gives them.
    pub fn java_trust_store(mut self, path: impl Into<PathBuf>) -> Self {
        self.java_trust_store = Some(path.into());
        self
    }

    fn java_options(&self) -> OsString {
        let (host, port) = (self.proxy.ip(), self.proxy.port());
        let mut options = OsString::from(format!(
            "-Dhttp.proxyHost={host} -Dhttp.proxyPort={port} \
             -Dhttps.proxyHost={host} -Dhttps.proxyPort={port}"
        ));
        if let Some(path) = &self.java_trust_store {
            // The JVM splits this variable at spaces outside quotes, and has no escape for a quote.
            let quote =
                if path.as_os_str().as_encoded_bytes().contains(&b'"') { "'" } else { "\"" };
            options.push(format!(" -Djavax.net.ssl.trustStore={quote}"));
            options.push(path);
            options.push(quote);
        }
        options
    }
}

impl Proxy {
    /// The variables to set in the sandbox: the proxy's, the certificates', and each key's
    /// placeholder under the key's name.
    pub fn environment(&self, inside: &Inside) -> Vec<(String, OsString)> {
        let url = format!("http://{}", inside.proxy);
        let mut variables: Vec<(&str, OsString)> = Vec::new();
        variables.extend(PROXY_VARIABLES.map(|name| (name, url.as_str().into())));
        variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name, NO_PROXY.into())));
        variables.push(("NODE_USE_ENV_PROXY", "1".into()));
        // Yarn 2 and later read only their own.
        variables.extend(
            ["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"].map(|name| (name, url.as_str().into())),
        );
        variables.push(("JAVA_TOOL_OPTIONS", inside.java_options()));
        if let Some(bundle) = &inside.ca_bundle {
            variables.extend(CA_BUNDLE_VARIABLES.map(|name| (name, bundle.into())));
        }
        variables.extend(self.gate.broker.placeholders().map(|(name, text)| (name, text.into())));
        variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
