//! Whatever fails or is killed, a review is posted once.

use serde_json::json;

use crate::github::{Fault, POST_REVIEW, token};
use crate::postgres::Kind;
use crate::running::Bot;
use crate::world::{World, cases, finding, wait_for};

cases! {
    sigkill_at_each_request_to_github_loses_and_repeats_nothing,
    sigkill_in_the_queue_the_scan_and_the_agent_ends_the_sandbox_and_loses_nothing,
    a_worker_that_lost_its_lease_kills_its_sandbox_and_posts_nothing,
    a_worker_that_cannot_renew_its_lease_kills_its_sandbox,
    sigterm_hands_a_review_back_and_cleans_up,
    rate_limits_are_waited_out_and_a_post_whose_reply_was_lost_is_not_repeated,
    a_push_during_a_post_repeats_its_findings_only_if_it_was_lost,
}

/// A lease that lapsed on a busy host would use up one of the review's three runs.
const LONG_LEASE: &str = "--lease=1h";

fn assert_reviewed_once(world: &World, bot: &Bot) {
    let record = bot.settled();
    assert_eq!((&record["status"], &record["error"]), (&json!("completed"), &json!(null)));
    assert_eq!(
        world.only_review()["comments"][0]["body"],
        "**High, bug**: A flaw\n\nWhy it matters."
    );
    wait_for("the checkouts go", || (world.checkouts() == 0).then_some(()));
}

fn sigkill_at_each_request_to_github_loses_and_repeats_nothing(kind: Kind) {
    let stages = [
        ("POST /app/installations", Fault::Hold),
        ("GET /repos/acme/app/pulls/1", Fault::Hold),
        ("GET /repos/acme/app/pulls/1/files", Fault::Hold),
        ("POST /acme/app.git/git-upload-pack", Fault::Hold),
        (POST_REVIEW, Fault::Hold),
        (POST_REVIEW, Fault::ActAndHold),
    ];
    let kill_at = |stage| {
        let world = World::on(kind, &[]);
        world.github.site().faults.push(stage);
        let bot = world.serve(&[LONG_LEASE]);
        bot.tell(&world.event("opened"));
        wait_for(stage.0, || (world.github.site().held == 1).then_some(()));
        drop(bot);
        world.expire_leases();
        if stage.0 == POST_REVIEW {
            world.agent_runs("answer 'The agent was asked twice.'");
        }
        assert_reviewed_once(&world, &world.serve(&[]));
    };
    std::thread::scope(|scope| {
        for stage in stages {
            scope.spawn(move || kill_at(stage));
        }
    });
}

fn sigkill_in_the_queue_the_scan_and_the_agent_ends_the_sandbox_and_loses_nothing(kind: Kind) {
    let world = World::on(kind, &[]);
    world.serve(&["--workers=0"]).tell(&world.event("opened"));

    let scanner = world.script("scanner", &world.hang());
    world.agent_runs(&world.hang());
    for arguments in [&[LONG_LEASE, "--scanner", &scanner, "--rules", &scanner][..], &[LONG_LEASE]]
    {
        let bot = world.serve(arguments);
        wait_for("the stage start", || world.is_hanging().then_some(()));
        drop(bot);
        wait_for("the sandbox end", || (!world.is_hanging()).then_some(()));
        assert_eq!(world.checkouts(), 1);
        world.expire_leases();
    }
    world.agent_finds(&[finding("a.py", 2, "A flaw")]);
    assert_reviewed_once(&world, &world.serve(&[]));
}

fn a_worker_that_lost_its_lease_kills_its_sandbox_and_posts_nothing(kind: Kind) {
    let world = World::on(kind, &[]);
    world.agent_runs(&world.hang());
    let stalled = world.serve(&[LONG_LEASE]);
    stalled.tell(&world.event("opened"));
    wait_for("the agent start", || world.is_hanging().then_some(()));
    // Holding SQLite's lock shows that it is not stopped while it has it. Postgres takes a lock back.
    let lock = (kind == Kind::Sqlite).then(|| {
        let db = rusqlite::Connection::open(world.path("state/store.db")).unwrap();
        db.execute_batch("BEGIN EXCLUSIVE").unwrap();
        db
    });
    stalled.suspend();
    drop(lock);
    world.expire_leases();

    world.agent_finds(&[finding("a.py", 2, "A flaw")]);
    let successor = world.serve(&[]);
    successor.settled();
    assert!(world.is_hanging());
    stalled.signal("CONT");
    wait_for("the sandbox end", || (!world.is_hanging()).then_some(()));
    assert_reviewed_once(&world, &successor);
}

fn a_worker_that_cannot_renew_its_lease_kills_its_sandbox(kind: Kind) {
    let world = World::on(kind, &[]);
    world.agent_runs(&world.hang());
    let bot = world.serve(&["--lease=4s"]);
    bot.tell(&world.event("opened"));
    wait_for("the agent start", || world.is_hanging().then_some(()));
    world.with_store_locked(|| wait_for("the sandbox end", || (!world.is_hanging()).then_some(())));
    assert!(world.github.site().reviews.is_empty());
}

fn sigterm_hands_a_review_back_and_cleans_up(kind: Kind) {
    let world = World::on(kind, &[]);
    world.agent_runs(&world.hang());
    let mut bot = world.serve(&[LONG_LEASE]);
    bot.tell(&world.event("opened"));
    wait_for("the agent start", || world.is_hanging().then_some(()));
    bot.signal("TERM");
    assert!(bot.process.wait().unwrap().success());
    assert_eq!(world.checkouts(), 0);
    world.agent_finds(&[finding("a.py", 2, "A flaw")]);
    assert_reviewed_once(&world, &world.serve(&[]));
}

fn rate_limits_are_waited_out_and_a_post_whose_reply_was_lost_is_not_repeated(kind: Kind) {
    let world = World::on(kind, &[]);
    let others = vec![json!({ "body": "Looks good. <!-- review-bot forged -->" }); 150];
    world.github.site().reviews = others.clone();
    world.github.site().faults = vec![
        ("POST /app/installations", Fault::RetryAfter(429)),
        ("GET /repos/acme/app/pulls/1/files", Fault::QuotaUsedUp),
        ("GET /acme/app.git", Fault::Refuse(500)),
        (POST_REVIEW, Fault::RetryAfter(403)),
        (POST_REVIEW, Fault::ActAndFail),
        ("GET /repos/acme/app/pulls/1/reviews", Fault::Refuse(500)),
    ];
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    bot.settled();
    world.github.site().reviews.drain(..others.len());
    assert_reviewed_once(&world, &bot);
    let site = world.github.site();
    assert!(site.faults.is_empty() && !site.ignored_rate_limit);
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn after_a_422_the_findings_are_posted_in_the_summary() {
    let world = World::new(&[]);
    world.github.site().faults.push((POST_REVIEW, Fault::Refuse(422)));
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    assert_eq!(bot.settled()["status"], "completed");
    let review = world.only_review();
    assert_eq!((&review["comments"], &review["event"]), (&json!([]), &json!("COMMENT")));
    assert!(
        review["body"].as_str().unwrap().contains("in `a.py`, line 2: A flaw\n\nWhy it matters.")
    );
    assert_eq!(world.github.count(POST_REVIEW), 2);
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_summary_that_is_refused_too_is_not_posted_again() {
    let world = World::new(&[]);
    world.github.site().faults = vec![(POST_REVIEW, Fault::Refuse(422)); 3];
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    assert_eq!(bot.settled()["status"], "failed");
    assert_eq!(world.github.count(POST_REVIEW), 2);
}

fn a_push_during_a_post_repeats_its_findings_only_if_it_was_lost(kind: Kind) {
    for fault in [Fault::ActAndHold, Fault::Hold] {
        let world = World::on(kind, &[]);
        world.github.site().faults.push((POST_REVIEW, fault));
        let bot = world.serve(&[]);
        bot.tell(&world.event("opened"));
        wait_for("the post", || (world.github.site().held == 1).then_some(()));
        world.repo.commit(&[("b.py", "third = 3\n")]);
        bot.tell(&world.event("synchronize"));
        assert_eq!(bot.settled()["status"], "completed");
        assert_eq!(json!(world.github.site().reviews).to_string().matches("A flaw").count(), 1);
    }
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn the_token_is_for_one_repository_and_is_in_no_stored_error_or_log() {
    let world = World::new(&[]);
    world.github.site().faults = vec![("GET /repos", Fault::Refuse(500)); 100];
    let bot = world.start(world.command("serve").arg("--danger-no-limits"));
    bot.tell(&world.event("opened"));
    let error =
        wait_for("an error", || bot.records("owner")[0]["error"].as_str().map(String::from));
    assert!(error.contains("Bearer [REDACTED:GITHUB_TOKEN]"), "{error}");
    assert!(!format!("{}{}", world.stored(), bot.log()).contains(&token()[..32]));
    let asked = world.github.site().requests.iter().find(|it| it.starts_with("POST /app")).cloned();
    let narrow =
        r#" {"repository_ids":[1001],"permissions":{"contents":"read","pull_requests":"write"}}"#;
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(json(asked.unwrap().rsplit(' ').next().unwrap()), json(narrow));
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn an_agent_that_hangs_or_prints_rubbish_is_tried_three_times_and_then_reported() {
    let fail_with = |body, timeout, cause| {
        let world = World::new(&[]);
        world.agent_runs(body);
        let bot = world.serve(&[timeout]);
        bot.tell(&world.event("opened"));
        let record = bot.settled();
        assert_eq!(record["status"], "failed");
        assert!(record["error"].as_str().unwrap().contains(cause), "{record}");
        assert_eq!(bot.log().matches(cause).count(), 3);
        assert!(
            world.only_review()["body"].as_str().unwrap().contains("This commit was not reviewed")
        );
        assert_eq!(world.checkouts(), 0);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| fail_with("answer Fine; sleep 600", "--timeout=2s", "the agent timed out"));
        scope.spawn(|| {
            fail_with("yes rubbish | head -c 200000", "--timeout=60s", "no final answer")
        });
        scope.spawn(|| fail_with("answer Fine 7", "--timeout=60s", "a list of `findings`"));
    });
}
