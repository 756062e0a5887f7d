//! Reading, searching and changing files.

use fumehood_tools::Tools;
use serde_json::json;

use crate::project::{Project, SECRET, token};

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn file_tools_are_refused_what_the_shell_is() {
    let files = [(".env", "KEY=canary"), ("../beside", "canary"), (".git/hooks/a.sample", "")];
    let project = Project::new(&files).await;
    project.call("write_file", json!({ "path": "new/notes", "text": "hello\n" })).await.unwrap();
    assert_eq!(
        project.call("read_file", json!({ "path": "new/notes" })).await.unwrap(),
        "1\thello\n"
    );

    project.shell("ln -s ../beside link").await;
    project.refuses("read_file", json!({ "path": ".env" }), "is hidden").await;
    project.refuses("write_file", json!({ "path": ".env", "text": "" }), "holds keys").await;
    project.refuses("write_file", json!({ "path": ".envrc", "text": "x" }), "direnv").await;
    for path in ["../beside", "link"] {
        assert!(
            !project
                .call("read_file", json!({ "path": path }))
                .await
                .unwrap_err()
                .contains("canary")
        );
    }
    assert_eq!(
        project.call("grep", json!({ "pattern": "canary" })).await.unwrap(),
        "[no matches]\n"
    );
    assert_eq!(project.file(".env"), "KEY=canary");
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn searches_say_what_they_skip_and_cannot_test_guesses_at_a_secret() {
    let project = Project::new(&[
        ("src/a.rs", &format!("\u{feff}one\r\ntwo {SECRET}\r\n")),
        ("src/deep/b.rs", "one"),
        ("target/CACHEDIR.TAG", ""),
        ("target/c.rs", "one"),
        (&token(), ""),
    ])
    .await;
    for (tool, arguments, expected) in [
        ("glob", json!({ "pattern": "*.rs" }), "src/a.rs\nsrc/deep/b.rs\n[1 skipped"),
        ("glob", json!({ "pattern": "./src/*.rs" }), "src/a.rs\n[1 skipped"),
        ("glob", json!({ "pattern": "*.rs", "path": "target" }), "target/c.rs\n"),
        ("glob", json!({}), "[REDACTED:"),
        ("grep", json!({ "pattern": "^one$", "glob": "a.*" }), "src/a.rs:1:one\n"),
        (
            "grep",
            json!({ "pattern": "two", "path": "src/a.rs" }),
            "src/a.rs:2:two [REDACTED:SECRET]",
        ),
        ("grep", json!({ "pattern": &SECRET[..10] }), "[no matches]"),
    ] {
        let found = project.call(tool, arguments).await.unwrap();
        assert!(found.starts_with(expected), "{found}");
    }
    project.refuses("grep", json!({ "pattern": "(" }), "unclosed group").await;
    project.refuses("glob", json!({ "path": "absent" }), "No such file").await;

    let reviewing = Tools::read_only(project.tools.hood().unwrap()).unwrap();
    assert!(reviewing.call("glob", json!({})).await.text.contains("target/c.rs"));
    assert!(reviewing.call("shell", json!({ "command": "true" })).await.is_error);
    assert!(reviewing.call("read_file", json!({ "path": "/etc/passwd" })).await.is_error);
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn edits_keep_line_ends_and_refuse_to_guess() {
    let project = Project::new(&[("a", "\u{feff}one\r\ntwo\r\ntwo\r\n")]).await;
    let edit = |old: &str, new: &str| json!({ "path": "a", "old_text": old, "new_text": new });
    project.refuses("edit_file", edit("two", "2"), "occurs 2 times").await;
    project.refuses("edit_file", edit("three", "3"), "is not in").await;
    project.refuses("edit_file", edit("", "3"), "is empty").await;
    let (first, second) = tokio::join!(
        project.call("edit_file", edit("one", "0\n1")),
        project.call("edit_file", edit("two\ntwo", "2\n3")),
    );
    assert!(first.is_ok() && second.is_ok());
    assert_eq!(project.file("a"), "\u{feff}0\r\n1\r\n2\r\n3\r\n");
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn an_edit_or_a_patch_keeps_the_secrets_of_its_file() {
    let project = Project::new(&[("a", &format!("one\n{SECRET}\n{}\n", token()))]).await;
    let edit = json!({ "path": "a", "old_text": "one", "new_text": "two" });
    project.call("edit_file", edit).await.unwrap();
    let patch = |context: &str| json!({ "patch": format!("--- a/a\n+++ b/a\n@@\n-two\n+three\n {context}\n") });
    project.refuses("apply_patch", patch(SECRET), "does not match").await;
    project.call("apply_patch", patch("[REDACTED:SECRET]")).await.unwrap();
    project
        .refuses("write_file", json!({ "path": "a", "text": "[REDACTED:SECRET]" }), "real value")
        .await;
    assert_eq!(project.file("a"), format!("three\n{SECRET}\n{}\n", token()));
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn a_patch_from_git_applies_whole_or_not_at_all() {
    let lines: String = (1..=30).map(|number| format!("{number}\n")).collect();
    let files = [("changed", &*lines), ("gone", "-- x\n"), ("old name", "a\nb\nc\nd\n")];
    let (author, project) = (Project::new(&files).await, Project::new(&files).await);
    let script = "git init -q . && git add . && base=$(git write-tree) && rm gone && mkdir d &&
        sed -i 's/^2$/two/; /^25$/d' changed && printf end >>changed && echo new >d/made &&
        mv 'old name' d/moved && git add . && git diff --cached -M $base >.git/patch";
    assert_eq!(author.shell(script).await, "[exited with code 0]");
    let patch = author.file(".git/patch");

    let stale = patch.replace("\n--- x\n", "\n--- y\n");
    project.refuses("apply_patch", json!({ "patch": stale }), "No file was changed").await;
    assert_eq!(project.file("changed"), lines);
    project.refuses("apply_patch", json!({ "patch": "*** Begin Patch" }), "--- a/PATH").await;

    project.call("apply_patch", json!({ "patch": patch })).await.unwrap();
    let tree = "find . -name .git -prune -o -type f -exec cksum {} + | sort";
    assert_eq!(project.shell(tree).await, author.shell(tree).await);
}
