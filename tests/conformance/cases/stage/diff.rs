//! What is shown of a stage.

use std::fs;

use super::{LISTING, diff, open, staged};
use crate::lab::{Lab, assert_has};

cases![
    staged_diff_hides_nothing_and_is_safe_for_a_terminal,
    diff_summarises_commits_and_ignored_files,
    git_applies_the_patch_to_the_same_effect,
];

fn staged_diff_hides_nothing_and_is_safe_for_a_terminal(lab: &Lab) {
    lab.host("printf 'same\\nend\\n' > text; touch script; printf '\\0\\377' > was-binary");
    lab.start(staged()).ok(
        r#"printf 'same\n\033[8mx\033]0;t\007\r\342\200\256\377\nend' > text; chmod +x script; echo x > was-binary;
           printf 'x\0y\n' > nul; printf '\0\377' > binary; ln -s "$(printf '\033c')" link;
           touch "$(printf 'a\nadd    b\033\377')""#,
    );
    let expected = r#"add    "a\nadd    b\u{1b}\xFF"
add    binary
@@ not shown: binary or over 4 MiB, 0 to 2 bytes @@
add    link (symlink)
@@ -0,0 +1 @@
+⟨U+001B⟩c
add    nul
@@ -0,0 +1 @@
+x⟨U+0000⟩y
modify script (mode 644 to 755)
modify text
@@ -1,2 +1,3 @@
 same
-end
+⟨U+001B⟩[8mx⟨U+001B⟩]0;t⟨U+0007⟩⟨U+000D⟩⟨U+202E⟩⟨0xFF⟩
+end
\ No newline at end of file
modify was-binary
@@ the old 2 bytes are binary, unreadable or over 4 MiB @@
@@ -0,0 +1 @@
+x
"#;
    assert_eq!(diff(), expected);
}

fn diff_summarises_commits_and_ignored_files(lab: &Lab) {
    lab.host(
        r"printf '/target/\r\n*.log\n!kept.log\n' > .gitignore; mkdir target; touch target/tracked",
    );
    lab.repository();
    let old = lab.host("git add -f target; git commit -qm more; git rev-parse --short=7 HEAD");
    let new = lab.start(staged()).ok(
        r#"echo two > file; git commit -qam "$(printf 'two\033c')"; git rev-parse --short=7 HEAD;
           mkdir -p target/a fake/objects; echo x | tee target/a/1 target/a/2 target/tracked run.log \
           kept.log sly fake/HEAD fake/objects/code > .git/info/attributes; echo sly >> .gitignore"#,
    );
    let mut listed = Vec::new();
    open().write_summary(&mut listed).unwrap();
    let (old, new) = (old.trim(), new.trim());
    let listed = String::from_utf8(listed).unwrap();
    let (files, git) = listed.split_once("git    .git/ (add ").unwrap();
    let expected = "add    .git/info/attributes\nmodify .gitignore\nadd    fake/\nadd    fake/HEAD\n\
                    add    fake/objects/\nadd    fake/objects/code\nmodify file\nadd    kept.log\n\
                    add    sly\nmodify target/tracked\nadd    run.log (ignored)\nignored target/ (add 3)\n";
    assert_eq!(files, expected);
    assert_eq!(
        git.split_once('\n').unwrap().1,
        format!("ref    refs/heads/main ({old} to {new})\ncommit {new} two⟨U+001B⟩c\n")
    );
    assert!(diff().contains("-one\n+two\n") && !diff().contains("target/a/1"));
    let mut full = Vec::new();
    open().write_full_diff(&mut full).unwrap();
    assert_has(String::from_utf8(full).unwrap(), "add    target/a/1\n@@ -0,0 +1 @@\n+x\n");
}

fn git_applies_the_patch_to_the_same_effect(lab: &Lab) {
    let start = r"mkdir was-directory; for name in edited gone to-link was-file was-directory/in mode; do
                  seq 40 > $name; done; touch empty filled; ln -s a link; ln -s a to-file;
                  printf 'a\r\nb\r\n' > crlf; printf '\0\377' | tee binary > gone-binary";
    let work = r#"sed -i '1d; 12s/$/x/; 25a new' edited; printf end >> edited; chmod +x mode edited;
                  rm -r gone gone-binary empty to-link to-file was-file was-directory; echo x > filled;
                  ln -s edited to-link; ln -sfn b link; echo x | tee to-file > was-directory;
                  mkdir was-file; touch was-file/empty; printf 'c\r\n' >> crlf; seq 900 | gzip >> binary;
                  printf '\033[8m\342\200\256\n' > sly; echo x | tee 'a b' > "$(printf 'n\n"\377\033')""#;
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut lines = move || -> String {
        let mut pick = |count: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % count
        };
        (0..pick(40)).map(|_| ["a\n", "a\n", "a\n", "b\n", "\n", "c"][pick(6) as usize]).collect()
    };
    // In a directory of a repository, git reads the paths from its top.
    for repository in ["true", "git init -q", "git init -q --object-format=sha256 ..; git add mode"]
    {
        lab.host(&format!("rm -rf .git ./* ../twin; {start}; {repository}"));
        let mut edits = String::new();
        for number in 0..50 {
            let common = lines();
            fs::write(format!("{number}"), [lines(), common.clone(), lines()].concat()).unwrap();
            edits += &format!("printf '{}{common}{}' > {number}\n", lines(), lines());
        }
        lab.host(&format!("cp -a . ../twin; cd ../twin; {edits}{work}"));
        let before = lab.host(LISTING);
        lab.start(staged()).ok(&format!("{edits}{work}; touch .envrc"));
        let mut patch = Vec::new();
        let left_out = open().write_patch(&mut patch).unwrap();
        assert_eq!(Vec::from_iter(left_out.iter().map(|change| &change.path)), [".envrc"]);
        assert!(patch.is_ascii() && !patch.contains(&0x1b));
        fs::write("../patch", patch).unwrap();
        assert_eq!(
            lab.host(&format!("git apply ../patch; {LISTING}")),
            lab.host(&format!("cd ../twin; {LISTING}"))
        );
        assert_ne!(lab.host(LISTING), before);
        open().discard().unwrap();
    }
}
