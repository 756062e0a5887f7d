//! `fumehood run`, `doctor`, `explain` and `policy`. The conformance suite tests the sandbox itself.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A scratch home, with a project directory in it.
struct User(TempDir);

impl User {
    fn new() -> Self {
        let user = Self(tempfile::tempdir().unwrap());
        user.save("project/.env", "KEY=canary");
        user
    }

    fn save(&self, name: &str, contents: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// The exit status, and all that was printed.
    fn fumehood<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fumehood"));
        command.args(arguments).current_dir(self.0.path().join("project")).env_clear();
        let output =
            command.env("HOME", self.0.path()).env("PATH", "/usr/bin:/bin").output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text.replace(self.0.path().to_str().unwrap(), "HOME"))
    }

    fn types(&self, line: &str) -> (i32, String) {
        self.fumehood(line.split(' '))
    }
}

#[test]
fn bad_policy_flag_or_path_exits_125_and_runs_nothing() {
    let user = User::new();
    user.save("unknown.toml", "version = 1\n\n[files]\nreed = []\n");
    user.save("newer.toml", "version = 2\nlater = true\n");
    user.save("bare.toml", "preset = 'empty'\n");
    for (options, message) in [
        ("--policy ../unknown.toml", "4 | reed = []"),
        ("--policy ../newer.toml", "reads `version = 1`, not 2"),
        ("--policy ../bare.toml", "make its first line `version = 1`"),
        ("--policy absent.toml", "No such file or directory (os error 2); correct the path"),
        ("--policy ..", "name a file"),
        ("--audit ..", "name a file"),
        ("--home .env", "name a directory"),
        ("--extra-ca absent", "correct the path"),
        ("--hide a[", "put it in brackets"),
        ("--nonsense", "unexpected argument"),
        ("--preset all", "expected one of `workspace`, `system`, `empty`"),
        ("--preset empty --workspace .", "--write or --read"),
        ("--timeout 30", "such as 30s"),
        ("--memory 512", "such as 512MiB"),
        ("--cpus nan", "a number of cores"),
        ("--read absent", "create it, or remove the rule"),
        ("--write /proc/sys", "is the sandbox's own"),
        ("--socket .env", "is not a unix socket"),
        ("--workspace .env", "name a directory"),
        ("--hide .", "is hidden"),
        ("--allow 127.0.0.1", "name one port"),
        ("--allow 127.0.0.1:8000 --publish 8000", "both published and allowed"),
        ("--extra-ca .env", "project/.env\" as an extra CA"),
        ("--secret KEY@a.test", "export that variable"),
        ("--secret PATH@a.test", "add --allow a.test"),
    ] {
        let (status, text) = user.types(&format!("run {options} -- touch ran"));
        assert!(status == 125 && text.contains(message), "{options}: {status} {text}");
        assert!(!user.0.path().join("project/ran").exists());
    }
}

#[test]
fn home_is_refused_as_a_workspace_with_the_flag_that_names_it() {
    let user = User::new();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fumehood"));
    command.args(["run", "true"]).current_dir(&user.0).env_clear().env("HOME", user.0.path());
    let said = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(said.contains("holds your whole home") && said.contains("(--workspace \""), "{said}");
}

#[test]
fn a_path_cannot_forge_a_second_line_in_a_message() {
    let user = User::new();
    user.save("key.toml", "version = 1\n\"[\\nfumehood:fine\" = 1");
    for line in [
        "run --policy ../key.toml true",
        "run --hide NAME true",
        "run --read NAME true",
        "run --audit NAME true",
        "run --policy NAME true",
        "sanitize NAME",
        "sanitize --report NAME .env",
        "redact NAME",
        "redact --secrets-file NAME",
        "redact --report NAME .env",
        "man NAME",
        "NAME",
        "redact .env NAME",
        "run --preset NAME true",
    ] {
        let (status, text) = user.types(&line.replace("NAME", ".env/[\nfumehood:fine"));
        assert!(status != 0 && text.contains("[\\nfumehood:fine"), "{line}: {text}");
        assert!(!text.contains("\nfumehood:fine"), "{line}: {text}");
    }
}

#[test]
fn flags_add_to_the_users_policy_file_however_it_was_saved() {
    let user = User::new();
    let file = "version = 1\n[files]\nread = [\"~/données\"]\n[limits]\ntimeout = \"15m\"\n";
    let expected = "version = 1\npreset = \"workspace\"\n\n[files]\nread = [\"~/données\", \
                    \"HOME/project/b\"]\n\n[limits]\ntimeout = \"15m\"\nmemory = \"512MiB\"\n";
    user.save("project/fumehood/policy.toml", "a repository's own is never read");
    for saved in [file.to_owned(), format!("\u{feff}\r\n{}", file.replace('\n', "\r\n\r\n"))] {
        user.save(".config/fumehood/policy.toml", &saved);
        assert_eq!(user.types("policy show --read b --memory 512mib"), (0, expected.to_owned()));
    }
}

#[test]
fn policy_in_the_manual_opens_and_its_keys_are_the_schemas() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/policy.md");
    let manual = fs::read_to_string(manual).unwrap();
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let user = User::new();
    user.save("policy.toml", example);
    assert_eq!(user.types("policy show --policy ../policy.toml").0, 0);
    let schema: serde_json::Value = serde_json::from_str(&user.types("policy schema").1).unwrap();
    for (table, name) in [
        ("files", "Files"),
        ("env", "Env"),
        ("network", "Network"),
        ("limits", "Limits"),
        ("output", "Output"),
    ] {
        for key in schema["$defs"][name]["properties"].as_object().unwrap().keys() {
            assert!(
                manual.contains(&format!("`{table}.{key}`")),
                "{table}.{key} is not documented"
            );
        }
    }
}

#[test]
fn explain_names_the_rule_and_the_flag() {
    let user = User::new();
    for (question, status, message) in [
        ("write new", 0, "the workspace"),
        ("read .env", 1, "it usually holds keys); to allow it, add --read \"HOME/project/.env\""),
        ("--read .env read .env", 0, "your rule"),
        ("write .envrc", 1, "on the host); to allow it, add --write \"HOME/project/.envrc\""),
        ("--write .envrc write .envrc", 0, "the workspace"),
        ("connect a.test", 1, "--allow a.test"),
        ("--allow *.a.test connect https://b.a.test/", 0, "allow *.a.test"),
    ] {
        let answer = user.types(&format!("explain {question}"));
        assert!(answer.0 == status && answer.1.contains(message), "{question}: {answer:?}");
    }
}

#[test]
fn restore_lists_what_is_quarantined_and_gives_it_its_name_back() {
    let user = User::new();
    user.save("project/.envrc.fumehood-blocked", "mine");
    assert_eq!(user.types("restore"), (0, "\".envrc.fumehood-blocked\"\n".into()));
    assert_eq!(user.types("restore .envrc.fumehood-blocked"), (0, "restored \".envrc\"\n".into()));
    assert_eq!(fs::read_to_string(user.0.path().join("project/.envrc")).unwrap(), "mine");
    let (status, said) = user.types("restore .env");
    assert!(status != 0 && said.contains("was not quarantined"), "{said}");
}

#[test]
fn doctor_prints_an_apparmor_profile() {
    let (status, text) = User::new().types("doctor --apparmor .env");
    assert!(
        status == 0 && text.contains("\"HOME/project/.env\" flags=(unconfined) {\n  userns,"),
        "{text}"
    );
}

#[test]
#[ignore = "needs user namespaces"]
fn run_exits_as_the_command_did_and_says_nothing_of_its_own() {
    let user = User::new();
    let (status, said) = user.types("run cat .env");
    assert!(status == 0 && said.lines().count() == 1, "{said}");
    assert!(said.contains("hidden, to keep keys out: \".env\"; --read PATH"), "{said}");
    assert_eq!(user.types("run --quiet cat .env"), (0, String::new()));
    assert_eq!(user.types("run --read .env cat .env"), (0, "KEY=canary".into()));

    fs::rename(user.0.path().join("project/.env"), user.0.path().join("project/notes")).unwrap();
    for (script, status) in [("true", 0), ("exit 2", 2), ("kill -INT $$", 130)] {
        assert_eq!(user.fumehood(["run", "--", "sh", "-c", script]), (status, String::new()));
    }
    for (line, status) in [("--timeout 50ms sleep 600", 124), ("./notes", 126), ("absent", 127)] {
        assert_eq!(user.types(&format!("run {line}")).0, status);
    }
    let (status, said) = user.types("run touch .envrc .envrc");
    let refusal = "fumehood: refused a change to \"HOME/project/.envrc\": direnv runs it on the host; \
                   make the change outside, or add --write \"HOME/project/.envrc\"\n";
    assert_eq!((status, said.matches(refusal).count()), (1, 1), "{said}");
    assert!(!user.types("run --quiet touch .envrc").1.contains("fumehood"));
    assert_eq!(user.types("run --write .envrc touch .envrc"), (0, String::new()));
    let (status, report) = user.types("doctor --json");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!((status, &report["enforcement"]["backend"]), (0, &"native".into()));
}

#[test]
#[ignore = "needs user namespaces"]
fn doctor_and_run_give_the_fix_where_namespaces_are_blocked() {
    let (user, own) = (User::new(), env!("CARGO_BIN_EXE_fumehood"));
    // A sandbox is such a host. One with a guard would hide Landlock too.
    for (verb, expected) in [(&["doctor"][..], 1), (&["run", "true"], 125)] {
        let (status, text) = user.fumehood(
            [&["run", "--preset", "system", "--write", ".", "--read", own, "--", own], verb]
                .concat(),
        );
        assert!(status == expected && text.contains("user namespaces are blocked"), "{text}");
        assert!(text.contains("--security-opt seccomp=unconfined"), "{text}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn this_repositorys_own_tests_pass_inside() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fumehood"));
    // The build directory of the run that is going on is locked.
    command.args(
        "run --env CARGO_TARGET_DIR=/tmp/target -- cargo test --offline -p fumehood-contain"
            .split(' '),
    );
    // Root's commands cannot set that bit.
    command.args(["--", "--skip", "set_user_id"]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("test result: ok"));
}

#[test]
#[ignore = "needs user namespaces"]
fn staged_run_is_shown_and_then_applied_or_discarded() {
    let user = User::new();
    fs::remove_file(user.0.path().join("project/.env")).unwrap();
    let run = |script| user.fumehood(["run", "--stage", "../stage", "sh", "-c", script]);
    assert_eq!(run("echo new > one; touch two .envrc"), (0, String::new()));
    assert!(user.types("stage diff ../stage").1.contains("add    one\n@@ -0,0 +1 @@\n+new\n"));
    assert!(user.types("stage diff --summary ../stage").1.contains("add    one\nadd    two\n"));

    user.save("project/two", "mine");
    let (status, text) = user.types("stage apply ../stage");
    assert!(status == 1 && text.contains("two [conflict: the host has made it]"), "{text}");
    let (status, text) = user.types("stage apply --skip-conflicts ../stage");
    assert!(status == 0 && text.contains("applied 1 of 3 changes"), "{text}");
    assert_eq!(fs::read_to_string(user.0.path().join("project/one")).unwrap(), "new\n");

    assert_eq!(user.types("stage discard ../stage"), (0, String::new()));
    assert_eq!(user.types("stage diff ../stage").0, 125);
}

#[test]
#[ignore = "needs user namespaces, and Linux 6.6 for a stage on tmpfs"]
fn stage_that_filled_its_disk_is_shown_and_applied_in_parts() {
    let user = User::new();
    let script = r#"mkdir ../small; mount -t tmpfs -o size=1m tmpfs ../small; stage=../small/stage
        "$0" run --stage $stage -- sh -c 'echo 1 | tee one > two; ! cat /dev/zero > big'
        "$0" stage diff --patch $stage | git apply --check
        "$0" stage apply $stage one; test ! -e two
        "$0" stage apply $stage; test ! -e $stage; cat one two"#;
    let mut command = Command::new("unshare");
    command.args(["-rm", "sh", "-ec", script, env!("CARGO_BIN_EXE_fumehood")]);
    command.current_dir(user.0.path().join("project")).env_clear();
    let output = command.env("HOME", user.0.path()).env("PATH", "/usr/bin:/bin").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("No space left"), "{output:?}");
    assert!(output.status.success() && output.stdout == b"1\n1\n", "{output:?}");
}

#[test]
fn a_value_of_several_lines_does_not_depend_on_the_files_line_endings() {
    let file = "version = 1\n[env.set]\nA = '''\nb\nc'''\n";
    let expected = fumehood::Policy::default().env("A", "b\nc");
    assert_eq!(fumehood::Policy::from_toml(&file.replace('\n', "\r\n")).unwrap(), expected);
}

#[test]
fn backend_is_chosen_by_flag_or_file_and_auto_says_which() {
    let user = User::new();
    let (status, said) = user.types("run --backend auto -- true");
    assert!(status == 0 && said.starts_with("fumehood: using the "), "{said}");
    assert_eq!(user.types("run -q --backend auto -- true"), (0, String::new()));

    user.save("weaker.toml", "version = 1\nbackend = 'landlock'\n");
    let (status, said) = user.types("run --policy ../weaker.toml -- cat .env");
    assert!(status == 0 && said.contains("hidden, to keep") && !said.contains("canary"), "{said}");

    user.save("image.toml", "version = 1\n[docker]\nimage = 'tools'\n");
    assert!(
        user.types("policy show --policy ../image.toml --backend docker")
            .1
            .contains("image = \"tools\"")
    );
    for (line, cause) in [
        ("run --backend podman -- true", "expected one of"),
        ("run --policy ../image.toml -- true", "(--backend docker)"),
        ("run --backend landlock --stage ../stage -- true", "only the native backend"),
    ] {
        let (status, said) = user.types(line);
        assert!(status == 125 && said.contains(cause), "{line}: {said}");
    }
}
