//! A hood that lives through many calls of an agent's tools.

use std::fs;

use fumehood::redact::Secret;
use fumehood::{EditError, FileError, Hood, Outcome, Policy, Stdio};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Need::Time;
use crate::lab::{
    CANARY, Lab, assert_has, expect_start, in_mode, logged, read, token_body, workspace,
};

cases![
    edit_keeps_the_real_values_and_an_exact_read_keeps_every_byte: Time,
    piped_output_is_whole_once_the_command_has_ended: Time,
    jobs_are_listed_and_killed_after_their_command_has_ended: Time,
    ungranted_file_in_the_home_is_a_denial: Time,
    own_terminal_is_redacted_and_async: Time,
    audit_log_has_the_whole_session_under_one_id: Time,
    secret_added_to_a_live_redactor_is_withheld: Time,
    clones_are_one_hood_which_ends_with_the_last: Time,
];

async fn with_secret(policy: Policy) -> Hood {
    expect_start(logged(Hood::builder(in_mode(policy)).secret("KEY", CANARY).start().await))
}

fn edit_keeps_the_real_values_and_an_exact_read_keeps_every_byte(lab: &Lab) {
    let text = |port: u16, name: &str| {
        format!("port = {port}\r\n{name} = ghp_{}\r\nkey = {CANARY}\r\n", token_body())
    };
    fs::write("settings", text(1, "token")).unwrap();
    let archive = [b"PK\x03\x04\xff\x00", CANARY.as_bytes(), b"\x00\xfe"].concat();
    fs::write("archive.zip", &archive).unwrap();
    fs::write("hidden", CANARY).unwrap();
    lab.runtime.block_on(async {
        let hood = with_secret(workspace().redact().hide("hidden")).await;
        let files = hood.files();
        files.edit("settings", "port = 1", "port = 2").await.unwrap();
        let seen = files.read_to_string("settings").await.unwrap();
        let line = seen.lines().nth(1).unwrap();
        files.edit("settings", line, line.replacen("token", "github", 1)).await.unwrap();
        assert_eq!(read("settings"), text(2, "github"));

        for (old, new, expected) in [
            // A right guess at a secret is answered as a wrong one is.
            (&CANARY[..8], "x", EditError::NotFound),
            (" = ", "=", EditError::Ambiguous(3)),
            ("", "x", EditError::Empty),
            ("key = [RED", "x", EditError::SplitsMarker),
            ("port = 2", "[REDACTED:KEY]", EditError::UnclearMarker("[REDACTED:KEY]".into())),
        ] {
            let refusal = files.edit("settings", old, new).await.unwrap_err();
            assert!(
                matches!(&refusal, FileError::Edit { cause, .. } if *cause == expected),
                "{refusal}"
            );
        }
        assert_eq!(files.edit_all("settings", " = ", ": ").await.unwrap(), 3);
        assert_eq!(read("settings"), text(2, "github").replace(" = ", ": "));

        let other: String = token_body().chars().rev().collect();
        let pair = format!("PROD=ghp_{}\nTEST=ghp_{other}\n", token_body());
        files.write("pair", &*pair).await.unwrap();
        let seen = files.read_to_string("pair").await.unwrap();
        let swapped: String = seen.split_inclusive('\n').rev().collect();
        assert_has(files.edit("pair", &*seen, swapped).await.unwrap_err(), "not clear which value");
        files.edit("pair", &*seen, seen.replace("TEST", "# Staging\nSTAGE")).await.unwrap();
        assert_eq!(read("pair"), pair.replace("TEST", "# Staging\nSTAGE"));

        files.write("login", "password=Tr0ub4dor-and-3x\n").await.unwrap();
        let refusal = files.edit("login", "password=", "note=").await.unwrap_err();
        assert_has(refusal, "would no longer be recognised");

        assert_ne!(files.read("archive.zip").await.unwrap(), archive);
        assert_eq!(files.danger_read_unredacted("archive.zip").await.unwrap(), archive);
        assert!(matches!(files.danger_read_unredacted("hidden").await, Err(FileError::Denied(_))));
    });
}

fn piped_output_is_whole_once_the_command_has_ended(lab: &Lab) {
    lab.runtime.block_on(async {
        let hood = with_secret(workspace().redact()).await;
        let mut command = hood.command("sh");
        command.args(["-c", "sleep 3600 & printf 'branch is'"]).stdout(Stdio::Piped);
        let mut child = command.spawn().unwrap();
        let mut said = [0; 9];
        child.stdout.as_mut().unwrap().read_exact(&mut said).await.unwrap();
        assert_eq!(&said, b"branch is");
        assert_eq!(hood.jobs().len(), 1);
    });
}

fn jobs_are_listed_and_killed_after_their_command_has_ended(lab: &Lab) {
    let session = lab.start(workspace());
    let hood = &session.hood;
    lab.runtime.block_on(async {
        let script = "setsid sleep 3600 & echo $!";
        let is_alive = async |id: &str| {
            let mut signal = hood.command("sh");
            let signal = signal.args(["-c", "kill -0 $0", id.trim()]).spawn().unwrap();
            signal.job().wait().await;
            signal.job().outcome().unwrap().unwrap().success()
        };
        for by_signaller in [true, false] {
            let child =
                hood.command("sh").args(["-c", script]).stdout(Stdio::Piped).spawn().unwrap();
            let (id, signaller) = (child.id(), child.signaller());
            let daemon = child.wait_with_output().await.unwrap().stdout.to_string();
            assert!(is_alive(&daemon).await);
            let [job] = &hood.jobs()[..] else { panic!("{:?}", hood.jobs()) };
            assert_eq!((job.id(), job.outcome().unwrap()), (id, Some(Outcome::Exited(0))));
            assert_eq!(job.words(), ["sh", "-c", script]);
            if by_signaller {
                signaller.kill().unwrap();
                job.wait().await;
            } else {
                job.terminate().await.unwrap();
            }
            assert!(!is_alive(&daemon).await && hood.jobs().is_empty());
        }

        let kept = hood.command("sleep").arg("3600").spawn().unwrap().job();
        let dropped = hood.command("sleep").arg("3600").kill_on_drop(true).spawn().unwrap().job();
        dropped.wait().await;
        assert_eq!(kept.outcome().unwrap(), None);
        kept.kill().await.unwrap();
        assert_eq!(kept.outcome().unwrap(), Some(Outcome::Signalled(9)));
    });
}

fn ungranted_file_in_the_home_is_a_denial(lab: &Lab) {
    let (home, note) = (lab.top.join("home"), lab.top.join("home/note"));
    fs::write(&note, CANARY).unwrap();
    assert!(lab.start(workspace().read(&note)).reads(&note));
    let session = lab.start(workspace());
    let files = session.hood.files();
    lab.runtime.block_on(async {
        let Err(FileError::Denied(why)) = files.read(&note).await else { panic!() };
        assert_has(&why, &format!("{note:?}"));
        let has_mounts = session.policy.capabilities().mounts;
        assert_has(
            &why,
            &if has_mounts { format!("rule for {home:?}") } else { "not granted".into() },
        );
        assert!(matches!(files.read("absent").await, Err(FileError::Io { .. })));
    });
}

fn own_terminal_is_redacted_and_async(lab: &Lab) {
    fs::write("leak", CANARY).unwrap();
    lab.runtime.block_on(async {
        let hood = with_secret(workspace().redact()).await;
        let mut terminal = hood.terminal().unwrap();
        terminal.resize(30, 100).unwrap();
        let script = "printf name; read name; echo $name; stty size; cat leak";
        let mut child =
            hood.command("sh").args(["-c", script]).terminal(&terminal).spawn().unwrap();
        // The prompt could be the start of a token, and shows all the same.
        terminal.read_exact(&mut [0; 4]).await.unwrap();
        terminal.write_all(b"typed\n").await.unwrap();
        let mut screen = String::new();
        terminal.read_to_string(&mut screen).await.unwrap();
        assert_eq!(screen, "typed\r\ntyped\r\n30 100\r\n[REDACTED:KEY]");
        assert!(child.wait().await.unwrap().success());
    });
}

fn audit_log_has_the_whole_session_under_one_id(lab: &Lab) {
    let token = format!("ghp_{}", token_body());
    let id = lab.runtime.block_on(async {
        let hood = with_secret(workspace().audit("../audit")).await;
        hood.command("sh").args(["-c", "exit 3", CANARY, &token]).status().await.unwrap();
        hood.command("absent").status().await.unwrap_err();
        hood.files().write("file", "contents").await.unwrap();
        hood.files().read("../outside/canary").await.unwrap_err();
        hood.command("sleep").arg("3600").spawn().unwrap();
        hood.id().to_owned()
    });
    let log = read("../audit");
    assert!(!log.contains(CANARY) && !log.contains(&token) && !log.contains("contents"));
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expected = [
        json!({"event": "started"}),
        json!({"event": "command", "command": 1}),
        json!({"event": "outcome", "command": 1, "outcome": {"exited": 3}}),
        json!({"event": "not_started", "program": "absent"}),
        json!({"event": "file", "tool": "write", "path": "file", "denied": null}),
        json!({"event": "file", "tool": "read", "path": "../outside/canary"}),
        json!({"event": "command", "command": 2, "words": ["sleep", "3600"]}),
        json!({"event": "outcome", "command": 2, "outcome": {"signalled": 9}}),
        json!({"event": "ended"}),
    ];
    assert_eq!(lines.len(), expected.len(), "{log}");
    for (line, expected) in lines.iter().zip(expected) {
        assert!(
            expected.as_object().unwrap().iter().all(|(key, value)| line[key] == *value),
            "{line}"
        );
        assert_eq!(line["run"], id);
    }
}

fn secret_added_to_a_live_redactor_is_withheld(lab: &Lab) {
    let session = lab.start(workspace().pass_env("CANARY"));
    let hood = &session.hood;
    let mut prepared = hood.command("sh");
    prepared.args(["-c", "echo $0 $OWN $CANARY > seen", CANARY]).env("OWN", CANARY);
    lab.runtime.block_on(prepared.status()).unwrap();
    assert_eq!(read("seen").trim(), [CANARY; 3].join(" "));
    hood.redactor().add_secret(Secret::new("LATE", CANARY).unwrap());
    lab.runtime.block_on(prepared.status()).unwrap();
    assert_eq!(read("seen").trim(), ["[REDACTED:LATE]"; 3].join(" "));
}

fn clones_are_one_hood_which_ends_with_the_last(lab: &Lab) {
    lab.runtime.block_on(async {
        let first = with_secret(workspace()).await;
        let mut child = first.command("sleep").arg("3600").spawn().unwrap();
        let second = first.clone();
        drop(first);
        let task = tokio::spawn(async move {
            assert_eq!(second.jobs().len(), 1);
            second.files().write("file", "text").await.unwrap();
            second.files().edit("file", "text", "more").await.unwrap();
            second.command("true").status().await.unwrap()
        });
        assert!(task.await.unwrap().success());
        assert_eq!(child.wait().await.unwrap(), Outcome::Signalled(9));
    });
}
