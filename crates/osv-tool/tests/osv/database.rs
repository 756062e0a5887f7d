//! The offline source: layouts, damage, and the stored index.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fumehood_osv_tool::Ecosystem::{Maven, Npm, PyPi};
use fumehood_osv_tool::{Database, Gap, GetError, IndexState, Osv, Status};
use serde_json::json;

use crate::records::{demo, offline, record, status, with, write_members, write_zip};

fn error(path: &Path) -> String {
    Database::open(path).unwrap_err().to_string()
}

/// Whether the index was loaded, and the status of `demo`.
async fn start(path: &Path, cache: &Path) -> (bool, Status) {
    let database = Database::open_cached(path, cache).unwrap();
    let loaded = matches!(database.index_state(), IndexState::Loaded);
    (loaded, status(&Osv::offline(database), Npm, "demo", "1.0.0").await)
}

fn stored_index(cache: &Path) -> PathBuf {
    cache.read_dir().unwrap().next().unwrap().unwrap().path()
}

/// Writes a file that looks old, as `unzip` does.
fn write_backdated(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    fs::File::options().write(true).open(path).unwrap().set_modified(long_ago).unwrap();
}

#[tokio::test]
async fn a_directory_may_mix_exports_and_records_and_the_newest_copy_wins() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    ["npm", "dépôt/deep", ".git"].iter().for_each(|name| fs::create_dir_all(path(name)).unwrap());
    write_zip(&path("npm/all.zip"), &[demo("A-1"), demo("B-1")]);
    let newer =
        with(demo("A-1"), json!({ "modified": "2026-01-01T00:00:00.5Z", "summary": "Newer" }));
    fs::write(path("dépôt/deep/A-1.JSON"), format!("\u{feff}\r\n{newer:#}\r\n")).unwrap();
    fs::write(path(".git/state.json"), "not a record").unwrap();
    fs::write(path("README.md"), "not a record").unwrap();

    let osv = Osv::offline(Database::open(directory.path()).unwrap());
    let report = osv.query(Npm, "demo", "1.0.0").await.unwrap();
    assert_eq!(
        report.findings.iter().map(|finding| &*finding.summary).collect::<Vec<_>>(),
        ["Newer", "Flaw B-1"]
    );
    assert_eq!(osv.get(&"A-1".parse().unwrap()).await.unwrap().summary, "Newer");
    assert!(matches!(osv.get(&"a-1".parse().unwrap()).await, Err(GetError::NotFound(_))));
}

#[tokio::test]
async fn an_ecosystem_that_was_not_exported_is_never_clean() {
    let mut spanning = demo("A-1");
    for (ecosystem, name) in [("PyPI", "demo"), ("Maven", "a:b")] {
        let entry =
            record("", ecosystem, name, json!([{ "introduced": "0" }]))["affected"][0].take();
        spanning["affected"].as_array_mut().unwrap().push(entry);
    }
    let (osv, _directory) = offline(&[spanning, demo("B-1")]);
    assert_eq!(status(&osv, Npm, "other", "1.0.0").await, Status::Clean);
    assert_eq!(status(&osv, PyPi, "demo", "1.0").await, Status::Affected);
    assert_eq!(
        osv.query(PyPi, "other", "1.0").await.unwrap().gaps,
        [Gap::EcosystemNotInDatabase(PyPi)]
    );
    assert_eq!(
        osv.query(Maven, "a:b", "1.0").await.unwrap().gaps,
        [Gap::EcosystemNotEvaluated(Maven)]
    );
}

#[tokio::test]
async fn a_near_miss_of_a_known_name_is_not_clean() {
    let (osv, _directory) = offline(&[demo("A-1")]);
    assert_eq!(
        osv.query(Npm, "Demo", "1.0.0").await.unwrap().gaps,
        [Gap::SimilarName("demo".into())]
    );
    assert!(!osv.query(Npm, "unheard-of", "1.0.0").await.unwrap().name_confirmed);
    assert!(osv.query(Npm, "demo", "2.0.0").await.unwrap().name_confirmed);
}

#[test]
fn a_corrupt_zip_or_record_is_named() {
    let directory = tempfile::tempdir().unwrap();
    assert!(error(directory.path()).contains("holds no OSV records"));
    let zip = directory.path().join("all.zip");
    assert!(error(&zip).starts_with("cannot read"));

    let bad_records = [
        "",
        "{\"id\": \"B-1\"",
        "{\"id\": \"B-1\"}",
        &with(demo("B-1"), json!({ "affected": 1 })).to_string(),
    ];
    for bad in bad_records {
        write_members(
            &zip,
            [("A-1.json".into(), demo("A-1").to_string()), ("B-1.json".into(), bad.into())],
        );
        assert!(
            error(&zip).starts_with(&format!("B-1.json in {} is corrupt", zip.display())),
            "{}",
            error(&zip)
        );
    }
    let whole = fs::read(&zip).unwrap();
    fs::write(&zip, &whole[..whole.len() / 2]).unwrap();
    assert!(error(&zip).contains("all.zip is corrupt: it is not a whole zip archive"));

    fs::remove_file(zip).unwrap();
    let loose = directory.path().join("C-1.json");
    fs::write(&loose, "{").unwrap();
    assert!(error(directory.path()).contains("C-1.json is corrupt: EOF"));
    fs::File::create(loose).unwrap().set_len((32 << 20) + 1).unwrap();
    assert!(error(directory.path()).contains("C-1.json is corrupt: it is over the limit"));
}

#[tokio::test]
async fn no_damaged_byte_of_a_zip_gives_clean() {
    let directory = tempfile::tempdir().unwrap();
    let zip = directory.path().join("all.zip");
    let other = |id| record(id, "npm", "other", json!([{ "introduced": "0" }]));
    write_zip(&zip, &[other("A-1"), demo("B-1"), other("C-1")]);
    let whole = fs::read(&zip).unwrap();
    for (at, flip) in (0..whole.len()).flat_map(|at| [(at, 0x01), (at, 0x41), (at, 0xff)]) {
        let mut damaged = whole.clone();
        damaged[at] ^= flip;
        fs::write(&zip, damaged).unwrap();
        match Database::open(&zip) {
            Ok(database) => assert_eq!(
                status(&Osv::offline(database), Npm, "demo", "1.0.0").await,
                Status::Affected,
                "{at}"
            ),
            Err(error) => assert!(error.to_string().contains("all.zip"), "{error}"),
        }
    }
}

#[tokio::test]
async fn a_record_that_changes_under_a_running_server_is_a_gap() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("A-1.json");
    fs::write(&path, demo("A-1").to_string()).unwrap();
    let osv = Osv::offline(Database::open(directory.path()).unwrap());
    fs::write(&path, demo("A-1").to_string().replace("demo", "omed")).unwrap();
    for _ in 0..2 {
        let report = osv.query(Npm, "demo", "1.0.0").await.unwrap();
        assert!(
            matches!(&report.gaps[..], [Gap::DatabaseUnreadable(cause)] if cause.contains("A-1.json"))
        );
    }
}

#[tokio::test]
async fn a_stale_index_is_built_again() {
    let [directory, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (directory, cache) = (directory.path(), cache.path());
    let unrelated =
        record("A-1", "npm", "omed", json!([{ "introduced": "0" }, { "fixed": "2.0.0" }]));
    let zip = directory.join("all.zip");
    write_zip(&zip, std::slice::from_ref(&unrelated));
    assert_eq!(
        [start(&zip, cache).await, start(&zip, cache).await],
        [(false, Status::Clean), (true, Status::Clean)]
    );
    write_zip(&zip, &[demo("A-1")]);
    assert_eq!(
        [start(&zip, cache).await, start(&zip, cache).await],
        [(false, Status::Affected), (true, Status::Affected)]
    );

    fs::remove_file(zip).unwrap();
    write_backdated(&directory.join("A-1.json"), &unrelated.to_string());
    assert_eq!(
        [start(directory, cache).await, start(directory, cache).await],
        [(false, Status::Clean), (true, Status::Clean)]
    );
    write_backdated(&directory.join("B-1.json"), &demo("B-1").to_string());
    assert_eq!(start(directory, cache).await, (false, Status::Affected));
    fs::remove_file(directory.join("B-1.json")).unwrap();
    assert_eq!(start(directory, cache).await, (false, Status::Clean));

    #[cfg(unix)]
    {
        // The same size and time of modification, a tick of the kernel's clock later.
        std::thread::sleep(Duration::from_millis(20));
        write_backdated(&directory.join("A-1.json"), &demo("A-1").to_string());
        assert_eq!(start(directory, cache).await, (false, Status::Affected));
    }
    // A file this fresh could change again within its clock's grain, so no index is kept for it.
    fs::write(directory.join("A-1.json"), demo("A-1").to_string()).unwrap();
    let ahead = SystemTime::now() + Duration::from_secs(60);
    fs::File::options()
        .write(true)
        .open(directory.join("A-1.json"))
        .unwrap()
        .set_modified(ahead)
        .unwrap();
    assert_eq!(
        [start(directory, cache).await, start(directory, cache).await],
        [(false, Status::Affected); 2]
    );
}

#[tokio::test]
async fn a_damaged_index_is_built_again() {
    let [directory, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (zip, cache) = (directory.path().join("all.zip"), cache.path());
    write_zip(&zip, &[demo("A-1")]);
    start(&zip, cache).await;
    let whole = fs::read(stored_index(cache)).unwrap();
    assert!(whole.starts_with(b"fumehood osv index 1\n"));
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 3;
        for damaged in [&flipped, &whole[..at]] {
            fs::write(stored_index(cache), damaged).unwrap();
            assert_eq!(start(&zip, cache).await, (false, Status::Affected), "byte {at}");
        }
    }
    assert_eq!(start(&zip, cache).await, (true, Status::Affected));

    let unwritable = Database::open_cached(&zip, zip.join("cache")).unwrap();
    assert!(matches!(unwritable.index_state(), IndexState::NotSaved(_)));
}
