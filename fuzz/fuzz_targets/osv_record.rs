//! A record's verdict does not depend on the order of its lists, a version that it lists is never
//! clean, and nothing that it says can drive a terminal.
#![no_main]

use std::sync::LazyLock;

use fumehood::osv::{Database, Ecosystem, Osv, Status};
use fumehood_fuzz::{assert_printable, block_on};
use serde_json::Value;

const ECOSYSTEMS: [Ecosystem; 2] = [Ecosystem::Npm, Ecosystem::PyPi];
const VERSIONS: [&str; 4] = ["0.0.0", "1.0.0", "1.2.0", "2.0.0-rc.1"];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(verdicts) = verdicts_of(data) else { return };
    let Ok(mut record @ Value::Object(_)) = serde_json::from_slice(data) else { return };
    for (ecosystem, version, status) in &verdicts {
        assert!(*status != Status::Clean || !lists(&record, *ecosystem, version));
    }
    reverse_lists(&mut record);
    // A struct may be written as a list too, and is then unreadable backwards.
    if let Some(reversed) = verdicts_of(record.to_string().as_bytes()) {
        assert_eq!(reversed, verdicts);
    }
});

fn verdicts_of(record: &[u8]) -> Option<Vec<(Ecosystem, &'static str, Status)>> {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    let file = FOLDER.path().join("record.json");
    std::fs::write(&file, record).unwrap();
    let database = Database::open(file).inspect_err(|error| assert_printable(&error.to_string()));
    let (osv, mut verdicts) = (Osv::offline(database.ok()?), Vec::new());
    for (ecosystem, version) in ECOSYSTEMS.into_iter().flat_map(|it| VERSIONS.map(|v| (it, v))) {
        let report = block_on(osv.query(ecosystem, "demo", version)).unwrap();
        assert_printable(&report.to_string());
        for finding in &report.findings {
            assert_printable(&block_on(osv.get(&finding.id)).unwrap().to_string());
        }
        verdicts.push((ecosystem, version, report.status()));
    }
    Some(verdicts)
}

fn lists(record: &Value, ecosystem: Ecosystem, version: &str) -> bool {
    let mut entries = record["affected"].as_array().into_iter().flatten();
    record["withdrawn"].is_null()
        && entries.any(|entry| {
            entry["package"]["ecosystem"] == ecosystem.as_str()
                && entry["package"]["name"] == "demo"
                && entry["versions"].as_array().is_some_and(|all| all.contains(&version.into()))
        })
}

fn reverse_lists(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.reverse();
            items.iter_mut().for_each(reverse_lists);
        }
        Value::Object(fields) => fields.values_mut().for_each(reverse_lists),
        _ => {}
    }
}
