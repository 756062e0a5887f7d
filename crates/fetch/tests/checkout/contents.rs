//! What a repository's own files can and cannot do.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use fumehood_contain::RelPath;
use fumehood_fetch::checkout::{CheckoutError, Limits, Source};

use crate::origin::Origin;

#[tokio::test]
async fn a_checkout_has_the_committed_bytes_and_no_link_submodule_or_git_directory() {
    let (origin, inner) = (Origin::new(), Origin::new());
    inner.write("inner.txt", "from a submodule");
    let submodule = format!("160000,{},sub", inner.commit());
    origin.write("src/a.txt", "$Id$\n");
    origin.write(
        ".gitmodules",
        format!("[submodule \"sub\"]\npath = sub\nurl = {:?}", inner.path("")),
    );
    symlink("../../canary", origin.path("link")).unwrap();
    origin.commit();
    origin.write(".gitattributes", "*.txt ident eol=crlf filter=lfs working-tree-encoding=UTF-16");
    origin.git(&["add", ".gitattributes"], "");
    origin.git(&["update-index", "--add", "--cacheinfo", &submodule], "");
    let commit = origin.commit_tree(&origin.git(&["write-tree"], ""));

    let checkout = origin.check_out(origin.serve(|_| true), Limits::default()).await.unwrap();
    let at = |name| checkout.path().join(name);
    assert_eq!(checkout.commit(), &commit);
    assert_eq!(fs::read(at("src/a.txt")).unwrap(), b"$Id$\n");
    assert!(at("link").symlink_metadata().unwrap().is_file());
    assert_eq!(fs::read(at("link")).unwrap(), b"../../canary");
    assert_eq!(fs::read_dir(at("sub")).unwrap().count(), 0);
    assert!(!at(".git").exists());
    assert_eq!(fs::read_dir(at("..")).unwrap().count(), 1);
    assert_eq!(at("..").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    drop(checkout);
    assert_eq!(origin.leftovers(), 0);
}

#[tokio::test]
async fn only_the_expected_commit_is_fetched_and_without_its_history() {
    let origin = Origin::new();
    let [first, expected, latest] = ["first", "expected", "latest"].map(|text| {
        origin.write("a.txt", text);
        origin.commit()
    });
    origin.git(&["tag", "--message=A tag", "v1", latest.as_str()], "");
    let tag = origin.git(&["rev-parse", "v1"], "").parse().unwrap();
    let repository = origin.open(origin.serve(|_| true), Limits::default()).await;
    let read =
        async |commit, name, cap| repository.read(commit, &RelPath::new(name).unwrap(), cap).await;

    repository.fetch(&expected).await.unwrap();
    assert_eq!(read(&expected, "a.txt", 8).await.unwrap().unwrap(), b"expected");
    assert_eq!(read(&expected, "*.txt", 8).await.unwrap(), None);
    assert!(matches!(read(&expected, "a.txt", 7).await, Err(CheckoutError::TooLarge { .. })));
    assert!(read(&first, "a.txt", 8).await.is_err() && read(&latest, "a.txt", 8).await.is_err());
    assert!(matches!(repository.fetch(&tag).await, Err(CheckoutError::NotACommit(_))));
    assert!(repository.fetch(&"1".repeat(40).parse().unwrap()).await.is_err());
    let checkout = repository.check_out(&expected).await.unwrap();
    assert_eq!(fs::read(checkout.path().join("a.txt")).unwrap(), b"expected");
}

#[tokio::test]
async fn a_tree_that_leaves_its_directory_or_repeats_a_name_is_refused() {
    for names in [&[".git"][..], &[".GIT"], &[".."], &["twice", "twice"]] {
        let origin = Origin::new();
        let blob = origin.git(&["hash-object", "-w", "--stdin"], "planted");
        let inner = origin.git(&["mktree"], &format!("100644 blob {blob}\tconfig\n"));
        let entries: String =
            names.iter().map(|name| format!("040000 tree {inner}\t{name}\n")).collect();
        origin.commit_tree(&origin.git(&["mktree"], &entries));
        let error = origin.check_out(origin.serve(|_| true), Limits::default()).await.unwrap_err();
        assert!(error.to_string().contains("fsck error"), "{names:?}: {error}");
        assert_eq!(origin.leftovers(), 0);
    }
}

#[tokio::test]
async fn a_repository_over_a_limit_is_refused_and_leaves_nothing() {
    let origin = Origin::new();
    let blob = origin.git(&["hash-object", "-w", "--stdin"], &"x".repeat(1000));
    let tenfold = |entry: String| {
        origin
            .git(&["mktree"], &(0..10).map(|name| format!("{entry}\t{name}\n")).collect::<String>())
    };
    let ten = tenfold(format!("100644 blob {blob}"));
    origin.commit_tree(&tenfold(format!("040000 tree {ten}")));
    let source = origin.serve(|_| true);
    for (bytes, files, refusal) in [
        (100_000, 110, None),
        (99_999, 110, Some("the checkout is over the limit of 99999 bytes")),
        (100_000, 109, Some("the commit has more than 109 files and directories")),
        (100, 110, Some("the download is over the limit of 100 bytes")),
    ] {
        let mut limits = Limits::default();
        (limits.bytes, limits.files) = (bytes, files);
        let error = origin.check_out(source.clone(), limits).await.err();
        assert_eq!(error.map(|error| error.to_string()).as_deref(), refusal);
        assert_eq!(origin.leftovers(), 0);
    }
}

#[tokio::test]
async fn a_diff_pairs_each_path_with_its_hunks_whatever_the_attributes_say() {
    let origin = Origin::new();
    for name in ["became-link", "gone", "old name"] {
        origin.write(name, format!("{name}\n"));
    }
    let old = origin.commit();
    fs::rename(origin.path("old name"), origin.path("new \"name\"\n")).unwrap();
    fs::remove_file(origin.path("gone")).unwrap();
    fs::remove_file(origin.path("became-link")).unwrap();
    symlink("target", origin.path("became-link")).unwrap();
    origin.write(".gitattributes", "* -diff\n");
    origin.write("image", b"\0");
    origin.write("z", "diff --git a/z b/z\r\n");
    origin.commit();

    let source = Source::local(origin.path("")).unwrap();
    let new = source.resolve("main").await.unwrap();
    assert_eq!(source.merge_base(&old, &new).await.unwrap(), old);
    let error = source.resolve("--all").await.unwrap_err();
    assert_eq!(error.to_string(), r#"the repository has no commit named "--all""#);
    let repository = origin.open(source, Limits::default()).await;
    repository.fetch(&old).await.unwrap();
    repository.fetch(&new).await.unwrap();
    let changes = repository.diff(&old, &new).await.unwrap();
    let changes: Vec<_> =
        changes.iter().map(|it| (it.path.as_str(), it.patch.as_deref())).collect();
    let expected = [
        (".gitattributes", Some("@@ -0,0 +1 @@\n+* -diff")),
        ("became-link", Some("@@ -0,0 +1 @@\n+target\n\\ No newline at end of file")),
        ("gone", Some("@@ -1 +0,0 @@\n-gone")),
        ("image", None),
        ("new \"name\"\n", None),
        ("z", Some("@@ -0,0 +1 @@\n+diff --git a/z b/z\r")),
    ];
    assert_eq!(changes, expected);
}

#[tokio::test]
async fn the_next_repository_removes_an_abandoned_directory_but_not_a_live_one() {
    let origin = Origin::new();
    origin.write("a.txt", "text");
    origin.commit();
    let source = Source::local(origin.path("")).unwrap();
    let live = origin.check_out(source.clone(), Limits::default()).await.unwrap();
    let abandoned = origin.scratch().join(".fumehood-checkout-dead");
    fs::create_dir_all(abandoned.join("files")).unwrap();
    fs::set_permissions(&abandoned, fs::Permissions::from_mode(0o700)).unwrap();
    symlink(origin.path(""), origin.scratch().join(".fumehood-checkout-link")).unwrap();

    origin.open(source, Limits::default()).await;
    assert!(!abandoned.exists());
    assert!(live.path().join("a.txt").exists() && origin.path("a.txt").exists());
}
