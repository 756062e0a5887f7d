//! `file.*`.

use base64::prelude::{BASE64_STANDARD, Engine};
use fumehood_hood::Hood;
use fumehood_redact::contains_marker;
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::{Code, Failure};
use super::{Result, parse};
use crate::tools::write_with_parents;

const MAX_FILE_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct At {
    path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Write {
    path: String,
    data: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rename {
    path: String,
    to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    old: String,
    new: String,
}

pub(super) async fn call(hood: &Hood, method: &str, params: Value) -> Result {
    let files = hood.files();
    match method {
        "file.read" => {
            let At { path } = parse(params)?;
            let bytes = files.read(&path).await?;
            if contains_marker(&bytes) && str::from_utf8(&bytes).is_err() {
                let why = "is not UTF-8 and holds a secret, so redaction would corrupt it; use danger_read_unredacted";
                return Err(Failure::new(Code::Denied, format_args!("{path:?} {why}")));
            }
            return contents(&bytes);
        }
        "file.danger_read_unredacted" => {
            return contents(&files.danger_read_unredacted(parse::<At>(params)?.path).await?);
        }
        "file.edit" => {
            let Edit { path, old, new } = parse(params)?;
            files.edit(path, old, new).await?;
        }
        "file.list" => {
            let listed = files.list(parse::<At>(params)?.path).await?;
            let entries = listed.iter().map(|entry| {
                let name = entry.name.to_string_lossy();
                json!({ "name": hood.redactor().redact(&name), "is_directory": entry.is_dir })
            });
            return Ok(json!({ "entries": entries.collect::<Value>() }));
        }
        "file.write" => {
            let Write { path, data } = parse(params)?;
            let data = BASE64_STANDARD.decode(data);
            let data =
                data.map_err(|why| Failure::invalid(format_args!("`data` is not base64: {why}")))?;
            write_with_parents(&files, path.as_ref(), &data).await?;
        }
        "file.make_directory" => files.create_dir_all(parse::<At>(params)?.path).await?,
        "file.remove" => files.remove(parse::<At>(params)?.path).await?,
        "file.rename" => {
            let Rename { path, to } = parse(params)?;
            files.rename(path, to).await?;
        }
        _ => return Err(Failure::no_method(method)),
    }
    Ok(json!({}))
}

fn contents(bytes: &[u8]) -> Result {
    // Markers can be longer than what they stand for.
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Failure::new(Code::Limit, "the file is over 64 MiB once it is redacted"));
    }
    Ok(json!({ "data": BASE64_STANDARD.encode(bytes) }))
}
