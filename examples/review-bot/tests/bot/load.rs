//! Eight workers and an API on Postgres, while workers are killed and Postgres crashes.
//! `LOAD_WEBHOOKS=2000` makes it the full run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::postgres::{Database, Server};
use crate::repo::Repo;
use crate::world::{World, wait_for};

const INSTALLATIONS: usize = 5;
const CAP: usize = 2;
const SLOTS: usize = 2;

/// A GitHub with any number of pull requests, which all make the same change.
struct Site {
    repo: Repo,
    pull: Value,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    requests: usize,
    /// For each token that was given: its installation, and the first and last request that were its own.
    attempts: Vec<(usize, usize, usize)>,
    reviews: HashMap<usize, Vec<Value>>,
}

#[test]
#[ignore = "needs the sandbox, openssl and Postgres"]
fn under_load_kills_and_restarts_each_head_is_posted_once_and_no_cap_is_passed() {
    let webhooks = std::env::var("LOAD_WEBHOOKS").map_or(80, |count| count.parse().unwrap());
    let heads: usize = webhooks / 2;
    let world = World::with(Some(Database::on(Server::start())), &[]);
    let database = world.database.as_ref().unwrap();
    let pull = world.github.site().pull_request();
    let site = Arc::new(Site { repo: world.repo.clone(), pull, seen: Mutex::default() });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let routes = Router::new().fallback(answer).with_state(site.clone());
    runtime.spawn(async { axum::serve(listener, routes).await });

    let start_worker = || {
        let mut worker = world.command("worker");
        worker.env("REVIEW_BOT_API_URL", &url).env("REVIEW_BOT_GIT_URL", &url);
        world.start(worker.args([
            "--danger-no-limits",
            "--lease=15s",
            &format!("--workers={SLOTS}"),
        ]))
    };
    let mut workers: Vec<_> = (0..8).map(|_| start_worker()).collect();
    let (api, start) = (world.start(&mut world.command("api")), Instant::now());
    let posted = || site.seen.lock().unwrap().reviews.len();
    let (mut kills, mut restarts) = (0, 0);
    std::thread::scope(|scope| {
        // Each head has two events, and the second comes while the first is queued, running or done.
        scope.spawn(|| {
            for (action, number) in
                (1..=heads).flat_map(|it| [("opened", it), ("reopened", it / 2 + 1)])
            {
                wait_for("room in the queue", || (number <= posted() + 25).then_some(()));
                let id = fumehood::gate::Token::generate();
                let (status, reply) = api.deliver(
                    "pull_request",
                    id.expose(),
                    &site.event(action, number, id.expose()),
                );
                assert!(matches!(status, 200 | 202), "{status} {reply}");
            }
        });
        let steps = (heads / 40).max(2);
        for step in 1..=steps {
            let due = heads * step / (steps + 2);
            wait_for("more reviews", || (posted() >= due).then_some(()));
            drop(workers.remove(0));
            kills += 1;
            if step % 5 == 1 {
                database.server.crash_and_restart();
                restarts += 1;
            }
            workers.push(start_worker());
        }
    });
    wait_for("the last review", || (posted() == heads).then_some(()));
    let statuses = || database.sql("SELECT status, count(*) FROM reviews GROUP BY 1");
    wait_for("the queue empty", || (statuses() == format!("completed|{heads}")).then_some(()));

    let seen = site.seen.lock().unwrap();
    for (number, reviews) in &seen.reviews {
        assert_eq!(reviews.len(), 1, "#{number}: {reviews:#?}");
        assert_eq!(reviews[0]["comments"][0]["body"], "**High, bug**: A flaw\n\nWhy it matters.");
    }
    let beside = |&(installation, start, _): &(usize, usize, usize)| {
        let own = seen.attempts.iter().filter(|it| it.0 == installation);
        own.filter(|it| (it.1..=it.2).contains(&start)).count()
    };
    assert_eq!(seen.attempts.iter().map(beside).max(), Some(CAP));
    // A restart wastes no agent's run, and a kill only those that it interrupts.
    let runs: usize = database.sql("SELECT sum(agent_runs) FROM reviews").parse().unwrap();
    assert!(runs <= heads + kills * SLOTS, "{runs}");
    assert_eq!(database.sql("SELECT count(*) FROM deliveries"), (heads * 2).to_string());
    println!(
        "{webhooks} webhooks, {heads} heads, {kills} kills, {restarts} restarts: {} attempts, {runs} agent runs, {:.0?}",
        seen.attempts.len(),
        start.elapsed()
    );
}

impl Site {
    fn has_filled_the_first_installation(&self) -> bool {
        let attempts = &self.seen.lock().unwrap().attempts;
        attempts.iter().filter(|it| it.0 == attempts[0].0).count() >= CAP
    }

    /// `id` makes its body differ from every other's.
    fn event(&self, action: &str, number: usize, id: &str) -> String {
        let (installation, mut pull) = (number % INSTALLATIONS + 1, self.pull.clone());
        (pull["number"], pull["node_id"]) = (number.into(), id.into());
        let repository =
            json!({ "id": installation, "full_name": format!("acme/app-{installation}") });
        json!({ "action": action, "installation": { "id": installation }, "repository": repository, "pull_request": pull })
            .to_string()
    }
}

async fn answer(
    State(site): State<Arc<Site>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if uri.path().contains(".git/") {
        return tokio::task::block_in_place(|| {
            crate::github::upload_pack(&site.repo, method.as_str(), &body)
        });
    }
    let bearer = headers["authorization"].to_str().unwrap();
    let attempt = bearer.strip_prefix("Bearer dummy-token-").map(|it| it.parse::<usize>().unwrap());
    // The first waits for company, so that the cap is reached however fast reviews are.
    while attempt == Some(0) && !site.has_filled_the_first_installation() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let mut seen = site.seen.lock().unwrap();
    seen.requests += 1;
    let now = seen.requests;
    if let Some(index) = attempt {
        seen.attempts[index].2 = now;
    }
    let reply = match uri.path().split('/').collect::<Vec<_>>()[1..] {
        ["app", "installations", id, _] => {
            seen.attempts.push((id.parse().unwrap(), now, now));
            json!({ "token": format!("dummy-token-{}", seen.attempts.len() - 1) })
        }
        [.., "pulls", _] => site.pull.clone(),
        [.., "files"] => {
            json!([{ "filename": "a.py", "patch": "@@ -0,0 +1,2 @@\n+first = 1\n+second = 2" }])
        }
        [.., number, "reviews"] if method == Method::POST => {
            let review = serde_json::from_slice(&body).unwrap();
            seen.reviews.entry(number.parse().unwrap()).or_default().push(review);
            json!({})
        }
        [.., number, "reviews"] => {
            json!(seen.reviews.get(&number.parse::<usize>().unwrap()).cloned().unwrap_or_default())
        }
        _ => panic!("no route for {uri}"),
    };
    Json(reply).into_response()
}
