//! The two ends of a text filter.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};

/// Far more than any prompt or terminal holds.
pub const MAX_TEXT_BYTES: usize = 256 << 20;

/// All of `file`, or of standard input if there is none or it is `-`.
pub fn read(file: Option<&Path>, max_bytes: usize) -> anyhow::Result<String> {
    let file = named(file);
    let name = file.map_or("standard input".into(), shown);
    let mut bytes = Vec::new();
    let limit = max_bytes as u64 + 1;
    match file {
        Some(path) => File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
        None => io::stdin().take(limit).read_to_end(&mut bytes),
    }
    .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() <= max_bytes,
        "{name} is over the limit of {} MiB; cut it or split it first",
        max_bytes >> 20
    );
    utf8(&name, bytes)
}

/// The value of `flag`. The argument parser would refuse invalid UTF-8 without saying where it is.
pub fn argument(flag: &str, value: OsString) -> anyhow::Result<String> {
    utf8(flag, value.into_encoded_bytes())
}

/// Whether `path` is the regular file that [`read`] would read, under any name.
#[cfg(unix)]
pub fn is_input(path: &Path, file: Option<&Path>) -> bool {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let input = match named(file) {
        Some(file) => file.metadata(),
        None => io::stdin().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata()),
    };
    let (Ok(input), Ok(other)) = (input, path.metadata()) else { return false };
    input.is_file() && (input.dev(), input.ino()) == (other.dev(), other.ino())
}

/// Whether `path` is the named regular file that [`read`] would read.
#[cfg(not(unix))]
pub fn is_input(path: &Path, file: Option<&Path>) -> bool {
    let input = named(file).and_then(|file| file.canonicalize().ok());
    path.is_file() && path.canonicalize().is_ok_and(|path| Some(path) == input)
}

/// `file`, unless it stands for standard input.
pub fn named(file: Option<&Path>) -> Option<&Path> {
    file.filter(|path| *path != Path::new("-"))
}

/// `path` for a message. `say` makes every other control character harmless.
pub fn shown(path: &Path) -> String {
    path.display().to_string().replace('\n', "\\n")
}

fn utf8(name: &str, bytes: Vec<u8>) -> anyhow::Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        anyhow!(
            "{name} is not UTF-8: invalid byte at offset {}; convert it to UTF-8 first",
            error.utf8_error().valid_up_to()
        )
    })
}

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
pub fn write(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
