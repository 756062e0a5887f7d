//! What applying a whole stage gives.

use std::os::unix::process::ExitStatusExt;

use fumehood::stage::{Conflicts, Error};

use super::{LISTING, STAGE, STAMPS, apply, apply_in_a_child, open, staged, summary};
use crate::lab::{Lab, assert_has, exists, read};

cases![
    applying_gives_what_an_unstaged_run_gives,
    applying_touches_only_what_commands_changed,
    holes_and_hard_links_are_kept,
    applying_refuses_what_the_host_changed_meanwhile,
    applying_can_be_run_again_after_a_crash,
    failing_to_write_costs_the_workspace_no_file,
    stage_with_the_only_copy_is_not_discarded_unasked,
    discarding_after_a_crash_loses_no_moved_file_and_leaves_no_draft,
];

fn applying_gives_what_an_unstaged_run_gives(lab: &Lab) {
    const NAMES: [&str; 9] = [
        "a",
        "b",
        "a/a",
        "a/b",
        "b/a",
        "a/a/a",
        "a/a/b",
        "$(printf 'n\\377')",
        "a/$(printf '\\376')",
    ];
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut pick = move |count: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % count
    };
    let mut script = |steps: usize| -> String {
        let step = |number| {
            let (one, other) = (NAMES[pick(NAMES.len())], NAMES[pick(NAMES.len())]);
            let step = match pick(11) {
                0 | 1 => format!("echo {number} >> {one}"),
                2 | 3 => format!("mkdir -p {one}"),
                4 => format!("rm -rf {one}"),
                5 => format!("rm -rf {one}; mkdir {one}; echo {number} > {one}/a"),
                6 => format!("rm -rf {one}; echo {number} > {one}"),
                // Moving a directory of the host's is a copy, which fails later than a rename would.
                7 => format!(
                    "case {other} in {one}/*) ;; *) test -e {other} || mv -T {one} {other};; esac"
                ),
                8 => format!("rm -rf {one}; ln -s /nowhere/{number} {one}"),
                9 => format!("chmod 750 {one}"),
                _ => format!("touch -c {one}"),
            };
            format!("({step}) 2>/dev/null || true\n")
        };
        (0..steps).map(step).collect()
    };
    for round in 0..8 {
        let (start, work) = (script(16), [script(6), script(6)]);
        lab.host(&format!("rm -rf ./* ../twin; mkdir -p a/a b; {start} cp -a . ../twin"));
        for script in &work {
            lab.start(staged()).ok(script);
            lab.host(&format!("cd ../twin; {script}"));
        }
        assert_eq!(apply(Conflicts::Refuse), [""; 0]);
        let twin = lab.host(&format!("cd ../twin; {LISTING}"));
        assert_eq!(lab.host(LISTING), twin, "round {round}:\n{start}\n{work:#?}");
    }
}

fn applying_touches_only_what_commands_changed(lab: &Lab) {
    lab.host(
        "mkdir -p again locked; for name in opened touched saved again/same again/old theirs a; do \
         echo 1 > $name; done; ln a b; chmod 555 locked",
    );
    lab.start(staged()).ok(
        ": >> opened; touch touched; sed -i s/x/y/ saved; rm -r again; mkdir again; \
         echo 1 > again/same; echo 2 > a; echo 3 > b; touch gone; rm gone; mkfifo pipe; \
         chmod 755 locked; touch locked/new; chmod 555 locked; \
         mkdir shut; echo 4 > shut/file; chmod 0 shut/file shut; touch set-id",
    );
    // No command can set these bits, but a stage may be older than that rule.
    lab.host(&format!("chmod 6755 {STAGE}/*/set-id"));
    lab.host("echo 2 > theirs; touch again/theirs");
    let stamps = "stat -c '%n %i %z' opened touched saved again/same again/theirs theirs";
    let before = lab.host(stamps);
    let expected = [
        "modify a",
        "remove again/old",
        "modify b",
        "add    locked/new",
        "add    pipe [withheld: it is a pipe or a socket]",
        "add    set-id (mode 755)",
        "add    shut/",
        "add    shut/file",
    ];
    assert_eq!(summary(), expected);
    assert_eq!(apply(Conflicts::Refuse), ["pipe"]);
    assert_eq!(lab.host(stamps), before);
    assert_eq!(
        lab.host("cat a b shut/file; stat -c %a locked set-id shut"),
        "2\n3\n4\n555\n755\n500\n"
    );
    assert_eq!(summary(), expected[4..5]);
}

fn holes_and_hard_links_are_kept(lab: &Lab) {
    lab.host("seq 9 > old; echo 1 > replaced; touch was-file");
    lab.start(staged()).ok(
        "truncate -s 300M empty; echo a > sparse; truncate -s 20M sparse; echo b >> sparse; \
         truncate -s 40M sparse; seq 9999 > first; rm was-file; mkdir was-file; \
         for name in second replaced was-file/in; do ln -f first $name; done; ln old new",
    );
    let checksums = "cksum sparse first second replaced was-file/in new; stat -c %s empty";
    let staged_checksums = lab.host(&format!("cd {STAGE}/upper; {checksums}"));
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    assert_eq!(lab.host(checksums), staged_checksums);
    assert_eq!(lab.host("stat -c %h first was-file/in old new"), "4\n4\n2\n2\n");
    let kibibytes: u32 = lab.host("du -sk . | cut -f1").trim().parse().unwrap();
    assert!(kibibytes < 10_000, "{kibibytes}");
}

fn applying_refuses_what_the_host_changed_meanwhile(lab: &Lab) {
    lab.host("mkdir directory full; for name in edited forged gone doomed same free full/a; do echo 1 > $name; done");
    let session = lab.start(staged());
    lab.host("echo 3 > edited");
    session.ok("for name in edited forged gone made same free directory/new; do echo 2 > $name; done; rm -r doomed full");
    drop(session);
    lab.host(
        "touch -r forged ../time; echo 3 > forged; touch -r ../time forged; rm gone; rmdir directory; \
         echo 3 > made; echo 3 > doomed; echo 2 > same; echo 3 > full/b",
    );
    let before = lab.host(STAMPS);
    let Err(Error::Conflicts(conflicts)) = open().apply(Conflicts::Refuse) else {
        panic!("it applied")
    };
    let expected =
        ["directory", "directory/new", "doomed", "edited", "forged", "full", "gone", "made"];
    assert_eq!(
        Vec::from_iter(conflicts.iter().map(|change| change.path.to_str().unwrap())),
        expected
    );
    assert_eq!(lab.host(STAMPS), before);

    assert_eq!(apply(Conflicts::Skip), expected);
    assert_eq!(lab.host("cat doomed edited forged made full/b free"), "3\n3\n3\n3\n3\n2\n");
    assert!(!exists("gone") && !exists("directory") && !exists("full/a"));
    assert_eq!(lab.start(staged()).ok("cat edited free"), "2\n2\n");
    assert_eq!(apply(Conflicts::Skip), expected);
}

fn applying_can_be_run_again_after_a_crash(lab: &Lab) {
    let start = "mkdir -p was-directory/in locked; touch was-file was-directory/in/file gone; seq 9 > edited; chmod 555 locked";
    let work = "rm -r was-file was-directory gone; mkdir was-file; seq 400 > was-file/in; \
                git init -q --template= new; seq 2000 > was-directory; mkdir sealed; seq 4000 > sealed/file; \
                chmod 555 sealed; chmod 755 locked; seq 8000 > locked/file; chmod 555 locked; seq 16000 > edited";
    lab.host(&format!("{start}; cp -a . ../twin; cd ../twin; {work}"));
    lab.start(staged()).ok(work);
    let failed =
        apply_in_a_child(&format!("probe deny {} any {}", libc::SYS_mkdirat, libc::ENOSPC));
    assert_has(String::from_utf8_lossy(&failed.stderr), "No space left");
    // The kernel kills it in the middle of the first file that is longer than this many blocks.
    for blocks in [8, 24, 48, 96] {
        let killed = apply_in_a_child(&format!("ulimit -f {blocks}; exec"));
        assert_eq!(killed.status.signal(), Some(libc::SIGXFSZ));
        assert_eq!(read("edited").lines().count(), 9);
    }
    assert_has(lab.refusal(staged()), "partly applied");
    assert!(exists("sealed/file") && exists("locked/file"));
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    assert_eq!(lab.host(LISTING), lab.host(&format!("cd ../twin; {LISTING}")));
}

fn failing_to_write_costs_the_workspace_no_file(lab: &Lab) {
    lab.host("mkdir directory; seq 16000 | tee file directory/in > long; echo short > short");
    let before = lab.host(LISTING);
    for work in [
        "mv file moved; mkdir file; mv moved file/in",
        "mv directory/in moved; rmdir directory; mv moved directory",
        "mv long moved; mv short long; mv moved short; touch short",
    ] {
        lab.start(staged()).ok(work);
        let failed = apply_in_a_child("trap '' XFSZ; ulimit -f 24; exec");
        assert_has(String::from_utf8_lossy(&failed.stderr), "File too large");
        open().discard().unwrap();
        assert_eq!(lab.host(LISTING), before, "{work}");
    }
}

fn stage_with_the_only_copy_is_not_discarded_unasked(lab: &Lab) {
    lab.host("echo only > file");
    lab.start(staged()).ok("mv file moved; mkdir file; mv moved file/in");
    let failed =
        apply_in_a_child(&format!("probe deny {} any {}", libc::SYS_renameat2, libc::ENOSPC));
    assert_has(String::from_utf8_lossy(&failed.stderr), "No space left");
    assert!(!exists("file"));
    assert!(matches!(open().discard(), Err(Error::Interrupted { .. })));
    assert_eq!(apply(Conflicts::Refuse), [""; 0]);
    assert_eq!(read("file/in"), "only\n");
}

fn discarding_after_a_crash_loses_no_moved_file_and_leaves_no_draft(lab: &Lab) {
    lab.host("mkdir new; seq 16000 > old");
    lab.start(staged()).ok("mv old new/");
    let killed = apply_in_a_child("ulimit -f 24; exec");
    assert_eq!(killed.status.signal(), Some(libc::SIGXFSZ));
    assert_has(lab.host("ls -A new"), ".tmp");
    open().discard().unwrap();
    assert_eq!(lab.host("ls -A new; wc -l < old"), "16000\n");
}
