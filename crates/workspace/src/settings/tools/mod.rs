//! The table of tools: where each keeps its settings, and which of them a sandbox gets.

mod javascript;
mod others;
mod python;

use std::path::PathBuf;

use super::caller::Caller;
use super::filter::KeyLists;
use super::formats::Format;

pub(super) const TOOLS: &[Tool] = &[
    javascript::NPM_AND_PNPM,
    javascript::YARN,
    python::PIP,
    python::UV,
    python::CONDA,
    others::CARGO,
    others::GO,
    others::MAVEN,
    others::GRADLE,
    others::C,
    others::NETRC,
];

pub(super) struct Tool {
    /// The system's files and the user's.
    pub files: &'static [(Place, Format)],
    /// The names of its files that are hidden, in a project or a granted home, for their tokens.
    pub hidden: &'static [(&'static str, Format)],
    /// The files that it looks for in every directory above the project.
    pub above_project: &'static [(&'static str, Format)],
    /// Whether the user's own file is among those, so that it meets the real one.
    pub meets_users_file: bool,
    /// A variable that starts with one of these, in any case, sets the key that follows.
    pub prefixes: &'static [&'static str],
    /// Its other variables, with white space between them.
    pub variables: &'static str,
    pub keys: KeyLists,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    System(&'static str),
    Home(&'static str),
    /// In the XDG config directory, which inside is always `~/.config`.
    Config(&'static str),
    /// In the directory that a variable names, or else in this one in the home.
    Beneath(&'static str, &'static str, &'static str),
    /// In the prefix of this program on `PATH`.
    Prefix(&'static str, &'static str),
    /// The file that a variable names.
    Named(&'static str),
}

impl Tool {
    const NONE: Self = Self {
        files: &[],
        hidden: &[],
        above_project: &[],
        meets_users_file: false,
        prefixes: &[],
        variables: "",
        keys: KeyLists { carried: "", free: "", ignored: "" },
    };
}

impl Place {
    /// Where it is on the host, and where inside.
    pub fn locate(self, caller: &Caller) -> Option<(PathBuf, PathBuf)> {
        let path = match self {
            Self::System(path) => path.into(),
            Self::Home(name) => caller.home.join(name),
            Self::Config(name) => {
                return Some((
                    caller.config_dir.join(name),
                    caller.home.join(".config").join(name),
                ));
            }
            Self::Beneath(variable, default, name) => {
                caller.directory(variable, default).join(name)
            }
            Self::Prefix(program, name) => caller.program(program)?.parent()?.parent()?.join(name),
            Self::Named(variable) => PathBuf::from(caller.variable(variable)?),
        };
        // Without the slash that an empty name leaves.
        let path: PathBuf = path.components().collect();
        path.is_absolute().then(|| (path.clone(), path))
    }
}
