//! The online source, against a service that misbehaves.

use std::time::Duration;

use fumehood_osv_tool::Ecosystem::{self, Npm};
use fumehood_osv_tool::{Api, ApiBuilder, Gap, GetError, Osv, Report, Status};
use serde_json::json;

use crate::mock::{Mock, Reply};
use crate::records::{demo, with};

impl Mock {
    pub fn api(&self) -> ApiBuilder {
        Api::builder().base_url(&self.url)
    }

    pub fn unscoped(&self) -> Osv {
        Osv::danger_online_unscoped(self.api().build().unwrap())
    }
}

async fn ask(osv: &Osv) -> Report {
    osv.query(Npm, "demo", "1.0.0").await.unwrap()
}

async fn assert_incomplete(osv: &Osv, gap: Gap) {
    let report = ask(osv).await;
    assert_eq!((report.status(), report.gaps), (Status::Incomplete, vec![gap]));
}

async fn assert_timed_out(osv: &Osv) {
    let report = ask(osv).await;
    assert_eq!(report.status(), Status::Incomplete);
    assert!(matches!(report.gaps[..], [Gap::TimedOut { milliseconds: 100 | 600, .. }]), "{report}");
}

#[tokio::test]
async fn an_empty_answer_is_clean_and_the_request_holds_only_the_question() {
    let mock = Mock::serving(vec![]);
    let report = mock.unscoped().query(Ecosystem::Go, "golang.org/x/text", "v0.3.7").await.unwrap();
    assert_eq!((report.status(), report.name_confirmed), (Status::Clean, false));
    let [seen] = &mock.seen()[..] else { panic!("{:?}", mock.seen()) };
    assert_eq!(seen.path, "/v1/querybatch");
    let package = json!({ "ecosystem": "Go", "name": "golang.org/x/text" });
    assert_eq!(seen.body, json!({ "queries": [{ "package": package, "version": "0.3.7" }] }));
}

#[tokio::test]
async fn empty_pages_are_followed_to_the_end() {
    let mock = Mock::start(|seen| match (seen.id(), seen.token()) {
        (Some(id), _) => Reply::new(200, demo(id)),
        (_, "") => Reply::page(&[], "a"),
        (_, "a") => Reply::page(&["A-1"], "b"),
        (_, "b") => Reply::page(&[], "c"),
        _ => Reply::page(&["A-1", "A-2"], ""),
    });
    let report = ask(&mock.unscoped()).await;
    assert_eq!(
        (report.status(), report.findings.len(), report.gaps.len()),
        (Status::Affected, 2, 0)
    );
    assert_eq!(report.findings[0].fixed, ["2.0.0"]);
    assert_eq!(mock.seen().len(), 6);
}

#[tokio::test]
async fn pages_that_never_end_are_incomplete() {
    let repeating = Mock::start(|_| Reply::page(&[], "again"));
    assert_incomplete(&repeating.unscoped(), Gap::PagingLimit).await;
    assert_eq!(repeating.seen().len(), 4);

    let growing = Mock::start(|seen| Reply::page(&[], &format!("{}x", seen.token())));
    assert_incomplete(&growing.unscoped(), Gap::PagingLimit).await;
    assert_eq!(growing.seen().len(), 20);
}

#[tokio::test]
async fn a_token_that_repeats_once_is_tried_again() {
    let pages = std::sync::Mutex::new(vec!["", "again", "again"]);
    let mock = Mock::start(move |_| Reply::page(&[], pages.lock().unwrap().pop().unwrap()));
    assert_eq!(ask(&mock.unscoped()).await.status(), Status::Clean);
    assert_eq!(mock.seen().len(), 3);
}

#[tokio::test]
async fn redirects_are_not_followed() {
    let elsewhere = Mock::serving(vec![]);
    for status in [301, 302, 303, 307, 308] {
        for target in [elsewhere.url.clone(), String::new()] {
            let reply = format!(
                "HTTP/1.1 {status} X\r\nlocation: {target}/v1/moved\r\ncontent-length: 0\r\n\r\n"
            );
            let mock = Mock::start(move |_| Reply::Raw(reply.clone()));
            assert_incomplete(&mock.unscoped(), Gap::HttpStatus(status)).await;
            assert_eq!(mock.seen().len(), 1);
        }
    }
    assert_eq!(elsewhere.seen().len(), 0);
}

#[tokio::test]
async fn http_errors_are_incomplete_whatever_their_body_says() {
    for status in [204, 400, 404, 429, 500] {
        let mock = Mock::start(move |_| Reply::new(status, json!({ "results": [{}] })));
        assert_incomplete(&mock.unscoped(), Gap::HttpStatus(status)).await;
        let id = "A-1".parse().unwrap();
        let error = mock.unscoped().get(&id).await.unwrap_err();
        assert_eq!(
            error,
            if status == 404 { GetError::NotFound(id) } else { Gap::HttpStatus(status).into() }
        );
        assert_eq!(mock.seen().len(), 2);
    }
}

#[tokio::test]
async fn slow_replies_are_incomplete() {
    for mock in [Mock::start(|_| Reply::Silent), Mock::start(|_| Reply::Endless(1))] {
        let api = mock.api().timeout(Duration::from_millis(100)).build().unwrap();
        assert_timed_out(&Osv::danger_online_unscoped(api)).await;
    }
}

#[tokio::test]
async fn the_default_time_limit_outlasts_a_query_of_35_seconds() {
    let mock = Mock::start(|_| Reply::Silent);
    let osv = mock.unscoped();
    tokio::time::pause();
    let gaps = ask(&osv).await.gaps;
    assert!(matches!(gaps[..], [Gap::TimedOut { milliseconds: 60_000, .. }]), "{gaps:?}");
}

#[tokio::test]
async fn a_query_of_many_slow_pages_has_a_deadline() {
    let mock = Mock::start(|seen| {
        std::thread::sleep(Duration::from_millis(50));
        Reply::page(&[], &format!("{}x", seen.token()))
    });
    let api = mock.api().timeout(Duration::from_millis(100)).build().unwrap();
    assert_timed_out(&Osv::danger_online_unscoped(api)).await;
}

#[tokio::test]
async fn replies_are_read_up_to_two_mebibytes() {
    let padded = |bytes: usize| {
        let clean = json!({ "results": [{}] }).to_string();
        Mock::start(move |_| Reply::new(200, " ".repeat(bytes - clean.len()) + &clean))
    };
    assert_eq!(ask(&padded(2 << 20).unscoped()).await.status(), Status::Clean);
    assert_incomplete(&padded((2 << 20) + 1).unscoped(), Gap::ReplyTooLarge).await;
    assert_incomplete(&Mock::start(|_| Reply::Endless(1 << 20)).unscoped(), Gap::ReplyTooLarge)
        .await;
}

#[tokio::test]
async fn replies_of_another_shape_are_incomplete() {
    let bodies = [
        "",
        "<html>Sign in to the network</html>",
        "{}",
        r#"{"results": []}"#,
        r#"{"results": [{}, {}]}"#,
        r#"{"results": [[]]}"#,
        r#"{"results": [null]}"#,
        r#"{"results": [{"error": "busy"}]}"#,
        r#"{"results": [{"nextPageToken": "a"}]}"#,
        r#"{"results": [{"vulns": [{"id": "../../elsewhere"}]}]}"#,
    ];
    for body in bodies {
        assert_incomplete(
            &Mock::start(move |_| Reply::new(200, body)).unscoped(),
            Gap::MalformedReply,
        )
        .await;
    }
    let cut = Mock::start(|_| {
        Reply::Raw("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"results\":[{}]}".into())
    });
    assert!(matches!(ask(&cut.unscoped()).await.gaps[..], [Gap::Unreachable(_)]));
}

#[tokio::test]
async fn a_listed_advisory_counts_even_if_its_record_cannot_be_fetched() {
    let mock = Mock::start(|seen| match seen.id() {
        None => Reply::page(&["BIG-1", "GONE-1", "OK-1", "SWAPPED-1"], ""),
        Some("BIG-1") => {
            Reply::new(200, with(demo("BIG-1"), json!({ "details": "x".repeat(2 << 20) })))
        }
        Some("GONE-1") => Reply::new(404, "{}"),
        Some(_) => Reply::new(200, demo("OK-1")),
    });
    let report = ask(&mock.unscoped()).await;
    assert_eq!(
        (report.status(), report.findings.len(), report.gaps.len()),
        (Status::Affected, 4, 3)
    );
    assert_eq!(report.findings.iter().filter(|finding| finding.summary == "Flaw OK-1").count(), 1);
}

#[tokio::test]
async fn a_long_list_is_cut_and_a_busy_service_is_left_alone() {
    let ids: Vec<String> = (0..2_500).map(|n| format!("A-{n}")).collect();
    let mock = Mock::start(move |seen| match seen.id() {
        None => Reply::page(&ids.iter().map(String::as_str).collect::<Vec<_>>(), ""),
        Some(_) => Reply::new(429, "{}"),
    });
    let report = ask(&mock.unscoped()).await;
    assert_eq!(
        (report.findings.len(), report.gaps),
        (2_000, vec![Gap::PagingLimit, Gap::HttpStatus(429)])
    );
    assert!(mock.seen().len() <= 9);
}

#[tokio::test]
async fn the_request_limit_is_shared_by_clones_and_never_gives_clean() {
    let mock = Mock::serving(vec![]);
    let osv = Osv::danger_online_unscoped(mock.api().max_requests(2).build().unwrap());
    assert_eq!([ask(&osv).await.status(), ask(&osv.clone()).await.status()], [Status::Clean; 2]);
    assert_incomplete(&osv, Gap::RequestLimit(2)).await;
    assert_eq!(osv.get(&"A-1".parse().unwrap()).await.unwrap_err(), Gap::RequestLimit(2).into());
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test]
async fn an_inexact_version_is_incomplete_and_is_not_sent() {
    let mock = Mock::serving(vec![]);
    let osv = mock.unscoped();
    let name = |ecosystem| match ecosystem {
        Ecosystem::Maven => "a:b",
        Ecosystem::Packagist => "a/b",
        _ => "a",
    };
    let long = "1".repeat(200);
    let inexact = [
        "",
        "^1.2",
        "~1.2.3",
        ">=1.0.0",
        "1.2.x",
        "1.*",
        "1.+",
        "latest",
        "[1.0,2.0)",
        "1.0.0 ",
        "1.0.0\n",
        &long,
    ];
    for &ecosystem in Ecosystem::ALL {
        for version in inexact {
            let report = osv.query(ecosystem, name(ecosystem), version).await.unwrap();
            assert_eq!(report.gaps, [Gap::InexactVersion(ecosystem)], "{ecosystem} {version:?}");
        }
    }
    assert_eq!(osv.query(Npm, "a", "1.2").await.unwrap().status(), Status::Incomplete);
    assert_eq!(mock.seen().len(), 0);

    let exact = [
        "1.2.3-rc.1+b",
        "v1.2.3",
        "1!2.0.post1",
        "go1.22.1",
        "5.3.0.RELEASE",
        "4.0.1.2",
        "7.0.0.rc2",
        "v2.1-beta3",
        "1.0.0",
        "1.0.0+3",
    ];
    for (&ecosystem, version) in Ecosystem::ALL.iter().zip(exact) {
        assert_eq!(
            osv.query(ecosystem, name(ecosystem), version).await.unwrap().status(),
            Status::Clean,
            "{version}"
        );
    }
}

#[test]
fn a_base_url_needs_https_and_nothing_but_a_host_and_path() {
    for url in [
        "osv.example",
        "http://osv.example",
        "ftp://127.0.0.1",
        "https://u:p@osv.example",
        "https://osv.example/?a",
    ] {
        assert!(Api::builder().base_url(url).build().is_err(), "{url}");
    }
    for url in ["https://osv.example:8443/mirror/", "http://localhost:1", "http://[::1]:1"] {
        assert!(Api::builder().base_url(url).build().is_ok(), "{url}");
    }
    assert!(Api::builder().build().is_ok());
}
