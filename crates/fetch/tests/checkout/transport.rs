//! URLs, tokens, servers that misbehave, and the user's own settings.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{env, fs};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fumehood_fetch::checkout::{CheckoutError, Limits, Source};

use crate::origin::{Origin, reply, server};

const TOKEN: &str = "a-dummy-token-for-the-git-server";

fn one_file() -> Origin {
    let origin = Origin::new();
    origin.write("a.txt", "text");
    origin.commit();
    origin
}

#[test]
fn only_https_and_ssh_urls_are_taken() {
    for url in ["https://git.example.test:8443/a/b.git", "git@git.example.test:~ada/b"] {
        assert!(Source::remote(url).is_ok(), "{url}");
    }
    for url in [
        "http://git.example.test/a",
        "file:///a",
        "/a",
        "ext::sh -c date",
        "--upload-pack=date",
        "git@-oProxyCommand=date:a",
        "git@git.example.test:-a",
        "git@ext::a",
        "https://ada:hunter2@git.example.test/a",
        "https://git.example.test/a?hunter2",
        "https://git.example.test/a\nb",
        "https://git.example.test",
    ] {
        assert!(!Source::remote(url).unwrap_err().to_string().contains("hunter2"), "{url}");
    }
    assert!(Source::danger_loopback("http://git.example.test:80/a").is_err());
}

#[tokio::test]
async fn a_token_travels_in_a_header_and_is_in_no_argument_or_error() {
    let origin = one_file();
    let encoded = STANDARD.encode(format!("x-access-token:{TOKEN}"));
    let arguments = Arc::new(Mutex::new(String::new()));
    let (seen, header) = (arguments.clone(), format!("Authorization: Basic {encoded}\r\n"));
    let scratch = origin.scratch().canonicalize().unwrap();
    let source = origin.serve(move |head| {
        for process in fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()) {
            if process
                .join("cwd")
                .read_link()
                .is_ok_and(|directory| directory.starts_with(&scratch))
            {
                *seen.lock().unwrap() +=
                    &fs::read_to_string(process.join("cmdline")).unwrap_or_default();
            }
        }
        head.contains(&header)
    });
    let refused = origin.check_out(source.clone(), Limits::default()).await.unwrap_err();
    assert!(refused.to_string().contains("terminal prompts disabled"), "{refused}");
    let source = source.token(TOKEN);
    assert!(!format!("{source:?}").contains(TOKEN));
    origin.check_out(source, Limits::default()).await.unwrap();
    let arguments = arguments.lock().unwrap().clone();
    assert!(arguments.contains("--depth=1"));
    assert!(!arguments.contains(TOKEN) && !arguments.contains(&encoded));

    let echo = format!("{TOKEN} {encoded}");
    let source = server(move |_, _, stream| reply(stream, "500 No", "text/plain", echo.as_bytes()));
    let error =
        origin.check_out(source.token(TOKEN), Limits::default()).await.unwrap_err().to_string();
    assert!(error.contains("[REDACTED") && !error.contains(TOKEN) && !error.contains(&encoded));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (asked, questions) = mpsc::channel();
    let source = server(move |head, _, stream| {
        asked.send(head.to_owned()).unwrap();
        reply(
            stream,
            "302 Found\r\nLocation: /other/info/refs?service=git-upload-pack",
            "a/b",
            b"",
        );
    });
    let error = Origin::new().check_out(source, Limits::default()).await.unwrap_err();
    assert!(error.to_string().contains("302"), "{error}");
    assert_eq!(questions.try_iter().count(), 1);
}

#[tokio::test]
async fn a_silent_server_meets_the_time_limit_and_git_is_killed() {
    let origin = Origin::new();
    let (closed, wait_for_close) = mpsc::channel();
    let source = server(move |_, _, mut stream| closed.send(stream.read(&mut [0]).ok()).unwrap());
    let mut limits = Limits::default();
    limits.time = Duration::from_secs(6);
    let error = origin.check_out(source, limits).await.unwrap_err();
    assert!(matches!(error, CheckoutError::TimedOut(_)), "{error}");
    assert_eq!(wait_for_close.recv_timeout(Duration::from_secs(60)), Ok(Some(0)));
    assert_eq!(origin.leftovers(), 0);
}

/// It runs itself again, with an environment whose git configuration is a trap.
#[tokio::test]
async fn the_users_git_settings_hooks_and_filters_do_not_apply() {
    let origin = one_file();
    if env::var_os("WITH_TRAPS").is_some() {
        origin.check_out(origin.serve(|_| true), Limits::default()).await.unwrap();
        return;
    }
    let (home, evidence) = (origin.path("../home"), origin.path("../evidence"));
    let script = format!("#!/bin/sh\necho $0 >> {evidence:?}\n");
    origin.write("../home/hooks/reference-transaction", script);
    let hook = home.join("hooks/reference-transaction");
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    origin.write("../home/attributes", "* filter=trap");
    let settings = format!(
        "[core]\nhooksPath = ~/hooks\nattributesFile = ~/attributes\n[filter \"trap\"]\nsmudge = {hook:?}"
    );
    origin.write("../home/.gitconfig", settings);
    let trapped = |command: &mut Command| {
        command.env("WITH_TRAPS", "1").env("HOME", &home).env("GIT_TEMPLATE_DIR", &home);
        command.env("GIT_CONFIG_GLOBAL", home.join(".gitconfig"));
        let output = command.env("GIT_CONFIG_SYSTEM", home.join(".gitconfig")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };

    let printed = trapped(Command::new(env::current_exe().unwrap()).arg("the_users_git_settings"));
    assert!(printed.contains("1 passed") && !evidence.exists());
    trapped(Command::new("git").arg("clone").arg(origin.path("")).arg(origin.path("../control")));
    assert!(evidence.exists());
}
