//! A hood as an agent's file, shell and web tools, with secrets.

use std::io::Write;
use std::net::TcpListener;
use std::{fs, thread};

use fumehood::egress::proxy::{self, FetchError};
use fumehood::{Event, FileError, Hood, Stdio};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::lab::{
    CANARY, Lab, assert_has, exists, expect_start, in_mode, logged, read, request_head, token_body,
    workspace,
};

cases![
    file_tools_get_a_commands_view_and_refusals,
    file_tools_cannot_change_protected_paths,
    file_reads_are_redacted_and_markers_never_replace_values,
    secret_is_withheld_from_the_sandbox_and_removed_from_output,
    fetch_follows_the_host_rules_and_denials_are_events,
];

fn file_tools_get_a_commands_view_and_refusals(lab: &Lab) {
    lab.repository();
    lab.host("mkfifo pipe; ln -s ../outside/canary link");
    let session = lab.start(workspace());
    let files = session.hood.files();
    let directory = std::path::Path::new(session.hood.variable("HOME").unwrap()).join("a");
    lab.runtime.block_on(async {
        files.create_dir_all(directory.join("b")).await.unwrap();
        files.write(directory.join("b/one"), "a longer text").await.unwrap();
        files.write(directory.join("b/one"), "text").await.unwrap();
        files.rename(directory.join("b/one"), directory.join("two")).await.unwrap();
        files.remove(directory.join("b")).await.unwrap();
        assert_eq!(files.list(&directory).await.unwrap()[0].name, "two");
        for path in [".git/commondir", ".envrc", "/usr/new"] {
            assert!(matches!(files.write(path, "x").await, Err(FileError::Denied(_))), "{path}");
        }
        assert!(matches!(files.rename("file", ".mcp.json").await, Err(FileError::Denied(_))));
        assert!(files.write("link", "x").await.is_err());
        assert_has(files.read("pipe").await.unwrap_err(), "not a regular file");
        assert!(matches!(
            files.clone().max_bytes(3).read("file").await,
            Err(FileError::TooLarge { .. })
        ));
    });
    assert_eq!(session.ok("cat ~/a/two"), "text");
    assert!(read("../outside/canary") == CANARY && !exists(".envrc"));
}

fn file_tools_cannot_change_protected_paths(lab: &Lab) {
    lab.repository();
    let session = lab.start(workspace());
    let files = session.hood.files();
    lab.runtime.block_on(async {
        for path in [".git/config", ".git/hooks/pre-commit"] {
            assert!(
                matches!(files.write(path, "x").await, Err(FileError::Denied(_))),
                "{path} is writable"
            );
        }
        assert!(matches!(files.remove(".git/config").await, Err(FileError::Denied(_))));
    });
}

fn file_reads_are_redacted_and_markers_never_replace_values(lab: &Lab) {
    let original = format!("key = {CANARY}\ntoken = ghp_{}\n", token_body());
    fs::write("settings", &original).unwrap();
    lab.runtime.block_on(async {
        let hood = Hood::builder(in_mode(workspace().redact()))
            .secret("KEY", CANARY)
            .start()
            .await
            .unwrap();
        let seen = hood.files().read_to_string("settings").await.unwrap();
        assert!(seen.starts_with("key = [REDACTED:KEY]\ntoken = [REDACTED:"), "{seen}");
        assert!(matches!(
            hood.files().write("settings", seen.clone()).await,
            Err(FileError::MarkerOverValue { .. })
        ));
        hood.files().write("copy", seen).await.unwrap();
        assert!(matches!(
            hood.files().rename("copy", "settings").await,
            Err(FileError::MarkerOverValue { .. })
        ));
    });
    assert_eq!(read("settings"), original);
}

fn secret_is_withheld_from_the_sandbox_and_removed_from_output(lab: &Lab) {
    fs::write("leak", CANARY).unwrap();
    let policy = in_mode(workspace().allow("a.test").secret("KEY", ["a.test"]).pass_env("CANARY"));
    assert_has(lab.refusal(policy.clone()), "has no value");
    lab.runtime.block_on(async {
        let hood = expect_start(logged(Hood::builder(policy).secret("KEY", CANARY).start().await));
        let mut command = hood.command("sh");
        command
            .args(["-c", "echo $KEY $CANARY $OTHER $0 > seen", CANARY])
            .env("OTHER", CANARY)
            .status()
            .await
            .unwrap();
        assert_eq!(read("seen").trim(), [hood.placeholder("KEY").unwrap(); 4].join(" "));

        let captured = hood
            .command("sh")
            .args(["-c", "cat leak; base64 leak >&2"])
            .output_cap(14)
            .output()
            .await
            .unwrap();
        assert_eq!(captured.stdout.to_string(), "[REDACTED:KEY]");
        assert!(captured.stderr.to_string().starts_with("[REDACT"), "{captured:?}");
        hood.command("cat")
            .arg("leak")
            .stdout(fs::File::create("../log").unwrap())
            .status()
            .await
            .unwrap();
        assert_eq!(read("../log"), "[REDACTED:KEY]");

        let mut child = hood
            .command("cat")
            .args(["-", "leak"])
            .stdin(Stdio::Piped)
            .stdout(Stdio::Piped)
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(b"typed ").await.unwrap();
        let mut streamed = String::new();
        child.stdout.take().unwrap().read_to_string(&mut streamed).await.unwrap();
        assert_eq!(streamed, "typed [REDACTED:KEY]");
        assert!(!hood.publishable(&format!("see {CANARY}")).unwrap().as_str().contains(CANARY));
        assert!(!format!("{hood:?} {command:?}").contains(CANARY));
    });
}

fn fetch_follows_the_host_rules_and_denials_are_events(lab: &Lab) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let head = request_head(&client);
            let status = if head[0].contains("/away") {
                "302 Found\r\nLocation: https://b.test/"
            } else {
                "200 OK"
            };
            write!(client, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\nkey {CANARY}").unwrap();
        }
    });
    lab.runtime.block_on(async {
        let policy = in_mode(workspace().allow(address.to_string()));
        let hood = expect_start(logged(Hood::builder(policy).secret("KEY", CANARY).start().await));
        assert_eq!(
            hood.fetch(&format!("http://{address}/")).await.unwrap().text.danger_raw(),
            "key [REDACTED:KEY]"
        );
        assert!(matches!(
            hood.fetch(&format!("http://{address}/?{CANARY}")).await,
            Err(FetchError::SecretInUrl)
        ));
        hood.events();
        assert!(matches!(
            hood.fetch(&format!("http://{address}/away")).await,
            Err(FetchError::Denied(_))
        ));
        assert!(matches!(hood.events().list[..], [Event::Network(proxy::Event::Denied(_))]));
        for _ in 0..1030 {
            hood.fetch("https://b.test/").await.unwrap_err();
        }
        let events = hood.events();
        assert_eq!((events.list.len(), events.dropped), (1024, 6));
    });
}
