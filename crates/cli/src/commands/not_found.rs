//! Says why a program was not found, which the kernel reports in one way for several causes.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use fumehood::Hood;

const SHELL_CHARACTERS: [char; 9] = [' ', '\t', '\n', '|', '&', ';', '<', '>', '$'];

/// What to do about it.
pub(super) async fn advice(hood: &Hood, program: &OsStr) -> String {
    let text = program.to_string_lossy();
    if let Some(interpreter) = interpreter(hood, program).await {
        return for_interpreter(program, &interpreter);
    }
    let fix = match text.split_once('=') {
        Some((name, _)) if is_variable(name) => {
            format!("to set a variable, put --env {name}=VALUE before the command")
        }
        _ if text.contains(SHELL_CHARACTERS) => {
            "no shell reads the command, so for a command line write sh -c 'LINE'".into()
        }
        _ => "if it is installed elsewhere, add its directory with --read".into(),
    };
    format!("{program:?} was not found in the sandbox; {fix}")
}

fn for_interpreter(program: &OsStr, interpreter: &str) -> String {
    let fix = match Path::new(interpreter).canonicalize() {
        _ if interpreter.ends_with('\r') => "save the script with LF line endings".into(),
        Ok(real) => {
            let prefix = real.parent().filter(|bin| bin.ends_with("bin")).and_then(Path::parent);
            format!("if you installed it, add --read {:?}", prefix.unwrap_or(&real))
        }
        Err(_) => "this machine does not have it either".into(),
    };
    format!(
        "{program:?} needs the interpreter {interpreter:?}, which was not found in the sandbox; {fix}"
    )
}

/// The program in the `#!` line of a script that the sandbox has.
async fn interpreter(hood: &Hood, program: &OsStr) -> Option<String> {
    let candidates: Vec<PathBuf> = if program.as_encoded_bytes().contains(&b'/') {
        vec![program.into()]
    } else {
        env::split_paths(hood.variable("PATH")?).map(|directory| directory.join(program)).collect()
    };
    for path in candidates {
        let Ok(script) = hood.files().read(path).await else { continue };
        let line = script.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
        let line = String::from_utf8_lossy(line);
        return line.split([' ', '\t']).find(|word| !word.is_empty()).map(str::to_owned);
    }
    None
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
