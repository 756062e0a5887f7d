//! Verifying real servers.

use std::io;
use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::ConnectError;
use crate::Host;

/// Reading these takes milliseconds, so it waits for the first handshake and happens once.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// rustls asks for 4 KiB at a time, which would be four system calls for each record. Each one also
/// sends an acknowledgement.
const READ_BYTES: usize = 256 * 1024;

pub(crate) const ALPN_HTTP1: &[u8] = b"http/1.1";
pub(crate) const ALPN_HTTP2: &[u8] = b"h2";

/// The versions of HTTP from which a server may choose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Versions {
    Any,
    /// A WebSocket needs it.
    #[cfg_attr(not(feature = "proxy"), expect(dead_code))]
    Http1,
}

pub(super) struct Trust {
    extra: RootCertStore,
    config: OnceCell<ClientConfig>,
}

impl Default for Trust {
    fn default() -> Self {
        Self { extra: RootCertStore::empty(), config: OnceCell::new() }
    }
}

impl Trust {
    pub(super) fn with_pem(&self, pem: &[u8]) -> Result<Self, String> {
        let mut extra = self.extra.clone();
        for certificate in pem_certificates(pem) {
            let certificate = certificate.map_err(|_| "a PEM block is damaged or cut short")?;
            extra.add(certificate).map_err(|_| "a PEM block is not an X.509 certificate")?;
        }
        if extra.len() == self.extra.len() {
            return Err(
                "no line reads `-----BEGIN CERTIFICATE-----`; save them as PEM, in UTF-8".into()
            );
        }
        Ok(Self { extra, config: OnceCell::new() })
    }

    /// Reading the stream fails if the server closes without `close_notify`. For a reply that states
    /// no length, that is the only sign that it was truncated.
    pub(super) async fn connect(
        &self,
        host: &Host,
        stream: TcpStream,
        versions: Versions,
    ) -> Result<TlsStream<BufReader<TcpStream>>, ConnectError> {
        let name = match host.name() {
            Some(name) => ServerName::try_from(name.to_owned()).ok(),
            None => host.address().map(ServerName::from),
        };
        let name =
            name.ok_or_else(|| ConnectError::Tls("no certificate can hold this name".into()))?;
        let config = self.config.get_or_try_init(|| self.build_config()).await;
        let mut config = config.map_err(ConnectError::Tls)?.clone();
        config.alpn_protocols = match versions {
            Versions::Any => vec![ALPN_HTTP1.into(), ALPN_HTTP2.into()],
            Versions::Http1 => vec![ALPN_HTTP1.into()],
        };
        let connector = TlsConnector::from(Arc::new(config));
        let stream = BufReader::with_capacity(READ_BYTES, stream);
        connector.connect(name, stream).await.map_err(|error| ConnectError::Tls(describe(&error)))
    }

    async fn build_config(&self) -> Result<ClientConfig, String> {
        let system = tokio::task::spawn_blocking(|| SYSTEM_ROOTS.clone()).await;
        let mut roots = system.map_err(|error| error.to_string())?;
        roots.extend(self.extra.roots.iter().cloned());
        if roots.is_empty() {
            return Err("this machine has no root certificates; install ca-certificates".into());
        }

        let config = ClientConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(config)
    }
}

pub(crate) fn pem_certificates(
    file: &[u8],
) -> impl Iterator<Item = Result<CertificateDer<'static>, pem::Error>> {
    CertificateDer::pem_slice_iter(file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file))
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs only a C compiler")]
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// rustls puts host names in some messages, and ours promise to hold none.
fn describe(error: &io::Error) -> String {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        )) => "the server's certificate is for another name".into(),
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "the server's certificate is not from a trusted CA".into()
        }
        Some(error) => error.to_string(),
        None => error.kind().to_string(),
    }
}
