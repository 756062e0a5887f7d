//! Many workers on one queue. `CLAIMS_ROWS=100000` and `--show-output` make this a benchmark.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tokio::task::JoinSet;

use super::*;

cases! { eight_workers_share_no_review_and_pass_no_cap, claims_at_one_moment_stop_at_the_cap }

const CAP: u32 = 2;

/// Half of the rows are one installation's, and are the oldest. The rest have an installation for each 100.
const FILL: &str = "
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $1)
    INSERT INTO reviews
        (installation, repository_id, repository, number, head, base, event_time, marker, due_at, changed_at)
    SELECT CASE WHEN n <= $1 / 2 THEN 0 ELSE n % ($1 / 200) + 1 END, 1, 'acme/app', n, $2, 'main', '1', '', n, 0
    FROM numbers";

#[derive(Default)]
struct Seen {
    numbers: HashSet<i64>,
    /// The installation of each review that is held now.
    held: Vec<i64>,
    peak: usize,
}

async fn eight_workers_share_no_review_and_pass_no_cap(fixture: Fixture) {
    let rows = std::env::var("CLAIMS_ROWS").map_or(400, |rows| rows.parse::<i64>().unwrap());
    let claims = usize::try_from(rows / 4).unwrap().min(2000);
    for installation in 0..=rows / 200 {
        let insert =
            query("INSERT INTO installations (id, due_at) VALUES ($1, 0)").bind(installation);
        insert.execute(&fixture.store.pool).await.unwrap();
    }
    query(FILL).bind(rows).bind("a".repeat(40)).execute(&fixture.store.pool).await.unwrap();
    let mut stores = Vec::new();
    for _ in 0..8 {
        stores.push(match &fixture.database {
            Some(_) => fixture.open_again().await.unwrap(),
            // As in `serve`. SQLite's lock is not fair, so other processes could wait for all this test.
            None => fixture.store.clone(),
        });
    }
    // As autovacuum would have by then.
    fixture.database.as_ref().map(|database| database.sql("ANALYZE"));

    let (seen, start) = (Arc::new(Mutex::new(Seen::default())), Instant::now());
    let workers: JoinSet<_> = stores.into_iter().map(|it| work(it, seen.clone(), claims)).collect();
    workers.join_all().await;
    let seen = seen.lock().unwrap();
    let rate = seen.numbers.len() as f64 / start.elapsed().as_secs_f64();
    println!("{rows} rows: {rate:.0} claims a second, each with its finish");
    assert!(seen.peak <= CAP as usize, "{}", seen.peak);
}

async fn work(store: Store, seen: Arc<Mutex<Seen>>, claims: usize) {
    while seen.lock().unwrap().numbers.len() < claims {
        let now = store.now().await.unwrap();
        let Some(job) = store.claim(Duration::from_secs(3600), CAP, now).await.unwrap() else {
            sleep(Duration::from_millis(5)).await;
            continue;
        };
        let installation = job.pull.installation;
        {
            let mut seen = seen.lock().unwrap();
            assert!(seen.numbers.insert(job.pull.number), "{} was claimed twice", job.pull);
            seen.held.push(installation);
            seen.peak = seen.peak.max(seen.held.iter().filter(|it| **it == installation).count());
        }
        let now = store.now().await.unwrap();
        {
            let held = &mut seen.lock().unwrap().held;
            held.swap_remove(held.iter().position(|it| *it == installation).unwrap());
        }
        store.finish(&job, &End::Posted, now).await.unwrap();
    }
}

/// Nothing is finished, so any claim past the cap shows.
async fn claims_at_one_moment_stop_at_the_cap(fixture: Fixture) {
    for installation in 1..=5 {
        for number in 1..=8 {
            fixture.send(queue(pull(installation, number), "a", "1")).await;
        }
        let claim = |store: Store| async move { store.claim(LEASE, CAP, 0).await.unwrap() };
        let claims: JoinSet<_> = (0..8).map(|_| claim(fixture.store.clone())).collect();
        let mut count = claims.join_all().await.into_iter().flatten().count();
        while fixture.claim(0).await.is_some() {
            count += 1;
        }
        assert_eq!(count, CAP as usize);
    }
}
