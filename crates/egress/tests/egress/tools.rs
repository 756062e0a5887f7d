//! Real clients, given nothing but the proxy's variables.

use std::process::Command;

use fumehood_egress::proxy::{Inside, TrustStore};

use crate::rig::{API, Network, Rig, Server, canary, key, ok, proxy, server_ca_pem};

/// Runs a client that sends `$KEY` as `x-api-key` to each URL it is given and prints the replies.
async fn reaches_a_mock(
    program: &'static str,
    arguments: &'static [&str],
    source: Option<(&str, &str)>,
) {
    let (server, real) = (
        Server::http(|request| ok(format!("{}\n", request.header("x-api-key").unwrap()))),
        canary(),
    );
    let rig = Rig::start(&Network::to(&server), proxy("allow *.example.test").key(key(&real, API)));
    let directory = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    let [bundle, store] = ["ca.pem", "ca.jks"].map(|name| directory.path().join(name));
    let pem = format!("{}{}", server_ca_pem(), rig.proxy.ca_pem().unwrap());
    std::fs::write(&bundle, &pem).unwrap();
    std::fs::write(&store, TrustStore::from_pem([&pem]).to_java()).unwrap();
    if let Some((name, text)) = source {
        std::fs::write(directory.path().join(name), text).unwrap();
    }

    let mut command = Command::new(program);
    command
        .args(arguments)
        .args(["https://api.example.test/", "https://b.example.test/", "http://api.example.test/"])
        .current_dir(&directory)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs(
            rig.proxy
                .environment(&Inside::new(rig.address).ca_bundle(bundle).java_trust_store(store)),
        );
    let output =
        tokio::task::spawn_blocking(move || command.output()).await.unwrap().expect(program);
    let placeholder = rig.placeholder();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        format!("{placeholder}\n").repeat(3),
        "{output:?}"
    );
    let requests = server.take_requests();
    let received: Vec<_> =
        requests.iter().map(|request| request.header("x-api-key").unwrap()).collect();
    assert_eq!(received, [&real, placeholder, placeholder]);
}

#[tokio::test]
#[ignore = "needs curl"]
async fn curl_needs_only_the_variables() {
    reaches_a_mock("sh", &["-c", r#"exec curl -sS -H "x-api-key: $KEY" "$@""#, "sh"], None).await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn python_with_strict_verification_needs_only_the_variables() {
    let source = r#"
import os, ssl, sys
from urllib.request import Request, urlopen
for url in sys.argv[1:]:
    context = ssl.create_default_context()
    if "//api." in url:
        context.verify_flags |= ssl.VERIFY_X509_STRICT
    request = Request(url, headers={"x-api-key": os.environ["KEY"]})
    print(urlopen(request, context=context).read().decode(), end="")
"#;
    reaches_a_mock("python3", &["get.py"], Some(("get.py", source))).await;
}

#[tokio::test]
#[ignore = "needs a JDK"]
async fn the_jvm_needs_only_the_variables() {
    let source = r#"
import java.net.URI;
import java.net.http.*;
class Get {
    public static void main(String[] urls) throws Exception {
        for (var url : urls) {
            var request = HttpRequest.newBuilder(URI.create(url)).header("x-api-key", System.getenv("KEY"));
            System.out.print(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
"#;
    reaches_a_mock("java", &["Get.java"], Some(("Get.java", source))).await;
}
