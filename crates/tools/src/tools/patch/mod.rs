//! `apply_patch`.

mod hunks;
mod parse;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use fumehood_hood::{FileError, Files, Hood};
use schemars::JsonSchema;
use serde::Deserialize;

use self::parse::FilePatch;
use super::Result;
use super::edit::write_with_parents;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Apply {
    /// For each file a `--- a/PATH` line, a `+++ b/PATH` line and `@@` hunks. Paths start from the
    /// project's root, and `/dev/null` stands for no file.
    patch: String,
}

pub(super) async fn apply(hood: &Hood, asked: Apply) -> Result<String> {
    let files = hood.files();
    let patches = parse::parse(&asked.patch)?;
    let (mut planned, mut named) = (Vec::new(), BTreeSet::new());
    for patch in &patches {
        for path in BTreeSet::from_iter(patch.old.into_iter().chain(patch.new)) {
            if !named.insert(hood.current_dir().join(path)) {
                return Err(format!("{path:?} is named twice; put its hunks together").into());
            }
        }
        let text = patched(&files, patch).await;
        planned.push(text.map_err(|why| format!("{why}. No file was changed"))?);
    }
    let mut done = String::new();
    for (patch, texts) in patches.iter().zip(planned) {
        match save(&files, patch, texts).await {
            Ok(line) => done += &line,
            Err(why) => {
                return Err(format!("{done}Stopped, with the rest not applied: {why}").into());
            }
        }
        if let (true, Some(path)) = (patch.sets_mode, patch.new) {
            done += &format!("The mode of {path:?} was not set; use chmod.\n");
        }
    }
    Ok(done)
}

/// The file as a read gives it, before and after.
async fn patched(files: &Files, patch: &FilePatch<'_>) -> Result<[String; 2]> {
    if let Some(new) = patch.new.filter(|new| patch.old != Some(*new)) {
        match files.read(new).await {
            Err(FileError::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error.into()),
            Ok(_) => return Err(format!("{new:?} exists already").into()),
        }
    }
    let shown = match patch.old {
        Some(old) => files.read_to_string(old).await?,
        None => String::new(),
    };
    let path = patch.old.or(patch.new).unwrap_or_default();
    let text = hunks::apply(&shown, &patch.hunks).map_err(|why| format!("{path:?}: {why}"))?;
    if patch.new.is_none() && !text.trim_start_matches('\u{feff}').is_empty() {
        return Err(format!("{path:?} is to be deleted, but has lines that the patch lacks").into());
    }
    Ok([shown, text])
}

async fn save(files: &Files, patch: &FilePatch<'_>, [shown, text]: [String; 2]) -> Result<String> {
    let Some(new) = patch.new else {
        let old = patch.old.unwrap_or_default();
        files.remove(old).await?;
        return Ok(format!("Deleted {old:?}.\n"));
    };
    let verb = match patch.old {
        None => "Created".into(),
        Some(old) if old == new => "Changed".into(),
        Some(old) => {
            files.create_dir_all(Path::new(new).parent().unwrap_or(Path::new(""))).await?;
            files.rename(old, new).await?;
            format!("Renamed {old:?} to")
        }
    };
    if shown.is_empty() {
        write_with_parents(files, new.as_ref(), text.as_bytes()).await?;
    } else if shown != text {
        // An edit keeps the value behind each marker.
        files.edit(new, shown, text).await?;
    }
    Ok(format!("{verb} {new:?}.\n"))
}
