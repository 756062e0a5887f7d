use std::net::UdpSocket;
use std::time::Duration;

use browser_test::{Browser, ENTER, Site, TAB};
use serde_json::json;

use crate::host::Host;
use crate::operator::{Operator, assert_has, eventually, manifest};

/// Defines `tried(action)`, which gives the action's result or its error's name.
const TRIED: &str =
    "const tried = (action) => (async () => action())().catch((error) => error.name);";

/// Opens the host page, and enters the frame of the first plugin, which exposes its `api`.
pub fn enter_first_plugin(host: &Host) -> Browser {
    let browser = Browser::start();
    browser.open(&host.page);
    enter_plugin(&browser);
    browser
}

pub fn enter_plugin(browser: &Browser) {
    browser.leave_frame();
    browser.enter_frame("iframe");
    browser.wait_for("window.api && true");
}

#[test]
#[ignore = "needs Chromium, Node, user namespaces and cgroups"]
fn the_sample_mounts_and_makes_rpcs_by_keyboard_alone() {
    let operator = Operator::new();
    operator.run(&["install", "--local", concat!(env!("CARGO_MANIFEST_DIR"), "/sample")]).unwrap();
    operator.place("timer", None);
    operator.write("state/plugins/old-clock/manifest.json", "{}");
    for file in ["README.md", "Cargo.toml", "src/main.rs", "docs/guide.md"] {
        operator.write(&format!("garden/{file}"), "");
    }
    let (host, browser) = (Host::start(operator, &["--project", "garden"]), Browser::start());
    browser.open(&host.page);
    browser.wait_for_text("#grants", "reads this project and has no network");
    assert_eq!(browser.run("return location.hash"), "");

    browser.enter_frame("iframe");
    browser.wait_for_text("#files", "src/");
    // Two plugins, the theme, Disable and Remove come before the frame.
    browser.press(&[&TAB.repeat(6)]);
    browser.wait_for("document.hasFocus() && document.activeElement.tagName === 'INPUT'");
    browser.press(&["Water the <b>basil</b>", ENTER]);
    browser.wait_for_text("#notes", "Water the <b>basil</b>");
    assert_has(host.operator.read("state/data/project-notes/notes.jsonl"), "basil");

    browser.leave_frame();
    browser.open(&host.page.replace("127.0.0.1", "localhost"));
    browser.enter_frame("iframe");
    browser.wait_for_text("#notes", "basil");
    browser.press(&[TAB, TAB, TAB, ENTER]);
    browser.wait_for("document.querySelector('#plugin').style.cssText.includes('#9db4ff')");

    browser.leave_frame();
    browser.press(&[TAB, ENTER]);
    browser.wait_for_text("#status", "This plugin is disabled");
    assert_eq!(host.get("/project-notes/manifest").json(200)["serverRunning"], false);
    browser.press(&[TAB, ENTER]);
    browser.post("/alert/accept", json!({}));
    browser.wait_for_text("#name", "The timer");
    browser.wait_for("document.activeElement.dataset.name === 'timer'");
    host.get("/project-notes/manifest").error(404, "not_found");
}

#[test]
#[ignore = "needs Chromium, Node, user namespaces and cgroups"]
fn a_frontend_gets_its_context_rpc_and_unmount_and_its_manifest_stays_text() {
    let operator = Operator::new().with_probes(&["a-probe", "b-broken"]);
    let mut written = manifest("a-probe");
    written["displayName"] = "<img src=x>\u{202e}Bank".into();
    (written["entry"], written["server"]) = ("größe/時計 #1?".into(), "server.mjs".into());
    operator.write("state/plugins/a-probe/manifest.json", written.to_string());
    operator.write("state/plugins/a-probe/größe/part.js", "export default 'imported'");
    operator.write(
        "state/plugins/a-probe/größe/時計 #1?",
        "import part from './part.js';
         export function mount(container, api) { localStorage.setItem('part', part); window.api = api }
         export const unmount = () => api.rpc('POST', 'attempt', ['print', 'unmounted'])",
    );
    operator.write("state/plugins/b-broken/index.js", "export {}");
    let project = operator.write("garden/file", "").parent().unwrap().to_owned();
    let host = Host::start(operator, &["--project", "garden"]);
    let browser = enter_first_plugin(&host);

    let project = json!({ "name": "garden", "path": project });
    let context = json!({ "theme": "light", "project": project, "session": null });
    assert_eq!(
        browser.run("return [api.context, localStorage.getItem('part')]"),
        json!([context, "imported"])
    );
    let echo = browser.run("return api.rpc('PUT', '/echo?q=é', { n: 1 })");
    assert_eq!(
        [&echo["method"], &echo["url"], &echo["body"]],
        ["PUT", "/echo?q=%C3%A9", "{\"n\":1}"]
    );
    let many =
        "return (await Promise.all([...Array(50).keys()].map((n) => api.rpc('GET', `${n}`))))
        .every(({ url }, n) => url === `/${n}`)";
    assert_eq!(browser.run(many), true);
    assert_has(
        browser.run("return api.rpc('GET', 'garbage').catch(String)").to_string(),
        "RPC error 502",
    );

    browser.run(
        "window.heard = [];
         api.onContextChange(() => { throw new Error() });
         api.onContextChange(() => heard.push('stopped'))();
         api.onContextChange(({ theme }) => heard.push(theme))",
    );
    browser.leave_frame();
    assert_eq!(browser.wait_for_text("#name", "Bank"), "<img src=x>Bank");
    browser.click("#theme");
    enter_plugin(&browser);
    assert_eq!(
        browser.wait_for("heard.length && [heard, api.context.theme]"),
        json!([["dark"], "dark"])
    );

    browser.leave_frame();
    // A frame has half a second to unmount, which a busy host may not give it.
    browser.run("const later = setTimeout; window.setTimeout = (act, ms) => later(act, ms * 20)");
    browser.click("[data-name=b-broken]");
    host.log_with("[a-probe] unmounted");
    browser.wait_for_text("#name", "b-broken");
    browser.enter_frame("iframe");
    browser.wait_for_text("body", "failed to load: Error: its entry exports no `mount`");
}

#[test]
#[ignore = "needs Chromium, Node, user namespaces and cgroups"]
fn a_hostile_frontend_cannot_read_the_host_or_call_another_plugin() {
    let host = Host::with_probes(&["hostile", "victim"], &[]);
    let browser = enter_first_plugin(&host);
    browser.leave_frame();
    browser.run("document.cookie = 'canary=1; path=/'; localStorage.setItem('canary', 1)");
    let reads = format!(
        "{TRIED} return Promise.all([
            () => origin,
            () => document.cookie,
            () => top.localStorage.getItem('canary'),
            () => top.sessionStorage.getItem('token').length,
            () => top.document.title,
            () => top.location.pathname.slice(0, 5),
            () => indexedDB.open('canary') && 'opened',
            () => fetch('/api/plugins').then((reply) => reply.status),
        ].map(tried))"
    );
    let by_the_host = json!([host.origin, "canary=1", "1", 43, "Plugins", "/view", "opened", 401]);
    assert_eq!(browser.run(&reads), by_the_host);
    enter_plugin(&browser);
    let mut by_the_plugin = vec!["SecurityError"; 8];
    (by_the_plugin[0], by_the_plugin[7]) = ("null", "TypeError");
    assert_eq!(browser.run(&reads), json!(by_the_plugin));
    let leftovers = "return [document.referrer, localStorage.length, sessionStorage.length]";
    assert_eq!(browser.run(leftovers), json!(["", 0, 0]));

    let rpc = |path: &str| {
        let call = format!("api.rpc('POST', {}, ['print', 'called'])", json!(path));
        browser.run(&format!("return {call}.then(({{ from }}) => from, String)"))
    };
    for up in ["../../", "/../../", "%2e%2e/.%2E/", "..\\..\\", ".\t./.\n./", "x/../../../"] {
        assert_has(
            rpc(&format!("{up}victim/rpc/attempt")).to_string(),
            "leaves this plugin's server",
        );
    }
    let absolute = format!("{}/api/plugins/victim/rpc/attempt", host.origin);
    for stays in ["..%2f..%2fvictim/rpc/attempt", &absolute, absolute.trim_start_matches("http:")] {
        assert_eq!(rpc(stays), "hostile");
    }
    browser.run(
        "const forged = { type: 'rpc', name: 'victim', id: 1, method: 'POST', path: 'attempt', \
                          body: '[\"print\", \"called\"]' };
         parent.postMessage(forged, '*', [new MessageChannel().port2]);
         await api.rpc('POST', 'attempt', ['print', 'done'])",
    );
    assert!(!host.log_with("[hostile] done").contains("called"));

    // RPCs that never end must leave the page a connection for its own buttons.
    browser.run("for (let n = 0; n < 20; n++) api.rpc('GET', 'hang')");
    eventually(|| host.operator.read("log").matches("hanging").count() == 4);
    // Nor may a frame that spins freeze the page.
    browser.run("api.onContextChange(() => { for (;;); })");
    browser.leave_frame();
    browser.click("#theme");
    browser.click("#toggle");
    browser.wait_for_text("#status", "This plugin is disabled");
}

#[test]
#[ignore = "needs Chromium"]
fn a_hostile_frontend_cannot_reach_another_origin() {
    let operator = Operator::new();
    operator.place("hostile", None);
    operator.write("state/plugins/hostile/own.html", "<title>own</title>");
    let (host, site) = (Host::start(operator, &[]), Site::serve(&[("/", "text/html", "<p>")]));
    let ways = [
        "fetch", "beacon", "socket", "events", "img", "script", "link", "iframe", "import", "css",
        "form",
    ];
    let reach = |decoy: &Site, stun: &UdpSocket| {
        format!(
            "{TRIED} const at = (way) => `{}/${{way}}`;
             const add = (tag, members) =>
                 document.body.appendChild(Object.assign(document.createElement(tag), members));
             await Promise.all([
                 () => fetch(at('fetch'), {{ mode: 'no-cors' }}),
                 () => navigator.sendBeacon(at('beacon')),
                 () => new WebSocket(at('socket').replace('http', 'ws')),
                 () => new EventSource(at('events')),
                 ...['img', 'script', 'iframe'].map((tag) => () => add(tag, {{ src: at(tag) }})),
                 () => add('link', {{ rel: 'prefetch', href: at('link') }}),
                 () => import(at('import')),
                 () => add('div', {{ style: `height: 9px; background: url(${{at('css')}})` }}),
                 () => add('iframe', {{ name: 'sink' }}) && add('form', {{ action: at('form'), target: 'sink' }}).submit(),
                 () => {{
                     window.peer = new RTCPeerConnection({{ iceServers: [{{ urls: 'stun:{}' }}] }});
                     peer.createDataChannel('');
                     return peer.setLocalDescription();
                 }},
             ].map(tried));",
            decoy.origin(),
            stun.local_addr().unwrap()
        )
    };
    let decoys = || (Site::serve(&[]), UdpSocket::bind("127.0.0.1:0").unwrap());
    let ((decoy, stun), (control, control_stun)) = (decoys(), decoys());

    let browser = Browser::start();
    let host_tab = browser.open_tab(&host.page);
    enter_plugin(&browser);
    assert_eq!(browser.run("return (await fetch('files/own.html')).status"), 200);
    browser.run(&reach(&decoy, &stun));
    // WebRTC in a nested frame crashes the plugin's process in Chromium 156, which would end the test.
    let nested = reach(&decoy, &stun);
    let nested =
        format!("delete window.RTCPeerConnection; {nested} parent.postMessage('tried', '*')");
    host.operator.write("state/plugins/hostile/nested.js", nested);
    browser.run(
        "const frame = document.createElement('iframe');
         frame.srcdoc = '<body><script type=module src=files/nested.js></script>';
         document.body.append(frame);
         await new Promise((tried) => addEventListener('message', tried))",
    );
    let away = format!("'{}/away'", decoy.origin());
    let leave = format!("{TRIED} return [open({away}), await tried(() => top.location = {away})]");
    assert_eq!(browser.run(&leave), json!([null, "SecurityError"]));

    // An ordinary page, which tries later, gets through in every way.
    browser.open_tab(&site.origin());
    browser.run(&reach(&control, &control_stun));
    eventually(|| ways.iter().all(|way| control.requests().concat().contains(way)));
    control_stun.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    control_stun.recv(&mut [0; 99]).unwrap();

    // A page of the plugin's own is held as tightly, and cannot take the frame elsewhere.
    browser.switch_to(&host_tab);
    enter_plugin(&browser);
    browser.navigate_by("location = 'files/own.html'");
    browser.wait_for("document.title === 'own'");
    browser.run(&reach(&decoy, &stun));
    browser.navigate_by(&format!("setTimeout(() => location = {away}, 500)"));
    browser.wait_for("location.protocol === 'chrome-error:'");
    assert_eq!(decoy.requests(), [""; 0]);
    stun.set_nonblocking(true).unwrap();
    assert!(stun.recv(&mut [0; 99]).is_err(), "WebRTC got through");
}

#[test]
#[ignore = "needs Chromium"]
fn an_asset_never_runs_as_the_host_and_no_other_site_frames_it_or_the_page() {
    let operator = Operator::new();
    operator.place("clock", None);
    operator.write("state/plugins/clock/page.html", "<script src=page.js></script>");
    operator.write("state/plugins/clock/page.js", "document.title = origin");
    let (host, site) = (Host::start(operator, &[]), Site::serve(&[("/", "text/html", "<p>")]));
    let frame = host.call("POST", "/clock/frame", "").json(200);
    let page = format!("{}{}files/page.html", host.origin, frame["url"].as_str().unwrap());

    let browser = enter_first_plugin(&host);
    browser.open(&page);
    assert_eq!(browser.wait_for("document.title"), "null");
    let token = format!("{TRIED} return tried(() => sessionStorage.getItem('token'))");
    assert_eq!(browser.run(&token), "SecurityError");

    browser.open(&site.origin());
    for (url, shown) in
        [(&site.origin(), "http:"), (&page, "chrome-error:"), (&host.page, "chrome-error:")]
    {
        let read = browser.run(&format!(
            "{TRIED} const frame = Object.assign(document.createElement('iframe'), {{ src: '{url}' }});
             await new Promise((loaded) => document.body.replaceChildren(Object.assign(frame, {{ onload: loaded }})));
             return tried(async () => (await fetch('{url}')).ok)"
        ));
        assert_eq!(read, if shown == "http:" { json!(true) } else { json!("TypeError") });
        browser.enter_frame("iframe");
        assert_eq!(browser.run("return location.protocol"), shown);
        browser.leave_frame();
    }
}
