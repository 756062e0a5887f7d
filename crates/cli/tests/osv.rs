//! `fumehood osv`. Every run is given a database or a mock on loopback.

#[expect(dead_code, reason = "the library's tests use the rest")]
#[path = "../../osv-tool/tests/osv/mock.rs"]
mod mock;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use mock::{Mock, Reply};
use serde_json::{Value, json};
use tempfile::TempDir;

fn record() -> Value {
    json!({
        "id": "A-1",
        "modified": "2026-01-01T00:00:00Z",
        "aliases": ["CVE-1"],
        "summary": "Command \u{1b}[2Jinjection",
        "details": "A crafted template runs code.",
        "database_specific": { "severity": "HIGH" },
        "affected": [{
            "package": { "ecosystem": "npm", "name": "demo" },
            "ranges": [{ "type": "SEMVER", "events": [{ "introduced": "0" }, { "fixed": "2.0.0" }] }],
        }],
    })
}

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(project.0.path().join("db")).unwrap();
        project.write("db/A-1.json", &record().to_string());
        project
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        assert!(arguments.contains("--db ") || arguments.contains("--base-url http://127.0.0.1:"));
        let mut command = Command::new(env!("CARGO_BIN_EXE_fumehood"));
        command.arg("osv").args(arguments.split(' ')).current_dir(self.0.path()).env_clear();
        command
            .env("XDG_CACHE_HOME", self.0.path().join("cache"))
            .env("GOPRIVATE", "*.corp.example");
        command
    }

    /// The exit status, and everything that was printed.
    fn run(&self, arguments: &str) -> (i32, String) {
        let output = self.command(arguments).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stderr, output.stdout].concat()).unwrap(),
        )
    }
}

fn assert_python_client_succeeds(arguments: &[&str]) {
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("../../osv-tool/tests/mcp_client.py")]).args(arguments);
    let output = python.env("NO_PROXY", "*").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(
        String::from_utf8_lossy(&output.stdout).lines().collect::<Vec<_>>(),
        ["2025-11-25", "2026-07-28"]
    );
}

#[test]
fn query_exits_0_when_clean_1_when_affected_and_2_when_incomplete() {
    let project = Project::new();
    let cases = [
        ("query npm demo 2.0.0", 0),
        ("query npm unheard-of 2.0.0", 0),
        ("query NPM demo 1.0.0", 1),
        ("query npm demo 1.0.0 --json", 1),
        ("query npm demo ^1.2", 2),
        ("query PyPI demo 1.0 --json", 2),
        ("query Debian:12 demo 1.0", 125),
        ("get A-1", 0),
        ("get CVE-1 --json", 0),
        ("get B-1", 125),
    ];
    let transcript = cases.map(|(arguments, expected)| {
        let (status, text) = project.run(&format!("{arguments} --db db"));
        assert_eq!(status, expected, "{arguments}: {text}");
        format!("$ {arguments}\n{text}")
    });
    insta::assert_snapshot!(transcript.join("\n"));
}

#[test]
fn an_error_beside_an_empty_result_is_not_clean() {
    let mock = Mock::start(|_| Reply::new(200, r#"{"results": [{}], "error": "partial"}"#));
    let query = format!("query npm demo 1.0.0 --base-url {}", mock.url);
    assert_eq!(Project::new().run(&query).0, 2);
}

#[test]
fn a_failing_service_exits_2() {
    let project = Project::new();
    let mock =
        Mock::start(|seen| if seen.id().is_some() { Reply::Silent } else { Reply::new(429, "{}") });
    assert_eq!(project.run(&format!("query npm demo 1.0.0 --base-url {}", mock.url)).0, 2);
    assert_eq!(project.run(&format!("get A-1 --timeout 5 --base-url {}", mock.url)).0, 2);
    assert_eq!(
        project.run(&format!("query npm demo 1.0.0 --max-requests 0 --base-url {}", mock.url)).0,
        2
    );
    assert_eq!(mock.seen().len(), 2);
}

#[test]
fn lockfiles_exclusions_and_goprivate_keep_names_from_the_service() {
    let (project, mock) = (Project::new(), Mock::serving(vec![]));
    project.write(
        "go.mod",
        "module m\nrequire git.corp.example/a v1.0.0\nrequire golang.org/x/text v0.3.7\n",
    );
    project.write("requirements.txt", "acme-billing==1.0\n");
    let options = format!(
        "--lockfile go.mod --lockfile requirements.txt --exclude acme-* --base-url {}",
        mock.url
    );
    for question in
        ["query Go git.corp.example/a 1.0.0", "query PyPI acme-billing 1.0", "query npm a 1.0.0"]
    {
        let (status, text) = project.run(&format!("{question} {options}"));
        assert!(status == 125 && text.contains("is out of scope"), "{text}");
    }
    assert_eq!(mock.seen().len(), 0);

    let (status, text) = project.run(&format!("query Go golang.org/x/text v0.3.7 {options}"));
    assert!(
        text.contains("go.mod: cannot show that these are public") && text.contains("--exclude"),
        "{text}"
    );
    assert_eq!((status, mock.seen().len()), (0, 1));
}

#[test]
fn get_refuses_a_lockfile_and_says_why() {
    let (project, mock) = (Project::new(), Mock::serving(vec![]));
    let (status, text) = project.run(&format!("get A-1 --lockfile go.mod --base-url {}", mock.url));
    assert!(status == 125 && text.contains("`osv get` takes no --lockfile"), "{text}");
    assert_eq!(mock.seen().len(), 0);
}

#[test]
fn go_modules_and_the_standard_library_are_named_as_the_readme_says() {
    let project = Project::new();
    for (id, name) in [("A-2", "stdlib"), ("A-3", "example.com/lib/v2")] {
        let mut record = record();
        record["id"] = json!(id);
        record["affected"][0]["package"] = json!({ "ecosystem": "Go", "name": name });
        record["affected"][0]["ranges"][0]["events"][1]["fixed"] = json!("2.1.0");
        project.write(&format!("db/{id}.json"), &record.to_string());
    }
    for (question, status) in [
        ("stdlib 1.22.1", 1),
        ("stdlib go1.22.1", 1),
        ("stdlib 1.22", 2),
        ("net/http 1.20.4", 1),
        ("example.com/lib/v2/inner v2.0.0", 1),
        ("example.com/lib/v2 v2.0.0", 1),
        ("example.com/lib/v2 2.0.0", 1),
    ] {
        assert_eq!(project.run(&format!("query Go {question} --db db")).0, status, "{question}");
    }
}

#[test]
fn an_exclusion_before_the_subcommand_is_never_dropped() {
    let (project, mock) = (Project::new(), Mock::serving(vec![]));
    project.write("r.txt", "acme-billing==1.0\n");
    let query = "--exclude acme-* query PyPI acme-billing 1.0 --lockfile r.txt --exclude corp-*";
    let (status, text) = project.run(&format!("{query} --base-url {}", mock.url));
    assert_eq!((status, mock.seen().len()), (125, 0), "{text}");
}

#[test]
fn an_unlisted_registry_is_reported_with_the_flag_that_admits_it() {
    let (project, mock) = (Project::new(), Mock::serving(vec![]));
    let packages = json!({
        "node_modules/demo": { "version": "1.0.0", "resolved": "https://me:hunter2@npm.example/demo/-/demo-1.0.0.tgz" },
        "node_modules/odd": { "version": "1.0.0", "resolved": "https://odd.example/$(id)'/odd/-/odd-1.0.0.tgz" },
    });
    project.write(
        "package-lock.json",
        &json!({ "lockfileVersion": 3, "packages": packages }).to_string(),
    );
    let query =
        format!("query npm demo 1.0.0 --lockfile package-lock.json --base-url {}", mock.url);
    let (status, text) = project.run(&query);
    assert!(
        text.contains("add --public-registry https://npm.example\n") && !text.contains("hunter2"),
        "{text}"
    );
    assert!(text.contains(r"add --public-registry 'https://odd.example/$(id)'\'''"), "{text}");
    assert_eq!((status, mock.seen().len()), (125, 0));
    assert_eq!(project.run(&format!("{query} --public-registry https://npm.example")).0, 0);
}

#[test]
fn offline_a_lockfile_needs_no_public_registry() {
    let project = Project::new();
    let demo =
        json!({ "version": "1.0.0", "resolved": "https://npm.example/demo/-/demo-1.0.0.tgz" });
    let lock = json!({ "lockfileVersion": 3, "packages": { "node_modules/demo": demo } });
    project.write("package-lock.json", &lock.to_string());
    let (status, text) = project.run("query npm demo 1.0.0 --lockfile package-lock.json --db db");
    assert!(status == 1 && text.starts_with("affected: npm demo"), "{text}");
}

#[test]
fn a_timeout_is_explained_with_its_limit_and_its_flag() {
    let mock = Mock::start(|_| Reply::Silent);
    let query = format!("query npm demo 1.0.0 --timeout 1 --base-url {}", mock.url);
    let (status, text) = Project::new().run(&query);
    assert!(
        status == 2 && text.contains("time limit of 1s") && text.contains("--timeout"),
        "{text}"
    );
}

#[test]
fn serving_online_needs_a_scope_or_the_danger_flag() {
    let (project, mock) = (Project::new(), Mock::serving(vec![]));
    let (status, text) = project.run(&format!("serve --base-url {}", mock.url));
    assert!(status == 125 && text.contains("--lockfile"), "{text}");
    assert_eq!(
        project.run(&format!("serve --danger-any-package --base-url {}", mock.url)),
        (0, String::new())
    );
}

#[test]
fn an_empty_withdrawal_time_withdraws_nothing() {
    let (project, mut record) = (Project::new(), record());
    record["withdrawn"] = json!("");
    project.write("db/A-1.json", &record.to_string());
    assert_eq!(project.run("query npm demo 1.0.0 --db db").0, 1);
}

#[test]
fn a_corrupt_record_is_named_and_is_not_clean() {
    let project = Project::new();
    project.write("db/B-1.json", "{");
    let (status, text) = project.run("query npm demo 2.0.0 --db db");
    assert!(status == 125 && text.contains("B-1.json is corrupt"), "{text}");
}

#[test]
#[ignore = "needs Python with the mcp package"]
fn the_python_client_calls_both_tools_of_the_command() {
    let project = Project::new();
    let db = project.0.path().join("db");
    let fumehood = env!("CARGO_BIN_EXE_fumehood");
    assert_python_client_succeeds(&[
        fumehood,
        "osv",
        "serve",
        "--no-cache",
        "--db",
        db.to_str().unwrap(),
    ]);

    let mut server = project
        .command("serve --listen 127.0.0.1:0 --db db")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let announcement =
        BufReader::new(server.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let outcome = std::panic::catch_unwind(|| {
        assert_python_client_succeeds(&[announcement.rsplit(' ').next().unwrap()])
    });
    server.kill().unwrap();
    server.wait().unwrap();
    outcome.unwrap();
}
