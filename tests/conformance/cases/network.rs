//! A policy's network keys reach the proxy. The proxy has its own tests, in `crates/egress`.

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::mpsc;
use std::thread;

use fumehood::egress::proxy::Answer;
use fumehood::egress::{BoxFuture, Decision, Dialer, Resolver, Transport};
use fumehood::{Hood, HoodBuilder, Policy};
use tokio::net::TcpStream;

use super::Need;
use crate::lab::{
    CANARY, Lab, assert_has, expect_start, in_mode, logged, read, request_head, workspace,
};

cases![
    proxy_adds_the_key_and_refuses_other_hosts: Need::Programs("curl"),
    host_and_request_rules_hold_as_explained: Need::Programs("curl"),
    application_is_asked_about_unlisted_hosts: Need::Programs("curl"),
    key_with_no_host_or_no_header_is_refused,
    all_but_the_end_of_a_brokered_key_is_not_masked,
];

/// A server on the loopback that stands in for every host, so that nothing else is ever dialled.
#[derive(Clone, Copy)]
struct Everywhere(SocketAddr);

impl Everywhere {
    /// With the head of each request that it gets.
    fn start() -> (Self, mpsc::Receiver<String>) {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (heads, received)) = (server.local_addr().unwrap(), mpsc::channel());
        thread::spawn(move || {
            for mut client in server.incoming().flatten() {
                let head = request_head(&client);
                if !head.is_empty() {
                    heads.send(head.join("\n")).unwrap();
                    write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhello").unwrap();
                }
            }
        });
        (Self(address), received)
    }

    fn hood(self, policy: Policy) -> HoodBuilder {
        Hood::builder(in_mode(policy)).transport(Transport::new().resolver(self).dialer(self))
    }
}

impl Resolver for Everywhere {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Vec<IpAddr>>> {
        let address = if name.contains("private") { [10, 0, 0, 1] } else { [11, 0, 0, 1] };
        Box::pin(async move { Ok(vec![address.into()]) })
    }
}

impl Dialer for Everywhere {
    fn dial(&self, _: SocketAddr) -> BoxFuture<'_, io::Result<TcpStream>> {
        Box::pin(TcpStream::connect(self.0))
    }
}

fn start(lab: &Lab, builder: HoodBuilder) -> Hood {
    expect_start(logged(lab.runtime.block_on(builder.start())))
}

fn output(lab: &Lab, hood: &Hood, script: &str) -> String {
    lab.runtime
        .block_on(hood.command("sh").args(["-c", script]).output())
        .unwrap()
        .stdout
        .to_string()
}

/// The HTTP status that curl gets.
fn curl(lab: &Lab, hood: &Hood, arguments: &str) -> String {
    output(lab, hood, &format!("env > seen; curl -s -o /dev/null -w '%{{http_code}}' {arguments}"))
}

fn proxy_adds_the_key_and_refuses_other_hosts(lab: &Lab) {
    let (server, heads) = Everywhere::start();
    let address = server.0.to_string();
    let policy = workspace().allow(&address).secret("KEY", [&address]);
    for (policy, named, other) in [
        (policy.clone(), "x-api-key", "x-token"),
        (policy.secret_headers("KEY", ["x-token"]), "x-token", "x-api-key"),
    ] {
        let hood = start(lab, server.hood(policy).secret("KEY", CANARY));
        let request = format!("-H \"x-api-key: $KEY\" -H \"x-token: $KEY\" {address}");
        assert_eq!([request.as_str(), "b.test"].map(|to| curl(lab, &hood, to)), ["200", "403"]);
        assert_eq!(output(lab, &hood, &format!("curl -s {request}")), "hello");
        let head = heads.try_iter().collect::<String>();
        assert_has(&head, &format!("{named}: {CANARY}"));
        assert_has(&head, &format!("{other}: {}", hood.placeholder("KEY").unwrap()));
        assert!(!read("seen").contains(CANARY));
    }
}

fn host_and_request_rules_hold_as_explained(lab: &Lab) {
    let (server, heads) = Everywhere::start();
    let policy = workspace()
        .allow("*.a.test")
        .deny("no.a.test")
        .allow_private("private.test")
        .request("GET api.a.test/open");
    let hood = start(lab, server.hood(policy.clone()));
    let reaches = |url: &str| {
        let status = curl(lab, &hood, url);
        let is_reached = heads.try_recv().is_ok();
        assert_eq!(status, if is_reached { "200" } else { "403" }, "{url}");
        is_reached
    };
    for (target, allowed) in [
        ("b.a.test:80", true),
        ("private.test:80", true),
        ("b.a.test:81", false),
        ("no.a.test:80", false),
        ("b.test:80", false),
    ] {
        let explained = policy.explain_host(&target.parse().unwrap()).unwrap();
        assert_eq!([reaches(target), matches!(explained, Decision::Allowed(_))], [allowed; 2]);
    }
    assert!(reaches("api.a.test/open"));
    assert!(
        !["api.a.test/shut", "-X PUT api.a.test/open", "private.a.test"].into_iter().any(reaches)
    );
}

fn application_is_asked_about_unlisted_hosts(lab: &Lab) {
    let (server, heads) = Everywhere::start();
    let builder = server.hood(workspace()).ask(|target| async move {
        if target.to_string() == "yes.test:80" { Answer::Allow } else { Answer::Deny }
    });
    let hood = start(lab, builder);
    assert_eq!(["yes.test", "no.test"].map(|host| curl(lab, &hood, host)), ["200", "403"]);
    assert_eq!(heads.try_iter().count(), 1);
}

fn key_with_no_host_or_no_header_is_refused(lab: &Lab) {
    let (policy, none) = (workspace().allow("a.test"), [""; 0]);
    for (policy, lacks) in [
        (policy.clone().secret("KEY", none), "host"),
        (policy.secret("KEY", ["a.test"]).secret_headers("KEY", none), "header"),
    ] {
        let stored = Policy::from_toml(&policy.to_toml().unwrap()).unwrap();
        let builder = Hood::builder(in_mode(stored)).secret("KEY", CANARY);
        assert_has(logged(lab.runtime.block_on(builder.start())).unwrap_err(), lacks);
    }
}

/// A mask would tell a command that its guess was right so far.
fn all_but_the_end_of_a_brokered_key_is_not_masked(lab: &Lab) {
    let (key, (server, _)) = (crate::lab::token_body(), Everywhere::start());
    let guess = &key[..key.len() - 1];
    std::fs::write("guess", format!("({guess})")).unwrap();
    let shown =
        |policy| output(lab, &start(lab, server.hood(policy).secret("KEY", &*key)), "cat guess");
    assert_eq!(shown(workspace().allow("a.test").secret("KEY", ["a.test"])), read("guess"));
    assert_eq!(shown(workspace()), "([REDACTED:KEY])");
}
