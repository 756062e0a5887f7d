use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use fumehood_egress::{BoxFuture, Dialer, Resolver, Transport};
use tokio::net::TcpStream;

use super::{Server, server_ca_pem};

// Only ever table keys: the dialer below connects to nothing but the tests' own servers.
pub const PUBLIC: &str = "11.0.0.1";
pub const OTHER_PUBLIC: &str = "11.0.0.2";

/// Every name resolves to [`PUBLIC`] unless told otherwise; an address without a route refuses.
#[derive(Clone, Default)]
pub struct Network(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    names: HashMap<String, Vec<IpAddr>>,
    /// `None` never answers.
    routes: HashMap<IpAddr, Option<SocketAddr>>,
    queries: Vec<String>,
    dials: Vec<String>,
}

impl Network {
    /// With `server` on every port of [`PUBLIC`].
    pub fn to(server: &Server) -> Self {
        Self::default().route(PUBLIC, server)
    }

    pub fn name(&self, name: &str, addresses: &[&str]) -> Self {
        self.state()
            .names
            .insert(name.into(), addresses.iter().map(|text| text.parse().unwrap()).collect());
        self.clone()
    }

    pub fn route(&self, address: &str, server: &Server) -> Self {
        self.state().routes.insert(address.parse().unwrap(), Some(server.address));
        self.clone()
    }

    pub fn black_hole(&self, address: &str) -> Self {
        self.state().routes.insert(address.parse().unwrap(), None);
        self.clone()
    }

    pub fn transport(&self) -> Transport {
        self.untrusting_transport().extra_ca_pem(server_ca_pem().as_bytes()).unwrap()
    }

    pub fn untrusting_transport(&self) -> Transport {
        Transport::new().resolver(self.clone()).dialer(self.clone())
    }

    pub fn take_queries(&self) -> Vec<String> {
        std::mem::take(&mut self.state().queries)
    }

    pub fn take_dials(&self) -> Vec<String> {
        std::mem::take(&mut self.state().dials)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl Resolver for Network {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        let mut state = self.state();
        state.queries.push(name.into());
        let answer = state.names.get(name).cloned().unwrap_or(vec![PUBLIC.parse().unwrap()]);
        Box::pin(async { Ok(answer) })
    }
}

impl Dialer for Network {
    fn dial(&self, address: SocketAddr) -> BoxFuture<'_, io::Result<TcpStream>> {
        let mut state = self.state();
        state.dials.push(address.to_string());
        let route = state.routes.get(&address.ip()).copied();
        Box::pin(async move {
            match route {
                Some(Some(server)) => TcpStream::connect(server).await,
                Some(None) => std::future::pending().await,
                None => Err(io::ErrorKind::ConnectionRefused.into()),
            }
        })
    }
}
