//! Which rule applies, as tables. A plan only reads, so these need nothing of the kernel.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use fumehood_sandbox::Access::{Hide, Private, Protect, Read, Socket, Write};
use fumehood_sandbox::{Access, Backend, Container, Intent, Plan, PlanError, Rule, Spec};
use tempfile::TempDir;

/// Who wrote a rule, what it does, and where.
type Row = (By, Access, &'static str);

#[derive(Clone, Copy, Debug)]
enum By {
    User,
    Preset,
}
use By::{Preset, User};

/// `a/b/file`, `a/other`, `a/link` to `b`, `outside/file`, `shortcut` to `outside`, and `socket`.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for file in ["a/b/file", "a/other", "outside/file"].map(|name| tree.at(name)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        symlink("b", tree.at("a/link")).unwrap();
        symlink("outside", tree.at("shortcut")).unwrap();
        UnixListener::bind(tree.at("socket")).unwrap();
        tree
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn plan(&self, backend: Backend, rows: &[Row]) -> Result<Plan, PlanError> {
        let mut spec = Spec::new().backend(backend);
        if backend.capabilities().image {
            spec = spec.container(Container::new("image"));
        }
        spec.extend(rows.iter().cloned().map(|(by, access, name)| match by {
            User => Rule::user(access, self.at(name)),
            Preset => Rule::preset(access, self.at(name), "a reason"),
        }));
        Plan::new(spec)
    }

    /// `rw`, `r-` or `--`.
    fn rights(&self, plan: &Plan, name: &str) -> String {
        let letter =
            |intent, letter| if plan.explain(intent, self.at(name)).allowed { letter } else { '-' };
        String::from_iter([letter(Intent::Read, 'r'), letter(Intent::Write, 'w')])
    }
}

#[test]
fn overlapping_rules_settle_the_same_in_any_order() {
    // The rights on `a/b/file` and on `a/other`.
    let table: &[(&[Row], [&str; 2])] = &[
        (&[], ["--", "--"]),
        (&[(User, Read, "a")], ["r-", "r-"]),
        (&[(User, Read, "a"), (User, Write, "a/b")], ["rw", "r-"]),
        (&[(User, Write, "a"), (User, Read, "a/b")], ["r-", "rw"]),
        (&[(User, Write, "a"), (Preset, Read, "a/b")], ["rw", "rw"]),
        (&[(User, Write, "a"), (User, Read, "a")], ["rw", "rw"]),
        (&[(Preset, Write, "a"), (User, Read, "a")], ["r-", "r-"]),
        (&[(User, Write, "a"), (Preset, Protect, "a/b")], ["r-", "rw"]),
        (&[(User, Write, "a"), (Preset, Hide, "a/b")], ["--", "rw"]),
        (&[(User, Write, "a"), (User, Hide, "a/b"), (User, Protect, "a/b")], ["--", "rw"]),
        (&[(User, Write, "a"), (Preset, Hide, "a/b"), (User, Read, "a/b/file")], ["r-", "rw"]),
        (&[(User, Write, "a"), (User, Hide, "a/b"), (User, Read, "a/b/file")], ["--", "rw"]),
        (&[(User, Write, "a"), (Preset, Protect, "a/b"), (User, Write, "a/b/file")], ["rw", "rw"]),
        (&[(User, Write, "a"), (User, Protect, "a/b"), (User, Write, "a/b/file")], ["r-", "rw"]),
        (&[(User, Write, "a"), (Preset, Hide, "a/b"), (User, Protect, "a/b")], ["--", "rw"]),
        (&[(User, Write, "a"), (Preset, Hide, "a/b"), (User, Protect, "a/b/file")], ["--", "rw"]),
        (&[(Preset, Hide, "a/b"), (User, Write, "a/b"), (User, Protect, "a/b")], ["r-", "--"]),
        (&[(User, Protect, "a")], ["--", "--"]),
        (&[(User, Protect, "a"), (User, Write, "a/b")], ["r-", "--"]),
        (&[(User, Write, "a"), (User, Hide, "a/link")], ["--", "rw"]),
        (&[(Preset, Private, "a"), (User, Read, "a/b")], ["r-", "-w"]),
        (&[(Preset, Read, "absent"), (Preset, Write, "a"), (Preset, Read, "a/link")], ["rw", "rw"]),
    ];
    let tree = Tree::new();
    for (rows, expected) in table {
        let reversed: Vec<_> = rows.iter().rev().cloned().collect();
        for rows in [rows, &reversed[..]] {
            let plan = tree.plan(Backend::Native, rows).unwrap();
            assert_eq!(
                ["a/b/file", "a/other"].map(|name| tree.rights(&plan, name)),
                *expected,
                "{rows:?}"
            );
        }
    }
}

#[test]
fn rule_that_cannot_be_enforced_is_refused_with_its_cause() {
    use Backend::{Docker, Landlock, Native};
    let staged = Access::CopyOnWrite { keep_in: None };
    let table: &[(Backend, &[Row], &str)] = &[
        (Native, &[(User, Read, "absent")], "No such file"),
        (Native, &[(User, Write, "a"), (User, Read, "a/link")], "leads through the symlink"),
        (Native, &[(User, Read, "socket")], "is a unix socket"),
        (Native, &[(User, Socket, "a/other")], "is not a unix socket"),
        (Native, &[(User, staged.clone(), "a/other")], "is not a directory"),
        (Native, &[(User, Write, "/proc/sys")], "the sandbox's own"),
        (Native, &[(User, Hide, "/")], "the sandbox's own"),
        (Landlock, &[(User, staged.clone(), "a")], "that needs a mount"),
        (Docker, &[(User, staged, "a")], "it makes no overlays"),
        (Docker, &[(User, Hide, "/absent/in/the/image")], "the image's files are all shown"),
        (Docker, &[(User, Read, "/dev/null")], "it passes no devices"),
    ];
    let tree = Tree::new();
    for (backend, rows, cause) in table {
        let message = tree.plan(*backend, rows).unwrap_err().to_string();
        assert!(message.contains(cause) && !message.contains("--"), "{rows:?}: {message}");
    }
}

#[test]
fn landlock_withholds_part_of_a_writable_directory_only_with_a_broker() {
    let tree = Tree::new();
    for (access, rights, refusal) in
        [(Hide, "--", "cannot hide"), (Read, "r-", "cannot prevent writes")]
    {
        let plan = tree.plan(Backend::Landlock, &[(User, Write, "a"), (User, access, "a/b")]);
        if landlock_has_a_broker() {
            assert_eq!(tree.rights(&plan.unwrap(), "a/b/file"), rights);
        } else {
            assert!(plan.unwrap_err().to_string().contains(refusal));
        }
    }
}

fn landlock_has_a_broker() -> bool {
    Spec::new().backend(Backend::Landlock).brokering()
        == fumehood_sandbox::Brokering::ChangesAndReads
}

#[test]
fn presets_rule_that_a_backend_lacks_is_left_out_and_explained_truthfully() {
    let rows = [(Preset, Write, "a"), (Preset, Hide, "a/b"), (Preset, Read, "outside")];
    let tree = Tree::new();
    for (backend, expected) in [
        (Backend::Native, ["--", "r-"]),
        (Backend::Landlock, [if landlock_has_a_broker() { "--" } else { "rw" }, "r-"]),
        (Backend::Docker, ["--", "--"]),
    ] {
        let plan = tree.plan(backend, &rows).unwrap();
        assert_eq!(["a/b/file", "outside/file"].map(|name| tree.rights(&plan, name)), expected);
    }
}

#[test]
fn symlinks_and_absent_names_are_accounted_for() {
    let tree = Tree::new();
    let rows = [
        (User, Read, "shortcut"),
        (User, Write, "a"),
        (User, Protect, "a/new/name"),
        (User, Protect, "outside/new"),
        (User, Protect, "a/link/file"),
    ];
    let plan = tree.plan(Backend::Native, &rows).unwrap();
    let verdict = plan.explain(Intent::Read, tree.at("shortcut/file"));
    assert!(verdict.allowed && verdict.path == tree.at("outside/file"));
    assert_eq!(plan.absent_protected_paths().collect::<Vec<_>>(), [tree.at("a/new/name")]);
    assert!(!plan.explain(Intent::Write, tree.at("a/new/name/inner")).allowed);
    assert!(plan.writes_through(&tree.at("a/new")) && !plan.writes_through(&tree.at("a/b/file")));
    assert_eq!(plan.replaceable_symlinks().count(), 0);
    let in_docker = tree.plan(Backend::Docker, &rows).unwrap();
    assert_eq!(in_docker.replaceable_symlinks().collect::<Vec<_>>(), [tree.at("a/link")]);
}

#[test]
fn plan_does_not_choose_a_backend() {
    let planned = Plan::new(Spec::new().backend(Backend::Auto));
    assert!(matches!(planned, Err(PlanError::UnresolvedBackend)));
}
