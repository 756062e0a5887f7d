use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, LazyLock, Mutex};

use fumehood_egress::http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::wire::provider;
use super::{Message, Wire};

/// The pretend internet's CA, and a certificate from it for `*.example.test` and loopback.
static IDENTITY: LazyLock<(String, Arc<ServerConfig>)> = LazyLock::new(|| {
    let [ca_key, key] =
        [0, 1].map(|_| KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "pretend internet");
    let pem = ca.self_signed(&ca_key).unwrap().pem();
    let names = ["*.example.test", "localhost", "127.0.0.1"].map(String::from);
    let leaf = CertificateParams::new(names).unwrap().signed_by(&key, &Issuer::new(ca, ca_key));
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![leaf.unwrap().into()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        );
    (pem, Arc::new(config.unwrap()))
});

pub fn server_ca_pem() -> &'static str {
    &IDENTITY.0
}

pub fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

/// Dropping it closes its connections.
pub struct Server {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<Message>>>,
    _accepting: JoinSet<()>,
}

impl Server {
    pub fn tcp<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = socket.listen(4096).unwrap();
        let address = listener.local_addr().unwrap();
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (stream, _) = listener.accept().await.unwrap();
                stream.set_nodelay(true).unwrap();
                connections.spawn(serve(stream));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { address, requests: Arc::default(), _accepting: accepting }
    }

    /// Speaks TLS to a client that does.
    pub fn scripted<F>(serve: impl Fn(Wire) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let serve = Arc::new(serve);
        Self::tcp(move |stream| {
            let serve = serve.clone();
            async move {
                let mut first = [0];
                if stream.peek(&mut first).await.is_err() || first != [22] {
                    serve(Wire::new(stream)).await;
                } else if let Ok(stream) =
                    TlsAcceptor::from(IDENTITY.1.clone()).accept(stream).await
                {
                    serve(Wire::new(stream)).await;
                }
            }
        })
    }

    /// Speaks HTTP/2 over TLS, and fails the handshake of a client that does not offer it. A request for
    /// `/goaway` is its connection's last.
    pub fn http2<F, B, E>(answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static) -> Self
    where
        F: Future<Output = Result<Response<B>, E>> + Send + 'static,
        B: Body<Data: Send, Error: std::error::Error + Send + Sync> + Send + 'static,
        E: std::error::Error + Send + Sync + 'static,
    {
        let mut config = ServerConfig::clone(&IDENTITY.1);
        config.alpn_protocols = vec![b"h2".to_vec()];
        let acceptor = TlsAcceptor::from(Arc::new(config));
        Self::tcp(move |stream| {
            let (accepting, answer) = (acceptor.accept(stream), answer.clone());
            async move {
                let Ok(stream) = accepting.await else { return };
                let retire = Arc::new(Notify::new());
                let retired = retire.clone();
                let service = service_fn(move |request: Request<Incoming>| {
                    if request.uri().path() == "/goaway" {
                        retire.notify_one();
                    }
                    answer(request)
                });
                let builder = http2::Builder::new(TokioExecutor::new());
                let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
                tokio::select! {
                    _ = connection.as_mut() => return,
                    () = retired.notified() => connection.as_mut().graceful_shutdown(),
                }
                let _ = connection.await;
            }
        })
    }

    /// Records each request and sends `reply`'s bytes. After a 101 it echoes.
    pub fn http(reply: impl Fn(&Message) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let (requests, reply) = (Arc::new(Mutex::new(Vec::new())), Arc::new(reply));
        let log = requests.clone();
        let server = Self::scripted(move |mut wire| {
            let (log, reply) = (log.clone(), reply.clone());
            async move {
                while let Some(request) = wire.message().await {
                    let bytes = reply(&request);
                    log.lock().unwrap().push(request);
                    wire.send(&bytes).await;
                    if bytes.starts_with(b"HTTP/1.1 101") {
                        return wire.echo().await;
                    }
                }
            }
        });
        Self { requests, ..server }
    }

    /// Says `hello`, or accepts an upgrade.
    pub fn hello() -> Self {
        Self::http(|request| match request.header("upgrade") {
            Some(name) => {
                format!("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: {name}\r\n\r\n").into()
            }
            None => ok("hello"),
        })
    }

    pub fn take_requests(&self) -> Vec<Message> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
