//! Range evaluation, on made-up records.

use fumehood_osv_tool::Ecosystem::{self, Go, Npm, PyPi};
use fumehood_osv_tool::Status;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::records::{offline, record, status};

pub fn config(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    ProptestConfig { cases, failure_persistence: None, rng_seed, ..ProptestConfig::default() }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// `[1 2) [3 4] |5` is introduced 1, fixed 2, introduced 3, last affected 4, limit 5.
fn events(notation: &str) -> Value {
    let event = |word: &str| {
        let kind = [('[', "introduced"), (')', "fixed"), (']', "last_affected"), ('|', "limit")];
        let (mark, kind) = kind.into_iter().find(|(mark, _)| word.contains(*mark)).unwrap();
        json!({ kind: word.replace(mark, "") })
    };
    notation.split(' ').map(event).collect()
}

#[tokio::test]
async fn a_local_label_in_a_record_does_not_hide_its_release() {
    let ranged = record("A-1", "PyPI", "demo", events("[2.6.0+cu124 2.6.0+cu124]"));
    let mut listed = ranged.clone();
    listed["affected"][0]["ranges"] = json!([]);
    listed["affected"][0]["versions"] = json!(["2.6.0+cu124"]);
    for each in [ranged, listed] {
        let (osv, _directory) = offline(&[each]);
        assert_eq!(status(&osv, PyPi, "demo", "2.6.0+cu124").await, Status::Affected);
        assert_eq!(status(&osv, PyPi, "demo", "2.6.1").await, Status::Clean);
    }
}

#[tokio::test]
async fn ranges_follow_each_ecosystems_order() {
    let cases: &[(Ecosystem, &str, &str, &str)] = &[
        (Npm, "[0 1.0.0)", "0.0.0-0 1.0.0-rc.1", "1.0.0 1.0.0+build"),
        (Npm, "[1.0.0-rc.2 1.0.0-rc.10)", "1.0.0-rc.9", "1.0.0-rc.1 1.0.0-rc.10 1.0.0"),
        (Npm, "[1.0.0 1.0.0]", "1.0.0 1.0.0+build", "1.0.0-1 1.0.1-0"),
        (Npm, "[1.2 v2)", "1.2.0 1.99.0", "1.1.9 2.0.0"),
        (Npm, "3.0.0) [2.0.0 2.0.0) [1.0.0", "1.0.0 2.0.0 2.9.9", "0.9.0 3.0.0"),
        (Npm, "[1.0.0 2.0.0] [2.0.0 3.0.0)", "2.0.0 2.0.1", "3.0.0"),
        (Npm, "[0 |1.0.0 |2.0.0", "1.5.0", "2.0.0"),
        (Npm, "[0 |1.0.0 |*", "9.0.0", ""),
        (
            Go,
            "[0 0.0.0-20220314234659-1baeb1ce4c0b)",
            "v0.0.0-20210101000000-aaaaaaaaaaaa",
            "v0.1.0",
        ),
        (
            Go,
            "[2.0.0+incompatible 2.1.0+incompatible)",
            "v2.0.0 v2.0.5+incompatible",
            "v2.1.0 v2.1.0+incompatible",
        ),
        (PyPi, "[1.0 2.0)", "1 1.0.post1 1.10 2.0.dev1 2.0rc1", "1.0rc1 2 2.0.0.post1 1!1.5"),
        (PyPi, "[0 2.0]", "0.dev1 2.0.0 2.0+cpu", "2.0.post1"),
    ];
    for &(ecosystem, range, inside, outside) in cases {
        let (osv, _directory) =
            offline(&[record("A-1", ecosystem.as_str(), "demo", events(range))]);
        for (versions, expected) in [(inside, Status::Affected), (outside, Status::Clean)] {
            for version in versions.split_whitespace() {
                assert_eq!(
                    status(&osv, ecosystem, "demo", version).await,
                    expected,
                    "{version} in {range}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_range_that_cannot_be_evaluated_is_never_clean() {
    let git = json!([{ "type": "GIT", "events": events("[0 abc123)") }]);
    let cases = [
        (
            json!([{ "type": "ECOSYSTEM", "events": events("[0 soon)") }]),
            json!([]),
            Status::Incomplete,
        ),
        (
            json!([{ "type": "ECOSYSTEM", "events": events("0.5.0)") }]),
            json!([]),
            Status::Incomplete,
        ),
        (
            json!([{ "type": "CALENDAR", "events": events("[2.0.0") }]),
            json!([]),
            Status::Incomplete,
        ),
        (
            json!([{ "type": "ECOSYSTEM", "events": events("[0 soon)") }]),
            json!(["1.0.0"]),
            Status::Affected,
        ),
        (json!(null), json!(null), Status::Incomplete),
        (git.clone(), json!([]), Status::Incomplete),
        (git.clone(), json!(["release-1.0.0"]), Status::Incomplete),
        (git.clone(), json!(["v1.0.0"]), Status::Affected),
        (git, json!(["0.9.0"]), Status::Clean),
    ];
    for (ranges, versions, expected) in cases {
        let mut flaw = record("A-1", "npm", "demo", json!([]));
        (flaw["affected"][0]["ranges"], flaw["affected"][0]["versions"]) = (ranges, versions);
        let (osv, _directory) = offline(std::slice::from_ref(&flaw));
        assert_eq!(status(&osv, Npm, "demo", "1.0.0").await, expected, "{flaw}");
    }
}

/// Intervals that do not overlap but may touch, as (start, end, whether the end is affected), and their events.
fn shuffled_intervals() -> impl Strategy<Value = (Vec<(u32, u32, bool)>, Vec<String>)> {
    prop::collection::vec((0..3_u32, 0..3_u32, any::<bool>()), 1..5).prop_flat_map(|steps| {
        let (mut intervals, mut words, mut at) = (Vec::new(), Vec::new(), 1);
        for (gap, length, inclusive) in steps {
            let (start, end) = (at + gap, at + gap + length + u32::from(!inclusive));
            words.extend([
                format!("[{start}.0.0"),
                format!("{end}.0.0{}", if inclusive { ']' } else { ')' }),
            ]);
            intervals.push((start, end, inclusive));
            at = end + u32::from(start == end);
        }
        (Just(intervals), Just(words).prop_shuffle())
    })
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn events_in_any_order_mean_the_union_of_their_intervals((intervals, words) in shuffled_intervals()) {
        let (osv, _directory) = offline(&[record("A-1", "npm", "demo", events(&words.join(" ")))]);
        block_on(async {
            for (major, minor) in (0..24).flat_map(|major| [(major, 0), (major, 5)]) {
                let inside = intervals.iter().any(|&(start, end, inclusive)| {
                    start <= major && (major < end || (inclusive && (major, minor) == (end, 0)))
                });
                let expected = if inside { Status::Affected } else { Status::Clean };
                prop_assert_eq!(status(&osv, Npm, "demo", &format!("{major}.{minor}.0")).await, expected, "{}.{}", major, minor);
            }
            Ok(())
        })?;
    }
}
