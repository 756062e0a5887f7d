use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::host::{Host, reversed, status_of};
use crate::operator::{Operator, assert_has, names_in};

fn host_with_clock() -> Host {
    let operator = Operator::new();
    operator.place("clock", None);
    operator.place("other", None);
    Host::start(operator, &[])
}

fn frame_of(host: &Host, name: &str) -> String {
    host.call("POST", &format!("/{name}/frame"), "").json(200)["url"].as_str().unwrap().into()
}

#[test]
fn every_route_needs_the_token_and_the_hosts_own_origin() {
    let host = host_with_clock();
    let frame = frame_of(&host, "clock");
    let passes = [frame.split('/').nth(2).unwrap(), host.page.split('/').nth(4).unwrap()];
    let [frame_pass, page_pass, token] =
        [passes[0], passes[1], &host.token].map(|it| format!("Bearer {it}"));
    for route in [
        "GET ",
        "GET /clock/manifest",
        "GET /clock/assets/index.js",
        "PUT /clock/enable",
        "POST /clock/frame",
        "POST /clock/rpc/x",
        "DELETE /clock",
    ] {
        let (method, path) = route.split_once(' ').unwrap();
        let send = |headers: &[_]| host.send(method, &format!("/api/plugins{path}"), headers, b"");
        for wrong in ["", &frame_pass, &page_pass] {
            send(&[("authorization", wrong)]).error(401, "not_paired");
        }
        for foreign in [("origin", "null"), ("origin", "http://site.test"), ("host", "site.test")] {
            let reply = send(&[("authorization", &token), foreign]);
            assert_eq!((reply.status, reply.text.as_str()), (403, ""), "{route}");
        }
    }
    let own = [("authorization", token.as_str()), ("origin", &host.origin)];
    assert_eq!(
        host.send("GET", "/api/plugins/clock/manifest", &own, b"").json(200)["name"],
        "clock"
    );
    for swapped in [format!("/view/{}/", passes[0]), format!("/frame/{}/", passes[1])] {
        assert_eq!(host.send("GET", &swapped, &[], b"").status, 404);
    }
}

#[test]
fn assets_stay_inside_their_plugin_and_follow_no_symlink() {
    let host = host_with_clock();
    let (operator, frame) = (&host.operator, frame_of(&host, "clock"));
    let canary = operator.write("canary", "outside");
    let large = "é".repeat(200_000);
    operator.write("state/plugins/clock/deep/page.html", &large);
    operator.write("state/plugins/other/private", "another's");
    symlink(&canary, operator.path("state/plugins/clock/file-link")).unwrap();
    symlink("../other", operator.path("state/plugins/clock/directory-link")).unwrap();
    let pipe = operator.path("state/plugins/clock/pipe");
    assert!(Command::new("mkfifo").arg(pipe).status().unwrap().success());

    let by_token = |path: &str| host.get(&format!("/clock/assets/{path}"));
    let by_pass = |path: &str| host.send("GET", &format!("{frame}files/{path}"), &[], b"");
    for page in [by_token("deep/page.html"), by_pass("deep/page.html")] {
        assert!(page.text == large);
        assert_eq!(page.headers["content-type"], "text/html; charset=utf-8");
        assert_has(format!("{:?}", page.headers), "\"sandbox");
    }
    let absolute = canary.to_str().unwrap().replace('/', "%2F");
    for path in ["file-link", "directory-link/private", "pipe", "deep", "absent", "a%00", &absolute]
    {
        for reply in [by_token(path), by_pass(path)] {
            assert_eq!(reply.error(404, "not_found"), "the plugin has no such file");
        }
    }
    for path in ["../other/private", "%2e%2e/other/private", "..%2Fother%2Fprivate"] {
        by_token(path).error(404, "not_found");
        by_pass(path).error(401, "not_paired");
    }
    by_token("%ff").error(400, "bad_request");
}

#[test]
fn plugins_are_disabled_and_removed_over_http() {
    let host = host_with_clock();
    let frame = frame_of(&host, "clock");
    for body in ["", "{", "[true]", r#"{"enabled": "false"}"#] {
        host.call("PUT", "/clock/enable", body).error(400, "bad_request");
    }
    host.enable("clock", false);
    assert_has(host.operator.run(&["list"]).unwrap(), "clock\tThe clock\tdisabled");
    host.get("/clock/rpc/x").error(409, "disabled");
    host.call("POST", "/clock/frame", "").error(409, "disabled");
    host.enable("clock", true);
    assert_eq!(host.send("GET", &frame, &[], b"").status, 404);
    assert_eq!(host.get("/clock/rpc/x").error(404, "not_found"), "the plugin has no server");

    host.operator.write("state/data/clock/notes", "");
    host.call("DELETE", "/clock", "").json(200);
    for name in ["clock", "..", "%2e%2e", "..%2fplugins"] {
        host.call("DELETE", &format!("/{name}"), "").error(404, "not_found");
    }
    host.call("POST", "/other/manifest", "").error(405, "bad_method");
    let left = ["plugins", "settings", "data", "drafts"];
    let left =
        left.map(|directory| names_in(host.operator.path(&format!("state/{directory}"))).join(" "));
    assert_eq!(left, ["other", "", "", ""]);
}

#[test]
fn a_project_that_overlaps_the_state_and_a_second_host_are_refused() {
    let host = host_with_clock();
    let serve = ["serve", "--port", "0"];
    assert_has(host.operator.run(&serve).unwrap_err(), "already serving");

    let operator = Operator::new();
    symlink("state/settings", operator.path("link")).unwrap();
    for (project, cause) in [(".", "overlaps"), ("link", "overlaps"), ("absent", "No such file")] {
        assert_has(
            operator.run(&[&serve[..], &["--project", project]].concat()).unwrap_err(),
            cause,
        );
    }
}

#[test]
#[ignore = "needs unshare, timeout and user namespaces"]
fn a_state_among_the_systems_files_is_refused() {
    let script = r#"mount -t tmpfs none /usr/local && exec timeout 60 "$0" serve --port 0 --state /usr/local/state"#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script]);
    let output = command.arg(env!("CARGO_BIN_EXE_plugin-host")).output().unwrap();
    assert_has(String::from_utf8_lossy(&output.stderr), "every sandbox could read the state");
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn rpc_forwards_method_path_query_body_and_type_and_no_other_header() {
    let host = Host::with_probes(&["probe"], &[]);
    let bearer = format!("Bearer {}", host.token);
    let headers = [
        ("authorization", bearer.as_str()),
        ("content-type", "application/x-anything"),
        ("cookie", "session=1"),
        ("x-plugin-secret-api_key", "forged"),
        ("origin", &host.origin),
        ("referer", &host.page),
    ];
    let path = "/echo/a%20b/%ff/..%2f//c?x=1&y=%2F?z";
    for method in ["POST", "PUT", "PATCH", "DELETE", "REPORT"] {
        let reply =
            host.send(method, &format!("/api/plugins/probe/rpc{path}"), &headers, b"\0\xff");
        assert_eq!(reply.headers["content-type"], "application/json");
        let mut seen = reply.json(200);
        seen["headers"].as_object_mut().unwrap().remove("host");
        let headers = json!({ "content-type": reversed(headers[1].1), "content-length": "2" });
        let sent = json!({
            "from": "probe", "method": method, "url": path, "body": "\0ÿ", "headers": headers,
        });
        assert_eq!(seen, sent);
    }
    for root in ["/probe/rpc", "/probe/rpc/"] {
        assert_eq!(host.get(root).json(200)["url"], "/");
    }
    assert_eq!(host.call("HEAD", "/probe/rpc/echo", "").status, 200);
    assert_eq!(status_of(host.begin("CONNECT", "/probe/rpc/echo", "\r\n")), 405);
    assert_eq!(
        status_of(host.begin("PUT", "/probe/rpc/echo", "content-encoding: gzip\r\n\r\n")),
        415
    );
}

#[test]
#[ignore = "needs Node, user namespaces and cgroups"]
fn a_reply_cannot_set_cookies_redirect_or_run_as_the_host() {
    let page = Host::with_probes(&["probe"], &[]).get("/probe/rpc/page");
    assert_eq!(
        (page.status, page.text.as_str()),
        (302, "<script>document.title = origin</script>")
    );
    for name in ["set-cookie", "location", "access-control-allow-origin", "clear-site-data"] {
        assert!(!page.headers.contains_key(name), "{name}");
    }
    assert_has(
        page.headers["content-security-policy"].to_str().unwrap(),
        "sandbox; default-src 'none'",
    );
}
