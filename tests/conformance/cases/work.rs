//! Ordinary work runs with no flags.

use std::io::Read;

use fumehood::Backend;

use super::Need;
use crate::lab::{Lab, assert_has, backend, exists, workspace};

cases![
    empty_directory_is_a_workspace_and_stays_empty,
    c_compiler_and_shell_tools_work,
    cargo_builds_and_tests_with_downloaded_crates: Need::Toolchain,
    make_python_and_node_work: Need::Programs("make, Python with venv, and Node"),
    python_process_pools_work: Need::Programs("Python"),
    servers_inside_are_reached_by_later_commands_and_the_caller,
];

fn empty_directory_is_a_workspace_and_stays_empty(lab: &Lab) {
    let session = lab.start(workspace());
    assert_eq!(session.ok("ls -A") + &lab.host("ls -A"), "");
    drop(session);
    assert_eq!(lab.host("ls -A; ls -A ~"), ".gitconfig\n");
}

fn c_compiler_and_shell_tools_work(lab: &Lab) {
    let session = lab.start(workspace());
    session.ok("echo 'int main(void) { return 0; }' > a.c; cc a.c; ./a.out; test -d $(mktemp -d); getent hosts localhost");
    let is_renamed = backend() == Backend::Docker && rustix::process::geteuid().is_root();
    let user = if is_renamed { "nonroot\n65532\n".to_owned() } else { lab.host("whoami; id -u") };
    assert_eq!(session.ok("whoami; id -u; nproc"), user + &lab.host("nproc"));
}

fn cargo_builds_and_tests_with_downloaded_crates(lab: &Lab) {
    lab.host("mkdir ~/.cargo; cp -r ../../toolchain/registry ~/.cargo");
    // An image brings its own toolchain and caches, so Docker gets a kept home.
    let policy =
        if backend() == Backend::Docker { workspace().home("../kept") } else { workspace() };
    lab.host("mkdir ../kept; cp -r ~/.cargo ../kept");
    let output = lab.start(policy).ok(
        "cargo init -q --lib --name demo; echo 'itoa = \"1\"' >> Cargo.toml; cargo build -q --offline; cargo test -q --offline --lib",
    );
    assert_has(output, "1 passed");
    assert!(exists("target/debug/libdemo.rlib") && !exists("../home/.cargo/registry/src"));
}

fn make_python_and_node_work(lab: &Lab) {
    std::fs::write("Makefile", "all: a b\na b:\n\ttouch $@\n").unwrap();
    std::fs::write("main.py", "import asyncio; print(asyncio.run(asyncio.sleep(0, 4)))").unwrap();
    let session = lab.start(workspace());
    session.ok("make -j2; test -e b");
    // Installing pip takes seconds, and needs nothing that depends on the Landlock version.
    let pip = if std::env::var_os("LANDLOCK_CAP").is_some() { "--without-pip" } else { "" };
    assert_eq!(
        session.ok(&format!("python3 -m venv {pip} .venv; .venv/bin/python main.py")),
        "4\n"
    );
    let node = "node -e \"require('child_process').execFile('echo', ['hi'], (_, out) => process.stdout.write(out))\"";
    assert_eq!(session.ok(node), "hi\n");
}

fn python_process_pools_work(lab: &Lab) {
    let python = "import multiprocessing as m\n\
                  if __name__ == '__main__':\n \
                  print(m.Pool(2).map(abs, [-1, -2]), m.Manager().list([3])[0])";
    std::fs::write("main.py", python).unwrap();
    assert_eq!(lab.start(workspace()).ok("python3 main.py"), "[1, 2] 3\n");
}

fn servers_inside_are_reached_by_later_commands_and_the_caller(lab: &Lab) {
    let session = lab.start(workspace());
    // Twice, since a server prints when a client comes and must not die of that.
    for address in ["8000", "${TMPDIR:-/tmp}/socket", "socket", "@name"] {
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
    let passed = session.hood.listen(8001).unwrap();
    session.ok("probe connect 8001");
    assert!(passed.accept().is_ok());
    lab.start(workspace()).fails("probe connect 8000", &format!("errno {}", libc::ECONNREFUSED));
}
