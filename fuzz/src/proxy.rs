//! A real proxy on a fake network. Whatever it dials, it reaches a listener of this process.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, LazyLock, Mutex};

use fumehood::egress::proxy::Proxy;
use fumehood::egress::{BoxFuture, Dialer, Resolver, Rules, Transport};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

// These addresses are only labels: nothing connects to them.
/// `open.test`, which may receive anything.
pub const OPEN: Ipv4Addr = Ipv4Addr::new(11, 0, 0, 1);
/// `api.test`, which may receive only `GET /public/**`.
pub const API: Ipv4Addr = Ipv4Addr::new(11, 0, 0, 2);
/// `inner.test`, which is allowed by name but is not public.
const INNER: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);

static PROXY: LazyLock<TcpListener> = LazyLock::new(listen);
static SERVERS: LazyLock<TcpListener> = LazyLock::new(listen);

/// What came of one client's connection.
#[derive(Debug)]
pub struct Exchange {
    /// What the client got back.
    pub reply: Vec<u8>,
    /// Each address that was dialled, and what the server there received.
    pub delivered: Vec<(SocketAddr, Vec<u8>)>,
}

/// Sends `bytes` to a new proxy, and checks that it looked up and dialled only what it may.
pub fn exchange(bytes: &[u8]) -> Exchange {
    crate::block_on(async {
        let network = Network::default();
        let transport = Transport::new().resolver(network.clone()).dialer(network.clone());
        let proxy = Proxy::builder(rules()).transport(transport).build().unwrap();
        proxy.serve(PROXY.try_clone().unwrap()).unwrap();

        let mut client = TcpStream::connect(PROXY.local_addr().unwrap()).await.unwrap();
        let mut reply = Vec::new();
        // The proxy may reset a connection that it has refused.
        let _ = client.write_all(bytes).await;
        let _ = client.shutdown().await;
        let _ = client.read_to_end(&mut reply).await;
        drop(proxy);

        let mut delivered = Vec::new();
        let dials = std::mem::take(&mut *network.0.lock().unwrap());
        for (address, server) in dials {
            assert!([OPEN, API].map(IpAddr::from).contains(&address.ip()), "dialled {address}");
            assert!(matches!(address.port(), 80 | 443), "dialled {address}");
            delivered.push((address, server.await.unwrap()));
        }
        Exchange { reply, delivered }
    })
}

fn rules() -> Rules {
    Rules::new()
        .allow("open.test".parse().unwrap())
        .allow("api.test".parse().unwrap())
        .allow("inner.test".parse().unwrap())
        .allow("denied.test".parse().unwrap())
        .deny("denied.test".parse().unwrap())
        .request("GET api.test/public/**".parse().unwrap())
}

fn listen() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

type Dial = (SocketAddr, JoinHandle<Vec<u8>>);

#[derive(Clone, Default)]
struct Network(Arc<Mutex<Vec<Dial>>>);

impl Resolver for Network {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        let address = match name {
            "open.test" => OPEN,
            "api.test" => API,
            "inner.test" => INNER,
            _ => panic!("looked up {name:?}, which no rule allows"),
        };
        Box::pin(async move { Ok(vec![address.into()]) })
    }
}

impl Dialer for Network {
    fn dial(&self, address: SocketAddr) -> BoxFuture<'_, io::Result<TcpStream>> {
        let near = std::net::TcpStream::connect(SERVERS.local_addr().unwrap()).unwrap();
        let [near, far] = [near, SERVERS.accept().unwrap().0].map(|stream| {
            stream.set_nonblocking(true).unwrap();
            TcpStream::from_std(stream).unwrap()
        });
        self.0.lock().unwrap().push((address, tokio::spawn(record(far))));
        Box::pin(async { Ok(near) })
    }
}

/// Answers the first bytes, and returns all that came.
async fn record(mut stream: TcpStream) -> Vec<u8> {
    let mut received = Vec::new();
    let _ = stream.read_buf(&mut received).await;
    let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").await;
    let _ = stream.shutdown().await;
    let _ = stream.read_to_end(&mut received).await;
    received
}
