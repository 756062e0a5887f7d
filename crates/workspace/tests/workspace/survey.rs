//! A survey never starts from a git config that it could not read whole.

use std::fs;
use std::path::Path;
use std::process::Command;

use fumehood_workspace::git::config::{Config, ConfigError};
use fumehood_workspace::settings::caller::Caller;
use fumehood_workspace::settings::git::user_config;
use fumehood_workspace::survey::{DEFAULT_DEPTH, Survey, SurveyError};

const NAMES_HOOKS: &str = "[core]\n\thooksPath = tools\n";

/// Whether a repository with this config has `tools` protected.
fn protects_the_hooks(config: &str) -> Result<bool, SurveyError> {
    let directory = tempfile::tempdir().unwrap();
    let top = directory.path().canonicalize().unwrap();
    assert!(Command::new("git").args(["init", "-q"]).arg(&top).status().unwrap().success());
    fs::write(top.join(".git/config"), config).unwrap();
    let survey = Survey::new(&top, DEFAULT_DEPTH, Path::new("/nowhere"), &Config::default())?;
    Ok(survey.rules.iter().any(|rule| rule.path == top.join("tools")))
}

#[test]
fn git_config_that_cannot_be_read_whole_is_refused() {
    assert!(protects_the_hooks(NAMES_HOOKS).unwrap());
    assert!(!protects_the_hooks("[include]\npath = absent\npath = /dev/null\n").unwrap());
    for (rest, message) in [
        ("[unclosed\n".to_owned(), "does not parse"),
        // Git accepts these two.
        (format!("#{}\n", "x".repeat(4 << 20)), "File too large"),
        (format!("[include]\n{}", "path = absent\n".repeat(100)), "over 100 files"),
        ("[include]\npath = config\n".to_owned(), "over 10 deep"),
    ] {
        let error = protects_the_hooks(&format!("{NAMES_HOOKS}{rest}")).unwrap_err().to_string();
        assert!(error.contains(message) && error.contains("/.git/"), "{error}");
    }
}

#[test]
fn users_git_config_that_does_not_parse_is_refused() {
    let home = tempfile::tempdir().unwrap();
    let caller = Caller::new(home.path().to_owned(), []);
    fs::write(home.path().join(".gitconfig"), NAMES_HOOKS).unwrap();
    user_config(&caller).unwrap();
    fs::write(home.path().join(".gitconfig"), format!("{NAMES_HOOKS}[unclosed\n")).unwrap();
    assert!(matches!(user_config(&caller), Err(ConfigError::Syntax { .. })));
}
