//! HTTP to a server inside its sandbox, whose port exists nowhere else.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::Uri;
use fumehood::Hood;
use http_body_util::Full;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tower::util::BoxCloneSyncService;

use super::secrets::Secrets;

/// With the caps on bodies, this bounds the memory that one plugin can make the host use.
const RPCS_AT_ONCE: usize = 16;
/// Well under the 5 s after which Node closes a connection, so no request meets a closing one.
const KEEP_IDLE: Duration = Duration::from_secs(2);
const MAX_BUFFER_BYTES: usize = 64 << 10;

type Connector = BoxCloneSyncService<Uri, TokioIo<TcpStream>, io::Error>;

pub struct Connection {
    /// It reaches this server, whatever a request's URL says.
    pub client: Client<Connector, Full<Bytes>>,
    pub port: u16,
    pub secrets: Arc<Secrets>,
    pub permits: Arc<Semaphore>,
}

impl Connection {
    pub fn new(hood: Arc<Hood>, port: u16, secrets: Arc<Secrets>) -> Self {
        let connector = tower::service_fn(move |_: Uri| connect(Arc::clone(&hood), port));
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(KEEP_IDLE)
            .http1_max_buf_size(MAX_BUFFER_BYTES)
            .build(Connector::new(connector));
        Self { client, port, secrets, permits: Arc::new(Semaphore::new(RPCS_AT_ONCE)) }
    }
}

async fn connect(hood: Arc<Hood>, port: u16) -> io::Result<TokioIo<TcpStream>> {
    let stream = hood.connect(port).await?;
    stream.set_nodelay(true)?;
    stream.set_nonblocking(true)?;
    TcpStream::from_std(stream).map(TokioIo::new)
}
