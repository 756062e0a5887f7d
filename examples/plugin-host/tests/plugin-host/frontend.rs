//! What a frontend keeps and opens, and the page around it.

use browser_test::Browser;
use serde_json::json;

use crate::browser::{enter_first_plugin, enter_plugin};
use crate::host::Host;
use crate::operator::{Operator, assert_has, eventually, names_in};

fn choose(browser: &Browser, name: &str) {
    browser.leave_frame();
    browser.click(&format!("[data-name={name}]"));
    browser.wait_for(&format!("document.querySelector('iframe')?.title === 'The {name}'"));
    enter_plugin(browser);
}

#[test]
#[ignore = "needs Chromium"]
fn local_storage_is_kept_for_each_plugin_until_it_is_removed() {
    let operator = Operator::new();
    operator.place("first", None);
    operator.place("second", None);
    let host = Host::start(operator, &[]);
    let browser = enter_first_plugin(&host);
    let saved = "return JSON.stringify(Object.entries(localStorage).sort())";
    let use_storage = "localStorage.setItem('gone', 1); localStorage.clear();
         for (let n = 0; n < 500; n++) localStorage.setItem('count', n);
         localStorage.half = 'é\\ud800'; localStorage.setItem('__proto__x', null);
         localStorage.dropped = 1; delete localStorage.dropped;
         try { localStorage.setItem('large', 'x'.repeat(6 << 20)) } catch ({ name }) { localStorage.full = name }
         localStorage.seen = [localStorage.length, 'half' in localStorage, localStorage.absent, localStorage.key(9)];";
    let in_the_frame = browser.run(&format!("{use_storage} {saved}"));
    browser.leave_frame();
    assert_eq!(
        in_the_frame,
        browser.run(&format!("{use_storage} {saved}")),
        "as the browser's own"
    );

    choose(&browser, "second");
    assert_eq!(browser.run(saved), "[]");
    choose(&browser, "first");
    assert_eq!(browser.run(saved), in_the_frame);
    browser.run("localStorage.late = 'saved at once'");
    eventually(|| host.get("/first/storage").text.contains("saved at once"));

    // Another port is another origin, so nothing comes from the browser.
    let host = host.restart();
    browser.open(&host.page);
    enter_plugin(&browser);
    assert_eq!(
        browser.run("return [localStorage.count, localStorage.late]"),
        json!(["499", "saved at once"])
    );
    host.call("PATCH", "/first/storage", r#"{"items": {"a": 1}}"#).error(400, "bad_request");
    let half = |key: &str| json!({ "items": { key: "x".repeat(17 << 20) } }).to_string();
    assert_eq!(host.call("PATCH", "/second/storage", half("a")).status, 204);
    host.call("PATCH", "/second/storage", half("b")).error(413, "too_large");
    host.call("DELETE", "/first", "").json(200);
    assert_eq!(names_in(host.operator.path("state/storage")), ["second.json"]);
}

#[test]
#[ignore = "needs Chromium, Node, user namespaces and cgroups"]
fn a_websocket_is_relayed_to_its_own_server_alone_with_secrets_redacted() {
    let operator = Operator::new();
    for name in ["chat", "victim"] {
        operator.place(name, Some(include_str!("../plugins/socket.mjs")));
    }
    let secret = operator.set_secret("chat", "key");
    let host = Host::start(operator, &[]);
    let browser = enter_first_plugin(&host);
    browser.run(
        "window.next = (socket, type) => new Promise((heard) => socket.addEventListener(type, heard, { once: true }));
         window.connect = (name) => new WebSocket(`ws://${location.host}/plugin-ws/${name}?token=`);
         window.socket = connect('chat');
         window.ask = async (data) => { socket.send(data); return (await next(socket, 'message')).data };
         window.hello = JSON.parse((await new Promise((heard) => socket.onmessage = heard)).data)",
    );
    let hello = browser.run("return hello");
    assert_eq!([&hello["from"], &hello["url"]], ["chat", "/ws"]);
    let names =
        "connection host sec-websocket-key sec-websocket-version upgrade x-plugin-secret-key";
    assert_eq!(hello["names"], json!(names.split(' ').collect::<Vec<_>>()));
    for shown in [hello["secret"].clone(), browser.run("return (await ask('leak')).text()")] {
        assert_has(shown.to_string(), "REDACTED");
        assert!(!shown.to_string().contains(&secret));
    }
    let echoes = "socket.binaryType = 'arraybuffer';
        return [await ask('größe'), (await ask('x'.repeat(1e6))).length,
                [...new Uint8Array(await ask(Uint8Array.of(0, 255)))], socket.readyState === WebSocket.OPEN]";
    assert_eq!(browser.run(echoes), json!(["größe", 1_000_000, [0, 255], true]));

    let closed = |script: &str| {
        browser.run(&format!("{script}; const {{ code, reason }} = await next(socket, 'close'); return [code, reason]"))
    };
    let reopen = "socket = connect('chat'); await next(socket, 'open')";
    assert_eq!(closed("socket.send('leave')"), json!([4001, "gone"]));
    assert_eq!(closed(&format!("{reopen}; socket.close(4002, 'enough')")), json!([4002, "enough"]));
    host.log_with("[chat] closed enough");
    let other = "socket = connect('victim'); return socket.readyState === 3 || (await next(socket, 'error')).isTrusted";
    assert_eq!(browser.run(other), true);
    let many = "return (await Promise.all([...Array(20)].map(() => connect('chat')).map((it) =>
        Promise.race([next(socket = it, 'open'), next(it, 'close')])))).filter(({ type }) => type === 'open').length";
    assert!((14..=16).contains(&browser.run(many).as_u64().unwrap()));

    // An address opens one socket, and only for the host's own page.
    let url = host.call("POST", "/victim/socket", "").json(200)["url"].take();
    let get =
        |headers: &[(&str, &str)]| host.send("GET", url.as_str().unwrap(), headers, b"").status;
    assert_eq!([get(&[("origin", "null")]), get(&[]), get(&[])], [403, 400, 404]);
    browser.leave_frame();
    assert_eq!(browser.run("return document.cookie"), "");

    choose(&browser, "victim");
    browser.run(
        "window.socket = new WebSocket('/plugin-ws/victim');
         await new Promise((opened) => socket.onopen = opened)",
    );
    host.enable("victim", false);
    browser.wait_for("socket.readyState === WebSocket.CLOSED");
}

#[test]
#[ignore = "needs Chromium, Node, user namespaces and cgroups"]
fn the_page_fits_a_phone_shows_denials_and_remembers_its_theme_and_plugin() {
    let operator = Operator::new().with_probes(&["usage"]);
    operator.run(&["install", "--local", concat!(env!("CARGO_MANIFEST_DIR"), "/sample")]).unwrap();
    operator.place("a-plugin-with-a-very-long-name-that-goes-on-and-on", None);
    operator.write("state/plugins/old-clock/manifest.json", "{}");
    for file in ["garden/README.md", "garden/src/main.rs", ".claude/projects/usage", "notes/todo"] {
        operator.write(file, "");
    }
    operator.run(&["grant", "usage", "--read", "notes"]).unwrap();
    let (host, browser) = (Host::start(operator, &["--project", "garden"]), Browser::start());
    browser.open(&host.page);
    choose(&browser, "usage");
    browser.run(
        "await api.rpc('POST', 'attempt', ['inHome', ['list', '.claude/projects']]);
         await api.rpc('POST', 'attempt', ['variable', 'DATABASE_URL'])",
    );
    browser.leave_frame();
    browser.wait_for_text("#denied", "denied 2 requests");
    browser.wait_for_text("#grants", "It can also read /");

    for theme in ["dark", "light"] {
        browser.click("#theme");
        for width in [375, 1200] {
            reload_at(&browser, width);
            browser.wait_for_text("#name", "The usage");
            assert_eq!(browser.run("return document.documentElement.style.colorScheme"), theme);
            browser.click("#denied summary");
            browser.wait_for_text("#denials", "plugin-host grant usage --env DATABASE_URL");
            browser.screenshot(&format!("plugin-host-denied-{width}-{theme}"));

            browser.click("[data-name=project-notes]");
            browser.wait_for("document.querySelector('iframe')?.title === 'Project notes'");
            let fits = "const box = (selector) => document.querySelector(selector).getBoundingClientRect();
                return [document.documentElement.scrollWidth <= innerWidth, box('#name').width >= 120,
                        box('iframe').width >= Math.min(innerWidth, 900), box('iframe').height >= 350]";
            assert_eq!(browser.run(fits), json!([true, true, true, true]), "{width}");
            browser.enter_frame("iframe");
            browser.wait_for_text("#files", "src/");
            browser.screenshot(&format!("plugin-host-{width}-{theme}"));
            browser.leave_frame();
            browser.click("#toggle");
            browser.wait_for_text("#status", "This plugin is disabled");
            browser.screenshot(&format!("plugin-host-disabled-{width}-{theme}"));
            browser.click("#toggle");
            browser.wait_for("document.querySelector('iframe')?.title === 'Project notes'");
            choose(&browser, "usage");
            browser.leave_frame();
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_says_what_to_do_with_no_plugin_or_no_token() {
    let (host, browser) = (Host::start(Operator::new(), &[]), Browser::start());
    browser.open(&host.page);
    for (state, advice) in [("empty", "plugin-host install URL"), ("no-token", "the whole address")]
    {
        for theme in ["dark", "light"] {
            browser.click("#theme");
            for width in [375, 1200] {
                reload_at(&browser, width);
                browser.wait_for_text("#status", advice);
                assert_eq!(
                    browser.run("return document.documentElement.scrollWidth <= innerWidth"),
                    true
                );
                browser.screenshot(&format!("plugin-host-{state}-{width}-{theme}"));
            }
        }
        browser.run("sessionStorage.clear()");
    }
}

fn reload_at(browser: &Browser, width: u32) {
    let size = json!({ "width": width, "height": 700, "deviceScaleFactor": 1, "mobile": false });
    let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": size });
    browser.post("/goog/cdp/execute", command);
    browser.post("/refresh", json!({}));
}
