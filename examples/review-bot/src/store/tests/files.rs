//! SQLite files that another release or program wrote.

use std::fs;

use serde_json::Value;

use super::*;

/// It was killed during its third review, and had another pull request queued.
#[tokio::test]
async fn a_released_store_opens_whole_and_its_queue_goes_on() {
    let fixture = Fixture::released().await;
    let as_served: Vec<Value> =
        serde_json::from_str(include_str!("../../../tests/released/reviews.json")).unwrap();
    assert_eq!(fixture.store.reviews(&[(42, 1001)], i64::MAX).await.unwrap(), as_served);
    assert_eq!(fixture.statuses().await, ["completed", "cancelled", "running", "queued"]);
    let count = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM deliveries");
    assert_eq!(count.fetch_one(&fixture.store.pool).await.unwrap(), 4);
    let pull = || PullId { repository_id: 1001, ..pull(42, 1) };
    assert_eq!(fixture.store.earlier(&pull()).await.unwrap()[0].fingerprints.len(), 1);

    let mut numbers = Vec::new();
    while let Some(job) = fixture.claim(i64::MAX / 4).await {
        assert_eq!(job.base, None);
        numbers.push((job.pull.number, job.attempts));
    }
    assert_eq!(numbers, [(2, 1), (1, 2)]);

    let reviewed = as_served[3]["head"].as_str().unwrap();
    fixture.send(retarget(pull(), reviewed, ["main", "main"], "1")).await;
    assert_eq!(fixture.statuses().await.len(), 4);
    fixture.send(retarget(pull(), reviewed, ["main", "release"], "1")).await;
    let store = fixture.open_again().await.unwrap();
    let latest = store.reviews(&[(42, 1001)], i64::MAX).await.unwrap();
    assert!(latest.len() == 5 && latest[0]["id"].as_i64() > as_served[0]["id"].as_i64());
}

#[tokio::test]
async fn a_newer_foreign_or_corrupt_store_is_refused_unchanged() {
    for (change, cause) in [
        ("PRAGMA user_version = 3", "it has version 3"),
        ("PRAGMA user_version = 0; PRAGMA application_id = 0", "another program's"),
        ("", "not a database"),
    ] {
        let fixture = Fixture::new(Kind::Sqlite).await;
        let file = fixture.store.file.as_ref().unwrap();
        fixture.store.pool.execute(change).await.unwrap();
        if change.is_empty() {
            fs::write(file, "rubbish ".repeat(100)).unwrap();
        }
        let before = fs::read(file).unwrap();
        let error = format!("{:#}", fixture.open_again().await.err().unwrap());
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read(file).unwrap(), before);
    }
}
