//! `write_file` and `edit_file`.

use std::io::ErrorKind;
use std::path::Path;

use fumehood_hood::{FileError, Files, Hood};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Result;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Write {
    /// Absolute, or from the project's root.
    path: String,
    /// All that the file is to hold.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    /// Absolute, or from the project's root.
    path: String,
    /// The text to replace, without line numbers.
    old_text: String,
    /// What to put in its place.
    new_text: String,
    /// Replace it wherever it occurs.
    #[serde(default)]
    replace_all: bool,
}

pub(super) async fn write(hood: &Hood, Write { path, text }: Write) -> Result<String> {
    write_with_parents(&hood.files(), path.as_ref(), text.as_bytes()).await?;
    Ok(format!("Wrote {} bytes to {path:?}.", text.len()))
}

pub(super) async fn edit(hood: &Hood, asked: Edit) -> Result<String> {
    let Edit { path, mut old_text, mut new_text, replace_all } = asked;
    if old_text.is_empty() {
        return Err("old_text is empty; write_file creates a file".into());
    }
    let files = hood.files();
    let bytes = files.read(&path).await?;
    let shown = String::from_utf8_lossy(&bytes);
    // `read_file` shows no line ends, so the model cannot know of them.
    if has_crlf(&shown) && (!old_text.contains('\n') || !shown.contains(&old_text)) {
        for text in [&mut old_text, &mut new_text] {
            *text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
    }
    let count = shown.matches(&old_text).count();
    if count == 0 {
        return Err(format!("old_text is not in {path:?}; read the file again").into());
    }
    if count > 1 && !replace_all {
        let fix = "give more of the text around it, or set replace_all";
        return Err(format!("old_text occurs {count} times in {path:?}; {fix}").into());
    }
    files.edit_all(&path, old_text, new_text).await?;
    Ok(format!("Made {count} replacement{} in {path:?}.", if count == 1 { "" } else { "s" }))
}

/// Whether the first line ends that way.
pub(super) fn has_crlf(text: &str) -> bool {
    text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'))
}

pub(crate) async fn write_with_parents(
    files: &Files,
    path: &Path,
    contents: &[u8],
) -> std::result::Result<(), FileError> {
    match (files.write(path, contents).await, path.parent()) {
        (Err(FileError::Io { cause, .. }), Some(parent)) if cause.kind() == ErrorKind::NotFound => {
            files.create_dir_all(parent).await?;
            files.write(path, contents).await
        }
        (result, _) => result,
    }
}
