//! Go packages, which are looked up through their modules.

use fumehood_osv_tool::Ecosystem::Go;
use fumehood_osv_tool::{Osv, Refusal, Scope, Status};
use serde_json::{Value, json};

use crate::mock::{Mock, Reply};
use crate::records::{offline, record, status};

fn flaw(id: &str, module: &str, fixed: &str) -> Value {
    record(id, "Go", module, json!([{ "introduced": "0" }, { "fixed": fixed }]))
}

/// A service that knows one flaw, in `golang.org/x/net`.
fn service() -> Mock {
    Mock::start(|seen| match seen.body["queries"][0]["package"]["name"].as_str() {
        Some("golang.org/x/net") => Reply::page(&["A-1"], ""),
        Some(_) => Reply::page(&[], ""),
        None => Reply::new(200, flaw("A-1", "golang.org/x/net", "0.23.0")),
    })
}

fn names_sent(mock: &Mock) -> Vec<String> {
    let name = |seen: &crate::mock::Seen| {
        seen.body["queries"][0]["package"]["name"].as_str().map(str::to_owned)
    };
    mock.seen().iter().filter_map(name).collect()
}

#[tokio::test]
async fn a_go_package_is_affected_through_its_module() {
    let (osv, _directory) = offline(&[
        flaw("A-1", "golang.org/x/net", "0.23.0"),
        flaw("A-2", "stdlib", "1.21.9"),
        flaw("A-3", "toolchain", "1.21.9"),
        flaw("A-4", "lib.example", "9.0.0"),
    ]);
    for (name, version, module) in [
        ("golang.org/x/net/http2", "0.7.0", "golang.org/x/net"),
        ("golang.org/x/net/http2/hpack", "v0.7.0", "golang.org/x/net"),
        ("net/http", "1.20.4", "stdlib"),
        ("os", "go1.20.4", "stdlib"),
        ("cmd/go", "1.20.4", "toolchain"),
        ("lib.example/api/v2", "0.3.0", "lib.example"),
    ] {
        let report = osv.query(Go, name, version).await.unwrap();
        assert_eq!((report.status(), &report.modules), (Status::Affected, &vec![module.into()]));
        assert!(report.to_string().contains(&format!("as a package of the module {module}")));
    }
    assert_eq!(status(&osv, Go, "golang.org/x/net/http2", "0.23.0").await, Status::Clean);
    assert_eq!(status(&osv, Go, "golang.org/x/network", "0.7.0").await, Status::Clean);
    assert_eq!(status(&osv, Go, "lib.example/v2/inner", "2.0.0").await, Status::Clean);
}

#[tokio::test]
async fn online_each_module_that_could_hold_a_package_is_asked_about() {
    let mock = service();
    let report = mock.unscoped().query(Go, "golang.org/x/net/http2", "0.7.0").await.unwrap();
    assert_eq!(report.findings[0].fixed, ["0.23.0"]);
    assert_eq!(names_sent(&mock), ["golang.org/x/net/http2", "golang.org/x/net"]);
}

#[tokio::test]
async fn with_a_scope_only_the_locked_module_is_sent() {
    let mock = service();
    let go_mod = "module m\nrequire (\ngolang.org/x/net v0.7.0\ngolang.org/x/net/own v0.7.0\n\
        golang.org/x/net/acme v0.7.0\n)";
    let scope = Scope::builder().lockfile_text("go.mod", go_mod).exclude("*/acme").build().unwrap();
    let osv = Osv::online(mock.api().build().unwrap(), scope);
    assert_eq!(status(&osv, Go, "golang.org/x/net/any-secret", "0.7.0").await, Status::Affected);
    assert_eq!(status(&osv, Go, "golang.org/x/net/own/inner", "0.7.0").await, Status::Clean);
    let excluded = osv.query(Go, "golang.org/x/net/acme/inner", "0.7.0").await;
    assert!(matches!(excluded, Err(Refusal::Excluded(_))));
    assert_eq!(names_sent(&mock), ["golang.org/x/net", "golang.org/x/net/own"]);
}
