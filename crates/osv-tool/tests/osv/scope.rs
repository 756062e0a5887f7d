//! What reaches the service when there is a scope.

use fumehood_osv_tool::Ecosystem::{self, CratesIo, Npm, PyPi};
use fumehood_osv_tool::{GetError, Id, Osv, Refusal, Scope, Status};
use proptest::prelude::*;
use serde_json::json;

use crate::mock::Mock;
use crate::records::{record, status, with};

fn scoped() -> (Osv, Mock) {
    let flaw = record("A-1", "PyPI", "my-lib", json!([{ "introduced": "0" }, { "fixed": "2.0" }]));
    let mock = Mock::serving(vec![with(flaw, json!({ "aliases": ["CVE-1"], "related": ["B-1"] }))]);
    let scope = Scope::builder()
        .lockfile_text("requirements.txt", "My_Lib==1.0+acme\nacme-billing==1.0\nother==1.0")
        .lockfile_text("Cargo.lock", "[[package]]\nname = 'acme-app'\nversion = '1.0.0'")
        .exclude("acme-b*");
    (Osv::online(mock.api().build().unwrap(), scope.build().unwrap()), mock)
}

#[tokio::test]
async fn the_service_sees_no_request_for_anything_out_of_scope() {
    let (osv, mock) = scoped();
    let refusal =
        async |ecosystem, name, version| osv.query(ecosystem, name, version).await.unwrap_err();
    assert!(matches!(refusal(PyPi, "acme-secret", "1.0").await, Refusal::NotLocked(_)));
    assert!(matches!(refusal(Npm, "my-lib", "1.0.0").await, Refusal::NotLocked(_)));
    assert!(matches!(refusal(PyPi, "acme-billing", "1.0").await, Refusal::Excluded(_)));
    assert!(matches!(refusal(CratesIo, "acme-app", "1.0.0").await, Refusal::NotPublic(_)));
    assert!(matches!(refusal(PyPi, "my-lib", "1.0.31337").await, Refusal::VersionNotLocked { .. }));
    assert!(matches!(refusal(PyPi, "my-lib\"}", "1.0").await, Refusal::Invalid(_)));
    assert!(matches!(osv.get(&"A-1".parse().unwrap()).await, Err(GetError::Refused(_))));
    assert_eq!(mock.seen().len(), 0);

    assert_eq!(status(&osv, PyPi, "my-lib", "1.0").await, Status::Affected);
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test]
async fn an_empty_scope_allows_nothing() {
    let (osv, mock) = scoped();
    assert!(osv.with_scope(Scope::default()).query(PyPi, "my-lib", "1.0").await.is_err());
    assert_eq!(mock.seen().len(), 0);
}

#[tokio::test]
async fn only_ids_and_fixes_that_a_query_returned_can_be_asked_about() {
    let (osv, mock) = scoped();
    assert!(osv.query(PyPi, "my-lib", "2.0").await.is_err());
    osv.query(PyPi, "my-lib", "1.0").await.unwrap();

    assert!(osv.query(PyPi, "my-lib", "2.0").await.is_ok());
    assert!(osv.query(PyPi, "other", "2.0").await.is_err());
    for id in ["A-1", "CVE-1"] {
        assert_eq!(osv.get(&id.parse().unwrap()).await.unwrap().id.as_str(), "A-1");
    }
    for id in ["a-1", "B-1"] {
        assert!(matches!(osv.get(&id.parse().unwrap()).await, Err(GetError::Refused(_))));
    }
    assert!(mock.seen().iter().all(|seen| seen.id().is_none_or(|id| id == "A-1")));
}

#[test]
fn ids_and_ecosystems_cannot_carry_other_text() {
    for id in ["", "..", ".a", "a/b", "a?b", "a#b", "a%2fb", "a b", "é", &"a".repeat(101)] {
        assert!(id.parse::<Id>().is_err(), "{id}");
    }
    for ecosystem in ["", "npm:secret", "Debian:12", "npm "] {
        assert!(ecosystem.parse::<Ecosystem>().is_err(), "{ecosystem}");
    }
}

proptest! {
    #![proptest_config(crate::ranges::config(64))]

    #[test]
    fn the_callers_spelling_is_never_sent(name in "[mM][yY][-_.]{1,3}[lL]ib", version in r"v?0{0,2}1(\.0){0,4}(\+[a-z]{1,9})?") {
        let (osv, mock) = scoped();
        crate::ranges::block_on(osv.query(PyPi, &name, &version)).unwrap();
        let question = json!({ "package": { "ecosystem": "PyPI", "name": "my-lib" }, "version": "1.0" });
        prop_assert_eq!(&mock.seen()[0].body, &json!({ "queries": [question] }));
    }
}
