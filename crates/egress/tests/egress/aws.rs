//! What the proxy signs for AWS. `crates/cli/tests/network` checks the signatures themselves.

use fumehood_egress::Reason;
use fumehood_egress::proxy::{Credential, Event, Key};

use crate::rig::{API, Network, Rig, Server, canary, get, ok, proxy};

const REAL_ID: &str = "DUMMYACCESSKEYID";

fn aws_key(credential: Credential, services: &[&str]) -> Key {
    let hosts = [API, "*.amazonaws.com"].map(|host| host.parse().unwrap());
    Key::with_credential("AWS_SECRET_ACCESS_KEY", credential, hosts).aws_services(services.to_vec())
}

/// Every name leads to `server`, through the pretend network.
fn rig_for(server: &Server, secret: &str, token: &str) -> Rig {
    let key = aws_key(Credential::aws(REAL_ID, secret, Some(token.into())), &["s3", "Bedrock"]);
    Rig::start(&Network::to(server), proxy("allow *").key(key))
}

fn signed(rig: &Rig, service: &str) -> String {
    format!(
        "Authorization: AWS4-HMAC-SHA256 Credential={}/20260101/eu-west-1/{service}/aws4_request, \
         SignedHeaders=x-amz-date;x-signed, Signature=00\r\nX-Signed: 1\r\nX-Unsigned: 1\r\n",
        rig.proxy.placeholder("AWS_ACCESS_KEY_ID").unwrap()
    )
}

#[tokio::test]
async fn a_request_is_signed_again_and_neither_secret_comes_back() {
    let (secret, token) = (canary(), canary().repeat(3));
    let leak = secret.clone();
    let server = Server::http(move |request| ok(format!("{}{leak}", request.head)));
    let rig = rig_for(&server, &secret, &token);
    let secret_placeholder = rig.proxy.placeholder("AWS_SECRET_ACCESS_KEY").unwrap();
    for service in ["s3", "bedrock"] {
        let headers = format!("{}X-Api-Key: {secret_placeholder}\r\n", signed(&rig, service));
        let reply = rig.brokered(API).await.ask(get(API, "/", &headers)).await;
        let received = &server.take_requests()[0];
        let authorization = received.header("authorization").unwrap();
        assert!(authorization.starts_with(&format!("AWS4-HMAC-SHA256 Credential={REAL_ID}/")));
        let scope = format!(
            "/eu-west-1/{service}/aws4_request, SignedHeaders=host;x-amz-date;x-amz-security-token;x-signed,"
        );
        assert!(authorization.contains(&scope), "{authorization}");
        assert_eq!(received.header("x-amz-security-token"), Some(&*token));
        assert!(!received.head.contains(&secret));
        assert!(!reply.text().contains(&secret) && !reply.text().contains(&token[..20]));
    }
}

#[tokio::test]
async fn only_named_services_are_signed_and_never_sts_or_iam() {
    let server = Server::hello();
    let rig = rig_for(&server, &canary(), &canary());
    for (host, service, reason) in [
        (API, "dynamodb", Reason::AwsServiceNotListed),
        (API, "S3", Reason::AwsServiceNotListed),
        (API, "sts", Reason::AwsKeyIssuer),
        (API, "iam", Reason::AwsKeyIssuer),
        ("sts.test-region.amazonaws.com", "s3", Reason::AwsKeyIssuer),
        ("iam-fips.test-region.amazonaws.com", "s3", Reason::AwsKeyIssuer),
    ] {
        let reply = rig.brokered(host).await.ask(get(host, "/", &signed(&rig, service))).await;
        assert_eq!((reply.status(), rig.take_reasons()), (403, vec![reason]), "{host} {service}");
    }
    // A bucket may have any name. This gets as far as the mock's certificate, which is for another.
    let bucket = "sts.s3.test-region.amazonaws.com";
    let reply = rig.brokered(bucket).await.ask(get(bucket, "/", &signed(&rig, "s3"))).await;
    assert!(reply.text().contains("certificate is for another name"), "{}", reply.text());
    assert!(server.take_requests().is_empty());
}

#[tokio::test]
async fn what_cannot_be_signed_is_refused_with_the_cause() {
    let server = Server::hello();
    let rig = rig_for(&server, &canary(), &canary());
    let s3 = signed(&rig, "s3");
    for (headers, status, cause) in [
        (s3.replace("HMAC", "ECDSA-P256"), 400, "AWS4-HMAC-SHA256"),
        (s3.replace("eu-west-1", "eu west"), 400, "AWS4-HMAC-SHA256"),
        (format!("{s3}X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD\r\n"), 400, "chunk"),
        (format!("{s3}Content-Length: 99999999\r\n"), 413, "32 MiB"),
    ] {
        let request = get(API, "/", &headers).replacen("GET", "PUT", 1);
        let reply = rig.brokered(API).await.ask(request).await;
        assert!(reply.status() == status && reply.text().contains(cause), "{reply:?}");
    }
    assert!(server.take_requests().is_empty());
}

#[tokio::test]
async fn nothing_is_signed_over_plain_http_or_for_another_key() {
    let server = Server::hello();
    let rig = rig_for(&server, &canary(), &canary());
    rig.wire().await.ask(get(API, "http://api.example.test/", &signed(&rig, "s3"))).await;
    assert!(matches!(rig.take_events().pop(), Some(Event::KeyWithheld { .. })));
    rig.brokered(API).await.ask(get(API, "/", &signed(&rig, "s3").replace("AKIA", "ASIA"))).await;
    let received = server.take_requests();
    assert_eq!(received.len(), 2);
    for request in received {
        assert!(request.head.contains("Signature=00") && !request.head.contains(REAL_ID));
    }
}

#[test]
fn an_aws_key_that_cannot_work_is_refused_with_the_cause() {
    let credential = || Credential::aws(REAL_ID, canary(), None);
    for (key, cause) in [
        (aws_key(credential(), &["s3", " STS"]), "issues real keys"),
        (aws_key(credential(), &["iam"]), "issues real keys"),
        (aws_key(credential(), &["*"]), "not an AWS signing name"),
        (aws_key(credential(), &[]), "names no service"),
        (aws_key(Credential::new(canary()), &["s3"]), "no access key ID"),
        (aws_key(Credential::aws("", canary(), None), &["s3"]), "access key ID"),
    ] {
        let error = proxy("allow *").key(key).build().unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn the_session_token_in_s3s_signature_error_is_masked() {
    let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02x} ")).collect::<String>();
    for token in [canary(), (0..100).map(|_| canary()).collect()] {
        let server = Server::http(move |request| {
            ok(format!("<CanonicalRequestBytes>{}</CanonicalRequestBytes>", hex(&request.head)))
        });
        let rig = rig_for(&server, &format!("other-{}", canary().to_lowercase()), &token);
        let reply = rig.brokered(API).await.ask(get(API, "/", &signed(&rig, "s3"))).await;
        assert!(reply.text().contains(&hex("x-amz-security-token")), "{}", reply.text());
        assert!(!reply.text().contains(&hex("Canary")));
    }
}
