//! `fumehood serve` and the Python package. Each test runs files of `python/tests` on the installed wheel.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, process};

const FUMEHOOD: &str = env!("CARGO_BIN_EXE_fumehood");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A Docker image of the binary and a few of this machine's programs.
struct Image(String);

fn python() -> PathBuf {
    env::var_os("FUMEHOOD_TEST_PYTHON").expect("set FUMEHOOD_TEST_PYTHON").into()
}

fn succeeds(command: &mut Command) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    println!("{stdout}");
    assert!(output.status.success(), "{stderr}");
}

/// The directory that the package is installed in.
fn installed() -> &'static Path {
    static PREFIX: OnceLock<PathBuf> = OnceLock::new();
    PREFIX.get_or_init(|| {
        let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("python");
        let _ = std::fs::remove_dir_all(&prefix);
        // Each wheel compresses it, and most of it is symbols.
        let binary = prefix.with_file_name("fumehood-stripped");
        succeeds(Command::new("strip").arg("-o").arg(&binary).arg(FUMEHOOD));
        let mut pip = Command::new(python());
        pip.args("-m pip install --quiet --no-index --no-build-isolation --prefix".split(' '));
        succeeds(pip.env("FUMEHOOD_BINARY", &binary).arg(&prefix).arg(format!("{ROOT}/python")));
        prefix
    })
}

/// `launcher` is a command that runs the rest of its arguments.
fn pytest(launcher: &[&str], tests: &[&str]) {
    let home = tempfile::tempdir().unwrap();
    let library = installed().join("lib").read_dir().unwrap().next().unwrap().unwrap().path();
    let mut command = Command::new("env");
    command.args(launcher).arg("env").arg(format!("HOME={}", home.path().display()));
    command.arg(format!("PYTHONPATH={}/site-packages", library.display()));
    command.env("FUMEHOOD_BINARY", installed().join("bin/fumehood"));
    command.arg("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1");
    command.env("PATH", format!("{}/bin:{}", installed().display(), env::var("PATH").unwrap()));
    command.arg(python()).args(["-m", "pytest", "-q", "-p", "anyio.pytest_plugin"]);
    succeeds(
        command
            .args(tests.iter().map(|test| format!("tests/{test}")))
            .current_dir(format!("{ROOT}/python")),
    );
}

impl Image {
    fn new(name: &str) -> Self {
        let image = Self(format!("fumehood-test-{name}:{}", process::id()));
        let root = tempfile::tempdir().unwrap();
        let script = r#"set -e; mkdir bin; mkdir -m 1777 tmp work; chmod 755 .
            cp "$0" /bin/sh /bin/cat /bin/mkdir /bin/sleep bin; strip bin/fumehood
            ldd bin/* | grep -o '[[:space:]]/[^ ]*' | sort -u | xargs cp -L --parents -t .
            tar -c . | docker import --change 'ENV PATH=/bin' - "$1""#;
        succeeds(Command::new("sh").args(["-c", script, FUMEHOOD, &image.0]).current_dir(&root));
        image
    }

    fn variable(&self) -> String {
        format!("FUMEHOOD_IMAGE={}", self.0)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = Command::new("docker").args(["image", "rm", "--force", &self.0]).output();
    }
}

#[test]
#[ignore = "needs user namespaces, curl and python/requirements.txt"]
fn python_sessions_run_stream_cancel_ask_and_change_grants() {
    pytest(&[], &["test_session.py"]);
}

#[test]
#[ignore = "needs user namespaces, curl and python/requirements.txt"]
fn python_rolls_back_and_serves_many_tenants() {
    pytest(&[], &["test_undo.py"]);
}

#[test]
#[ignore = "needs user namespaces and python/requirements.txt"]
fn serve_answers_bad_messages_and_limits_with_errors_and_goes_on() {
    pytest(&[], &["test_protocol.py"]);
}

#[test]
#[ignore = "needs user namespaces, curl and python/requirements.txt"]
fn serves_client_can_only_narrow_its_ceiling() {
    pytest(&[], &["test_ceiling.py"]);
}

#[test]
#[ignore = "needs user namespaces and python/requirements.txt"]
fn three_frameworks_pass_their_suites_and_run_an_agent_that_reads_no_canary() {
    pytest(&[], &["test_pydantic_ai.py", "test_deepagents.py", "test_openai_agents.py"]);
}

#[test]
#[ignore = "needs user namespaces and python/requirements.txt"]
fn the_readmes_python_runs_from_a_wheel_and_from_a_git_url() {
    pytest(&[], &["test_install.py"]);
}

#[test]
#[ignore = "needs Docker and python/requirements.txt"]
fn python_reaches_a_server_through_docker_run() {
    let image = Image::new("docker");
    pytest(&[&image.variable()], &["test_remote.py::test_docker_run"]);
}

#[test]
#[ignore = "needs what tests/cluster does, and python/requirements.txt"]
fn python_reaches_a_server_in_a_restricted_pod() {
    let (image, cluster) = (Image::new("pod"), format!("{ROOT}/tests/cluster"));
    pytest(
        &[&image.variable(), &cluster, "--image", &image.0],
        &["test_remote.py::test_kubectl_exec"],
    );
}
