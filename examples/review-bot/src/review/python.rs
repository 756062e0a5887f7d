//! What a sandbox must read to run a program that may be a Python script, as semgrep is.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// An interpreter is named by the path that the script uses, since a grant of a symlink brings each
/// one on the way. With pyenv or uv there are several, outside the environment.
pub fn installation_of(program: &Path) -> Vec<PathBuf> {
    let mut grants = vec![program.to_owned(), program.with_file_name("pysemgrep")];
    let mut interpreters = Vec::from_iter(interpreter_of(program));
    if let Some(venv) = program.ancestors().nth(2)
        && let Ok(settings) = fs::read_to_string(venv.join("pyvenv.cfg"))
    {
        grants = vec![venv.into()];
        interpreters.extend(["bin/python", "bin/python3"].map(|name| venv.join(name)));
        // With `venv --copies` no symlink leads to the standard library.
        let base = settings.lines().find_map(|line| line.strip_prefix("executable = "));
        interpreters.extend(base.map(PathBuf::from));
    }
    for interpreter in interpreters {
        if let Ok(real) = interpreter.canonicalize() {
            grants.extend(real.ancestors().nth(2).map(|prefix| prefix.join("lib")));
            grants.push(interpreter);
        }
    }
    grants.retain(|path| path.exists());
    grants
}

fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let line = BufReader::new(File::open(script).ok()?.take(4096)).lines().next()?.ok()?;
    let path = Path::new(line.strip_prefix("#!")?.split_whitespace().next()?);
    let is_python = path.is_absolute() && path.file_name()?.to_str()?.starts_with("python");
    is_python.then(|| path.into())
}
