use browser_test::{Browser, ENTER, Site, TAB};
use serde_json::json;

use crate::running::{Bridge, Visitor, nonce};

const CHOICES_SHOWN: &str = "!document.querySelector('#choices').hidden";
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
    ])
}

fn script(bridge: &Bridge, body: &str) -> String {
    format!("const bridge = '{}'; {CALL} {body}", bridge.url)
}

#[test]
#[ignore = "needs Chromium and user namespaces"]
fn the_demo_pairs_and_streams_an_answer_by_keyboard_alone() {
    let bridge = Visitor::new().serve(&["--demo", "0"]);
    let demo = bridge.printed_address("Demo:");
    let browser = Browser::start();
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

    browser.press(&[TAB, ENTER]);
    let command = browser.wait_for_text("#link", "bridge link");
    browser.wait_for("sent.length > 0");
    browser.screenshot("bridge-demo-link");
    let ["bridge", "link", origin, nonce] = command.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{command}");
    };
    browser.open_tab(&bridge.link(origin, nonce));
    assert_eq!(browser.wait_for_text("#origin", "http"), demo);
    browser.wait_for_text("#app", "Pantry");
    browser.press(&[TAB, TAB]);
    browser.screenshot("bridge-approve");
    browser.press(&[ENTER]);
    browser.wait_for_text("#outcome", "Allowed");

    browser.switch_to(&demo_tab);
    browser.wait_for_text("#status", "Connected");
    browser.run("document.querySelector('#pantry').value += ', <b>basil</b>'");
    browser.press(&[ENTER]);
    let transcript = browser.wait_for_text("#transcript", "half a lemon, <b>basil</b>");
    assert!(transcript.contains("The agent used read_pantry."), "{transcript}");
    let pieces =
        browser.run("return document.querySelector('#transcript').lastChild.childNodes.length");
    assert!(pieces.as_u64().unwrap() > 5, "the answer came in {pieces} pieces");
    browser.wait_for("!document.querySelector('#ask').disabled");
    browser.screenshot("bridge-demo-answer");
    browser.press(&["And tomorrow?", ENTER]);
    browser.wait_for("document.body.innerText.split('used read_pantry').length === 3");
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
    browser.screenshot("bridge-approve-http");
    browser.press(&[TAB, ENTER]);
    browser.wait_for_text("#outcome", "Refused");
    assert_eq!(long_poll.join().unwrap(), json!({ "status": "denied" }));
    browser.open(&page);
    browser.wait_for_text("body", "expired or was already used");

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
        "const tools = [{{ name: 'large', run: () => 'é'.repeat(140000) }}, {{ name: 'small', run: () => 'fine' }}];
         const {{ Session }} = await import('/client.js');
         const session = await Session.start(bridge, '{token}', {{ prompt: 'Hi', maxTurns: 1 }}, tools);
         let answer = '';
         for await (const {{ data }} of session.events()) answer += data.text ?? '';
         return answer"
    );
    let answer = browser.run(&script(&bridge, &converse)).to_string();
    assert!(
        answer.contains("the result is too large") && answer.contains("says: fine"),
        "{answer}"
    );
}
