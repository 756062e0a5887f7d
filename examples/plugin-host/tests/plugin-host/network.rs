//! Granted hosts, in a network namespace whose loopback has a public and a private address.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::json;

use crate::host::Host;
use crate::mocks::shell;
use crate::operator::{Operator, assert_has};

const PUBLIC: &str = "11.0.0.1";
const PRIVATE: &str = "192.168.77.1";
const SERVERS: &str = "
    const tls = { key: fs.readFileSync('key.pem'), cert: fs.readFileSync('cert.pem') };
    const answer = async (request, reply) =>
        reply.end(`${request.headers.host} got ${(await require('stream/consumers').text(request)).length}`);
    https.createServer(tls, answer).listen(443, () => http.createServer(answer).listen(80, () => console.log()));
    process.stdin.resume().on('end', process.exit)";

/// Runs `test` again in namespaces of its own, unless this is that run.
fn is_in_own_network(test: &str) -> bool {
    if env::var_os("IN_OWN_NETWORK").is_some() {
        return true;
    }
    let hosts = tempfile::NamedTempFile::new().unwrap();
    let names = format!("127.0.0.1 localhost\n{PUBLIC} api.test other.test\n{PRIVATE} nas.test\n");
    fs::write(&hosts, names).unwrap();
    let script = format!(
        r#"ip link set lo up && ip address add {PUBLIC} dev lo && ip address add {PRIVATE} dev lo &&
           mount --bind "$0" /etc/hosts && exec "$@""#
    );
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--mount", "sh", "-c", &script]).arg(hosts.path());
    command.arg(env::current_exe().unwrap()).args(["--ignored", test]).env("IN_OWN_NETWORK", "1");
    let output = command.output().unwrap();
    assert_has(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "ok. 1 passed");
    false
}

#[test]
#[ignore = "needs two versions of Node, OpenSSL, unshare, ip, user namespaces and cgroups"]
fn an_allowed_public_or_private_host_is_reached_by_fetch_and_https_on_any_node() {
    if !is_in_own_network("an_allowed_public_or_private_host") {
        return;
    }
    let keys = tempfile::tempdir().unwrap();
    shell(
        keys.path(),
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock \
         -addext subjectAltName=DNS:api.test -keyout key.pem -out cert.pem",
    );
    let mut node = Command::new("node");
    node.args(["-e", SERVERS]).current_dir(&keys).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut servers = node.stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(servers.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    // The system's Node, and one that reads the proxy's variables itself.
    for newer in [None, Some(env::var_os("FUMEHOOD_TEST_NODE").unwrap())] {
        let operator = Operator::new().with_probes(&["probe"]);
        let cert = operator.write("cert.pem", fs::read(keys.path().join("cert.pem")).unwrap());
        if let Some(node) = newer {
            fs::create_dir(operator.path("bin")).unwrap();
            std::os::unix::fs::symlink(node, operator.path("bin/node")).unwrap();
        }
        let trust = format!("--env=NODE_EXTRA_CA_CERTS={}", cert.display());
        operator.run(&["grant", "probe", "--read", "cert.pem", &trust]).unwrap();
        let host = Host::start(operator, &[]);
        let post = |url: &str| json!(["fetch", "post"].map(|way| host.attempt("probe", way, url)));
        let fails = |url: &str| !post(url).to_string().contains(" got ");
        let follow_advice = |what: &str| {
            let [[denied, command]] = host.denied("probe");
            assert_eq!(denied, what);
            host.operator.run_in_shell(&command);
        };

        assert!(fails("https://api.test/"));
        follow_advice("reach api.test:443");
        assert_eq!(
            post("https://api.test/"),
            json!(["api.test got 300000", "api.test got 300000"])
        );

        // Its certificate is still checked against the name that the plugin asked for.
        assert!(fails("https://other.test/"));
        follow_advice("reach other.test:443");
        assert_eq!(
            host.attempt("probe", "post", "https://other.test/"),
            "ERR_TLS_CERT_ALTNAME_INVALID"
        );

        host.operator
            .run(&["allow", "probe", "other.test", "nas.test", "--private", PRIVATE])
            .unwrap();
        assert_eq!(post(&format!("http://{PRIVATE}/"))[0], format!("{PRIVATE} got 300000"));
        assert!(fails("http://nas.test/"));
        follow_advice("reach nas.test:80, which has no public address");
        assert_eq!(post("http://nas.test/"), json!(["nas.test got 300000", "nas.test got 300000"]));
    }
    drop(servers.stdin.take());
    servers.wait().unwrap();
}
