//! The guarded client.

use std::time::Duration;

use fumehood_egress::{Client, ClientBuilder, ClientError, Reason, Transport};

use crate::rig::{API, Network, Server, ok, rules, server_ca_pem};

fn builder(network: &Network) -> ClientBuilder {
    Client::builder().transport(network.transport())
}

#[tokio::test]
async fn the_client_sends_its_headers_and_body_to_one_checked_address() {
    let server = Server::http(|request| ok(&request.body));
    let network = Network::to(&server);
    let client = builder(&network).build().unwrap();
    let request =
        client.post("https://API.example.test./a b?c#d").header("X-Token", "t").body("ping");
    let reply = request.send().await.unwrap();
    assert_eq!((reply.status.as_u16(), &reply.body[..]), (200, &b"ping"[..]));
    let seen = &server.take_requests()[0];
    assert_eq!(
        (seen.path(), seen.header("host"), seen.header("x-token")),
        ("/a%20b?c", Some(API), Some("t"))
    );
    assert_eq!(
        (network.take_queries(), network.take_dials()),
        (vec![API.into()], vec!["11.0.0.1:443".into()])
    );

    // In a task, to show that the future is `Send`.
    tokio::spawn(async move { client.post("https://api.example.test").send().await })
        .await
        .unwrap()
        .unwrap();
    assert_eq!(server.take_requests()[0].header("content-length"), Some("0"));
}

#[tokio::test]
async fn by_default_only_https_to_port_443_is_sent() {
    let network = Network::default();
    let client = builder(&network).build().unwrap();
    for (url, cause) in [
        ("http://a.test/", "only https"),
        ("http://a.test:443/", "only https"),
        ("https://a.test:80/", "no rule allows"),
        ("https://localhost/", "no rule allows"),
        ("https://0x7f.1/", "no rule allows"),
        ("file:///x", "scheme"),
        ("https://user:pass@a.test/", "user name"),
        ("https://a.te\nst/", "control character"),
        ("a.test/x", "absolute URL"),
    ] {
        assert!(client.get(url).send().await.unwrap_err().to_string().contains(cause), "{url}");
    }
    for (name, value) in
        [("Host", "b.test"), ("content-length", "1"), ("x y", "1"), ("x", "1\r\ny: 2")]
    {
        let outcome = client.get("https://a.test/").header(name, value).send().await;
        assert!(matches!(outcome, Err(ClientError::Header(_))), "{name}");
    }
    assert!(network.take_queries().is_empty() && network.take_dials().is_empty());
}

#[tokio::test]
async fn the_client_obeys_rules_that_it_is_given() {
    let server = Server::hello();
    let network = Network::default().name(API, &["10.0.0.1"]).route("10.0.0.1", &server);
    let rules = rules("private api.example.test:8443; request GET api.example.test:8443/v1/**");
    let client = builder(&network).rules(rules).build().unwrap();
    assert_eq!(
        client.get("https://api.example.test:8443/v1/a").send().await.unwrap().body,
        b"hello"
    );
    for (url, expected) in [
        ("https://api.example.test:8443/v1/../a", Reason::RequestNotListed),
        ("https://b.test/", Reason::NotListed),
    ] {
        assert!(
            matches!(client.get(url).send().await, Err(ClientError::Denied(reason)) if reason == expected)
        );
    }
}

#[tokio::test]
async fn the_client_does_not_follow_a_redirect() {
    let server = Server::http(|_| {
        b"HTTP/1.1 307 Moved\r\nLocation: https://b.example.test/\r\nContent-Length: 0\r\n\r\n"
            .into()
    });
    let network = Network::to(&server);
    let reply =
        builder(&network).build().unwrap().get("https://api.example.test/").send().await.unwrap();
    assert_eq!((reply.status.as_u16(), network.take_dials().len()), (307, 1));
}

#[tokio::test]
async fn time_and_size_are_capped_and_no_error_holds_the_url() {
    let server = Server::scripted(|mut wire| async move {
        let Some(request) = wire.message().await else { return };
        match request.path().trim_end_matches("/SECRET?SECRET") {
            "/fits" => wire.send(ok([0; 1000])).await,
            "/stated" => wire.send(ok([0; 1001])).await,
            "/endless" => wire.send([&b"HTTP/1.1 200 OK\r\n\r\n"[..], &[0; 5000]].concat()).await,
            "/cut" => return wire.send("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n").await,
            "/garbage" => wire.send(&request.head).await,
            _ => wire.send("HTTP/1.1 200 OK\r\n\r\nand no more").await,
        }
        wire.rest().await;
    });
    let network =
        Network::to(&server).name("secret.gone.test", &[]).name("secret.shut.test", &["11.0.0.9"]);
    let [impatient, client] = [2, 60]
        .map(Duration::from_secs)
        .map(|limit| builder(&network).max_body_bytes(1000).timeout(limit).build().unwrap());
    assert_eq!(client.get("https://api.example.test/fits").send().await.unwrap().body.len(), 1000);
    for (start, cause) in [
        ("https://secret.example.test/stated", "larger than 1000"),
        ("https://secret.example.test/endless", "larger than 1000"),
        ("https://secret.example.test/stalls", "no whole reply within 2s"),
        ("https://secret.example.test/cut", "exchange with the server failed"),
        ("https://secret.example.test/garbage", "exchange with the server failed"),
        ("https://secret.wrong-name.test", "for another name"),
        ("https://secret.gone.test", "could not be resolved"),
        ("https://secret.shut.test", "refused"),
        ("https://secret.example.test:1", "no rule"),
        ("secret://secret", "scheme"),
    ] {
        let client = if start.ends_with("/stalls") { &impatient } else { &client };
        let request = client.get(&format!("{start}/SECRET?SECRET"));
        let shown = format!("{request:?}");
        let error = request.send().await.unwrap_err();
        assert!(error.to_string().contains(cause), "{start}: {error}");
        assert!(
            !format!("{shown} {error} {error:?}").to_lowercase().contains("secret"),
            "{error:?}"
        );
    }
}

#[tokio::test]
async fn a_loopback_base_url_allows_nothing_beside_it() {
    let (server, neighbour) = (Server::hello(), Server::hello());
    let base = format!("http://{}/v1", server.address);
    let client = Client::builder().danger_allow_loopback_base_url(&base).build().unwrap();
    assert_eq!(client.get(&format!("{base}/query")).send().await.unwrap().body, b"hello");
    for url in [
        format!("{base}x"),
        format!("{base}/../admin"),
        base.replace("http", "https"),
        format!("http://{}/v1", neighbour.address),
    ] {
        assert!(
            matches!(
                client.get(&url).send().await,
                Err(ClientError::NotHttps | ClientError::Denied(_))
            ),
            "{url}"
        );
    }
    assert_eq!((server.take_requests().len(), neighbour.take_requests().len()), (1, 0));
    for base in ["http://10.0.0.1/", "http://a.test/", "nonsense"] {
        assert!(Client::builder().danger_allow_loopback_base_url(base).build().is_err());
    }
}

#[tokio::test]
async fn a_ca_file_is_read_however_it_was_saved() {
    let server = Server::hello();
    let pem = server_ca_pem();
    for text in [
        format!("\u{feff}{pem}"),
        pem.replace('\n', "\r\n"),
        format!("# a title\n\n{}", pem.trim()),
        pem.repeat(2),
    ] {
        let transport =
            Network::to(&server).untrusting_transport().extra_ca_pem(text.as_bytes()).unwrap();
        let client = Client::builder().transport(transport).build().unwrap();
        assert_eq!(client.get("https://api.example.test/").send().await.unwrap().body, b"hello");
    }
    let utf16: Vec<u8> = pem.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [
        (&utf16[..], "in UTF-8"),
        (b"", "BEGIN CERTIFICATE"),
        (&pem.as_bytes()[..200], "cut short"),
    ] {
        assert!(Transport::new().extra_ca_pem(bytes).unwrap_err().to_string().contains(cause));
    }
}

#[tokio::test]
async fn a_reply_with_no_length_is_whole_only_after_close_notify() {
    use tokio::io::AsyncWriteExt;
    let server = Server::scripted(|mut wire| async move {
        let request = wire.message().await.unwrap();
        wire.send("HTTP/1.1 200 OK\r\n\r\nsome text").await;
        if request.path() == "/whole" {
            wire.stream.shutdown().await.unwrap();
        }
    });
    let client = Client::builder().transport(Network::to(&server).transport()).build().unwrap();
    let whole = client.get("https://api.example.test/whole").send().await;
    assert_eq!(whole.unwrap().body, b"some text");
    let cut = client.get("https://api.example.test/cut").send().await;
    assert!(matches!(cut, Err(ClientError::Connect(_))), "{cut:?}");
}
