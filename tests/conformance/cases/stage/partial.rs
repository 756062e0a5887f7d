//! Applying only a part of a stage loses nothing.

use fumehood::stage::{Conflicts, Error};

use super::{STAMPS, apply, diff, open, staged};
use crate::lab::{Lab, assert_has, exists};

cases![
    file_moved_to_a_name_that_is_not_applied_stays,
    file_that_was_moved_and_edited_outlives_its_stage,
    applying_again_brings_back_nothing_that_was_removed_since,
    only_the_named_paths_are_applied,
    stage_takes_more_runs_after_an_apply_that_left_something,
];

fn file_moved_to_a_name_that_is_not_applied_stays(lab: &Lab) {
    lab.host("mkdir in; echo 1 > settings; echo 2 > in/notes; echo 3 > spare; echo 4 > moved");
    lab.start(staged())
        .ok("mv settings .env.local; mv in/notes taken; rm -r in spare; mv moved to");
    lab.host("echo 5 > taken");
    assert_eq!(apply(Conflicts::Skip), [".env.local", "in", "in/notes", "settings", "taken"]);
    assert_eq!(lab.host("cat settings in/notes to; ls"), "1\n2\n4\nin\nsettings\ntaken\nto\n");
}

fn file_that_was_moved_and_edited_outlives_its_stage(lab: &Lab) {
    lab.host(
        "seq 100 199 > grown; seq 1000 1999 > cut; seq 300 399 > reused; seq 500 599 > spare; \
         echo precious words > short; ln -s far/away link",
    );
    let checksums = "cksum grown cut reused short; readlink link";
    let before = lab.host(checksums);
    lab.start(staged())
        .ok("mv grown a; seq 7000 8000 >> a; head -n 50 cut > b; rm cut spare; mv reused c; \
         echo other > reused; mv short d; sed -i 's/$/, edited/' d; mv link e");
    lab.host("touch a b c d e");
    apply(Conflicts::Skip);
    assert_has(diff(), "remove grown [withheld: it was moved to a path that is not applied]");
    open().discard().unwrap();
    assert_eq!(lab.host(checksums), before);
    assert!(!exists("spare"));
}

fn applying_again_brings_back_nothing_that_was_removed_since(lab: &Lab) {
    lab.start(staged()).ok("echo 1 > junk; touch .envrc");
    assert_eq!(apply(Conflicts::Refuse), [".envrc"]);
    lab.host("rm junk");
    assert_eq!(apply(Conflicts::Skip), [".envrc"]);
    assert!(!exists("junk"));
}

fn only_the_named_paths_are_applied(lab: &Lab) {
    lab.host(
        "mkdir src; echo 1 > src/a; echo 2 > contested; echo words > src/moved; touch was-file",
    );
    lab.start(staged())
        .ok("echo 3 | tee src/a src/b > contested; mv src/moved away; rm was-file; \
         mkdir -p was-file/deep; touch was-file/deep/wanted was-file/other");
    let before = lab.host(&format!("echo 4 > contested; {STAMPS}"));
    for wrong in ["typo", "../work/src", "/src"] {
        let refused = open().apply_paths(["src", wrong], Conflicts::Refuse);
        assert!(matches!(refused, Err(Error::NoChange { .. })), "{wrong}");
    }
    assert_eq!(lab.host(STAMPS), before);

    open().apply_paths(["./src/", "was-file/deep/wanted"], Conflicts::Refuse).unwrap();
    assert_eq!(
        lab.host("cat src/*; ls was-file was-file/deep/*"),
        "3\n3\nwords\nwas-file/deep/wanted\n\nwas-file:\ndeep\n"
    );
    open().apply_paths([lab.top.join("work/src/moved")], Conflicts::Refuse).unwrap();
    assert!(!exists("src/moved") && !exists("away"));
    assert_eq!(apply(Conflicts::Skip), ["contested"]);
    assert!(exists("away") && exists("was-file/other"));
}

fn stage_takes_more_runs_after_an_apply_that_left_something(lab: &Lab) {
    lab.host("mkdir app; echo 1 | tee edited gone > app/old");
    lab.start(staged())
        .ok("echo K=v > .env; echo 2 > edited; rm -r gone app; mkdir app; echo 2 > app/new; \
         echo K=w > app/.env");
    assert_eq!(apply(Conflicts::Refuse), [".env", "app/.env"]);
    lab.host("echo 3 | tee edited gone app/new > app/mine");
    let seen = lab.start(staged()).ok("cat .env edited gone app/*; echo 4 >> edited");
    assert_eq!(seen, "K=v\n3\n3\n3\n3\n");
    assert_eq!(apply(Conflicts::Refuse), [".env", "app/.env"]);
    assert_eq!(lab.host("cat edited gone app/*"), "3\n4\n3\n3\n3\n");
}
