//! `fumehood completions` and `fumehood man`.

use std::fs;
use std::process::Command;

fn fumehood() -> Command {
    Command::new(env!("CARGO_BIN_EXE_fumehood"))
}

#[test]
fn each_shell_gets_completions_for_the_options() {
    for shell in ["bash", "elvish", "fish", "PowerShell", "zsh"] {
        let output = fumehood().args(["completions", shell]).output().unwrap();
        let script = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success() && script.contains("secrets-file"), "{shell}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn bash_completes_an_option() {
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(fumehood run --allow-p) COMP_CWORD=2
        _fumehood fumehood --allow-p run && echo "${COMPREPLY[@]}""#;
    let output = Command::new("bash").args(["-c", script]).arg(fumehood().get_program()).output();
    assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap(), "--allow-private\n");
}

#[test]
fn each_subcommand_gets_a_manual_page() {
    let home = tempfile::tempdir().unwrap();
    let directory = home.path().join("man/man1");
    assert!(fumehood().arg("man").arg(&directory).status().unwrap().success());
    let page = |name| fs::read_to_string(directory.join(name)).unwrap();
    assert!(page("fumehood.1").contains(r"fumehood\-redact(1)"));
    assert!(page("fumehood-osv-query.1").contains(r"\-\-lockfile"));
    assert!(page("fumehood-run.1").contains(env!("CARGO_PKG_VERSION")));

    let refused = fumehood().arg("man").arg(directory.join("fumehood.1")).output().unwrap();
    assert_eq!(refused.status.code(), Some(125));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("cannot write the manual pages"));
}
