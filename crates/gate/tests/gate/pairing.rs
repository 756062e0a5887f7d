use std::collections::HashSet;
use std::time::Duration;

use fumehood_gate::{Claim, Decision, ManualClock, Nonce, Origin, Pairing, PairingError, Sites};
use proptest::prelude::*;

use crate::{nonce, site};

const SECOND: Duration = Duration::from_secs(1);

fn pairing() -> (Pairing, ManualClock) {
    let clock = ManualClock::default();
    (Pairing::new(Sites::in_memory()).with_clock(clock.clone()), clock)
}

fn link(pairing: &Pairing, name: &str, number: u32) -> String {
    pairing.link(&site(name), nonce(number)).unwrap().id.expose().to_owned()
}

fn claim(pairing: &Pairing, name: &str, number: u32) -> Claim {
    pairing.claim(&site(name), nonce(number), "App").unwrap()
}

#[test]
fn token_goes_once_to_that_origin_for_the_latest_nonce() {
    let (pairing, _) = pairing();
    let [first, latest] = [1, 2].map(|number| link(&pairing, "a", number));
    assert_eq!(link(&pairing, "a", 2), latest);
    link(&pairing, "b", 9);
    assert!(matches!(pairing.decide(&first, Decision::Allow), Err(PairingError::NoSuchQuestion)));
    pairing.decide(&latest, Decision::Allow).unwrap();
    assert!(pairing.decide(&latest, Decision::Deny).is_err());

    assert!(matches!(claim(&pairing, "a", 1), Claim::Denied));
    assert!(matches!(claim(&pairing, "a", 3), Claim::Pending));
    assert!(matches!(claim(&pairing, "b", 2), Claim::Pending));
    assert!(matches!(claim(&pairing, "c", 2), Claim::Denied));
    assert!(pairing.sites().list().is_empty());
    assert!(matches!(claim(&pairing, "a", 2), Claim::Allowed(_)));
    assert!(matches!(claim(&pairing, "a", 2), Claim::Denied));
}

#[test]
fn a_no_brings_thirty_seconds_of_quiet() {
    let (pairing, clock) = pairing();
    let pairing = pairing.danger_open_to_any_site();
    pairing.decide(&link(&pairing, "a", 1), Decision::Deny).unwrap();
    clock.advance(29 * SECOND);
    assert!(matches!(claim(&pairing, "a", 1), Claim::Denied));
    assert!(matches!(claim(&pairing, "a", 2), Claim::Denied));
    assert!(matches!(pairing.link(&site("a"), nonce(2)), Err(PairingError::Quiet(SECOND))));
    clock.advance(SECOND);
    assert!(matches!(claim(&pairing, "a", 2), Claim::Opened(_)));
}

#[test]
fn twenty_questions_wait_for_five_minutes_each() {
    let (pairing, clock) = pairing();
    let ids: Vec<_> = (0..20).map(|n| link(&pairing, &format!("s{n}"), 1)).collect();
    assert!(matches!(pairing.link(&site("late"), nonce(1)), Err(PairingError::Full)));
    link(&pairing, "s0", 2);
    clock.advance(299 * SECOND);
    pairing.decide(&ids[1], Decision::Allow).unwrap();
    assert!(pairing.question(&ids[2]).is_some());
    clock.advance(SECOND);
    assert!(pairing.decide(&ids[2], Decision::Allow).is_err());
    assert!(matches!(claim(&pairing, "s1", 1), Claim::Allowed(_)));
    link(&pairing, "late", 1);
}

#[test]
fn open_pairing_asks_once_and_an_old_tab_cannot_take_the_question_back() {
    let pairing = pairing().0.danger_open_to_any_site();
    assert!(matches!(claim(&pairing, "a", 1), Claim::Opened(_)));
    assert!(matches!(claim(&pairing, "a", 1), Claim::Pending));
    let Claim::Opened(latest) = claim(&pairing, "a", 2) else { panic!() };
    assert!(matches!(claim(&pairing, "a", 1), Claim::Denied));
    assert!(pairing.question(latest.id.expose()).is_some());
}

#[test]
fn the_first_name_stays_and_is_cut() {
    let (pairing, _) = pairing();
    let id = link(&pairing, "a", 1);
    pairing.claim(&site("a"), nonce(1), &"é".repeat(500)).unwrap();
    claim(&pairing, "a", 1);
    assert_eq!(pairing.question(&id).unwrap().app, "é".repeat(80));
}

#[test]
fn revoking_cancels_an_uncollected_yes() {
    let (pairing, _) = pairing();
    pairing.decide(&link(&pairing, "a", 1), Decision::Allow).unwrap();
    assert!(pairing.revoke(&site("a")).unwrap());
    assert!(matches!(claim(&pairing, "a", 1), Claim::Denied));
}

#[test]
fn nonces_and_origins_are_parsed_strictly() {
    for (length, valid) in [(21, false), (22, true), (128, true), (129, false)] {
        assert_eq!("-".repeat(length).parse::<Nonce>().is_ok(), valid);
    }
    assert!("+".repeat(22).parse::<Nonce>().is_err());
    let long = format!("https://{}example", "a.".repeat(200));
    let bad = ["", "null", "a.example", "file:///", "https://u@a.example", "https://a.example/x"];
    for text in bad.into_iter().chain(["https://a.example?", "https://a\"b.example", &long]) {
        assert!(text.parse::<Origin>().is_err(), "{text}");
    }
    for (text, loopback) in [("http://[::1]:1", true), ("http://localhost.example", false)] {
        assert_eq!(text.parse::<Origin>().unwrap().is_loopback(), loopback);
    }
}

proptest! {
    #![proptest_config(crate::repeatable())]

    #[test]
    fn every_token_follows_its_own_yes(
        steps in prop::collection::vec((0..6u8, 0..2u32, 0..2u32), 0..200),
    ) {
        let (pairing, clock) = pairing();
        let pairing = pairing.danger_open_to_any_site();
        let (mut asked, mut allowed) = (Vec::new(), HashSet::new());
        for (step, who, number) in steps {
            let origin = site(format!("s{who}"));
            match step {
                0 => asked.extend(pairing.link(&origin, nonce(number)).map(|q| (q.id, who, number))),
                1 | 2 => match pairing.claim(&origin, nonce(number), "").unwrap() {
                    Claim::Opened(question) => asked.push((question.id, who, number)),
                    Claim::Allowed(_) => prop_assert!(allowed.remove(&(who, number))),
                    _ => {}
                },
                3 | 4 => if let Some((id, who, number)) = asked.iter().rev().nth(number as usize) {
                    let decision = if step == 3 { Decision::Allow } else { Decision::Deny };
                    if pairing.decide(id.expose(), decision).is_ok() && step == 3 {
                        allowed.insert((*who, *number));
                    }
                },
                _ => clock.advance(31 * SECOND),
            }
        }
    }
}
