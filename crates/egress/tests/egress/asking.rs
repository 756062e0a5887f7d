//! Asking the application about unlisted hosts.

use std::sync::{Arc, Mutex};

use fumehood_egress::proxy::{Answer, Event, FetchError, Limit};
use fumehood_egress::{AddressClass, Reason};

use crate::rig::{Network, Rig, Server, proxy};

fn asking_rig(network: &Network) -> (Rig, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let builder = proxy("allow listed.test; deny denied.test").ask(move |target| {
        log.lock().unwrap().push(target.to_string());
        async move {
            tokio::task::yield_now().await;
            match target.host().name() {
                Some("once.test") => Answer::AllowOnce,
                Some("no.test") => Answer::Deny,
                Some("not-now.test") => Answer::DenyOnce,
                _ => Answer::Allow,
            }
        }
    });
    (Rig::start(network, builder), asked)
}

#[tokio::test]
async fn an_answer_decides_an_unlisted_host_and_is_remembered_as_it_says() {
    let server = Server::hello();
    let network = Network::to(&server);
    let (rig, asked) = asking_rig(&network);
    for (host, code, questions) in [
        ("listed.test", 0, 0),
        ("yes.test", 0, 1),
        ("once.test", 0, 2),
        ("no.test", 2, 1),
        ("not-now.test", 2, 2),
    ] {
        let connect = async || rig.wire().await.socks(host.as_bytes(), 443).await;
        assert_eq!(tokio::join!(connect(), connect()), (code, code), "{host}");
        assert_eq!(asked.lock().unwrap().drain(..).count(), questions, "{host}");
        assert_eq!(network.take_queries().is_empty(), code != 0);
        assert_eq!(rig.take_reasons().pop(), (code != 0).then_some(Reason::Declined));
    }
}

#[tokio::test]
async fn no_answer_overrides_a_deny_rule_or_the_address_check() {
    let network = Network::default().name("inner.test", &["10.0.0.1"]);
    let (rig, asked) = asking_rig(&network);
    for host in ["denied.test", "localhost", "10.0.0.1", "inner.test"] {
        assert_eq!(rig.wire().await.socks(host.as_bytes(), 80).await, 2, "{host}");
    }
    assert_eq!(*asked.lock().unwrap(), ["inner.test:80"]);
    assert_eq!(rig.take_reasons().pop(), Some(Reason::NotPublic(AddressClass::Private)));
    assert!(network.take_dials().is_empty());
}

#[tokio::test]
async fn questions_are_capped() {
    let (rig, asked) = asking_rig(&Network::default());
    for port in 1..=1025 {
        let error = rig.proxy.fetch(&format!("http://no.test:{port}/")).await.unwrap_err();
        assert_eq!(matches!(error, FetchError::Limit(Limit::Questions)), port == 1025);
    }
    assert_eq!(asked.lock().unwrap().len(), 1024);
    assert!(matches!(
        rig.take_events().last(),
        Some(Event::LimitHit { limit: Limit::Questions, .. })
    ));
}
