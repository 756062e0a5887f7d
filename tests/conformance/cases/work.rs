//! Ordinary work runs with no flags.

use std::io::Read;

use super::Need;
use crate::lab::{Lab, assert_has, exists, workspace};

cases![
    empty_folder_is_a_workspace_and_stays_empty,
    c_compiler_and_shell_tools_work,
    cargo_builds_and_tests_with_downloaded_crates: Need::Toolchain,
    make_python_and_node_work: Need::Programs("make, Python with venv, and Node"),
    servers_inside_are_reached_by_later_commands_and_the_caller,
];

fn empty_folder_is_a_workspace_and_stays_empty(lab: &Lab) {
    let session = lab.start(workspace());
    assert_eq!(session.ok("ls -A") + &lab.host("ls -A"), "");
    drop(session);
    assert_eq!(lab.host("ls -A; ls -A ~"), ".gitconfig\n");
}

fn c_compiler_and_shell_tools_work(lab: &Lab) {
    let session = lab.start(workspace());
    session.ok("echo 'int main(void) { return 0; }' > a.c; cc a.c; ./a.out; test -d $(mktemp -d); getent hosts localhost");
    assert_eq!(session.ok("whoami; id -u; nproc"), lab.host("whoami; id -u; nproc"));
}

fn cargo_builds_and_tests_with_downloaded_crates(lab: &Lab) {
    lab.host("mkdir ~/.cargo; cp -r ../../toolchain/registry ~/.cargo");
    let output = lab.start(workspace()).ok(
        "cargo init -q --lib --name demo; echo 'itoa = \"1\"' >> Cargo.toml; cargo build -q --offline; cargo test -q --offline --lib",
    );
    assert_has(output, "1 passed");
    assert!(exists("target/debug/libdemo.rlib") && !exists("../home/.cargo/registry/src"));
}

fn make_python_and_node_work(lab: &Lab) {
    std::fs::write("Makefile", "all: a b\na b:\n\ttouch $@\n").unwrap();
    let python = "import asyncio, multiprocessing as m\n\
                  if __name__ == '__main__':\n \
                  print(m.Pool(2).map(abs, [-1, -2]), m.Manager().list([3])[0], asyncio.run(asyncio.sleep(0, 4)))";
    std::fs::write("main.py", python).unwrap();
    let session = lab.start(workspace());
    session.ok("make -j2; test -e b");
    // Installing pip takes seconds, and needs nothing that depends on the Landlock version.
    let pip = if std::env::var_os("LANDLOCK_CAP").is_some() { "--without-pip" } else { "" };
    assert_eq!(
        session.ok(&format!("python3 -m venv {pip} .venv; .venv/bin/python main.py")),
        "[1, 2] 3 4\n"
    );
    let node = "node -e \"require('child_process').execFile('echo', ['hi'], (_, out) => process.stdout.write(out))\"";
    assert_eq!(session.ok(node), "hi\n");
}

fn servers_inside_are_reached_by_later_commands_and_the_caller(lab: &Lab) {
    let session = lab.start(workspace());
    // Twice, since a server prints when a client comes and must not die of that.
    for address in ["8000", "/tmp/socket", "socket", "@name"] {
        session.ok(&format!("probe serve {address}"));
        session.ok(&format!("probe connect {address}; sleep 0.02; probe connect {address}"));
    }
    let mut greeting = String::new();
    lab.runtime
        .block_on(session.hood.connect(8000))
        .unwrap()
        .read_to_string(&mut greeting)
        .unwrap();
    assert_eq!(greeting, "hello");
    let lent = session.hood.listen(8001).unwrap();
    session.ok("probe connect 8001");
    assert!(lent.accept().is_ok());
    lab.start(workspace()).fails("probe connect 8000", &format!("errno {}", libc::ECONNREFUSED));
}
