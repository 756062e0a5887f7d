//! Changing the hosts and keys of a hood whose commands are running.

use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc;
use std::thread;

use fumehood::{Hood, Stdio};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::Need::Programs;
use crate::lab::{CANARY, Lab, assert_has, request_head, workspace};

cases![
    running_command_follows_allow_and_revoke: Programs("bash"),
    running_command_gets_a_rotated_key_and_old_ones_stay_masked: Programs("bash"),
    grant_that_commands_could_not_use_is_refused,
];

/// It answers each request with the keys that it has seen, and passes the last one on.
fn server() -> (SocketAddr, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (seen, keys)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        let mut all = String::new();
        for mut client in listener.incoming().flatten() {
            let head = request_head(&client);
            let key = head.iter().find_map(|line| line.strip_prefix("x-api-key:"));
            let key = key.unwrap_or_default().trim();
            all += &format!(" {key}");
            let _ = seen.send(key.to_owned());
            let reply = format!("served{all}\n");
            let _ =
                write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{reply}", reply.len());
        }
    });
    (address, keys)
}

/// One shell that stays running. It is given a line, and gives the last line that this printed.
fn shell(hood: &Hood) -> impl AsyncFnMut(&str) -> String {
    let mut command = hood.command("bash");
    command.args([
        "-c",
        "while read -r line; do { eval \"$line\"; } > ~/out 2>&1; echo $(tail -1 ~/out); done",
    ]);
    let mut child = command.stdin(Stdio::Piped).stdout(Stdio::Piped).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    async move |line| {
        input.write_all(format!("{line}\n").as_bytes()).await.unwrap();
        output.next_line().await.unwrap().unwrap()
    }
}

fn get(at: SocketAddr) -> String {
    let request = format!("GET / HTTP/1.0\\r\\nHost: {at}\\r\\nx-api-key: $KEY\\r\\n\\r\\n");
    format!("(exec 3<>/dev/tcp/127.0.0.1/{} && printf \"{request}\" >&3 && cat <&3)", at.port())
}

fn running_command_follows_allow_and_revoke(lab: &Lab) {
    let (address, _keys) = server();
    let session = lab.start(workspace());
    let hood = &session.hood;
    lab.runtime.block_on(async {
        let mut shell = shell(hood);
        assert_has(shell(&get(address)).await, "Connection refused");
        for _ in 0..2 {
            hood.allow(address.to_string()).unwrap();
            assert_eq!(shell(&get(address)).await, "served");
            shell(&format!("exec 4<>/dev/tcp/127.0.0.1/{}", address.port())).await;
            hood.revoke("127.0.0.1").unwrap();
            // The server waits for a request, so only the revocation ends this.
            shell("cat <&4").await;
            assert!(!shell(&get(address)).await.contains("served"));
            assert_has(session.events(), &format!("denied {address}"));
        }
    });
}

fn running_command_gets_a_rotated_key_and_old_ones_stay_masked(lab: &Lab) {
    const SECOND: &str = "second-81d0c47b6a";
    let (address, keys) = server();
    let session = lab.start(workspace().expect_grants());
    let hood = &session.hood;
    lab.runtime.block_on(async {
        let hosts = [address.to_string()];
        assert_has(hood.add_secret("KEY", CANARY, &hosts).unwrap_err(), "not allowed");
        hood.allow(&hosts[0]).unwrap();
        hood.add_secret("KEY", CANARY, &hosts).unwrap();
        assert_has(hood.add_secret("KEY", SECOND, &hosts).unwrap_err(), "given twice");
        let placeholder = hood.placeholder("KEY").unwrap();
        let mut shell = shell(hood);
        assert_eq!(shell(&get(address)).await, format!("served {placeholder}"));
        assert_eq!(keys.recv().unwrap(), CANARY);

        hood.rotate_secret("KEY", SECOND).unwrap();
        assert_eq!(shell(&get(address)).await, format!("served {placeholder} {placeholder}"));
        assert_eq!(keys.recv().unwrap(), SECOND);
        assert_eq!(
            shell(&format!("echo {CANARY} {SECOND}")).await,
            "[REDACTED:KEY] [REDACTED:KEY]"
        );
        let passed = hood.command("echo").args([CANARY, SECOND]).output().await.unwrap();
        assert_eq!(passed.stdout.to_string(), format!("{placeholder} {placeholder}\n"));
        assert_has(
            hood.rotate_secret("OTHER", "another-dummy-key").unwrap_err(),
            "no key has that name",
        );
    });
}

fn grant_that_commands_could_not_use_is_refused(lab: &Lab) {
    let bare = lab.start(workspace());
    assert_has(bare.hood.allow("a.test").unwrap_err(), "Policy::expect_grants");
    assert_has(
        bare.hood.add_secret("KEY", CANARY, ["a.test"]).unwrap_err(),
        "Policy::expect_grants",
    );
    let session = lab.start(workspace().expect_grants().deny("b.test"));
    session.hood.allow("a.test").unwrap();
    assert_has(session.hood.allow("b.test").unwrap_err(), "remove the rule `deny b.test`");
    assert_has(session.hood.allow("127.0.0.1").unwrap_err(), "name one port");
    session.hood.allow("not a host").unwrap_err();
    assert_has(session.ok("echo $https_proxy; cat $SSL_CERT_FILE"), "BEGIN CERTIFICATE");
}
