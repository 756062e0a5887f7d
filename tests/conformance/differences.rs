//! The cases that a backend does not pass as they stand. The harness checks that each one fails, and
//! for the reason given here; `docs/backends.md` shows this table.

use fumehood::Backend::{self, Docker, Landlock};

use self::Difference::{Gap, Refused};
use crate::cases::{self, Case};

#[derive(Clone, Copy)]
pub enum Difference {
    /// The sandbox refuses the case's policy or request, with a message that holds this.
    Refused(&'static str),
    /// The sandbox starts and reports the gap of this name, and the case then fails with a message that
    /// holds the second text.
    Gap(&'static str, &'static str),
}

const NO_LOOPBACK: Difference = Refused("has no loopback of its own");
const NO_STAGE: Difference = Refused("only the native backend can stage");
const HIDDEN: &str = "hidden-paths-exposed";
const PROTECTED: &str = "protected-paths-writable";

/// By a case's name, or by its file's for all that are in it.
#[rustfmt::skip]
const DIFFERENCES: &[(Backend, &str, Difference)] = &[
    (Landlock, "key_files_are_hidden_and_examples_are_not", Gap(HIDDEN, "hidden.iter().all(")),
    (Landlock, "mask_holds_when_the_host_saves_the_file", Gap(HIDDEN, "!session.reads(\".env\")")),
    (Landlock, "sandbox_ends_when_a_mask_cannot_be_restored", Gap(HIDDEN, "!session.reads(\".env\")")),
    (Landlock, "twenty_thousand_hidden_files_start", Gap(HIDDEN, "canary-7f3a9c51e2canary-")),
    (Landlock, "unsearchable_directory_shields_nothing", Gap(HIDDEN, "contains(CANARY)")),
    (Landlock, "adding_a_name_to_the_index_does_not_unhide_it", Gap(HIDDEN, ".reads(\".env\")")),
    (Landlock, "key_files_are_told_from_fixtures_and_settings", Gap(HIDDEN, ".yarnrc.yml is readable")),
    (Landlock, "credentials_in_the_config_are_not_shown", Gap(HIDDEN, "a credential is shown")),
    (Landlock, "gitlink_in_a_skipped_directory_runs_nothing", Gap(PROTECTED, "fsmonitor = x")),
    (Landlock, "scripts_that_the_config_names_stay_unchanged", Gap(PROTECTED, "tools/watch is writable")),
    (Landlock, "name_that_the_host_removed_cannot_be_made_again", Gap(PROTECTED, "it is writable")),
    (Landlock, "ancestors_cannot_be_renamed_or_replaced", Gap(PROTECTED, "rename a moved worked")),
    (Landlock, "hooks_and_config_stay_unchanged", Gap(PROTECTED, ".git/hooks/pre-commit is writable")),
    (Landlock, "linked_and_relocated_hooks_stay_unchanged", Gap(PROTECTED, "!session.writes(path)")),
    (Landlock, "planted_git_config_cannot_exhaust_the_caller", Gap(PROTECTED, ".writes(\"links/hook\")")),
    (Landlock, "home_is_a_workspace_only_when_named", Gap(PROTECTED, "!session.writes(home.join(\".bashrc\"))")),
    (Landlock, "file_tools_cannot_change_protected_paths", Gap(PROTECTED, ".git/config is writable")),
    (Landlock, "metadata_outside_the_grants_cannot_be_changed", Gap("file-metadata", "chmod 0 ../outside/canary worked")),
    (Landlock, "fixed_temporary_directories_are_private", Gap("no-namespaces", "cannot touch '/tmp/private-")),
    (Landlock, "python_process_pools_work", Gap("no-namespaces", "PermissionError")),
    (Landlock, "servers_inside_are_reached_by_later_commands_and_the_caller", Gap("no-namespaces", "probe serve 8000: Output { outcome: Exited(99)")),
    (Landlock, "outside_processes_are_not_listed", Gap("process-list", "!all.contains(concat!")),
    (Landlock, "globs_hide_at_any_depth", Refused("cannot hide")),
    (Landlock, "hidden_files_are_never_committed_empty", Refused("cannot hide")),
    (Landlock, "hidden_directory_is_no_working_directory", Refused("cannot hide")),
    (Landlock, "start_up_files_and_the_policy_file_are_protected", Refused("cannot prevent writes to")),
    (Landlock, "secret_is_withheld_from_the_sandbox_and_removed_from_output", NO_LOOPBACK),
    (Landlock, "fetch_follows_the_host_rules_and_denials_are_events", NO_LOOPBACK),
    (Landlock, "network", NO_LOOPBACK),
    (Landlock, "stage", NO_STAGE),
    (Docker, "granted_device_opens_and_takes_ioctls", Refused("passes no devices")),
    (Docker, "twenty_thousand_hidden_files_start", Refused("the most is 1000")),
    (Docker, "stage", NO_STAGE),
];

pub fn of(backend: Backend, case: &Case) -> Option<Difference> {
    let is_about = |name: &str| name == case.name || name == case.file();
    let found = DIFFERENCES.iter().find(|(on, name, _)| *on == backend && is_about(name));
    found.map(|(.., difference)| *difference)
}

impl Difference {
    /// Whether this is why a case failed. Every start logs all its gaps, so they alone prove nothing.
    pub fn explains(self, log: &str) -> bool {
        let Some((before, panic)) = log.split_once("panicked at") else { return false };
        match self {
            Refused(message) => panic.contains(message),
            Gap(name, symptom) => {
                before.lines().any(|line| line.strip_prefix("gap: ") == Some(name))
                    && panic.contains(symptom)
            }
        }
    }
}

/// The table, in Markdown.
pub fn table() -> String {
    let mut names: Vec<_> = Vec::new();
    for (_, name, _) in DIFFERENCES {
        assert!(
            cases::all().any(|case| case.name == *name || case.file() == *name),
            "no case {name}"
        );
        names.extend(Some(*name).filter(|name| !names.contains(name)).as_slice().to_vec());
    }
    let cell =
        |backend, name| match DIFFERENCES.iter().find(|row| (row.0, row.1) == (backend, name)) {
            None => "holds".to_owned(),
            Some((.., Refused(_))) => "refused".to_owned(),
            Some((.., Gap(gap, _))) => format!("gap `{gap}`"),
        };
    let rows = names
        .iter()
        .map(|name| format!("| `{name}` | {} | {} |\n", cell(Landlock, name), cell(Docker, name)));
    "| Case | `landlock` | `docker` |\n|---|---|---|\n".to_owned() + &rows.collect::<String>()
}
