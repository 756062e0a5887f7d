use std::fs;
use std::os::unix::fs::PermissionsExt;

use fumehood_contain::{RelPath, Root};
use fumehood_gate::{Sealer, Sites, StoreError};

use crate::site;

fn place() -> (tempfile::TempDir, Root, RelPath) {
    let directory = tempfile::tempdir().unwrap();
    let root = Root::open(&directory).unwrap();
    (directory, root, RelPath::new("file").unwrap())
}

#[test]
fn tokens_are_stored_as_hashes_in_a_private_file() {
    let (directory, root, path) = place();
    let sites = Sites::open(&root, &path).unwrap();
    let [old, token, revoked] = ["a", "a", "b"].map(|name| sites.grant(&site(name)).unwrap());
    assert!(sites.revoke(&site("b")).unwrap());
    assert!(!sites.revoke(&site("b")).unwrap());

    let file = directory.path().join("file");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!fs::read_to_string(&file).unwrap().contains(token.expose()));
    assert!(!format!("{sites:?}{token:?}").contains(token.expose()));
    assert_eq!(token.expose().len(), 43);

    let sites = Sites::open(&root, &path).unwrap();
    let holders = [old, token, revoked].map(|token| sites.holder(token.expose()));
    assert_eq!(holders, [None, Some(site("a")), None]);

    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(Sites::open(&root, &path).unwrap_err().to_string().contains("chmod go-rwx"));
}

#[test]
fn version_1_sites_load_even_after_a_windows_editor() {
    let (directory, root, path) = place();
    root.private_file(&path).unwrap();
    let abc = "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD";
    let grant = format!(r#"{{"token_sha256": "{abc}", "granted_at": 5}}"#);
    let text =
        format!("\u{feff}{{\"version\": 1,\r\n\"sites\": {{\"https://A.example/\": {grant}}}}}");
    fs::write(directory.path().join("file"), text).unwrap();
    let sites = Sites::open(&root, &path).unwrap();
    assert_eq!(sites.holder("abc"), Some(site("a")));
    assert_eq!(sites.list()[0].granted_at, 5);
}

#[test]
fn damaged_and_newer_files_are_refused_and_kept() {
    let (directory, root, path) = place();
    root.private_file(&path).unwrap();
    let file = directory.path().join("file");
    for text in ["", "{", r#"{"version": 1}"#, r#"{"version": "hunter2"}"#] {
        fs::write(&file, text).unwrap();
        let error = Sites::open(&root, &path).unwrap_err();
        assert!(matches!(error, StoreError::Damaged { .. }), "{error}");
        assert!(!error.to_string().contains("hunter2"));
        assert!(Sealer::from_key_file(&root, &path, "test").is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
    fs::write(&file, r#"{"version": 2}"#).unwrap();
    assert!(matches!(Sites::open(&root, &path), Err(StoreError::Version { version: 2, .. })));
}

#[test]
fn a_grant_that_cannot_be_saved_does_not_happen() {
    let (directory, root, path) = place();
    let sites = Sites::open(&root, &path).unwrap();
    directory.close().unwrap();
    assert!(sites.grant(&site("a")).is_err());
    assert!(!sites.contains(&site("a")));
}

#[test]
fn racing_first_uses_agree_on_one_private_key_file() {
    let (_directory, root, path) = place();
    let sealer = || Sealer::from_key_file(&root, &path, "test").unwrap();
    let sealed = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| sealer().seal(&[], "v"))).map(|racer| racer.join().unwrap())
    });
    assert!(sealed.iter().all(|sealed| sealer().open(&[], sealed).is_ok()));
    root.check_private_file(&path).unwrap();
}
