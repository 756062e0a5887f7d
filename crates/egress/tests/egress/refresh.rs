//! Keys that expire while the sandbox runs.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use fumehood_egress::proxy::{Credential, Event, Key};

use crate::rig::{API, Network, Rig, Server, canary, get, key, noise, ok, proxy};

/// Issues keys. Its server accepts only the valid one, and echoes every key there has been.
#[derive(Clone, Default)]
struct Issuer(Arc<Mutex<(Vec<String>, Option<String>)>>);

impl Issuer {
    fn issue(&self) -> String {
        let (issued, valid) = &mut *self.0.lock().unwrap();
        issued.push(canary());
        valid.insert(issued[issued.len() - 1].clone()).clone()
    }

    fn expire(&self) {
        self.0.lock().unwrap().1 = None;
    }

    fn count(&self) -> usize {
        self.0.lock().unwrap().0.len()
    }

    fn server(&self) -> Server {
        let issuer = self.clone();
        Server::http(move |request| {
            let (issued, valid) = &*issuer.0.lock().unwrap();
            let refusal = |status| format!("HTTP/1.1 {status} No\r\nContent-Length: 2\r\n\r\nno");
            match request.path() {
                "/401" => refusal(401).into(),
                "/403" => refusal(403).into(),
                _ if request.header("x-api-key") != valid.as_deref() => refusal(401).into(),
                _ => ok(issued.join(" ")),
            }
        })
    }

    fn rig(&self, server: &Server, first: Credential) -> Rig {
        let issuer = self.clone();
        let key =
            Key::with_credential("KEY", first, [API.parse().unwrap()]).refresh_with(move || {
                let issuer = issuer.clone();
                async move {
                    tokio::task::yield_now().await;
                    Ok(Credential::new(issuer.issue()))
                }
            });
        Rig::start(&Network::to(server), proxy("allow api.example.test").key(key))
    }
}

fn request(rig: &Rig, path: &str, headers: &str) -> String {
    get(API, path, &format!("X-Api-Key: {}\r\n{headers}", rig.placeholder()))
}

#[tokio::test]
async fn an_expired_key_is_replaced_with_no_failed_request_and_every_value_is_masked() {
    let issuer = Issuer::default();
    let server = issuer.server();
    let rig = issuer.rig(&server, Credential::new(issuer.issue()));
    let mut wire = rig.brokered(API).await;
    for count in 1..=4 {
        for _ in 0..2 {
            let reply = wire.ask(request(&rig, "/", "")).await;
            assert_eq!(reply.text(), vec![rig.placeholder(); count].join(" "));
        }
        issuer.expire();
    }
    let events = rig.take_events();
    assert_eq!(events.iter().filter(|it| matches!(it, Event::KeyRefreshed { .. })).count(), 3);
}

#[tokio::test]
async fn only_a_rejection_that_no_new_value_mends_is_reported() {
    let issuer = Issuer::default();
    let server = issuer.server();
    let rig = issuer.rig(&server, Credential::new(issuer.issue()));
    let mut wire = rig.brokered(API).await;
    issuer.expire();
    for path in ["/", "/403", "/401"] {
        wire.ask(request(&rig, path, "")).await;
    }
    let rejected = rig.take_events().into_iter().filter_map(|event| match event {
        Event::KeyRejected { request, .. } => Some(request),
        _ => None,
    });
    assert_eq!(rejected.collect::<Vec<_>>(), ["GET /401"]);
}

#[tokio::test]
async fn a_rejected_upload_is_sent_again_whole() {
    let issuer = Issuer::default();
    let server = issuer.server();
    let rig = issuer.rig(&server, Credential::new(issuer.issue()));
    let body = noise(900_000);
    let mut wire = rig.brokered(API).await;
    for (framing, before, after) in [
        ("Content-Length: 900000\r\n", "", ""),
        ("Transfer-Encoding: chunked\r\n", "dbba0\r\n", "\r\n0\r\n\r\n"),
    ] {
        issuer.expire();
        let head = request(&rig, "/", framing).replacen("GET", "POST", 1) + before;
        assert_eq!(
            wire.ask([head.as_bytes(), &body, after.as_bytes()].concat()).await.status(),
            200
        );
        let received = server.take_requests();
        assert!(received.len() == 2 && received.iter().all(|it| it.body == body), "{framing}");
    }
}

#[tokio::test]
async fn an_upload_too_large_to_send_again_gets_a_new_key_first() {
    let issuer = Issuer::default();
    let server = issuer.server();
    let rig = issuer.rig(&server, Credential::new(issuer.issue()));
    issuer.expire();
    let size = 33 << 20;
    let head = request(&rig, "/", &format!("Content-Length: {size}\r\n")).replacen("GET", "PUT", 1);
    let reply = rig.brokered(API).await.ask([head.into_bytes(), vec![0; size]].concat()).await;
    assert_eq!((reply.status(), server.take_requests().len()), (200, 1));
}

#[tokio::test]
async fn requests_that_are_rejected_together_cause_one_refresh() {
    let issuer = Issuer::default();
    let server = issuer.server();
    let rig = issuer.rig(&server, Credential::new(issuer.issue()));
    let mut wires = Vec::new();
    for _ in 0..20 {
        wires.push(rig.brokered(API).await);
    }
    issuer.expire();
    for wire in &mut wires {
        wire.send(request(&rig, "/", "")).await;
    }
    for wire in &mut wires {
        assert_eq!(wire.message().await.unwrap().status(), 200);
    }
    assert_eq!(issuer.count(), 2);
}

#[tokio::test]
async fn a_key_known_to_have_expired_is_never_sent() {
    let issuer = Issuer::default();
    let server = issuer.server();
    let rig = issuer.rig(&server, Credential::new(canary()).expires(SystemTime::now()));
    assert_eq!(rig.brokered(API).await.ask(request(&rig, "/", "")).await.status(), 200);
    assert_eq!(server.take_requests().len(), 1);
}

#[tokio::test]
async fn refreshes_are_rate_limited_and_ordinary_refusals_leave_some_for_an_expiry() {
    let issuer = Issuer::default();
    let server = issuer.server();
    let rig = issuer.rig(&server, Credential::new(canary()));
    let mut wire = rig.brokered(API).await;
    let clock = crate::limits::hold_the_clock();
    assert_eq!(wire.ask(get(API, "/401", "")).await.status(), 401);
    assert_eq!(issuer.count(), 0, "that request carried no key");
    for (status, refreshes) in [(403, 5), (401, 10)] {
        for _ in 0..15 {
            assert_eq!(wire.ask(request(&rig, &format!("/{status}"), "")).await.status(), status);
        }
        assert_eq!(issuer.count(), refreshes);
    }
    assert!(rig.take_events().iter().nth_back(1).unwrap().to_string().contains("too often"));
    tokio::time::advance(std::time::Duration::from_secs(30)).await;
    issuer.expire();
    assert_eq!(wire.ask(request(&rig, "/", "")).await.status(), 200);
    drop(clock);
}

#[tokio::test]
async fn a_refresh_that_fails_passes_the_rejection_on_and_tells_the_owner_why() {
    let (server, real) = (Issuer::default().server(), canary());
    for (outcome, cause) in [
        (Err(format!("log in again;\n{real} is stale")), "log in again; "),
        (Ok(Credential::new("two\nlines of output")), "line break"),
    ] {
        let key = key(&real, API).refresh_with(move || std::future::ready(outcome.clone()));
        let rig = Rig::start(&Network::to(&server), proxy("allow api.example.test").key(key));
        let reply = rig.brokered(API).await.ask(request(&rig, "/", "")).await;
        assert_eq!((reply.status(), reply.text()), (401, "no"));
        let line = rig.take_events().iter().nth_back(1).unwrap().to_string();
        assert!(
            line.starts_with("could not refresh the key KEY: ") && line.contains(cause),
            "{line}"
        );
        assert!(!line.contains(&real));
    }
}
