//! `review-bot review`, and what the two sandboxes hold.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::github::token;
use crate::world::{APP_KEY, MODEL_KEY, WEBHOOK_SECRET, World, finding};

pub fn review(world: &World) -> Command {
    let mut command = world.command("review");
    command.arg("--repo").arg(&world.repo.0).args(["--base=main", "--danger-no-limits"]);
    command
}

pub fn printed(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stderr) }
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_local_branch_is_reviewed_in_one_command() {
    let world = World::new(&[]);
    world.repo.git(&["switch", "main"]);
    world.repo.commit(&[("later.py", "x = 1\n"), (".review-bot.yml", "ignore: [vendor]")]);
    world.repo.git(&["switch", "change"]);
    world.repo.commit(&[("vendor/b.py", "b = 1\n")]);
    let mut range = finding("a.py", 2, "A flaw");
    (range["start_line"], range["suggestion"]) = (1.into(), "both = 3".into());
    world.agent_finds(&[
        range,
        finding("a.py", 30, "Far away"),
        finding("later.py", 1, "Breaks this caller of Vec<T>"),
        finding("vendor/b.py", 1, "Ignored"),
        finding("../a.py", 1, "Outside the repository"),
    ]);

    let text = printed(&mut review(&world)).unwrap();
    insta::assert_snapshot!(text);
    let mut from_within = world.command("review");
    from_within
        .current_dir(world.repo.0.join("vendor"))
        .args(["--base=main", "--danger-no-limits"]);
    assert_eq!(printed(&mut from_within).unwrap(), text);
    let json: serde_json::Value = printed(review(&world).arg("--json")).unwrap().parse().unwrap();
    assert_eq!((&json["version"], &json["comments"][0]["start_line"]), (&json!(1), &json!(1)));
    assert_eq!(fs::read_dir(world.path("tmp")).unwrap().count(), 0);
    assert!(world.github.site().requests.is_empty());
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn one_flaw_on_two_lines_with_the_same_text_is_reported_on_both() {
    let world = World::new(&[]);
    world.repo.commit(&[("a.py", "eval(x)\nx = input()\neval(x)\n")]);
    world.agent_finds(&[1, 3, 3].map(|line| finding("a.py", line, "A flaw")));
    assert_eq!(printed(&mut review(&world)).unwrap().matches("A flaw").count(), 2);
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn the_server_does_not_start_with_an_agent_that_cannot_run() {
    let world = World::new(&[]);
    fs::write(world.path("claude"), "#!/nowhere\n").unwrap();
    let error = printed(world.command("serve").arg("--danger-no-limits")).unwrap_err();
    assert!(error.contains("cannot run the agent"), "{error}");
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn mistakes_in_setting_up_are_refused_with_their_cause() {
    let world = World::new(&[]);
    let refusal = |command: &mut Command| printed(command).unwrap_err();
    let serve = || world.command("serve");
    let refusals = [
        refusal(review(&world).arg("--head=nowhere")),
        refusal(review(&world).arg("--head=main")),
        refusal(review(&world).env_remove("ANTHROPIC_API_KEY")),
        refusal(review(&world).args(["--scanner=nowhere", "--rules=nowhere"])),
        refusal(serve().env_remove("REVIEW_BOT_WEBHOOK_SECRET")),
        refusal(serve().env("REVIEW_BOT_APP_KEY", &*APP_KEY)),
        refusal(serve().env("REVIEW_BOT_APP_KEY", world.path("claude"))),
        refusal(serve().env_remove("ANTHROPIC_API_KEY").arg("--danger-no-limits")),
    ];
    insta::assert_snapshot!(refusals.concat().replace(world.repo.0.to_str().unwrap(), "REPO"));
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn a_token_or_key_is_refused_as_an_extra_variable() {
    let world = World::new(&[]);
    let installation_token = format!("ghs_{}", &token()[..36]);
    for (name, value) in [
        ("GITHUB_TOKEN", "anything"),
        ("EXTRA", &installation_token),
        ("EXTRA", &APP_KEY),
        ("EXTRA", &STANDARD.encode(&*APP_KEY)),
        ("EXTRA", APP_KEY.lines().nth(9).unwrap()),
        ("EXTRA", WEBHOOK_SECRET),
        ("EXTRA", MODEL_KEY),
    ] {
        // With no key for this agent it stops in any case, where it would otherwise serve for ever.
        let mut serve = world.command("serve");
        let error = printed(serve.env(name, value).args(["--agent=codex", "--agent-env", name]))
            .unwrap_err();
        assert!(error.contains("is refused") && !error.contains(value), "{value}: {error}");
    }
    world.agent_runs(r#"answer "$EXTRA""#);
    let passed = printed(review(&world).env("EXTRA", "harmless").arg("--agent-env=EXTRA"));
    assert!(passed.unwrap().contains("harmless"));
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn neither_the_scanner_nor_the_agent_can_write_or_find_a_secret() {
    let world = World::new(&[]);
    std::os::unix::fs::symlink(world.path("app.pem"), world.repo.0.join("link")).unwrap();
    world.repo.commit(&[]);
    // Spelled backwards, no redactor would hide what a sandbox had let through.
    let probe = format!(
        r#"found=$(
            grep -q first a.py && echo source
            touch new && echo wrote
            test -e .git && echo git
            grep -q PRIVATE link {key:?} && echo key
            test -s {store:?} && echo store
            env | grep -q '^https_proxy=' && echo proxy
            cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\0' '\n' | rev | grep -qF -e {0:?} -e {1:?} -e {2:?} && echo secret
        ) 2>/dev/null; found=$(echo $found)"#,
        backwards(&token()[..32]),
        backwards(WEBHOOK_SECRET),
        backwards(MODEL_KEY),
        key = world.path("app.pem"),
        store = world.path("state/store.db"),
    );
    let place = json!({ "artifactLocation": { "uri": "a.py" }, "region": { "startLine": 1 } });
    let sarif = json!({ "runs": [{
        "results": [{ "ruleId": "r", "locations": [{ "physicalLocation": place }] }],
        "tool": { "driver": { "rules": [{ "id": "r", "fullDescription": { "text": "scanner: %s." } }] } },
    }] });
    let scanner = world.script("scanner", &format!("{probe}\nprintf '{sarif}' \"$found\""));
    world.agent_runs(&format!("{probe}\nanswer \"$(grep -o 'scanner: [a-z ]*.') agent: $found.\""));
    let bot = world.serve(&["--scanner", &scanner, "--rules", &scanner]);
    bot.tell(&world.event("opened"));
    assert_eq!(
        bot.settled()["body"],
        "## Automated review\n\nscanner: source. agent: source proxy."
    );

    world.script("scanner", "exit 2");
    world.repo.commit(&[]);
    bot.tell(&world.event("synchronize"));
    assert!(bot.settled()["body"].as_str().unwrap().contains("The scanner failed"));
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn every_secret_of_the_bots_is_masked_in_a_review_however_it_is_encoded() {
    let world = World::new(&[]);
    let secrets = [MODEL_KEY, WEBHOOK_SECRET, &token()];
    let forms = |secret: &str| {
        let split = format!("{}\u{200b}{}", &secret[..9], &secret[9..]);
        [secret.into(), STANDARD.encode(secret), hex::encode(secret), split]
    };
    world.agent_runs(&format!("answer '{}'", secrets.map(forms).concat().join(", ")));
    let bot = world.serve(&[]);
    bot.tell(&world.event("opened"));
    let masks = ["ANTHROPIC_API_KEY", "WEBHOOK_SECRET", "GITHUB_TOKEN"];
    let masks = masks.map(|name| vec![format!("[REDACTED:{name}]"); 4]).concat().join(", ");
    assert_eq!(bot.settled()["body"], format!("## Automated review\n\n{masks}"));
}

#[test]
#[ignore = "needs the sandbox, a cgroup and openssl"]
fn the_agent_is_held_to_512_pids() {
    let world = World::new(&[]);
    world.agent_runs(
        "i=0; while [ $i -lt 600 ]; do sleep 600 >/dev/null 2>&1 & i=$((i+1)); done; answer Done",
    );
    let error =
        printed(world.command("review").arg("--repo").arg(&world.repo.0).arg("--base=main"));
    assert!(error.unwrap_err().contains("fork"));
    assert!(printed(&mut review(&world)).unwrap().contains("Done"));
}

fn backwards(text: &str) -> String {
    text.chars().rev().collect()
}

#[test]
#[ignore = "needs the sandbox and openssl"]
fn the_readme_shows_a_review() {
    let world = World::new(&[]);
    let source = "def find(db, name):\n    return db.execute(f\"SELECT * FROM users WHERE name = '{name}'\")\n";
    world.repo.commit(&[("users.py", source), ("dist/app.js", &"f();\n".repeat(3000))]);
    let findings = json!([
        {
            "path": "users.py", "line": 2, "severity": "critical", "category": "security",
            "title": "The name is written into the SQL",
            "body": "A name with a quote in it changes the query. Bind it as a parameter.",
            "suggestion": "    return db.execute(\"SELECT * FROM users WHERE name = ?\", [name])",
        },
        {
            "path": "api.py", "line": 12, "severity": "medium", "category": "regression",
            "title": "This caller still passes an id", "body": "",
        },
    ]);
    let summary = "Adds a search by name. The new query is open to SQL injection.";
    world.agent_runs(&format!("answer '{summary}' '{findings}'"));
    let text = printed(&mut review(&world)).unwrap();
    assert!(include_str!("../../README.md").contains(&format!("```text\n{text}```")), "{text}");
}
