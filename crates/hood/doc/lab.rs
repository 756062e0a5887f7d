// Runs an example of the documentation in a hood of its own, with an empty workspace and a scratch home.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

use fumehood_hood::{Hood, Policy};

const MARK: &str = "FUMEHOOD_EXAMPLE";

pub fn run(example: impl AsyncFnOnce(Hood) -> Result<(), Box<dyn Error>>) {
    if env::var_os(MARK).is_none() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("project")).unwrap();
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(env::args_os().skip(1)).env(MARK, "1").env("HOME", home.path());
        again.env_remove("XDG_STATE_HOME").current_dir(home.path().join("project"));
        return assert!(again.status().unwrap().success());
    }
    let policy = Policy::workspace(".").expect_grants().undo();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { example(Hood::start(policy).await.unwrap()).await.unwrap() });
}
