use browser_test::{Browser, ENTER, Site, TAB};
use serde_json::json;

use crate::desktop::Desktop;
use crate::running::{Bridge, Visitor, nonce};

const CHOICES_SHOWN: &str = "!document.querySelector('#choices').hidden";
const ALLOW_WORKS: &str = "document.querySelector('#choices:not([hidden]) #allow:enabled')";
/// Defines `call(path, token, body)`, which gives the status, or "unreadable".
const CALL: &str = r#"
    const call = (path, token, body) => fetch(bridge + path, {
        method: body ? "POST" : "GET",
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        body: JSON.stringify(body),
    }).then((reply) => reply.status, () => "unreadable");
    const socket = (path) => new Promise((resolve) => {
        const socket = new WebSocket(bridge.replace("http", "ws") + path);
        socket.onopen = () => resolve("open");
        socket.onerror = () => resolve("refused");
    });
"#;

fn blank_site() -> Site {
    let client = include_str!("../../web/client.js");
    Site::serve(&[
        ("/", "text/html", "<title>A site</title>"),
        ("/client.js", "text/javascript", client),
        ("/tools.js", "text/javascript", include_str!("../../web/tools.js")),
    ])
}

fn script(bridge: &Bridge, body: &str) -> String {
    format!("const bridge = '{}'; {CALL} {body}", bridge.url)
}

/// Checks that the page fits a phone, and takes screenshots if they are wanted.
fn look_at(browser: &Browser, page: &str) {
    let emulate = |command: &str, params| {
        browser.post(
            "/goog/cdp/execute",
            json!({ "cmd": format!("Emulation.{command}"), "params": params }),
        );
    };
    for width in [375, 1200] {
        let size =
            json!({ "width": width, "height": 950, "deviceScaleFactor": 1, "mobile": false });
        emulate("setDeviceMetricsOverride", size);
        assert_eq!(browser.run("return document.documentElement.scrollWidth <= innerWidth"), true);
        for scheme in ["dark", "light"] {
            let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
            emulate("setEmulatedMedia", json!({ "features": features }));
            browser.screenshot(&format!("bridge-{page}-{width}-{scheme}"));
        }
    }
}

#[test]
#[ignore = "needs Chromium, xdg-utils and user namespaces"]
fn the_demo_pairs_by_link_warm_starts_and_streams_an_answer_by_keyboard_alone() {
    let bridge = Visitor::new().with_file("list.txt", "Buy figs.").serve(&["--demo", "0"]);
    let (demo, desktop) = (bridge.printed_address("Demo:"), Desktop::of(&bridge.visitor));
    desktop.bridge(&["register"]);
    // As when the visitor has told Chromium to always open such links from this site.
    let allowed = json!({ "allowed_origin_protocol_pairs": { &demo: { "leuria": true } } });
    let browser =
        Browser::start_with(&json!({ "protocol_handler": allowed }), &desktop.variables());
    let demo_tab = browser.open_tab("about:blank");
    let spy = "window.sent = []; for (const name of ['fetch', 'WebSocket']) window[name] = \
        new Proxy(window[name], { \
            apply: (real, _, args) => (sent.push(args), real(...args)), \
            construct: (Real, args) => (sent.push(args), new Real(...args)) })";
    let inject =
        json!({ "cmd": "Page.addScriptToEvaluateOnNewDocument", "params": { "source": spy } });
    browser.post("/goog/cdp/execute", inject);
    browser.open(&demo);
    assert_eq!(
        browser.run("await new Promise((go) => setTimeout(go, 600)); return sent"),
        json!([])
    );

    look_at(&browser, "demo-start");

    browser.press(&[TAB, ENTER]);
    browser.wait_for_text("#status.working", "Waiting for your answer");
    let page = desktop.opened_page();
    look_at(&browser, "demo-waiting");
    browser.open_tab(&page);
    assert_eq!(browser.wait_for_text("#origin", "http"), demo);
    browser.wait_for_text("#app", "Pantry");
    browser.wait_for_text("#agent", "Scripted stand-in");
    browser.wait_for(ALLOW_WORKS);
    browser.press(&[TAB, TAB]);
    look_at(&browser, "approve");
    browser.press(&[ENTER]);
    browser.wait_for_text("#outcome", "Allowed");

    browser.switch_to(&demo_tab);
    browser.wait_for_text("#status", "Connected to your agent: Scripted stand-in");
    browser.wait_for("document.body.dataset.agent === 'ready'");
    let chooser = browser.wait_for("document.querySelector('#file')");
    let chooser = chooser.as_object().unwrap().values().next().unwrap().as_str().unwrap();
    let file = bridge.visitor.home.path().join("list.txt");
    browser.post(&format!("/element/{chooser}/value"), json!({ "text": file }));
    // The page's tool waits, so that the page can be seen at work.
    browser.run(
        "const send = WebSocket.prototype.send; \
         const released = new Promise((go) => window.release = go); \
         WebSocket.prototype.send = async function (data) { await released; send.call(this, data) }; \
         document.querySelector('#prompt').focus()",
    );
    browser.run("document.querySelector('#pantry').value += ', <b>basil</b>'");
    browser.press(&[ENTER]);
    browser.wait_for_text("#activity", "Your agent is working");
    look_at(&browser, "demo-working");
    browser.run("release()");
    let transcript = browser.wait_for_text("#transcript", "You attached: Buy figs.");
    assert!(transcript.contains("half a lemon, <b>basil</b>"), "{transcript}");
    assert!(transcript.contains("The agent used read_pantry."), "{transcript}");
    let pieces =
        browser.run("return document.querySelector('#transcript').lastChild.childNodes.length");
    assert!(pieces.as_u64().unwrap() > 5, "the answer came in {pieces} pieces");
    browser.wait_for("!document.querySelector('#ask').disabled");
    look_at(&browser, "demo-answer");
    browser.press(&["And tomorrow?", ENTER]);
    browser.wait_for("document.body.innerText.split('used read_pantry').length === 3");

    bridge.visitor.run(&["sites", "revoke", &demo]).unwrap();
    browser.wait_for_text("#status", "Not connected");
    browser.wait_for(
        "document.querySelector('#ask').disabled && document.querySelector('#activity').hidden",
    );
    look_at(&browser, "demo-revoked");
    browser.open(&demo);
    browser.wait_for_text("#status", "Not connected");
}

#[test]
#[ignore = "needs Chromium"]
fn another_site_reads_nothing_and_cannot_use_what_is_the_first_ones() {
    let (bridge, first, second) = (Bridge::start(), blank_site(), blank_site());
    let browser = Browser::start();
    let run = |body: &str| browser.run(&script(&bridge, body));
    let first_nonce = nonce();
    let page = bridge.link(&first.origin(), &first_nonce);

    // Even handed the approval page's address, it can neither frame it nor answer it.
    browser.open(&second.origin());
    let frame = |url: &str| {
        run(&format!(
            "document.body.innerHTML = '<iframe src={url}></iframe>'; \
             await new Promise((go) => document.querySelector('iframe').onload = go)"
        ));
        browser.enter_frame("iframe");
        let shown = browser.run("return location.href");
        browser.leave_frame();
        shown
    };
    assert_eq!(frame(&first.origin()), first.origin() + "/");
    assert_eq!(frame(&page), "chrome-error://chromewebdata/");
    let blind = "{ method: 'POST', mode: 'no-cors', body: '{\"allow\":true}' }";
    run(&format!("await fetch('{page}/decide', {blind}).catch(() => null)"));

    bridge.decide(&page, true);
    let probes = run(&format!(
        "const opaque = (url) => fetch(url, {{ mode: 'no-cors' }}).then(() => 'up', () => 'down'); \
         return [await call('/health'), await call('/connect/claim', '', {{ nonce: '{first_nonce}' }}), \
                 await socket('/webmcp/register'), await opaque(bridge + '/health'), await opaque('{}')]",
        first.origin()
    ));
    assert_eq!(probes, json!(["unreadable", "unreadable", "refused", "down", "up"]));

    browser.open(&first.origin());
    let pair =
        format!("return (await import('/client.js')).pair(bridge, '{first_nonce}', 'First')");
    let token = run(&pair);
    let owner = crate::site::Site {
        token: token.as_str().unwrap().into(),
        ..bridge.stranger(&first.origin())
    };
    let session = owner.prepare(json!({ "prompt": "Hello" }));
    let (path, channel) = (format!("/session/{}", session.id), session.channel_path());
    let reach =
        |token| run(&format!("return [await call('{path}', {token}), await socket('{channel}')]"));
    assert_eq!(reach(token.clone()), json!([200, "open"]));

    browser.open(&second.origin());
    assert_eq!(reach(token.clone()), json!(["unreadable", "refused"]));
    let own_token = json!(bridge.pair(&second.origin()).token);
    assert_eq!(reach(token), json!([401, "refused"]));
    assert_eq!(reach(own_token), json!([404, "refused"]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_approval_page_shows_a_name_as_text_and_warns_of_plain_http() {
    let (bridge, browser) = (Bridge::start(), Browser::start());
    let (origin, nonce) = ("http://shop.example", nonce());
    let page = bridge.link(origin, &nonce);
    let claim = json!({ "nonce": nonce, "app": "<img src=x onerror=alert(1)>\u{202e}Bank" });
    let site = bridge.stranger(origin);
    let long_poll = std::thread::spawn(move || site.post("/connect/claim", claim).json());

    browser.open(&page);
    assert_eq!(browser.wait_for_text("#app", "Bank"), "<img src=x onerror=alert(1)>Bank");
    browser.wait_for_text("#warning", "Anyone on the network");
    look_at(&browser, "approve-http");
    browser.press(&[TAB, ENTER]);
    browser.wait_for_text("#outcome", "Refused");
    assert_eq!(long_poll.join().unwrap(), json!({ "status": "denied" }));
    browser.open(&page);
    browser.wait_for_text("body", "expired or was already used");
    look_at(&browser, "expired");

    browser.open(&bridge.link("https://shop.example", &nonce));
    browser.wait_for(CHOICES_SHOWN);
    assert_eq!(browser.run("return document.querySelector('#warning').hidden"), true);
}

#[test]
#[ignore = "needs Chromium and user namespaces"]
fn a_tools_oversized_result_costs_the_page_only_that_call() {
    let (bridge, site, browser) = (Bridge::start(), blank_site(), Browser::start());
    let token = bridge.pair(&site.origin()).token;
    browser.open(&site.origin());
    let converse = format!(
        "const tools = [{{ name: 'large', run: () => 'é'.repeat(2100000) }}, {{ name: 'small', run: () => 'fine' }}];
         const {{ Session }} = await import('/client.js');
         const session = await Session.start(bridge, '{token}', {{ prompt: 'Hi' }}, tools);
         for await (const {{ name, data }} of session.events) if (name === 'turn_completed') return data.text"
    );
    let answer = browser.run(&script(&bridge, &converse)).to_string();
    assert!(
        answer.contains("the result is too large") && answer.contains("says: fine"),
        "{answer}"
    );
}
