//! Made-up records, and databases that hold them.

use std::io::Write;
use std::path::Path;

use fumehood_osv_tool::{Database, Ecosystem, Osv, Status};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A record for the npm package `demo`, fixed in 2.0.0.
pub fn demo(id: &str) -> Value {
    record(id, "npm", "demo", json!([{ "introduced": "0" }, { "fixed": "2.0.0" }]))
}

pub fn record(id: &str, ecosystem: &str, name: &str, events: Value) -> Value {
    json!({
        "id": id,
        "modified": "2026-01-01T00:00:00Z",
        "summary": format!("Flaw {id}"),
        "affected": [{
            "package": { "ecosystem": ecosystem, "name": name },
            "ranges": [{ "type": "ECOSYSTEM", "events": events }],
        }],
    })
}

/// `record` with the fields of `changes`.
pub fn with(mut record: Value, changes: Value) -> Value {
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    record
}

pub fn write_zip(path: &Path, records: &[Value]) {
    let members = records
        .iter()
        .map(|record| (format!("{}.json", record["id"].as_str().unwrap()), record.to_string()));
    write_members(path, members);
}

pub fn write_members(path: &Path, members: impl IntoIterator<Item = (String, String)>) {
    let mut zip = rawzip::ZipArchiveWriter::new(std::io::BufWriter::new(
        std::fs::File::create(path).unwrap(),
    ));
    for (name, text) in members {
        let member = zip.new_file(&*name).compression_method(rawzip::CompressionMethod::DEFLATE);
        let (mut member, config) = member.start().unwrap();
        let mut writer = config
            .wrap(flate2::write::DeflateEncoder::new(&mut member, flate2::Compression::default()));
        writer.write_all(text.as_bytes()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        member.finish(descriptor).unwrap();
    }
    zip.finish().unwrap().flush().unwrap();
}

pub fn offline(records: &[Value]) -> (Osv, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    write_zip(&directory.path().join("all.zip"), records);
    (Osv::offline(Database::open(directory.path()).unwrap()), directory)
}

pub async fn status(osv: &Osv, ecosystem: Ecosystem, name: &str, version: &str) -> Status {
    osv.query(ecosystem, name, version).await.unwrap().status()
}
