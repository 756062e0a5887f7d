//! The queue and the retention rules.

use super::*;

cases! {
    a_lease_is_one_workers_until_it_runs_out,
    a_review_handed_back_while_it_is_posted_waits_out_its_lease,
    a_busy_or_rate_limited_installation_holds_up_no_other,
    installations_take_turns,
    neither_a_late_renewal_nor_a_cancel_lets_an_installation_pass_its_cap,
    late_events_cancel_nothing_newer_and_a_head_is_reviewed_once,
    a_head_is_reviewed_once_for_each_base,
    deliveries_go_after_7_days_and_finished_reviews_after_30,
    uninstalling_leaves_no_trace,
    the_stores_clock_counts_milliseconds_since_1970,
}

async fn a_lease_is_one_workers_until_it_runs_out(fixture: Fixture) {
    let store = &fixture.store;
    fixture.send(queue(pull(1, 1), "a", "1")).await;
    let first = fixture.claim(0).await.unwrap();
    store.renew(&first, LEASE, 50).await.unwrap();
    store.renew(&first, LEASE, 10).await.unwrap();
    assert!(fixture.claim(149).await.is_none());
    store.check(&first).await.unwrap();
    let second = fixture.claim(150).await.unwrap();
    assert_eq!((second.attempts, &second.marker), (2, &first.marker));
    assert!(store.check(&first).await.unwrap_err().is::<LeaseLost>());
    assert!(store.renew(&first, LEASE, 150).await.unwrap_err().is::<LeaseLost>());
    assert!(store.finish(&first, &End::Posted, 150).await.unwrap_err().is::<LeaseLost>());

    store.finish(&second, &End::Retry("why".into(), LEASE), 200).await.unwrap();
    assert!(fixture.claim(299).await.is_none() && fixture.claim(300).await.is_some());
}

async fn a_review_handed_back_while_it_is_posted_waits_out_its_lease(fixture: Fixture) {
    fixture.send(queue(pull(1, 1), "a", "1")).await;
    fixture.store.finish(&fixture.claim(0).await.unwrap(), &End::Released, 1).await.unwrap();
    let job = fixture.claim(1).await.unwrap();
    fixture.store.save(&job, &reviewed(Vec::new()), 1).await.unwrap();
    fixture.store.finish(&job, &End::Released, 2).await.unwrap();
    assert!(fixture.claim(100).await.is_none() && fixture.claim(101).await.is_some());
}

async fn a_busy_or_rate_limited_installation_holds_up_no_other(fixture: Fixture) {
    for (installation, number, head) in
        [(1, 1, "a"), (1, 1, "b"), (1, 2, "a"), (1, 3, "a"), (2, 1, "a")]
    {
        fixture.send(queue(pull(installation, number), head, "1")).await;
    }
    let mut jobs = Vec::new();
    while let Some(job) = fixture.claim(0).await {
        jobs.push(job);
    }
    let names: Vec<_> = jobs.iter().map(|job| job.pull.to_string()).collect();
    assert_eq!(names, ["acme/app-1#1", "acme/app-1#2", "acme/app-2#1"]);

    fixture.store.finish(&jobs[0], &End::RateLimited(LEASE * 10), 0).await.unwrap();
    assert_eq!(fixture.store.pause(&jobs[1], 900).await.unwrap(), Some(LEASE));
    assert_eq!(fixture.store.pause(&jobs[2], 900).await.unwrap(), None);
    assert_eq!(fixture.claim(999).await.unwrap().pull.installation, 2);
    assert!(fixture.claim(999).await.is_none());
    assert_eq!(fixture.claim(1000).await.unwrap().attempts, 1);
}

async fn installations_take_turns(fixture: Fixture) {
    for (installation, number) in [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2)] {
        fixture.send(queue(pull(installation, number), "a", "1")).await;
    }
    for (now, installation) in (1..).zip([1, 2, 1, 2, 1]) {
        let job = fixture.claim(now).await.unwrap();
        assert_eq!(job.pull.installation, installation);
        fixture.store.finish(&job, &End::Posted, now).await.unwrap();
    }
}

async fn neither_a_late_renewal_nor_a_cancel_lets_an_installation_pass_its_cap(fixture: Fixture) {
    for number in 1..=5 {
        fixture.send(queue(pull(1, number), "a", "1")).await;
    }
    let (late, _dead) = (fixture.claim(0).await.unwrap(), fixture.claim(0).await.unwrap());
    let (third, fourth) = (fixture.claim(100).await.unwrap(), fixture.claim(100).await.unwrap());
    assert_eq!((third.pull.number, fourth.pull.number), (3, 4));
    assert!(fixture.store.renew(&late, LEASE, 100).await.unwrap_err().is::<LeaseLost>());

    for number in [3, 4] {
        fixture.send(Event::Cancel { pull: pull(1, number), time: "2".into() }).await;
    }
    assert!(fixture.claim(101).await.is_none());
    fixture.store.let_go(&third, 102).await.unwrap();
    assert!(fixture.claim(102).await.is_some() && fixture.claim(199).await.is_none());
    assert!(fixture.claim(200).await.is_some());
}

async fn late_events_cancel_nothing_newer_and_a_head_is_reviewed_once(fixture: Fixture) {
    let cancel = |time: &str| Event::Cancel { pull: pull(1, 1), time: time.into() };
    let steps = [
        (queue(pull(1, 1), "b", "3"), &["queued"][..]),
        (cancel("2"), &["queued"]),
        (cancel("3"), &["queued"]),
        (queue(pull(1, 1), "a", "1"), &["queued", "queued"]),
        (queue(pull(1, 1), "b", "4"), &["queued", "cancelled"]),
        (cancel("5"), &["cancelled", "cancelled"]),
        (queue(pull(1, 1), "b", "6"), &["queued", "cancelled"]),
    ];
    for (event, expected) in steps {
        fixture.send(event).await;
        assert_eq!(fixture.statuses().await, expected);
    }
    // It is made ready while its worker is finding it to be a draft.
    let job = fixture.claim(0).await.unwrap();
    fixture.send(queue(pull(1, 1), "b", "7")).await;
    fixture.store.finish(&job, &End::Skipped("a draft"), 0).await.unwrap();
    fixture.store.finish(&fixture.claim(0).await.unwrap(), &End::Posted, 0).await.unwrap();
    fixture.send(queue(pull(1, 1), "b", "8")).await;
    assert_eq!(fixture.statuses().await, ["completed", "cancelled"]);
}

async fn a_head_is_reviewed_once_for_each_base(fixture: Fixture) {
    fixture.complete(1, Vec::new()).await;
    let head = "a".repeat(40);
    fixture.send(retarget(pull(1, 1), &head, ["main", "release"], "2")).await;
    assert_eq!(fixture.claim(0).await.unwrap().base.unwrap(), "release");
    fixture.send(retarget(pull(1, 1), &head, ["release", "main"], "3")).await;
    assert_eq!(fixture.statuses().await, ["completed", "cancelled"]);
}

async fn deliveries_go_after_7_days_and_finished_reviews_after_30(fixture: Fixture) {
    let (store, event) = (&fixture.store, queue(pull(1, 1), "a", "1"));
    fixture.complete(1, Vec::new()).await;
    fixture.send(queue(pull(1, 2), "a", "1")).await;
    let is_new =
        async |id, body: &str| store.deliver(id, body.as_bytes(), &event, 0).await.unwrap();
    store.expire(7 * DAY).await.unwrap();
    assert!(!is_new("0", "another body").await && !is_new("another id", "0").await);
    store.expire(7 * DAY + 1).await.unwrap();
    assert!(is_new("0", "0").await);
    store.expire(30 * DAY).await.unwrap();
    assert_eq!(fixture.statuses().await, ["completed", "queued"]);
    store.expire(30 * DAY + 1).await.unwrap();
    assert_eq!(fixture.statuses().await, ["queued"]);
    assert!(store.packages(1).await.unwrap().is_empty());
}

async fn uninstalling_leaves_no_trace(fixture: Fixture) {
    let holds = |text| fixture.contents().contains(text);
    fixture.send(queue(pull(2, 1), "a", "1")).await;
    fixture.claim(0).await.unwrap();
    let removal = Event::RemoveRepositories { installation: 1, ids: vec![1, 2] };
    for event in [Event::Uninstall { installation: 1 }, removal] {
        fixture.complete(1, Vec::new()).await;
        assert!(holds("some words to find") && holds("acme/app-1"));
        fixture.send(event).await;
        assert!(!holds("some words to find") && !holds("acme/app-1") && holds("acme/app-2"));
    }
}

async fn the_stores_clock_counts_milliseconds_since_1970(fixture: Fixture) {
    let here = millis(std::time::UNIX_EPOCH.elapsed().unwrap());
    assert!((fixture.store.now().await.unwrap() - here).abs() < DAY);
}
