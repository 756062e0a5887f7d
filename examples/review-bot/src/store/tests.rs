//! The queue and the retention rules, on a clock that the test sets.

use std::cell::Cell;
use std::fs;

use review_bot::draft::Draft;
use review_bot::text::Cleaner;
use tempfile::TempDir;

use super::*;
use crate::github::PullId;
use crate::review::{Package, Reviewed};

const LEASE: Duration = Duration::from_millis(100);

pub struct Fixture {
    pub store: Store,
    deliveries: Cell<u32>,
    _directory: TempDir,
}

/// Each installation has one repository, with the same id.
fn pull(installation: i64, number: i64) -> PullId {
    let repository = format!("acme/app-{installation}").try_into().unwrap();
    PullId { installation, repository_id: installation, repository, number }
}

fn queue(pull: PullId, head: &str, time: &str) -> Event {
    Event::Queue { pull, head: head.repeat(40).parse().unwrap(), time: time.into() }
}

fn reviewed(packages: Vec<Package>) -> Reviewed {
    let draft = Draft::notice("some words to find", &Cleaner::default()).unwrap();
    let fingerprints = vec!["print".into()];
    Reviewed { draft, fingerprints, is_notice: false, packages: Some(packages) }
}

impl Fixture {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let store = Store::open(&directory.path().canonicalize().unwrap().join("state")).unwrap();
        Self { store, deliveries: Cell::new(0), _directory: directory }
    }

    pub fn complete(&self, installation: i64, packages: Vec<Package>) {
        self.send(queue(pull(installation, 1), "a", "1"));
        let job = self.claim(0).unwrap();
        self.store.save(&job, &reviewed(packages), 0).unwrap();
        self.store.finish(&job, &End::Posted, 0).unwrap();
    }

    fn send(&self, event: Event) {
        let id = self.deliveries.replace(self.deliveries.get() + 1).to_string();
        assert!(self.store.deliver(&id, id.as_bytes(), &event, 0).unwrap());
    }

    fn claim(&self, now: i64) -> Option<Job> {
        self.store.claim(LEASE, 2, now).unwrap()
    }

    fn statuses(&self) -> Vec<String> {
        self.store
            .rows("SELECT status FROM reviews ORDER BY id", [], |row| Ok(row.get(0)?))
            .unwrap()
    }
}

#[test]
fn a_lease_is_one_workers_until_it_runs_out() {
    let fixture = Fixture::new();
    fixture.send(queue(pull(1, 1), "a", "1"));
    let first = fixture.claim(0).unwrap();
    fixture.store.renew(&first, LEASE, 50).unwrap();
    assert!(fixture.claim(149).is_none());
    let second = fixture.claim(150).unwrap();
    assert_eq!((second.attempts, &second.marker), (2, &first.marker));
    assert!(fixture.store.renew(&first, LEASE, 150).unwrap_err().is::<LeaseLost>());
    assert!(fixture.store.finish(&first, &End::Posted, 150).unwrap_err().is::<LeaseLost>());

    fixture.store.finish(&second, &End::Retry("why".into(), LEASE), 200).unwrap();
    assert!(fixture.claim(299).is_none() && fixture.claim(300).is_some());
}

#[test]
fn a_review_handed_back_while_it_is_posted_waits_out_its_lease() {
    let fixture = Fixture::new();
    fixture.send(queue(pull(1, 1), "a", "1"));
    fixture.store.finish(&fixture.claim(0).unwrap(), &End::Released, 1).unwrap();
    let job = fixture.claim(1).unwrap();
    fixture.store.save(&job, &reviewed(Vec::new()), 1).unwrap();
    fixture.store.finish(&job, &End::Released, 2).unwrap();
    assert!(fixture.claim(100).is_none() && fixture.claim(101).is_some());
}

#[test]
fn a_busy_or_rate_limited_installation_holds_up_no_other() {
    let fixture = Fixture::new();
    for (installation, number, head) in
        [(1, 1, "a"), (1, 1, "b"), (1, 2, "a"), (1, 3, "a"), (2, 1, "a")]
    {
        fixture.send(queue(pull(installation, number), head, "1"));
    }
    let jobs: Vec<_> = std::iter::from_fn(|| fixture.claim(0)).collect();
    let names: Vec<_> = jobs.iter().map(|job| job.pull.to_string()).collect();
    assert_eq!(names, ["acme/app-1#1", "acme/app-1#2", "acme/app-2#1"]);

    fixture.store.finish(&jobs[0], &End::RateLimited(LEASE * 10), 0).unwrap();
    assert_eq!(fixture.claim(999).unwrap().pull.installation, 2);
    assert!(fixture.claim(999).is_none());
    assert_eq!(fixture.claim(1000).unwrap().attempts, 1);
}

#[test]
fn late_events_cancel_nothing_newer_and_a_head_is_reviewed_once() {
    let fixture = Fixture::new();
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
        fixture.send(event);
        assert_eq!(fixture.statuses(), expected);
    }
    // It is made ready while its worker is finding it to be a draft.
    let job = fixture.claim(0).unwrap();
    fixture.send(queue(pull(1, 1), "b", "7"));
    fixture.store.finish(&job, &End::Skipped("a draft"), 0).unwrap();
    fixture.store.finish(&fixture.claim(0).unwrap(), &End::Posted, 0).unwrap();
    fixture.send(queue(pull(1, 1), "b", "8"));
    assert_eq!(fixture.statuses(), ["completed", "cancelled"]);
}

#[test]
fn deliveries_go_after_7_days_and_finished_reviews_after_30() {
    let fixture = Fixture::new();
    fixture.complete(1, Vec::new());
    fixture.send(queue(pull(1, 2), "a", "1"));
    let is_new =
        |id, body| fixture.store.deliver(id, body, &queue(pull(1, 1), "a", "1"), 0).unwrap();
    fixture.store.expire(7 * DAY).unwrap();
    assert!(!is_new("0", b"another body") && !is_new("another id", b"0"));
    fixture.store.expire(7 * DAY + 1).unwrap();
    assert!(is_new("0", b"0"));
    fixture.store.expire(30 * DAY).unwrap();
    assert_eq!(fixture.statuses(), ["completed", "queued"]);
    fixture.store.expire(30 * DAY + 1).unwrap();
    assert_eq!(fixture.statuses(), ["queued"]);
    assert!(fixture.store.packages(1).unwrap().is_empty());
}

#[test]
fn uninstalling_leaves_no_trace_in_the_file() {
    let removal = Event::RemoveRepositories { installation: 1, ids: vec![1] };
    for event in [Event::Uninstall { installation: 1 }, removal] {
        let fixture = Fixture::new();
        let holds =
            |text| String::from_utf8_lossy(&fs::read(fixture.store.file()).unwrap()).contains(text);
        fixture.complete(1, Vec::new());
        fixture.send(queue(pull(2, 1), "a", "1"));
        assert!(holds("some words to find") && holds("acme/app-1"));
        fixture.send(event);
        assert!(!holds("some words to find") && !holds("acme/app-1") && holds("acme/app-2"));
    }
}

#[test]
fn a_newer_foreign_or_corrupt_store_is_refused_unchanged() {
    for (change, cause) in [
        ("PRAGMA user_version = 2", "it has version 2"),
        ("PRAGMA user_version = 0; PRAGMA application_id = 0", "another program's"),
        ("", "not a database"),
    ] {
        let fixture = Fixture::new();
        fixture.store.change(|db| Ok(db.execute_batch(change)?)).unwrap();
        if change.is_empty() {
            fs::write(fixture.store.file(), "rubbish ".repeat(100)).unwrap();
        }
        let before = fs::read(fixture.store.file()).unwrap();
        let error = format!("{:#}", Store::open(&fixture.store.directory).err().unwrap());
        assert!(error.contains(cause), "{error}");
        assert_eq!(fs::read(fixture.store.file()).unwrap(), before);
    }
}
