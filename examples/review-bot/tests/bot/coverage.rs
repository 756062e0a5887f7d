//! A review covers what it should, or says what it did not.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::github::{Fault, POST_REVIEW};
use crate::local::{printed, review};
use crate::world::{World, finding, wait_for};

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_new_base_is_reviewed_again_and_another_edit_is_not() {
    let world = World::new(&[]);
    world.repo.git(&["branch", "decoy"]);
    world.repo.commit(&[("README", "A trivial change.\n")]);
    world.github.site().base = "decoy";
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    bot.settled();
    assert_eq!(world.only_review()["comments"], json!([]));

    world.github.site().base = "main";
    world.agent_finds(&[finding("a.py", 1, "Another flaw")]);
    let edit = |changes| {
        let mut event: serde_json::Value = world.event("edited").parse().unwrap();
        event["changes"] = changes;
        event.to_string()
    };
    assert_eq!(
        bot.deliver("pull_request", "1", &edit(json!({ "title": { "from": "A" } }))).1,
        "ignored"
    );
    bot.tell(&edit(json!({ "base": { "ref": { "from": "decoy" } } })));
    assert_eq!(bot.settled()["status"], "completed");
    assert_eq!(world.github.site().reviews[1]["comments"][0]["path"], "a.py");
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_repository_that_is_renamed_while_its_job_waits_is_reviewed() {
    let world = World::new(&[]);
    world.serve(&["--workers=0"]).tell(&world.event("opened"));
    world.github.site().name = "acme/renamed";
    assert_eq!(world.serve(&[]).settled()["status"], "completed");
    assert_eq!(world.github.count("POST /repos/acme/renamed/pulls/1/reviews"), 1);
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_diff_that_github_cannot_generate_gets_a_notice_after_three_tries() {
    let world = World::new(&[]);
    let files = "GET /repos/acme/app/pulls/1/files";
    let words = "Server Error: Sorry, this diff is taking too long to generate.";
    world.github.site().faults =
        [500, 422, 422, 422].map(|it| (files, Fault::Say(it, words))).into();
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    assert_eq!(bot.settled()["status"], "failed");
    assert!(world.only_review()["body"].as_str().unwrap().contains("cannot generate its diff"));
    assert_eq!(world.github.count(files), 3);
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_secondary_rate_limit_with_no_header_pauses_the_installation_for_a_minute() {
    let world = World::new(&[]);
    world.github.site().faults = vec![
        (POST_REVIEW, Fault::Say(403, "Resource not accessible by integration")),
        (POST_REVIEW, Fault::Say(403, "You have exceeded a secondary rate limit.")),
    ];
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    wait_for("the pause", || bot.log().contains("rate limited for 60s").then_some(()));
    assert_eq!(world.github.count(POST_REVIEW), 2);
    let db = rusqlite::Connection::open(world.path("state/store.db")).unwrap();
    let sql = "SELECT paused_until - changed_at FROM installations, reviews";
    assert_eq!(db.query_row(sql, [], |row| row.get(0)), Ok(60_000));
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_review_says_which_lockfiles_were_not_checked_and_the_log_has_the_fix() {
    let registry = "https://registry.example.test";
    let tarball = format!("{registry}/demo/-/demo-1.0.0.tgz");
    let npm = json!({ "lockfileVersion": 3, "packages": { "node_modules/demo": { "version": "1.0.0", "resolved": tarball } } });
    let yarn =
        format!("# yarn lockfile v1\n\ndemo@^1:\n  version \"1.0.0\"\n  resolved \"{tarball}\"\n");
    let pnpm = "lockfileVersion: '9.0'\n\npackages:\n\n  other@2.0.0:\n    resolution: {integrity: sha512-AA==}\n";
    let world = World::new(&[
        ("c/pnpm-lock.yaml", pnpm),
        ("old/composer.lock", "{}"),
        ("b/yarn.lock", &yarn),
    ]);
    world.repo.commit(&[
        ("a/package-lock.json", &npm.to_string()),
        ("composer.lock", "{}"),
        ("requirements.txt", "ranged>=1\n"),
        ("uv.lock", "["),
    ]);
    let bot = world.serve(&[]);
    assert!(bot.log().contains("add --public-registry with each"), "{}", bot.log());
    bot.tell(&world.event("opened"));
    insta::assert_snapshot!(bot.settled()["body"].as_str().unwrap());
    assert!(bot.log().contains(&format!("add --public-registry {registry}")), "{}", bot.log());
    assert!(world.stored().contains(r#"["npm","other","2.0.0"]"#));

    let named = printed(review(&world).args(["--public-registry", registry])).unwrap();
    assert!(named.contains("uv.lock") && !named.contains("registry"), "{named}");
}

#[test]
#[ignore = "needs the sandbox, openssl and python3-venv"]
fn a_scanner_runs_from_a_venv_whose_python_is_behind_symlinks() {
    let world = World::new(&[]);
    // As pyenv and uv lay it out: a directory's alias, and `python3` beside the real interpreter.
    let real = fs::canonicalize("/usr/bin/python3").unwrap();
    let (name, prefix) = (real.file_name().unwrap(), world.path("pythons/3.0.1"));
    fs::create_dir_all(prefix.join("bin")).unwrap();
    assert!(Command::new("cp").arg(&real).arg(prefix.join("bin")).status().unwrap().success());
    symlink(name, prefix.join("bin/python3")).unwrap();
    symlink("3.0.1", world.path("pythons/3.0")).unwrap();
    let mut python = Command::new(world.path("pythons/3.0/bin/python3"));
    printed(python.args(["-m", "venv", "--without-pip"]).arg(world.path("venv"))).unwrap();

    let place = json!({ "artifactLocation": { "uri": "a.py" }, "region": { "startLine": 1 } });
    let sarif = json!({ "runs": [{
        "results": [{ "ruleId": "r", "locations": [{ "physicalLocation": place }] }],
        "tool": { "driver": { "rules": [{ "id": "r", "fullDescription": { "text": "from python" } }] } },
    }] });
    let source = format!(
        "#!{}\nimport json\nprint(json.dumps({sarif}))",
        world.path("venv/bin/python3").display()
    );
    let scanner = world.executable("venv/bin/semgrep", &source);
    world.agent_runs(r#"answer "$(grep -o 'from python')""#);
    let text = printed(review(&world).args(["--scanner", &scanner, "--rules", &scanner]));
    assert_eq!(text.unwrap(), "Automated review\n\nfrom python\n");
}
