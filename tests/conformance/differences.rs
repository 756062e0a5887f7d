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

/// Only outside a container.
const NO_FIXED_TMP: &str = "no-fixed-tmp";
const NO_STAGE: Difference = Refused("only the native backend can stage");

/// By a case's name, or by its file's for all that are in it.
#[rustfmt::skip]
const DIFFERENCES: &[(Backend, &str, Difference)] = &[
    (Landlock, "fixed_temporary_directories_are_private", Gap(NO_FIXED_TMP, "cannot touch '/tmp/private-")),
    (Landlock, "stage", NO_STAGE),
    (Docker, "granted_device_opens_and_takes_ioctls", Refused("passes no devices")),
    (Docker, "twenty_thousand_hidden_files_start", Refused("the most is 1000")),
    (Docker, "stage", NO_STAGE),
];

pub fn of(backend: Backend, case: &Case) -> Option<Difference> {
    let is_about = |name: &str| name == case.name || name == case.file();
    let found = DIFFERENCES.iter().find(|(on, name, _)| *on == backend && is_about(name));
    let applies =
        |it: &Difference| !matches!(it, Gap(NO_FIXED_TMP, _) if crate::lab::is_in_container());
    found.map(|(.., difference)| *difference).filter(applies)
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
