//! The user's work is not lost in the sandbox's own directories.

use std::fs;
use std::path::Path;

use fumehood::Policy;

use crate::lab::{Lab, assert_has, exists, read, workspace};

cases![
    what_is_moved_to_a_temporary_directory_is_rescued,
    moved_file_under_a_tools_name_or_a_lock_is_not_lost_in_silence,
    nothing_is_lost_beside_a_project_in_tmp,
];

fn what_is_moved_to_a_temporary_directory_is_rescued(lab: &Lab) {
    lab.host("mkdir -p tree/empty; for name in a b c d e tree/f; do echo $name > $name; done; ln -s far g");
    let session = lab.start(workspace());
    session.ok(
        "top=$(mktemp -d /tmp/XXXXXXXXXX); mkdir $top/in $top/gone ~/.cache; echo scratch > $top/other; \
         mv a tree g $top/in; mv $top/in $top/renamed; mv $top/renamed/tree/f $top/out; \
         mv b $top; mv $top/b .; mv c $top/gone; rm -r $top/gone; ln -s $PWD/../outside $top/gone; \
         mv d ~; mv e ~/.cache; mkdir h; if mv -T h $top; then exit 1; fi; rmdir h",
    );
    let kept = lab.top.join("kept");
    let saved = session.hood.rescue_moved(&kept).unwrap();
    let mut names: Vec<_> = saved.iter().map(|path| path.file_name().unwrap()).collect();
    names.sort();
    assert_eq!(names, ["a", "e", "empty", "g", "out"]);
    assert_eq!(lab.host("find ../kept -type f -exec cat {} + | sort; ls"), "a\ne\ntree/f\nb\n");
    assert_eq!(lab.host("find ../kept -type l -printf %l"), "far");
    assert_eq!(session.hood.rescue_home(&lab.top.join("home-kept")).unwrap(), [Path::new("d")]);
}

fn moved_file_under_a_tools_name_or_a_lock_is_not_lost_in_silence(lab: &Lab) {
    lab.host("mkdir tree; for name in a b c tree/d; do echo $name > $name; done");
    let session = lab.start(workspace());
    session.ok(&format!(
        "top=$(mktemp -d /tmp/XXXXXXXXXX); mv a ~/.bash_history; mv tree ~/.npm; \
         mv b $top/one; echo scratch > $top/other; \
         perl -e 'syscall({}, -100, shift, -100, shift, 2) == 0 or die $!' $top/other $top/one; \
         rm $top/one; mkdir $top/locked; mv c $top/locked; chmod 600 $top/locked",
        libc::SYS_renameat2
    ));
    assert_has(session.hood.rescue_moved(&lab.top.join("kept")).unwrap_err(), "locked/c");
    assert_eq!(lab.host("find ../kept -type f -exec cat {} + | sort"), "a\nb\ntree/d\n");
}

fn nothing_is_lost_beside_a_project_in_tmp(lab: &Lab) {
    let project = tempfile::tempdir_in("/tmp").unwrap();
    let (notes, beside) = (project.path().join("notes"), format!("{}-copy", lab.unique()));
    fs::write(&notes, "work").unwrap();
    let session = lab.start(Policy::workspace(project.path()));
    for script in [
        "mkdir ../NAME",
        "echo > ../NAME",
        "ln -s notes ../NAME",
        "mkdir -p a; cd a; mkdir ../../NAME",
        "mkdir $PWD/../NAME",
        "mv notes ../NAME",
        "mv $(mktemp /tmp/XXXXXXXXXX) ../NAME",
        "ln $(mktemp /tmp/XXXXXXXXXX) ../NAME",
    ] {
        session.is_refused(&script.replace("NAME", &beside), "would be lost");
    }
    session.ok(&format!("mkdir /tmp/{beside}; touch ../{beside}/file a/../file"));
    session.ok(&format!("mkdir -p ../{beside}-p/sub; cp notes ../{beside}-p/sub"));
    session.ok(&format!("cd /tmp/{beside}-p; truncate -s 17G image; mkdir -m 0 locked"));
    let saved = session.hood.rescue_moved(&lab.top.join("kept")).unwrap();
    let copy = Path::new("tmp").join(format!("{beside}-p"));
    assert_eq!(saved, [copy.join("image"), copy.join("sub/notes")]);
    assert_eq!(lab.host("stat -c '%s %b' ../kept/tmp/*/image"), format!("{} 0\n", 17_u64 << 30));
    drop(session);
    assert!(read(notes) == "work" && !exists(format!("/tmp/{beside}")));
}
