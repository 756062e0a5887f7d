use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::soon;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// One end of a connection, with just enough HTTP to show what was really sent.
pub struct Wire {
    pub stream: BufReader<Box<dyn Stream>>,
    /// Sends a byte at a time.
    pub splits_writes: bool,
}

#[derive(Debug)]
pub struct Message {
    pub head: String,
    pub body: Vec<u8>,
}

#[allow(deprecated)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Wire {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self { stream: BufReader::new(Box::new(stream)), splits_writes: false }
    }

    pub async fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self::new(stream)
    }

    pub fn tls_config(ca_pem: &str) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(ca_pem.as_bytes()).unwrap()).unwrap();
        let builder =
            ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        Arc::new(builder.unwrap().with_root_certificates(roots).with_no_client_auth())
    }

    pub async fn start_tls(self, name: &str, ca_pem: &str) -> io::Result<Self> {
        let connector = TlsConnector::from(Self::tls_config(ca_pem));
        soon(connector.connect(name.to_owned().try_into().unwrap(), self.stream))
            .await
            .map(Self::new)
    }

    /// A failure shows in what is then read, so it is not reported here.
    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        for piece in bytes.as_ref().chunks(if self.splits_writes { 1 } else { usize::MAX }) {
            let _ = self.stream.write_all(piece).await;
            let _ = self.stream.flush().await;
            if self.splits_writes {
                for _ in 0..3 {
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    pub async fn send_chunk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.send([format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()).await;
    }

    pub async fn ask(&mut self, request: impl AsRef<[u8]>) -> Message {
        self.send(request).await;
        self.message().await.expect("a whole reply")
    }

    pub async fn head(&mut self) -> Option<Message> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head += &self.line().await?;
        }
        Some(Message { head, body: Vec::new() })
    }

    /// `None` if the connection ends first.
    pub async fn message(&mut self) -> Option<Message> {
        let mut message = self.head().await?;
        if let Some(length) = message.header("content-length") {
            message.body = self.bytes(length.parse().unwrap()).await?;
        } else if message.header("transfer-encoding").is_some() {
            loop {
                match &self.chunk().await?[..] {
                    [] => break,
                    chunk => message.body.extend(chunk),
                }
            }
        }
        Some(message)
    }

    pub async fn chunk(&mut self) -> Option<Vec<u8>> {
        let length = usize::from_str_radix(self.line().await?.trim(), 16).unwrap();
        let chunk = self.bytes(length).await?;
        assert_eq!(self.line().await?, "\r\n");
        Some(chunk)
    }

    pub async fn bytes(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        soon(self.stream.read_exact(&mut bytes)).await.ok().map(|_| bytes)
    }

    /// All that arrives before the connection ends, in any way.
    pub async fn rest(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let _ = soon(self.stream.read_to_end(&mut bytes)).await;
        bytes
    }

    pub async fn echo(self) {
        let (mut from, mut to) = tokio::io::split(self.stream);
        let _ = tokio::io::copy(&mut from, &mut to).await;
        let _ = to.shutdown().await;
    }

    /// Asks for `host` by name, and returns the reply's code.
    pub async fn socks(&mut self, host: &[u8], port: u16) -> u8 {
        self.socks_request(&[&[5, 1, 0, 3, host.len() as u8], host, &port.to_be_bytes()].concat())
            .await
    }

    pub async fn socks_request(&mut self, request: &[u8]) -> u8 {
        self.send([5, 1, 0]).await;
        assert_eq!(self.bytes(2).await.unwrap(), [5, 0]);
        self.send(request).await;
        self.bytes(10).await.unwrap()[1]
    }

    async fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        soon(self.stream.read_line(&mut line)).await.ok()?;
        line.ends_with('\n').then_some(line)
    }
}

impl Message {
    pub fn status(&self) -> u16 {
        self.path().parse().unwrap()
    }

    pub fn path(&self) -> &str {
        self.head.split_whitespace().nth(1).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().skip(1).filter_map(|line| line.split_once(':'));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}
