//! Changing hosts and keys while connections are open.

use std::time::Duration;

use fumehood_egress::proxy::{Answer, Credential, Proxy};

use crate::limits::hold_the_clock;
use crate::rig::{API, Network, Rig, Server, canary, get, key, proxy, soon};

fn allows(proxy: &Proxy, target: &str) -> bool {
    matches!(proxy.rules().decide(&target.parse().unwrap()), fumehood_egress::Decision::Allowed(_))
}

#[test]
fn revoking_overrides_every_grant_and_only_that_can_be_lifted() {
    let proxy =
        proxy("allow *.a.test; allow b.test:22; private b.test; deny no.a.test").build().unwrap();
    for (verb, hosts, target, is_allowed) in [
        ("revoke", "x.a.test", "x.a.test:443", false),
        ("revoke", "x.a.test", "y.a.test:443", true),
        ("allow", "x.a.test", "x.a.test:443", true),
        ("revoke", "b.test:443", "b.test:443", false),
        ("revoke", "b.test:443", "b.test:80", true),
        ("revoke", "b.test", "b.test:22", false),
        ("revoke", "*", "x.a.test:443", false),
        ("allow", "y.a.test", "y.a.test:443", true),
        ("revoke", "no.a.test", "no.a.test:443", false),
    ] {
        match verb {
            "allow" => proxy.allow(hosts.parse().unwrap()).unwrap(),
            _ => proxy.revoke(&hosts.parse().unwrap()),
        }
        assert_eq!(allows(&proxy, target), is_allowed, "{verb} {hosts}: {target}");
    }
    proxy.allow("no.a.test".parse().unwrap()).unwrap_err();
}

#[tokio::test]
async fn revoking_resets_open_connections_and_forgets_answers() {
    let (server, (asked, mut questions)) =
        (Server::hello(), tokio::sync::mpsc::unbounded_channel());
    let builder = proxy("allow other.test").ask(move |_| {
        asked.send(()).unwrap();
        async { Answer::Allow }
    });
    let rig = Rig::start(&Network::to(&server), builder);
    let whole_url = format!("http://{API}/");
    let (mut tunnel, mut kept) = (rig.tunnel(&format!("{API}:80")).await, rig.wire().await);
    let mut other = rig.tunnel("other.test:80").await;
    assert_eq!(tunnel.ask(get(API, "/", "")).await.text(), "hello");
    assert_eq!(kept.ask(get(API, &whole_url, "")).await.text(), "hello");
    questions.try_recv().unwrap();

    rig.proxy.revoke(&API.parse().unwrap());
    assert!(soon(tunnel.message()).await.is_none() && soon(kept.message()).await.is_none());
    assert_eq!(other.ask(get("other.test", "/", "")).await.text(), "hello");
    assert!(questions.is_empty());
    rig.proxy.fetch(&whole_url).await.unwrap();
    questions.try_recv().unwrap();
}

#[tokio::test]
async fn key_added_later_is_brokered_over_tls_and_rotated_on_an_open_connection() {
    let (server, [first, second]) = (Server::hello(), [canary(), canary()]);
    let rig = Rig::start(&Network::to(&server), proxy("allow api.example.test").expect_keys());
    let mut unread = rig.tunnel(&format!("{API}:80")).await;
    unread.ask(get(API, "/", "")).await;
    rig.proxy.add_key(key(&first, API)).unwrap();
    assert!(soon(unread.message()).await.is_none());

    let request = get(API, "/", &format!("X-Api-Key: {}\r\n", rig.placeholder()));
    let mut wire = rig.brokered(API).await;
    wire.ask(&request).await;
    rig.proxy.rotate_key("KEY", Credential::new(second.as_str())).unwrap();
    wire.ask(&request).await;
    let requests = server.take_requests();
    let sent: Vec<_> = requests.iter().map(|it| it.header("x-api-key")).collect();
    assert_eq!(sent, [None, Some(&*first), Some(&*second)]);
}

#[tokio::test]
async fn time_that_a_person_takes_to_answer_does_not_count_against_a_fetch() {
    let server = Server::hello();
    let _clock = hold_the_clock();
    let builder = proxy("").ask(|_| async {
        tokio::time::advance(Duration::from_secs(65)).await;
        Answer::Allow
    });
    let rig = Rig::start(&Network::to(&server), builder);
    assert_eq!(rig.proxy.fetch(&format!("https://{API}/")).await.unwrap().text, "hello");
}
