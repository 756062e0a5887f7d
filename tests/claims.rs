//! Every test that `docs/claims.md` names exists.
#![forbid(unsafe_code)]

use std::collections::HashSet;
use std::fs;
use std::path::Path;

fn collect_functions(folder: &Path, names: &mut HashSet<String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect_functions(&path, names);
        }
        if path.extension().is_none_or(|ending| ending != "rs") {
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        names.extend(
            source.split("fn ").filter_map(|rest| Some(rest.split_once(['(', ';'])?.0.to_owned())),
        );
    }
}

#[test]
fn every_claim_has_a_limit_and_tests_that_exist() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut functions = HashSet::new();
    for folder in ["crates", "examples", "tests"] {
        collect_functions(&root.join(folder), &mut functions);
    }
    let page = fs::read_to_string(root.join("docs/claims.md")).unwrap().replace("\\|", "");
    let rows = page.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| Claim "));
    let rows: Vec<Vec<_>> =
        rows.map(|row| row.trim_matches('|').split('|').map(str::trim).collect()).collect();
    assert!(!rows.is_empty());
    let mut missing = Vec::new();
    for row in rows {
        let [claim, limit, tests] = row[..] else { panic!("not three cells: {row:?}") };
        assert!(!limit.is_empty() && tests.contains('`'), "no limit or no test for: {claim}");
        missing
            .extend(tests.split('`').skip(1).step_by(2).filter(|name| !functions.contains(*name)));
    }
    assert!(missing.is_empty(), "no such tests: {missing:?}");
}
