//! HTTP/2 on either side of the broker, and gRPC over it.

use std::convert::Infallible;

use bytes::Bytes;
use fumehood_egress::http::{HeaderMap, Request, Response, Version};
use fumehood_egress::proxy::Credential;
use fumehood_egress::{Client, Reason};
use http_body_util::channel::{Channel, Sender};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::sync::{mpsc, oneshot};

use crate::rig::{API, Network, Rig, Server, Wire, canary, get, key, proxy, soon};

type Stream = Channel<Bytes, std::io::Error>;
type Call = (Request<Incoming>, oneshot::Sender<Response<Stream>>);

/// A host that speaks only HTTP/2, and hands each request to the test.
fn scripted() -> (Server, mpsc::UnboundedReceiver<Call>) {
    let (calls, received) = mpsc::unbounded_channel();
    let server = Server::http2(move |request| {
        let (answer, answered) = oneshot::channel();
        calls.send((request, answer)).unwrap();
        answered
    });
    (server, received)
}

fn answer(
    to: oneshot::Sender<Response<Stream>>,
    content_type: &str,
) -> Sender<Bytes, std::io::Error> {
    let (sender, body) = Channel::new(16);
    to.send(Response::builder().header("content-type", content_type).body(body).unwrap()).unwrap();
    sender
}

/// TLS through the proxy that offers `protocols`, and the one that was chosen.
async fn offer(rig: &Rig, protocols: &[&str]) -> (Wire, String) {
    let mut config = rustls::ClientConfig::clone(&Wire::tls_config(rig.proxy.ca_pem().unwrap()));
    config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
    let tunnel = rig.tunnel("api.example.test:443").await;
    let connector = tokio_rustls::TlsConnector::from(std::sync::Arc::new(config));
    let stream = soon(connector.connect(API.try_into().unwrap(), tunnel.stream)).await.unwrap();
    let chosen = String::from_utf8_lossy(stream.get_ref().1.alpn_protocol().unwrap()).into_owned();
    (Wire::new(stream), chosen)
}

async fn connect(rig: &Rig) -> SendRequest<Stream> {
    let stream = TokioIo::new(offer(rig, &["h2"]).await.0.stream);
    let (sender, connection) = handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    sender
}

fn call(url: &str, token: &str) -> (Sender<Bytes, std::io::Error>, Request<Stream>) {
    let (sender, body) = Channel::new(16);
    let request = Request::post(url).header("te", "trailers").header("authorization", token);
    (sender, request.header("grpc-accept-encoding", "gzip").body(body).unwrap())
}

fn message(flags: u8, text: &str) -> Bytes {
    [&[flags][..], &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat().into()
}

async fn read(body: &mut Incoming, count: usize) -> Bytes {
    let mut bytes = Vec::new();
    while bytes.len() < count {
        bytes.extend(soon(body.frame()).await.unwrap().unwrap().into_data().unwrap());
    }
    bytes.into()
}

fn rig_for(server: &Server, real: &str) -> Rig {
    Rig::start(&Network::to(server), proxy("allow api.example.test").key(key(real, API)))
}

const URL: &str = "https://api.example.test/a.Service/Method";

#[tokio::test]
async fn a_host_that_speaks_only_http2_serves_every_kind_of_client() {
    let server = Server::http2(|request: Request<Incoming>| async move {
        assert_eq!((request.version(), request.uri().host()), (Version::HTTP_2, Some(API)));
        let token = request.headers().get("authorization").map_or(0, |it| it.as_bytes()[0]);
        Ok::<_, Infallible>(Response::new(Full::new(Bytes::from(vec![b'!', token]))))
    });
    let rig = rig_for(&server, &canary());
    let request = get(API, "/", &format!("Authorization: {}\r\n", rig.placeholder()));
    let mut wire = rig.brokered(API).await;
    for _ in 0..2 {
        assert_eq!(wire.ask(&request).await.text(), "!C");
    }
    assert_eq!(rig.proxy.fetch(URL).await.unwrap().text, "!\0");
    let client = Client::builder().transport(Network::to(&server).transport()).build().unwrap();
    assert_eq!(client.get(URL).send().await.unwrap().body, b"!\0");
}

#[tokio::test]
async fn a_client_gets_the_version_that_the_server_speaks() {
    let (old, (new, _calls)) = (Server::hello(), scripted());
    for (server, expected) in [(&old, "http/1.1"), (&new, "h2")] {
        let network = Network::to(server);
        let rig = Rig::start(&network, proxy("allow api.example.test").key(key(&canary(), API)));
        assert_eq!(offer(&rig, &["h2", "http/1.1"]).await.1, expected);
        assert_eq!(network.take_dials().len(), 1);
    }
    let rig = rig_for(&old, &canary());
    let (_, request) = call(URL, "none");
    let reply = soon(connect(&rig).await.send_request(request)).await.unwrap();
    assert_eq!(reply.into_body().collect().await.unwrap().to_bytes(), "hello");
}

#[tokio::test]
async fn a_grpc_stream_flows_both_ways_with_its_messages_and_trailers_masked() {
    let ((server, mut calls), real) = (scripted(), canary());
    let rig = rig_for(&server, &real);
    let (mut up, request) = call(URL, rig.placeholder());
    let reply = tokio::spawn(connect(&rig).await.send_request(request));
    let (mut request, to) = soon(calls.recv()).await.unwrap();
    let header = |name| request.headers()[name].to_str().unwrap();
    assert_eq!(
        ["authorization", "te", "grpc-accept-encoding"].map(header),
        [&real, "trailers", "identity"]
    );
    let mut down = answer(to, "application/grpc+proto");
    let mut reply = soon(reply).await.unwrap().unwrap().into_body();

    // Each message ends in a word, which must not be held back: the next waits for an answer.
    let (sent, masked) = (message(0, &real), message(0, rig.placeholder()));
    for cut in 1..sent.len() {
        up.send_data(message(0, "next")).await.unwrap();
        assert_eq!(read(request.body_mut(), 9).await, message(0, "next"));
        down.send_data(sent.slice(..cut)).await.unwrap();
        down.send_data(sent.slice(cut..)).await.unwrap();
        assert_eq!(read(&mut reply, masked.len()).await, masked);
    }
    let trailers = |key: &str| {
        let pairs = [("grpc-status", "7"), ("grpc-message", key)];
        HeaderMap::from_iter(
            pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())),
        )
    };
    down.send_trailers(trailers(&real)).await.unwrap();
    assert_eq!(soon(reply.collect()).await.unwrap().trailers(), Some(&trailers(rig.placeholder())));
}

#[tokio::test]
async fn streams_share_a_connection_and_one_that_fails_gives_no_part_of_a_key() {
    let ((server, mut calls), real) = (scripted(), canary());
    let network = Network::to(&server);
    let rig = Rig::start(&network, proxy("allow api.example.test").key(key(&real, API)));
    let mut client = connect(&rig).await;
    let mut open = Vec::new();
    for content_type in ["text/plain", "application/grpc", "text/plain"] {
        let reply = tokio::spawn(client.send_request(call(URL, "none").1));
        let down = answer(soon(calls.recv()).await.unwrap().1, content_type);
        open.push((down, soon(reply).await.unwrap().unwrap().into_body()));
    }
    let [mut reset, mut compressed, mut whole] = open.try_into().unwrap();

    reset.0.send_data(format!("key: {}", &real[..30]).into()).await.unwrap();
    assert_eq!(read(&mut reset.1, 5).await, "key: ");
    reset.0.abort(std::io::Error::other("on purpose"));
    assert!(soon(reset.1.frame()).await.unwrap().is_err());

    compressed.0.send_data(message(1, "marked as compressed")).await.unwrap();
    assert!(soon(compressed.1.frame()).await.unwrap().is_err());

    whole.0.send_data("whole".into()).await.unwrap();
    drop(whole.0);
    assert_eq!(soon(whole.1.collect()).await.unwrap().to_bytes(), "whole");
    assert_eq!(network.take_dials().len(), 1);
}

#[tokio::test]
async fn each_http2_stream_is_held_to_the_host_and_the_request_rules() {
    let (server, mut calls) = scripted();
    let rules = "allow *.example.test; request POST api.example.test/a.Service/**";
    let rig = Rig::start(&Network::to(&server), proxy(rules));
    let mut client = connect(&rig).await;
    for (url, reason) in [
        ("https://other.example.test/a.Service/Method", Reason::NameMismatch),
        ("https://api.example.test/b.Service/Method", Reason::RequestNotListed),
        ("https://api.example.test/a.Service/../admin", Reason::AmbiguousRequest),
    ] {
        assert_eq!(client.send_request(call(url, "none").1).await.unwrap().status(), 403);
        assert_eq!(rig.take_reasons(), [reason]);
    }
    let _reply = tokio::spawn(client.send_request(call(URL, "none").1));
    assert_eq!(soon(calls.recv()).await.unwrap().0.uri(), URL);
}

#[tokio::test]
async fn a_grpc_call_that_is_unauthenticated_is_sent_again_with_a_new_key() {
    let ((server, mut calls), new) = (scripted(), canary());
    let next = new.clone();
    let key =
        key(&canary(), API).refresh_with(move || std::future::ready(Ok(Credential::new(&*next))));
    let rig = Rig::start(&Network::to(&server), proxy("allow api.example.test").key(key));
    let (mut up, request) = call(URL, rig.placeholder());
    let reply = tokio::spawn(connect(&rig).await.send_request(request));
    up.send_data(message(0, "first")).await.unwrap();

    let (mut rejected, to) = soon(calls.recv()).await.unwrap();
    read(rejected.body_mut(), 10).await;
    to.send(Response::builder().header("grpc-status", "16").body(Channel::new(1).1).unwrap())
        .unwrap();

    let (mut request, to) = soon(calls.recv()).await.unwrap();
    assert_eq!(request.headers()["authorization"], new);
    up.send_data(message(0, "later")).await.unwrap();
    assert_eq!(
        read(request.body_mut(), 20).await,
        [message(0, "first"), message(0, "later")].concat()
    );
    answer(to, "application/grpc");
    assert!(!soon(reply).await.unwrap().unwrap().headers().contains_key("grpc-status"));
}

#[tokio::test]
async fn a_server_that_retires_its_connection_fails_no_stream() {
    let (server, mut calls) = scripted();
    let network = Network::to(&server);
    let rig = Rig::start(&network, proxy("allow api.example.test").key(key(&canary(), API)));
    let mut client = connect(&rig).await;
    let mut open = Vec::new();
    for url in ["https://api.example.test/goaway", URL] {
        let reply = tokio::spawn(client.send_request(call(url, "none").1));
        let mut down = answer(soon(calls.recv()).await.unwrap().1, "text/plain");
        let mut reply = soon(reply).await.unwrap().unwrap().into_body();
        // By the time this arrives, the proxy has seen the GOAWAY.
        down.send_data("first\n".into()).await.unwrap();
        assert_eq!(read(&mut reply, 6).await, "first\n");
        open.push((down, reply));
    }
    for (mut down, reply) in open {
        down.send_data("last".into()).await.unwrap();
        drop(down);
        assert_eq!(soon(reply.collect()).await.unwrap().to_bytes(), "last");
    }
    assert_eq!(network.take_dials().len(), 2);
}
