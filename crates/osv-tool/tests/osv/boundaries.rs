//! Both sides of every range boundary in a set of real records.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fumehood_osv_tool::Ecosystem::{self, CratesIo, Go, Npm, PyPi};
use fumehood_osv_tool::{Database, Notice, Osv, Status};
use serde_json::Value;

use crate::records::{status, write_zip};

/// A record, a package, the versions that it holds, and the versions next to those that it does not.
const CASES: &[(&str, Ecosystem, &str, &str, &str)] = &[
    ("GHSA-35jh-r3h4-6jhm", Npm, "lodash", "0.0.0-0 4.17.20 4.17.21-rc.1", "4.17.21 4.17.22"),
    ("GHSA-35jh-r3h4-6jhm", Npm, "lodash-es", "0.0.0-0 4.17.20 4.17.21-rc.1", "4.17.21 5.0.0"),
    ("GHSA-35jh-r3h4-6jhm", Npm, "lodash.template", "0.0.0-0 1.0.1 4.4.9 4.5.0", "4.5.1-0 4.5.1"),
    ("GHSA-35jh-r3h4-6jhm", Npm, "lodash-template", "0.0.0-0 0.9.9 1.0.0", "1.0.1-0 1.0.1 4.5.0"),
    (
        "GHSA-43f8-2h32-f4cj",
        Npm,
        "hosted-git-info",
        "0.0.0-0 2.8.8 3.0.0 3.0.7",
        "2.8.9 3.0.0-rc.1 3.0.8",
    ),
    (
        "GHSA-43w2-9j62-hq99",
        CratesIo,
        "smallvec",
        "0.6.3 0.6.13 1.0.0 1.6.0",
        "0.6.2 0.6.14 1.0.0-rc 1.6.1",
    ),
    (
        "RUSTSEC-2021-0003",
        CratesIo,
        "smallvec",
        "0.6.3 0.6.13 1.0.0 1.6.0",
        "0.6.2 0.6.14 1.0.0-rc 1.6.1",
    ),
    ("RUSTSEC-2020-0053", CratesIo, "dirs", "0.0.0-0 99.0.0", ""),
    ("RUSTSEC-2021-0139", CratesIo, "ansi_term", "0.0.0-0 99.0.0", ""),
    ("RUSTSEC-2023-0071", CratesIo, "rsa", "0.0.0-0 99.0.0", ""),
    (
        "RUSTSEC-2020-0071",
        CratesIo,
        "time",
        "0.0.0-0 0.1.45 0.2.0-rc 0.2.1-0 0.2.2-0 0.2.3-0 0.2.4-0 0.2.5-0 0.2.6-0 0.2.6-rc 0.2.7-0 0.2.7 0.2.22",
        "0.2.0 0.2.1 0.2.2 0.2.3 0.2.4 0.2.5 0.2.6 0.2.23 0.3.0",
    ),
    (
        "GO-2021-0113",
        Go,
        "golang.org/x/text",
        "0.0.0-0 v0.3.6 v0.3.7-0.20210503195748-5c7c50ebbd4f",
        "0.3.7 v0.3.8",
    ),
    ("GO-2022-0617", Go, "k8s.io/kubernetes", "0.0.0-0 v1.99.0", ""),
    (
        "GO-2024-2687",
        Go,
        "stdlib",
        "0.0.0-0 1.21.8 1.22.0-0 1.22.0 go1.22.1",
        "1.21.9 1.21.13 1.22.2",
    ),
    ("GO-2024-2687", Go, "golang.org/x/net", "0.0.0-0 v0.22.0", "0.23.0 v0.24.0"),
    (
        "PYSEC-2023-214",
        PyPi,
        "homeassistant",
        "0.dev0 2023.8.4 2023.9.0b6 2023.9.0rc1",
        "2023.9.0 2023.9 2023.10.0",
    ),
    (
        "PYSEC-2023-74",
        PyPi,
        "requests",
        "2.3.0 2.3 2.9.2 2.30.0 2.31.0rc1",
        "2.2.1 2.3.0rc1 2.31.0 2.31.0.post1",
    ),
];

fn directory() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/osv")
}

fn records() -> Vec<Value> {
    let paths = directory().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.map(|path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[tokio::test]
#[ignore = "needs ../shared/data/osv"]
async fn both_sides_of_every_boundary_are_right() {
    let scratch = tempfile::tempdir().unwrap();
    let zip = scratch.path().join("all.zip");
    let mut checked = BTreeSet::new();
    for record in records() {
        // Alone, so that an alias cannot answer for it.
        write_zip(&zip, std::slice::from_ref(&record));
        let osv = Osv::offline(Database::open(&zip).unwrap());
        for entry in items(&record["affected"]) {
            let case = CASES
                .iter()
                .find(|case| record["id"] == case.0 && entry["package"]["name"] == case.2);
            let &(id, ecosystem, name, inside, outside) = case.expect("every package has a case");
            checked.insert((id, name));

            let ranges = items(&entry["ranges"]).iter().filter(|range| range["type"] != "GIT");
            for event in ranges.flat_map(|range| items(&range["events"])) {
                let bound = event.as_object().unwrap().values().next().unwrap();
                let is_tested =
                    inside.split(' ').chain(outside.split(' ')).any(|version| bound == version);
                assert!(is_tested || bound == "0", "{id} has no case for {event}");
            }
            let listed = items(&entry["versions"]).iter().map(|version| version.as_str().unwrap());
            for version in inside.split(' ').chain(listed) {
                let report = osv.query(ecosystem, name, version).await.unwrap();
                assert_eq!(
                    (report.findings.len(), report.gaps.len()),
                    (1, 0),
                    "{id} {name} {version}"
                );
            }
            for version in outside.split_whitespace() {
                assert_eq!(
                    status(&osv, ecosystem, name, version).await,
                    Status::Clean,
                    "{id} {name} {version}"
                );
            }
        }
    }
    assert_eq!(checked.len(), CASES.len());
}

#[tokio::test]
#[ignore = "needs ../shared/data/osv"]
async fn real_records_are_merged_and_marked() {
    let osv = Osv::offline(Database::open(directory()).unwrap());
    let only = async |ecosystem, name, version| {
        let report = osv.query(ecosystem, name, version).await.unwrap();
        assert_eq!(report.findings.len(), 1, "{name}");
        (report.status(), report.findings[0].clone())
    };
    let (_, smallvec) = only(CratesIo, "smallvec", "0.6.5").await;
    assert_eq!(smallvec.id.as_str(), "GHSA-43w2-9j62-hq99");
    assert_eq!(
        smallvec.aliases,
        ["CVE-2021-25900", "RUSTSEC-2021-0003"].map(|id| id.parse().unwrap())
    );
    assert_eq!(smallvec.fixed, ["0.6.14", "1.6.1"]);
    assert_eq!(only(CratesIo, "time", "0.2.22").await.1.fixed, ["0.2.23"]);
    assert!(only(CratesIo, "rsa", "0.9.6").await.1.fixed.is_empty());
    assert_eq!(only(CratesIo, "ansi-term", "0.12.1").await.1.notice, Some(Notice::Unmaintained));

    let (status, dirs) = only(CratesIo, "dirs", "3.0.1").await;
    assert_eq!((status, dirs.withdrawn), (Status::Clean, true));
    let (_, requests) = only(PyPi, "Requests", "2.30.0").await;
    assert!(requests.summary.starts_with("Requests is"), "{}", requests.summary);
    assert_eq!(requests.fixed, ["2.31.0"]);
}

#[tokio::test]
#[ignore = "needs ../shared/data/osv"]
async fn real_records_are_rated_by_score_and_found_by_go_package() {
    let rustsec = Osv::offline(Database::open(directory().join("RUSTSEC-2021-0003.json")).unwrap());
    let smallvec = rustsec.query(CratesIo, "smallvec", "1.6.0").await.unwrap();
    assert_eq!(smallvec.findings[0].severity, Some(fumehood_osv_tool::Severity::Critical));

    let osv = Osv::offline(Database::open(directory()).unwrap());
    assert_eq!(status(&osv, Go, "golang.org/x/net/http2", "0.7.0").await, Status::Affected);
    assert_eq!(status(&osv, Go, "net/http", "1.20.4").await, Status::Affected);
}
