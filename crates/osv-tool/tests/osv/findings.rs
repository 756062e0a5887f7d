//! Merging, marking and cleaning.

use fumehood_osv_tool::Ecosystem::Npm;
use fumehood_osv_tool::{Notice, Report, Severity, Status};
use serde_json::{Value, json};

use crate::mock::Mock;
use crate::records::{demo, offline, record, with};

/// The report, which both sources must agree on.
async fn report(records: &[Value]) -> Report {
    let local = offline(records).0.query(Npm, "demo", "1.0.0").await.unwrap();
    let remote =
        Mock::serving(records.to_vec()).unscoped().query(Npm, "demo", "1.0.0").await.unwrap();
    assert_eq!(local.findings, remote.findings);
    local
}

fn notice(id: &str) -> Value {
    let mut notice = demo(id);
    notice["affected"][0]["database_specific"] = json!({ "informational": "unmaintained" });
    notice
}

fn withdrawn(record: Value) -> Value {
    with(record, json!({ "withdrawn": "2026-01-02T00:00:00Z" }))
}

#[tokio::test]
async fn aliases_merge_one_way_and_through_a_shared_id() {
    let report = report(&[
        with(demo("A-1"), json!({ "aliases": ["B-1"] })),
        with(
            demo("B-1"),
            json!({ "aliases": ["CVE-1"], "database_specific": { "severity": "MODERATE" } }),
        ),
        with(demo("C-1"), json!({ "aliases": ["CVE-1", "not an id"] })),
        with(demo("D-1"), json!({ "related": ["A-1"], "upstream": ["CVE-1"] })),
    ])
    .await;
    let [merged, apart] = &report.findings[..] else { panic!("{report}") };
    assert_eq!(
        (merged.id.as_str(), merged.severity, apart.id.as_str()),
        ("B-1", Some(Severity::Moderate), "D-1")
    );
    assert_eq!(merged.aliases, ["A-1", "C-1", "CVE-1"].map(|id| id.parse().unwrap()));
}

#[tokio::test]
async fn a_fix_that_an_alias_still_holds_is_not_offered() {
    let events = json!([{ "introduced": "0" }, { "fixed": "0.5.0" }, { "introduced": "0.6.0" }, { "fixed": "2.0.1" }]);
    let later = with(record("B-1", "npm", "demo", events), json!({ "aliases": ["A-1"] }));
    assert_eq!(report(&[demo("A-1"), later]).await.findings[0].fixed, ["2.0.1"]);
}

#[tokio::test]
async fn withdrawn_records_and_notices_are_marked() {
    let retracted = report(&[withdrawn(demo("A-1"))]).await;
    assert_eq!((retracted.status(), retracted.findings[0].withdrawn), (Status::Clean, true));
    let noticed = report(&[notice("A-1")]).await;
    assert_eq!(
        (noticed.status(), noticed.findings[0].notice),
        (Status::Affected, Some(Notice::Unmaintained))
    );

    for lesser in [withdrawn(demo("A-1")), notice("A-1")] {
        let merged = report(&[lesser, with(demo("B-1"), json!({ "aliases": ["A-1"] }))]).await;
        let [finding] = &merged.findings[..] else { panic!("{merged}") };
        assert_eq!((finding.id.as_str(), finding.withdrawn, finding.notice), ("B-1", false, None));
    }
}

#[tokio::test]
async fn a_report_reads_as_a_table() {
    let rated = with(
        demo("Z-100"),
        json!({ "aliases": ["CVE-1"], "database_specific": { "severity": "HIGH" } }),
    );
    let open = record("C-1", "npm", "demo", json!([{ "introduced": "0" }]));
    insta::assert_snapshot!(report(&[withdrawn(demo("A-1")), notice("B-1"), open, rated]).await);
}

#[tokio::test]
async fn no_field_of_an_advisory_keeps_a_hidden_character() {
    let dirty = "@a/b\u{1b}]0;title\u{7}\u{202e}\u{200b}\u{e0041}\r";
    let mut flaw = demo("A-1");
    for field in ["summary", "details", "modified", "published", "withdrawn"] {
        flaw[field] = dirty.into();
    }
    flaw["references"] = json!([{ "url": dirty }]);
    flaw["severity"] = json!([{ "score": format!("AV:{dirty}") }]);
    let mut other = record("", dirty, dirty, json!([{ "introduced": dirty }, { "fixed": dirty }]))
        ["affected"][0]
        .take();
    other["versions"] = json!([dirty]);
    flaw["affected"].as_array_mut().unwrap().push(other);

    let advisory = offline(&[flaw]).0.get(&"A-1".parse().unwrap()).await.unwrap();
    assert_eq!(advisory.summary, "@a/b");
    let json = serde_json::to_string(&advisory).unwrap();
    assert!(json.is_ascii() && !json.contains('\\'), "{json}");
}

#[tokio::test]
async fn a_record_with_no_rating_takes_that_of_its_cvss_score() {
    use fumehood_osv_tool::Severity::{Critical, High, Low, Moderate};

    let critical = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H";
    for (vector, own_rating, expected) in [
        (critical, None, Some(Critical)),
        (critical, Some("LOW"), Some(Low)),
        ("CVSS:3.0/AV:N/AC:H/PR:N/UI:N/S:U/C:H/I:N/A:N", None, Some(Moderate)),
        ("CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:N/VA:H/SC:N/SI:N/SA:N", None, Some(High)),
        ("AV:N/AC:L/Au:N/C:P/I:P/A:P", None, Some(High)),
        ("CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N", None, None),
        ("CVSS:3.1/AV:N", None, None),
        ("CVSS:4.0/AV:é", None, None),
    ] {
        let scored = json!({
            "severity": [{ "score": vector }],
            "database_specific": { "severity": own_rating },
        });
        let (osv, _directory) = crate::records::offline(&[with(demo("A-1"), scored)]);
        let report = osv.query(Npm, "demo", "1.0.0").await.unwrap();
        assert_eq!(report.findings[0].severity, expected, "{vector}");
        assert_eq!(osv.get(&report.findings[0].id).await.unwrap().severity, expected);
    }
}
