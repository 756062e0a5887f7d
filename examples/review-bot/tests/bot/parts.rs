//! `api`, `worker`, `migrate` and `models`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use fumehood::gate::WebhookSecret;

use crate::github::Fault;
use crate::local::printed;
use crate::postgres::{Kind, PASSWORD};
use crate::world::{MODEL_KEY, WEBHOOK_SECRET, World, cases, wait_for};

cases! { an_api_with_no_model_key_queues_for_a_worker_with_no_webhook_secret }

fn an_api_with_no_model_key_queues_for_a_worker_with_no_webhook_secret(kind: Kind) {
    let world = World::on(kind, &[]);
    let api = world.start(world.command("api").env_remove("ANTHROPIC_API_KEY"));
    api.tell(&world.event("opened"));
    assert_eq!(api.records("owner")[0]["status"], "queued");

    let mut worker = world.command("worker");
    if kind == Kind::Postgres {
        worker.env_remove("REVIEW_BOT_STATE");
    }
    let worker = world.start(worker.arg("--danger-no-limits"));
    assert_eq!(api.settled()["status"], "completed");
    world.only_review();
    for part in [&api, &worker] {
        assert_eq!(part.log().contains("the queue is in Postgres"), kind == Kind::Postgres);
        assert_eq!(part.request("GET /healthz", &[], ""), (200, "ok".into()));
    }
    assert_eq!(worker.request("POST /webhook", &[], "").0, 404);
}

#[test]
#[ignore = "needs the sandbox, openssl and Postgres"]
fn every_command_refuses_the_set_up_account_and_health_follows_the_database() {
    let world = World::on(Kind::Postgres, &[]);
    let database = world.database.as_ref().unwrap();
    for verb in ["api", "worker", "serve", "digest"] {
        let error =
            printed(world.command(verb).env("REVIEW_BOT_DATABASE_URL", database.url("setup")));
        assert!(error.unwrap_err().contains("owns the database"), "{verb}");
    }
    let api = world.start(&mut world.command("api"));
    let name = database.sql("SELECT current_database()");
    let health = |status| {
        wait_for("the health change", || {
            (api.request("GET /healthz", &[], "").0 == status).then_some(())
        })
    };
    health(200);
    database.sql(&format!("REVOKE CONNECT ON DATABASE {name} FROM PUBLIC"));
    database.sql(&format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}' AND usename = 'review_bot'"
    ));
    health(503);
    database.sql(&format!("GRANT CONNECT ON DATABASE {name} TO PUBLIC"));
    health(200);
}

#[test]
#[ignore = "needs openssl and Postgres"]
fn a_webhook_is_stored_though_github_hangs_up_while_the_database_stalls() {
    let world = World::on(Kind::Postgres, &[]);
    let (database, api) =
        (world.database.as_ref().unwrap(), world.start(&mut world.command("api")));
    let sees = |sql: &str| wait_for(sql, || (!database.sql(sql).is_empty()).then_some(()));
    let lock = |condition| {
        sees(&format!(
            "SELECT 1 FROM pg_locks WHERE relation = 'reviews'::regclass AND {condition}"
        ))
    };
    let stall = "BEGIN; LOCK reviews IN SHARE MODE; DO $$ BEGIN FOR i IN 1..6000 LOOP
        EXIT WHEN EXISTS (SELECT FROM installations); PERFORM pg_sleep(0.05); END LOOP; END $$; COMMIT";
    std::thread::scope(|scope| {
        scope.spawn(|| database.sql(stall));
        lock("mode = 'ShareLock' AND granted");
        let body = world.event("opened");
        let signature = WebhookSecret::new(WEBHOOK_SECRET).unwrap().sign(body.as_bytes());
        let mut github = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
        write!(
            github,
            "POST /webhook HTTP/1.1\r\nhost: bot\r\nx-github-event: pull_request\r\nx-github-delivery: 1\r\n\
             x-hub-signature-256: {signature}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        lock(
            "NOT granted AND pid IN (SELECT pid FROM pg_stat_activity WHERE query LIKE '%SET base%')",
        );
        github.shutdown(Shutdown::Write).unwrap();
        assert_eq!(github.read(&mut [0]).unwrap(), 0);
        database.sql("INSERT INTO installations (id) VALUES (1)");
    });
    sees("SELECT 1 FROM reviews WHERE status = 'queued'");
}

#[test]
#[ignore = "needs the sandbox, openssl and Postgres"]
fn the_database_url_is_in_no_sandbox_log_or_review() {
    let world = World::on(Kind::Postgres, &[]);
    let url = world.database.as_ref().unwrap().url("review_bot");
    for value in [&url, PASSWORD] {
        let error = printed(world.command("worker").env("EXTRA", value).arg("--agent-env=EXTRA"));
        assert!(error.unwrap_err().contains("is refused"));
    }
    // The agent prints what it finds backwards, which no redactor would hide, and then both secrets.
    world.agent_runs(&format!(
        r#"found=$(cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep -e '^EXTRA' -e '^REVIEW_BOT' -e 'postgres:/[/]' | sort -u | rev)
        answer "$(echo $found) {url} and {PASSWORD}""#
    ));
    let mut serve = world.command("serve");
    let bot =
        world.start(serve.env("EXTRA", "x").args(["--danger-no-limits", "--agent-env=EXTRA"]));
    world.github.site().faults.push(("GET /repos", Fault::Say(500, url.clone().leak())));
    bot.tell(&world.event("opened"));
    assert_eq!(
        bot.settled()["body"],
        "## Automated review\n\nx=ARTXE [REDACTED:DATABASE_URL] and [REDACTED:DATABASE_PASSWORD]"
    );
    assert!(bot.log().contains("[REDACTED:DATABASE_URL]"), "{}", bot.log());
    let kept = format!("{}{}{}", bot.log(), world.stored(), world.only_review());
    assert!(!kept.contains("a dummy/") && !kept.contains("%2Fdatabase"));
}

#[test]
#[ignore = "needs openssl"]
fn models_are_listed_from_every_page_without_secrets_or_redirects() {
    let world = World::new(&[]);
    let (encoded, hook) = (hex::encode(MODEL_KEY), WEBHOOK_SECRET.replace(' ', "%20"));
    let names = ["b-2", MODEL_KEY, &format!("x-{encoded}"), &hook, "\x1b[2J", "two words", "a-1"];
    world.github.site().models = names.map(String::from).into();
    let models = || {
        let mut command = world.command("models");
        command.env("REVIEW_BOT_WEBHOOK_SECRET", WEBHOOK_SECRET);
        command
    };
    assert_eq!(printed(&mut models()).unwrap(), "a-1\nb-2\n");
    let mut with_token = models();
    with_token.env_remove("ANTHROPIC_API_KEY").env("ANTHROPIC_AUTH_TOKEN", MODEL_KEY);
    assert_eq!(printed(&mut with_token).unwrap(), "a-1\nb-2\n");
    let with_openai = |agent| {
        let gateway = format!("{}/openai/v1", world.github.url);
        printed(
            models().env("OPENAI_API_KEY", MODEL_KEY).env("OPENAI_BASE_URL", gateway).arg(agent),
        )
    };
    assert_eq!(with_openai("--agent=codex").unwrap(), "c-3\n");
    assert_eq!(
        with_openai("--agent=opencode").unwrap(),
        "anthropic/a-1\nanthropic/b-2\nopenai/c-3\n"
    );
    assert!(printed(models().arg("--agent=codex")).unwrap_err().contains("codex has no key"));

    for (fault, cause) in [(Fault::Redirect, "307"), (Fault::Say(401, MODEL_KEY), "401")] {
        world.github.site().faults.push(("GET /v1/models", fault));
        let error = printed(&mut models()).unwrap_err();
        assert!(
            error.contains(&format!("answered {cause}")) && !error.contains(MODEL_KEY),
            "{error}"
        );
    }
    assert_eq!(world.github.count("GET /v1/moved"), 0);
}
