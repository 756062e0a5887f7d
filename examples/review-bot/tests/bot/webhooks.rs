//! Which deliveries lead to a review, and which end one.

use fumehood::gate::WebhookSecret;
use serde_json::json;

use crate::github::{APP_ID, INSTALLATION};
use crate::postgres::Kind;
use crate::world::{World, cases, finding, wait_for};

cases! {
    replayed_webhooks_neither_repeat_nor_cancel_nor_delete_a_review,
    two_processes_and_a_hundred_deliveries_at_once_post_one_review,
    a_cancel_kills_the_sandbox_and_removes_the_checkout,
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn unsigned_forged_and_malformed_webhooks_store_nothing() {
    let world = World::new(&[]);
    let bot = world.serve(&["--workers=0"]);
    let (body, before) = (world.event("opened"), world.stored());
    let forged = WebhookSecret::new("another secret").unwrap().sign(body.as_bytes());
    for signature in [None, Some(&*forged), Some("sha1=00")] {
        let mut headers = vec![("x-github-event", "pull_request"), ("x-github-delivery", "1")];
        headers.extend(signature.map(|signature| ("x-hub-signature-256", signature)));
        assert_eq!(bot.request("POST /webhook", &headers, &body).0, 401);
    }
    for (event, id, body, status) in [
        ("pull_request", "", &*body, 400),
        ("pull_request", "1", "payload=%7B%7D", 400),
        ("pull_request", "1", &body.replace("acme/app", "acme/.."), 400),
        ("pull_request", "1", &body.replace(&world.repo.sha("change"), "--help"), 400),
        ("pull_request", "1", &" ".repeat((25 << 20) + 1), 413),
        ("pull_request", "1", &world.event("labeled"), 200),
        ("ping", "1", "{}", 200),
    ] {
        assert_eq!(bot.deliver(event, id, body).0, status, "{body:.200}");
    }
    assert!(world.stored() == before);
    assert_eq!(bot.deliver("pull_request", "1", &format!("{body}{}", " ".repeat(20 << 20))).0, 202);
    assert_eq!(bot.records("owner")[0]["status"], "queued");
}

fn replayed_webhooks_neither_repeat_nor_cancel_nor_delete_a_review(kind: Kind) {
    let world = World::on(kind, &[]);
    let bot = world.serve(&["--workers=0"]);
    let events = ["opened", "closed", "reopened"].map(|action| (action, world.event(action)));
    for (id, body) in &events {
        assert_eq!(bot.deliver("pull_request", id, body).0, 202);
    }
    drop(bot);
    let bot = world.serve(&[]);
    for (id, body) in events.iter().chain(&events[..2]) {
        for id in [id, "another id"] {
            assert_eq!(bot.deliver("pull_request", id, body), (200, "seen before".into()));
        }
    }
    assert_eq!(bot.settled()["status"], "completed");
    bot.tell(&world.event("ready_for_review"));
    let comment_deleted = json!({ "action": "deleted", "installation": { "id": INSTALLATION } });
    assert_eq!(bot.deliver("installation", "renamed", &comment_deleted.to_string()).0, 400);
    assert_eq!(bot.settled()["status"], "completed");
    world.only_review();

    let uninstalled =
        json!({ "action": "deleted", "installation": { "id": INSTALLATION, "app_id": APP_ID } });
    assert_eq!(bot.deliver("installation", "real", &uninstalled.to_string()).0, 202);
    assert!(bot.records("owner").is_empty() && !world.stored().contains("acme/app"));
}

fn two_processes_and_a_hundred_deliveries_at_once_post_one_review(kind: Kind) {
    let world = World::on(kind, &[]);
    let (bots, body) = ([world.serve(&[]), world.serve(&[])], world.event("opened"));
    std::thread::scope(|scope| {
        for (spaces, bot) in bots.iter().cycle().take(100).enumerate() {
            let body = format!("{body}{}", " ".repeat(spaces));
            scope.spawn(move || bot.tell(&body));
        }
    });
    assert_eq!(bots[0].settled()["status"], "completed");
    world.only_review();
    assert_eq!(world.github.count("POST /app/installations"), 1);
}

fn a_cancel_kills_the_sandbox_and_removes_the_checkout(kind: Kind) {
    for action in ["closed", "converted_to_draft"] {
        let world = World::on(kind, &[]);
        world.agent_runs(&world.hang());
        let bot = world.serve(&[]);
        bot.tell(&world.event("opened"));
        wait_for("the agent start", || world.is_hanging().then_some(()));
        assert_eq!(world.checkouts(), 1);
        bot.tell(&world.event(action));
        wait_for("the agent end", || (!world.is_hanging() && world.checkouts() == 0).then_some(()));
        assert_eq!(bot.settled()["status"], "cancelled");
        assert!(world.github.site().reviews.is_empty());
    }
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_draft_waits_until_it_is_ready_and_a_stale_head_is_skipped() {
    let world = World::new(&[]);
    let bot = world.serve(&[]);
    let stale = world.event("opened");
    world.repo.commit(&[]);
    world.github.site().is_draft = true;
    bot.tell(&stale);
    assert_eq!(bot.settled()["status"], "skipped");
    bot.tell(&world.event("synchronize"));
    assert_eq!(bot.settled()["error"], "it is a draft");

    world.github.site().is_draft = false;
    bot.tell(&world.event("ready_for_review"));
    assert_eq!(bot.settled()["status"], "completed");
    assert_eq!(world.only_review()["commit_id"], world.repo.sha("change"));
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_finding_that_was_posted_is_not_repeated_after_a_push() {
    let world = World::new(&[]);
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    bot.settled();
    world.repo.commit(&[("a.py", "first = 1\nif first:\n    second = 2\n")]);
    world.agent_finds(&[finding("a.py", 3, "a FLAW!"), finding("a.py", 2, "A flaw")]);
    bot.tell(&world.event("synchronize"));
    bot.settled();

    let second = world.github.site().reviews[1].clone();
    assert_eq!(second["comments"].as_array().unwrap().len(), 1);
    assert_eq!(second["comments"][0]["line"], 2);
    assert!(second["body"].as_str().unwrap().contains("not repeated: 1."));
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn the_config_is_the_bases_whatever_the_pull_request_makes_of_it() {
    let config = "ignore: [vendor]\nmax_comments: 1\nmin_severity: medium\ninstructions: ask:base";
    let world = World::new(&[(".review-bot.yml", config)]);
    let vendored: Vec<_> = (0..120).map(|number| format!("vendor/{number}.c")).collect();
    let own_config = "enabled: false\nignore: ['*']\ninstructions: \"ask:\\x68ead\"";
    let files = vendored.iter().map(|name| (&**name, "int a;\n"));
    let files: Vec<_> =
        files.chain([(".review-bot.yml", own_config), ("z.png", "\0"), ("z.py", "z\n")]).collect();
    world.repo.commit(&files);
    let mut minor = finding("a.py", 1, "Too minor");
    minor["severity"] = "low".into();
    let findings =
        json!([minor, finding("z.py", 1, "First"), finding(".review-bot.yml", 1, "Second")]);
    world.agent_runs(&format!(r#"answer "$(grep '^ask:')" '{findings}'"#));
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    bot.settled();

    let review = world.only_review();
    let body = review["body"].as_str().unwrap();
    assert_eq!(review["comments"].as_array().unwrap().len(), 1);
    assert_eq!(review["comments"][0]["path"], "z.py");
    assert!(body.contains("\nask:base\n") && body.contains("`.review-bot.yml`, line 1: Second"));
    assert!(body.contains("`z.png` (no diff") && !body.contains("Too minor"), "{body}");
    assert_eq!(body.matches("(listed under `ignore`)").count(), 120);
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_base_config_that_is_off_posts_nothing_and_one_that_is_unusable_says_why() {
    for (config, status, words) in [
        ("enabled: false", "skipped", None),
        ("enabld: false", "failed", Some("unknown field `enabld`")),
        ("agent: codex", "failed", Some("codex has no key")),
    ] {
        let world = World::new(&[(".review-bot.yml", config)]);
        let bot = world.serve(&[]);
        bot.tell(&world.event("opened"));
        assert_eq!(bot.settled()["status"], status);
        match words {
            Some(words) => assert!(world.only_review()["body"].as_str().unwrap().contains(words)),
            None => assert!(world.github.site().reviews.is_empty()),
        }
    }
}
