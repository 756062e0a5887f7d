//! Every claim in `docs/claims.md` and the examples' READMEs has a limit, and names tests that CI runs.
#![forbid(unsafe_code)]

#[path = "claims/inventory.rs"]
mod inventory;

use std::fs;
use std::path::Path;

use inventory::Inventory;

#[test]
fn every_claim_has_a_limit_and_tests_that_ci_runs() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut tests = Inventory::new(&fs::read_to_string(root.join(".ci/run")).unwrap());
    tests.add_crate_roots_in(&root.join("tests"));
    let mut pages = vec![root.join("docs/claims.md")];
    for group in ["crates", "examples"] {
        for package in fs::read_dir(root.join(group)).unwrap() {
            let package = package.unwrap().path();
            tests.add_package(&package);
            if group == "examples" && package.join("src/main.rs").exists() {
                pages.push(package.join("README.md"));
            }
        }
    }

    let mut report = String::new();
    for page in pages {
        for problem in problems(&fs::read_to_string(&page).unwrap(), &tests) {
            report += &format!("{}: {problem}\n", page.strip_prefix(root).unwrap().display());
        }
    }
    assert!(report.is_empty(), "\n{report}");
}

/// What is wrong with the page's tables that have the columns Claim, Limit and Tests.
fn problems(page: &str, tests: &Inventory) -> Vec<String> {
    let page = page.replace("\\|", "");
    let lines: Vec<_> = page.lines().collect();
    let (mut problems, mut claim_count) = (Vec::new(), 0);
    for table in lines.split(|line| !line.starts_with('|')) {
        let [header, _rule, rows @ ..] = table else { continue };
        let header = cells(header);
        let column = |title| header.iter().position(|cell| *cell == title);
        let Some(claim) = column("Claim") else { continue };
        let (Some(limit), Some(named)) = (column("Limit"), column("Tests")) else {
            problems.push("a table of claims lacks the column Limit or Tests".into());
            continue;
        };
        for row in rows {
            claim_count += 1;
            let row = cells(row);
            if row.len() != header.len() {
                problems.push(format!("wrong number of cells: {row:?}"));
                continue;
            }
            let names: Vec<_> = row[named].split('`').skip(1).step_by(2).collect();
            if row[limit].is_empty() || names.is_empty() {
                problems.push(format!("no limit or no test for: {}", row[claim]));
            }
            problems.extend(names.into_iter().filter_map(|name| tests.check(name).err()));
        }
    }
    if claim_count == 0 {
        problems.push("no claims".into());
    }
    problems
}

fn cells(line: &str) -> Vec<&str> {
    line.trim_end().trim_matches('|').split('|').map(str::trim).collect()
}

const SAMPLE: &str = r##"
    #[test] fn plain() {}
    #[tokio::test(flavor = "current_thread")] #[ignore = "needs curl"] async fn asynchronous() {}
    proptest! { #[test] fn property(number in 0..9) {} }
    cases! { registered, with_need: Need::Programs("curl") }
    #[cfg(all(test, unix, not(windows)))] mod inner { #[test] fn nested() {} }
    python_tests! { fn first_in_python; fn second_in_python; }
    mod declared;

    fn helper() {}
    fn unregistered_case(lab: &Lab) {}
    proptest! { fn property_without_attribute(number in 0..9) {} }
    // #[test] fn commented_out() {}
    const TEXT: &str = "#[test] fn quoted() {}";
    #[test] #[cfg(windows)] fn other_system() {}
    #[cfg(not(target_os = "linux"))] mod elsewhere { #[test] fn in_module_for_other_system() {} }
    #[cfg(any())] #[test] fn disabled() {}
    #[test] #[ignore] fn runs_the_paid_model() {}
    mod slow { #[test] fn in_skipped_module() {} }
"##;

fn sample_inventory() -> Inventory {
    let package = tempfile::tempdir().unwrap();
    let source = package.path().join("src");
    fs::create_dir(&source).unwrap();
    fs::write(source.join("lib.rs"), SAMPLE).unwrap();
    fs::write(source.join("declared.rs"), "#[test] fn in_declared_file() {}").unwrap();
    fs::write(source.join("orphan.rs"), "#[test] fn in_undeclared_file() {}").unwrap();
    let mut tests = Inventory::new("skipped=(--skip paid_model)\ncargo test -- --skip='slow::'");
    tests.add_package(package.path());
    tests
}

fn problems_of_row(row: &str) -> Vec<String> {
    problems(&format!("| Claim | Limit | Tests |\n|---|---|---|\n{row}\n"), &sample_inventory())
}

#[test]
fn each_kind_of_real_test_is_accepted() {
    let row = "| A | B | `plain`, `asynchronous`, `property`, `registered`, `with_need`, `nested`, \
               `in_declared_file`, `second_in_python` |";
    assert_eq!(problems_of_row(row), [""; 0]);
}

#[test]
fn a_name_that_is_no_test_is_rejected() {
    for name in [
        "absent",
        "helper",
        "unregistered_case",
        "Programs",
        "property_without_attribute",
        "commented_out",
        "quoted",
        "other_system",
        "in_module_for_other_system",
        "disabled",
        "in_undeclared_file",
    ] {
        let expected = format!("`{name}` is not a test that is built on Linux");
        assert_eq!(problems_of_row(&format!("| A | B | `plain`, `{name}` |")), [expected]);
    }
}

#[test]
fn a_test_that_ci_skips_is_rejected() {
    for name in ["runs_the_paid_model", "in_skipped_module"] {
        let expected = format!("`{name}` is skipped by .ci/run");
        assert_eq!(problems_of_row(&format!("| A | B | `{name}` |")), [expected]);
    }
}

#[test]
fn a_claim_without_a_limit_or_a_test_is_rejected() {
    assert_eq!(problems_of_row("| A | | `plain` |"), ["no limit or no test for: A"]);
    assert_eq!(problems_of_row("| A | B | None |"), ["no limit or no test for: A"]);
    assert!(problems_of_row("| A | `plain` |")[0].starts_with("wrong number of cells"));
    assert_eq!(problems_of_row(""), ["no claims"]);
}
