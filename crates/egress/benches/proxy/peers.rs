//! A blocking server and client, as fast as they can simply be made, so that direct is a hard peer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
};

const BUFFER_BYTES: usize = 256 * 1024;

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// Spares rustls its 4 KiB reads.
struct Buffered(BufReader<TcpStream>);

pub struct Connection(BufReader<Box<dyn Stream>>);

#[allow(deprecated)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Starts a server that answers `GET /KIND/BYTES`, and returns its address and certificate.
pub fn start_server(is_tls: bool) -> (SocketAddr, String) {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let certificate =
        rcgen::CertificateParams::new(["localhost".into()]).unwrap().self_signed(&key).unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = builder
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.into());
    let config = Arc::new(config.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let blocks = Arc::new([random_block(), json_block()]);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            stream.set_nodelay(true).unwrap();
            let connection = if is_tls {
                Connection::over(StreamOwned::new(
                    ServerConnection::new(config.clone()).unwrap(),
                    stream,
                ))
            } else {
                Connection::over(stream)
            };
            let blocks = blocks.clone();
            std::thread::spawn(move || connection.serve(&blocks));
        }
    });
    (address, certificate.pem())
}

fn numbers() -> impl Iterator<Item = u64> {
    let step = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(1), step).map(|state| state >> 32)
}

fn random_block() -> Vec<u8> {
    numbers().map(|number| number as u8).take(BUFFER_BYTES).collect()
}

fn json_block() -> Vec<u8> {
    let event = |n| {
        format!(
            "data: {{\"type\":\"delta\",\"id\":\"msg_{n:x}\",\"text\":\"Line {n} of an answer.\\n\"}}\n\n"
        )
    };
    numbers().flat_map(|number| event(number).into_bytes()).take(BUFFER_BYTES).collect()
}

impl Connection {
    fn over(stream: impl Stream + 'static) -> Self {
        Self(BufReader::with_capacity(BUFFER_BYTES, Box::new(stream)))
    }

    /// Connects to `server`, through a tunnel if there is a `proxy`, with TLS if there is a `ca_pem`.
    pub fn open(server: SocketAddr, proxy: Option<SocketAddr>, ca_pem: Option<&str>) -> Self {
        let mut stream = TcpStream::connect(proxy.unwrap_or(server)).unwrap();
        stream.set_nodelay(true).unwrap();
        if proxy.is_some() {
            stream
                .write_all(
                    format!("CONNECT localhost:{} HTTP/1.1\r\n\r\n", server.port()).as_bytes(),
                )
                .unwrap();
            assert!(read_head(&mut BufReader::new(&stream)).unwrap().starts_with("http/1.1 200"));
        }
        let Some(ca_pem) = ca_pem else { return Self::over(stream) };
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(ca_pem.as_bytes()).unwrap()).unwrap();
        let builder =
            ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let config = Arc::new(builder.unwrap().with_root_certificates(roots).with_no_client_auth());
        let client = ClientConnection::new(config, "localhost".try_into().unwrap()).unwrap();
        Self::over(StreamOwned::new(
            client,
            Buffered(BufReader::with_capacity(BUFFER_BYTES, stream)),
        ))
    }

    pub fn get(&mut self, kind: &str, bytes: usize, key: &str) {
        let request =
            format!("GET /{kind}/{bytes} HTTP/1.1\r\nHost: localhost\r\nX-Api-Key: {key}\r\n\r\n");
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        let head = read_head(&mut self.0).unwrap();
        assert!(head.starts_with("http/1.1 200"), "{head}");
        self.discard(bytes);
    }

    fn discard(&mut self, mut left: usize) {
        while left > 0 {
            let count = self.0.fill_buf().unwrap().len().min(left);
            assert_ne!(count, 0, "the reply was cut");
            self.0.consume(count);
            left -= count;
        }
    }

    fn serve(mut self, [random, json]: &[Vec<u8>; 2]) -> io::Result<()> {
        loop {
            let head = read_head(&mut self.0)?;
            let path: Vec<_> = head.split([' ', '/']).collect();
            let block = if path[2] == "json" { json } else { random };
            let mut left: usize = path[3].parse().unwrap();
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {left}\r\n\r\n");
            let first = left.min(1024);
            let stream = self.0.get_mut();
            stream.write_all(&[head.as_bytes(), &block[..first]].concat())?;
            left -= first;
            while left > 0 {
                let count = left.min(block.len());
                stream.write_all(&block[..count])?;
                left -= count;
            }
            stream.flush()?;
        }
    }
}

fn read_head(from: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if from.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head.to_ascii_lowercase())
}

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
