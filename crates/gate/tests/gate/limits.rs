use std::time::Duration;

use fumehood_gate::{ManualClock, OverLimit, Passes, RateLimit, Slots};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn rate_is_counted_for_each_key_and_comes_back_evenly() {
    let clock = ManualClock::default();
    let limit = RateLimit::new(3, 3 * SECOND).with_clock(clock.clone());
    let allowed = |key| (0..10).filter(|_| limit.check(&key).is_ok()).count();
    assert_eq!((allowed("a"), allowed("b")), (3, 3));
    assert_eq!(limit.check(&"a"), Err(OverLimit::Rate(SECOND)));
    clock.advance(SECOND);
    assert_eq!(allowed("a"), 1);
    clock.advance(1000 * SECOND);
    assert_eq!(allowed("a"), 3);
    assert!(RateLimit::new(0, SECOND).check(&"a").is_err());
}

#[test]
fn rate_table_is_bounded() {
    let clock = ManualClock::default();
    let limit = RateLimit::new(2, SECOND).with_clock(clock.clone());
    assert_eq!((0..10_010).filter(|key| limit.check(key).is_ok()).count(), 10_000);
    assert!(limit.check(&0).is_ok());
    clock.advance(SECOND);
    assert!(limit.check(&20_000).is_ok());
}

#[test]
fn slots_are_counted_for_each_key_and_freed_on_drop() {
    let slots = Slots::new(2);
    let mut held = vec![slots.take(&"a").unwrap(), slots.take(&"a").unwrap()];
    assert_eq!(slots.take(&"a").unwrap_err(), OverLimit::Slots(2));
    assert!(slots.take(&"b").is_ok());
    held.pop();
    held.push(slots.take(&"a").unwrap());
    assert!(slots.take(&"a").is_err());
    assert!(Slots::new(0).take(&"a").is_err());
}

#[test]
fn passes_end_by_time_use_revocation_and_number() {
    let clock = ManualClock::default();
    let passes = Passes::new(10 * SECOND).with_clock(clock.clone());
    let [used, revoked, old] = ["used", "revoked", "old"].map(|scope| passes.issue(scope));
    assert_eq!(passes.redeem(used.expose()).as_deref(), Some("used"));
    assert_eq!(passes.redeem(used.expose()), None);
    passes.revoke("revoked");
    assert_eq!(passes.scope(revoked.expose()), None);
    clock.advance(9 * SECOND);
    assert_eq!(passes.scope(old.expose()).as_deref(), Some("old"));
    clock.advance(SECOND);
    assert_eq!((passes.scope(old.expose()), passes.redeem(old.expose())), (None, None));

    let first = passes.issue("first");
    clock.advance(SECOND);
    let later: Vec<_> = (0..4096).map(|_| passes.issue("later")).collect();
    assert_eq!(passes.scope(first.expose()), None);
    assert!(later.iter().all(|pass| passes.scope(pass.expose()).is_some()));
}
