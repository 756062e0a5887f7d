//! Commands that reach a run from another terminal.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::TempDir;

/// A scratch home, with a project directory in it.
struct User(TempDir);

/// `fumehood run` of a shell that takes one line at a time.
struct Shell(Child, BufReader<ChildStdout>);

impl User {
    fn new() -> Self {
        // Longer than the path of a socket can be.
        let user = Self(tempfile::Builder::new().prefix(&"long".repeat(30)).tempdir().unwrap());
        fs::create_dir(user.path("project")).unwrap();
        user
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fumehood"));
        command.args(line.split_whitespace()).current_dir(self.path("project")).env_clear();
        command.env("HOME", self.0.path()).env("PATH", "/usr/bin:/bin");
        command
    }

    /// The exit status, and all that was printed.
    fn types(&self, line: &str) -> (i32, String) {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    }

    #[track_caller]
    fn is_told(&self, line: &str, status: i32, part: &str) -> String {
        let said = self.types(line);
        assert!(said.0 == status && said.1.contains(part), "{line}: {said:?}");
        said.1
    }

    fn shell(&self, options: &str) -> Shell {
        let mut command = self.command(&format!("run {options} -- sh -c"));
        command.arg("while read -r line; do eval \"$line\" >&2; echo $?; done");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut shell = Shell(child, output);
        assert!(shell.succeeds("true"));
        shell
    }
}

impl Shell {
    fn succeeds(&mut self, line: &str) -> bool {
        writeln!(self.0.stdin.as_mut().unwrap(), "{line}").unwrap();
        let mut status = String::new();
        self.1.read_line(&mut status).unwrap();
        status == "0\n"
    }

    /// What it printed on standard error.
    fn end(self) -> String {
        String::from_utf8(self.0.wait_with_output().unwrap().stderr).unwrap()
    }
}

/// Serves an empty repository to git.
fn repository() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let _ = client
                .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
    });
    address
}

#[test]
fn allow_reaches_the_projects_running_sandboxes_and_the_denial_names_it() {
    let (user, address) = (User::new(), repository());
    fs::write(user.path("note"), "text").unwrap();
    let fetch = format!("no_proxy= NO_PROXY= git ls-remote http://{address}/");
    user.is_told(&format!("allow {address}"), 125, "no sandbox that takes grants is running");

    let mut shells = [user.shell(""), user.shell("")];
    for shell in &mut shells {
        assert!(!shell.succeeds(&fetch) && !shell.succeeds("cat ../note"));
        assert!(!shell.succeeds("ls ~/.local/state/fumehood/control"));
    }
    let said = user.is_told(&format!("allow {address} --read ../note"), 0, "granted to the run");
    assert_eq!(said.lines().count(), 2);
    user.is_told("allow --read ..", 1, "grant it to a new sandbox");
    for mut shell in shells {
        assert!(shell.succeeds(&fetch) && shell.succeeds("cat ../note"));
        let said = shell.end();
        assert!(
            said.contains(&format!("run `fumehood allow {address}` in another terminal")),
            "{said}"
        );
        assert!(!said.contains("rescued"), "{said}");
    }
    assert!(!user.shell("").succeeds("cat ../note"), "it was saved");
}

#[test]
fn allow_reaches_no_other_project_no_named_policy_and_no_dead_run() {
    let user = User::new();
    fs::write(user.path("note"), "text").unwrap();
    fs::write(user.path("whole.toml"), "version = 1").unwrap();
    fs::create_dir(user.path("other")).unwrap();
    let mut killed = user.shell("");
    killed.0.kill().unwrap();
    killed.end();

    let options = ["--policy ../whole.toml", "--preset system", "--workspace ../other"];
    let shells = options.map(|options| user.shell(options));
    user.is_told("allow --read ../note", 125, "no sandbox that takes grants is running");
    for mut shell in shells {
        assert!(!shell.succeeds(&format!("cat {}", user.path("note").display())));
        shell.end();
    }
    assert_eq!(fs::read_dir(user.path(".local/state/fumehood/control")).unwrap().count(), 0);
}

impl User {
    fn save(&self, name: &str, text: &str) {
        fs::write(self.path("project").join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path("project").join(name)).ok()
    }

    /// The directory of the project's latest run.
    fn latest_run(&self) -> PathBuf {
        let id = self.types("changes --list").1.lines().last().unwrap().to_owned();
        let projects = fs::read_dir(self.path(".local/state/fumehood/undo")).unwrap();
        projects.map(|project| project.unwrap().path().join(&id)).find(|run| run.exists()).unwrap()
    }
}

#[test]
fn changes_are_shown_and_undone_in_part_in_whole_again_and_back() {
    let user = User::new();
    user.is_told("undo", 125, "add --undo");
    for name in ["edited", "removed", "shared"] {
        user.save(name, "old\n");
    }
    let mut shell = user.shell("--undo");
    assert!(
        shell.succeeds("echo new | tee edited shared; rm removed; mkdir made; touch made/file")
    );
    assert!(shell.end().contains("4 files changed; see `fumehood changes`"));
    user.save("shared", "the user's");

    let listing = "modified edited\nadded    made/\nadded    made/file\nremoved  removed\n\
                   modified shared (stays: it has been changed since, from outside)\n";
    assert_eq!(user.types("changes"), (0, listing.into()));
    user.is_told("changes --diff", 0, "--- edited\n+++ edited\n@@ -1 +1 @@\n-old\n+new\n");
    user.is_told("undo misspelt", 125, "did not remove it");
    user.is_told("undo 20200101-000000-00000000", 125, "has no recorded run");
    user.is_told("undo removed", 0, "removed  removed\n");
    assert_eq!(["removed", "edited"].map(|name| user.read(name).unwrap()), ["old\n", "new\n"]);

    user.is_told("undo", 1, "--to before-undo-2` brings it back");
    assert_eq!(["edited", "shared"].map(|name| user.read(name).unwrap()), ["old\n", "the user's"]);
    assert!(!user.path("project/made").exists());
    user.is_told("undo", 1, "nothing to undo");
    user.is_told("undo --to before-undo-2", 0, "made/file");
    assert_eq!(user.read("edited").unwrap(), "new\n");

    user.is_told(
        "run --undo --undo-limit 1B -- rm edited",
        1,
        "add --undo-limit with a larger size",
    );
    user.is_told("undo", 0, "nothing to undo");
    user.is_told("run --undo --stage ../stage -- true", 125, "nothing to undo");
}

#[test]
fn undo_stops_a_live_run_and_survives_sigkill_of_one() {
    let user = User::new();
    user.save("file", "old\n");
    for is_killed in [false, true] {
        let mut shell = user.shell("--undo");
        assert!(shell.succeeds("exec 3> file; echo half >&3; touch made"));
        user.is_told("changes", 0, "modified file\nadded    made\n");
        if is_killed {
            shell.0.kill().unwrap();
            shell.0.wait().unwrap();
            let mut journal =
                fs::File::options().append(true).open(user.latest_run().join("journal"));
            journal.as_mut().unwrap().write_all(br#"{"kept":{"path":"/cut short"#).unwrap();
        }
        let said = user.is_told("undo", 0, "undone");
        assert_eq!(said.contains("stopped the run"), !is_killed);
        assert_eq!((user.read("file").unwrap(), user.read("made")), ("old\n".into(), None));
        user.is_told("undo", 0, "nothing to undo");
        shell.end();
    }
}

#[test]
fn mcp_names_allow_takes_its_grant_and_ends_for_undo() {
    let user = User::new();
    fs::write(user.path("note"), "granted-text").unwrap();
    let mut command = user.command("mcp --undo");
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: &str| {
        let request =
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
        replies.next().unwrap().unwrap()
    };
    let client = r#""capabilities":{},"clientInfo":{"name":"test","version":"1"}"#;
    ask("initialize", &format!(r#"{{"protocolVersion":"2025-06-18",{client}}}"#));
    let read = r#"{"name":"read_file","arguments":{"path":"../note"}}"#;
    assert!(ask("tools/call", read).contains("`fumehood allow --read PATH`"));
    user.is_told("allow --read ../note", 0, "granted to the run");
    assert!(ask("tools/call", read).contains("granted-text"));
    ask("tools/call", r#"{"name":"shell","arguments":{"command":"touch made"}}"#);
    user.is_told("undo", 0, "added    made");
    assert!(server.wait().unwrap().success() && user.read("made").is_none());
}

#[test]
fn diff_of_an_ended_run_shows_no_key_file_that_was_moved() {
    let user = User::new();
    fs::create_dir(user.path("project/old")).unwrap();
    user.save("old/.env", "NAME=hidden-text\n");
    user.is_told("run --undo -- mv old new", 0, "");
    let diff = user.is_told("changes --diff", 0, "added    new/.env\n(not shown");
    assert!(!diff.contains("hidden-text"), "{diff}");
}

#[test]
fn undo_that_is_killed_half_way_is_completed_by_the_next() {
    let user = User::new();
    let names: Vec<_> = (0..300).map(|number| format!("file-{number:03}")).collect();
    names.iter().for_each(|name| user.save(name, name));
    let mut shell = user.shell("--undo");
    assert!(shell.succeeds("rm file-*"));
    shell.end();
    for name in [&names[20], &names[150]] {
        let mut undo =
            user.command("undo").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while user.read(name).is_none() && undo.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        undo.kill().unwrap();
        undo.wait().unwrap();
    }
    assert_eq!(user.types("undo").0, 0);
    assert!(names.iter().all(|name| user.read(name).as_ref() == Some(name)));
}

/// This is what users have on their disks, so it must open in every later release.
#[test]
fn store_of_format_1_opens_and_old_newer_or_damaged_ones_are_dealt_with() {
    let user = User::new();
    user.types("run --undo -- true");
    let (run, project) = (user.latest_run(), user.path("project").canonicalize().unwrap());
    let journal = r#"{"version":1,"workspace":"TOP","started":[1767225600,5]}
{"kept":{"path":"TOP/file","version":{"stamp":{"kind":"file","mode":420,"inode":7,"size":3,"modified":[1,2]},"owner":[0,0],"contents":{"offset":2,"length":3},"is_hidden":false},"by_host":false}}
{"changing":{"path":"TOP/file","inode":null}}
{"left":{"path":"TOP/file","stamp":null}}
{"checkpoint":"later"}
{"taken_over":{"path":"TOP/other"}}
"#
    .replace("TOP", project.to_str().unwrap());
    let store = |journal: &str, contents: &str| {
        fs::write(run.join("journal"), journal).unwrap();
        fs::write(run.join("contents"), contents).unwrap();
    };
    store(&journal.replacen(":1,", ":2,", 1), "..old");
    user.is_told("undo", 125, "only a newer fumehood can read");
    store(&journal.replace("changing", "chang\0ng"), "..old");
    user.is_told("undo", 125, "line 3 of");
    store(&journal, "..o");
    user.is_told("undo", 125, "cut short");
    assert_eq!(user.read("file"), None);
    store(&journal, "..old");
    user.is_told("undo", 0, "removed  file");
    assert_eq!(user.read("file").unwrap(), "old");

    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(15 * 24 * 60 * 60);
    for file in [run.join("journal"), user.path(".local/state/fumehood/undo/pruned")] {
        fs::File::create(file).unwrap().set_modified(long_ago).unwrap();
    }
    user.types("run --undo -- true");
    assert!(!run.exists());
}
