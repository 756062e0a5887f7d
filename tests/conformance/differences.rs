//! The cases that a backend refuses. The harness checks that each one fails, and for the reason given
//! here; `docs/backends.md` shows this table.

use fumehood::Backend::{self, Docker, Landlock};

use crate::cases::{self, Case};

const NO_STAGE: &str = "only the native backend can stage";

/// By a case's name, or by its file's for all that are in it, with a part of the refusal's message.
const REFUSALS: &[(Backend, &str, &str)] = &[
    (Landlock, "stage", NO_STAGE),
    (Docker, "granted_device_opens_and_takes_ioctls", "passes no devices"),
    (Docker, "twenty_thousand_hidden_files_start", "the most is 1000"),
    (Docker, "stage", NO_STAGE),
];

pub fn of(backend: Backend, case: &Case) -> Option<&'static str> {
    let is_about = |name: &str| name == case.name || name == case.file();
    let found = REFUSALS.iter().find(|(on, name, _)| *on == backend && is_about(name));
    found.map(|(.., message)| *message)
}

/// Whether a case with this log failed because of that refusal.
pub fn explains(message: &str, log: &str) -> bool {
    log.split_once("panicked at").is_some_and(|(_, panic)| panic.contains(message))
}

/// The table, in Markdown.
pub fn table() -> String {
    let mut names: Vec<_> = Vec::new();
    for (_, name, _) in REFUSALS {
        assert!(
            cases::all().any(|case| case.name == *name || case.file() == *name),
            "no case {name}"
        );
        names.extend(Some(*name).filter(|name| !names.contains(name)).as_slice().to_vec());
    }
    let cell = |backend, name| match REFUSALS.iter().any(|row| (row.0, row.1) == (backend, name)) {
        true => "refused",
        false => "holds",
    };
    let rows = names
        .iter()
        .map(|name| format!("| `{name}` | {} | {} |\n", cell(Landlock, name), cell(Docker, name)));
    "| Case | `landlock` | `docker` |\n|---|---|---|\n".to_owned() + &rows.collect::<String>()
}
