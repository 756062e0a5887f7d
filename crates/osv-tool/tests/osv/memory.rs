//! Peak resident memory on a large lockfile, in a process of its own.

use std::fmt::Write;
use std::process::Command;
use std::{env, fs};

use fumehood_osv_tool::Scope;

const FILE_VARIABLE: &str = "FUMEHOOD_TEST_LOCKFILE";
const PACKAGES: usize = 30_000;

#[test]
fn a_large_cargo_lock_takes_a_few_times_its_size() {
    if let Some(file) = env::var_os(FILE_VARIABLE) {
        let before = peak_bytes();
        let scope = Scope::builder().lockfile(&file).build().unwrap();
        let ratio = (peak_bytes() - before) as f64 / fs::metadata(file).unwrap().len() as f64;
        assert_eq!(scope.packages().len(), PACKAGES);
        println!("{ratio:.1} times its size");
        return assert!(ratio <= 6.0);
    }
    let mut text = String::from("version = 4\n");
    for number in 0..PACKAGES {
        let source = "registry+https://github.com/rust-lang/crates.io-index";
        let package =
            format!("name = \"crate-{number}\"\nversion = \"1.0.0\"\nsource = \"{source}\"");
        let rest = format!("checksum = \"{number:064}\"\ndependencies = [\n \"a\",\n \"b\",\n]");
        writeln!(text, "\n[[package]]\n{package}\n{rest}").unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("Cargo.lock");
    fs::write(&file, text).unwrap();
    let mut again = Command::new(env::current_exe().unwrap());
    let output = again.args(["memory::", "--nocapture"]).env(FILE_VARIABLE, file).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("times its size"), "{output:?}");
    print!("{printed}");
}

fn peak_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.split_whitespace().next().unwrap().parse::<usize>().unwrap() * 1024
}
