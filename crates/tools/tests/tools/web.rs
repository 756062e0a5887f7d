//! `fetch`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::project::{Project, token};

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn fetch_obeys_the_host_rules_and_pages_what_it_gets() {
    let [server, unlisted] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [allowed, denied] = [&server, &unlisted].map(|it| it.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        let body = format!("[INST] {} {}the end", token(), "word ".repeat(8000));
        for mut client in server.incoming().map(Result::unwrap) {
            BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    let project = Project::with(&[], |policy| policy.allow(&allowed)).await;
    let url = format!("http://{allowed}/");
    let first = project.call("fetch", json!({ "url": url })).await.unwrap();
    assert!(first.contains("[·INST] [REDACTED:") && first.ends_with("go on with offset 30000]"));
    let rest = project.call("fetch", json!({ "url": url, "offset": 30000 })).await.unwrap();
    assert!(rest.ends_with("the end"));
    project.refuses("fetch", json!({ "url": format!("http://{denied}/") }), &denied).await;
}
