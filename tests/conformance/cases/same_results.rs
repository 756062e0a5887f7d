//! File calls and real programs give the same results inside as outside.

use std::collections::BTreeMap;

use fumehood::Backend;
use rustix::process::{Gid, geteuid};
use rustix::thread::set_thread_groups;

use super::Need;
use crate::lab::{Lab, backend, workspace};

cases![
    random_file_calls_give_the_same_results_and_tree,
    everyday_programs_leave_the_same_tree: Need::SlowPrograms("rsync, make, npm, sqlite3 and vim"),
    named_pipe_can_be_opened_again_and_again: Need::Time,
    killed_reader_of_a_named_pipe_leaves_the_others_waiting: Need::Time,
    unlinked_file_is_written_through_dev_stdout,
    caller_may_be_in_hundreds_of_groups: Need::Time,
    cargo_leaves_the_same_tree: Need::Toolchain,
    cpython_file_tests_give_the_same_results: Need::SlowPrograms("CPython's own tests"),
];

/// Every name with its type, mode, links, target and contents, and its time if a script set that. Then the log.
const TREE: &str = "find . -mindepth 1 -printf '%p %y %m %n %l\\n' | sort; \
                    find . ! -newermt 2020-01-01 -printf '%p %T@\\n' | sort; \
                    find . -type f ! -name log -exec cksum {} + | sort -k3; test ! -e log || cat log";

const PROGRAMS: &str = r#"
umask 027
mkdir -p tree/empty tree/deep/er; cd tree
echo one > a; ln a hard; ln -s a soft; ln -s nowhere dangling; mkfifo pipe; truncate -s 3M sparse
echo two > 'deep/er/two words'; chmod 400 deep/er/*; chmod 555 deep/er; chmod 751 a
find . -exec touch -h -d 2001-02-03T04:05:06 {} +
cd ..
cp -a tree copied
tar -c --sort=name --owner=0 --group=0 --numeric-owner -f tree.tar tree; mkdir unpacked; tar -xpf tree.tar -C unpacked
rsync -aH tree/ synced; echo more >> copied/a; touch -d 2002-01-01 copied/a; rm copied/soft; touch -d 2002-01-01 copied
rsync -aH --delete copied/ synced
install -D -m 640 tree/a installed/a; sed -i s/one/1/ installed/a; mv installed moved; gzip -n moved/a

printf 'all: p1 p2 p3 p4\np%%: main.c\n\tcc -o $@ $<\n\t./$@\n' > Makefile
echo 'int main(void) { return 0; }' > main.c
make -s -j4

sqlite3 wal.db 'pragma journal_mode=wal; create table t(x); insert into t values (1); vacuum; select * from t'
sqlite3 plain.db 'create table t(x); begin; insert into t values (2); commit; select * from t'
for copying in yes no; do
    vim -u NONE -i NONE -es -c "set backup backupcopy=$copying" -c '%s/$/ /' -c wq main.c
done

mkdir package app
echo '{"name": "tool", "version": "1.0.0", "bin": "tool.js"}' > package/package.json
printf '#!/usr/bin/env node\nconsole.log("ran")\n' > package/tool.js
echo '{"name": "app"}' > app/package.json
export npm_config_offline=true npm_config_update_notifier=false npm_config_loglevel=error
(cd app; npm pack ../package; npm install --silent --no-audit tool-1.0.0.tgz; node_modules/.bin/tool)
"#;

/// CPython's tests that end otherwise inside.
const CPYTHON_DIFFERENCES: &[(Backend, &str)] = &[
    // It lists `/`, which is the host's own and is not granted.
    (Backend::Landlock, "test.test_os.Pep383Tests.test_listdir"),
];

fn random_file_calls_give_the_same_results_and_tree(lab: &Lab) {
    let [outside, inside] = on_both_sides(lab, "conformance --calls 30 > log");
    assert!(outside.matches("Ok(())").count() > 500);
    assert_same(&outside, &inside);
}

fn everyday_programs_leave_the_same_tree(lab: &Lab) {
    let [outside, inside] = on_both_sides(lab, PROGRAMS);
    assert_same(&outside, &inside);
}

fn named_pipe_can_be_opened_again_and_again(lab: &Lab) {
    lab.start(workspace()).ok("mkfifo p; exec 3<> p; for i in $(seq 1000); do : < p; : > p; done");
}

fn killed_reader_of_a_named_pipe_leaves_the_others_waiting(lab: &Lab) {
    let script = "mkfifo p; cat p > /dev/null & killed=$!; cat p > kept & sleep 0.3; \
                  kill -9 $killed; wait $killed || :; sleep 0.3; echo first > p; wait; \
                  echo second > p & sleep 0.3; cat kept p; : > p & cat p; wait";
    assert_eq!(lab.start(workspace()).ok(script), "first\nsecond\n");
}

fn unlinked_file_is_written_through_dev_stdout(lab: &Lab) {
    let script = "exec 3> file 4< file; rm file; sh -c 'echo text > /dev/stdout' >&3; cat <&4";
    assert_eq!(lab.start(workspace()).ok(script), "text\n");
}

/// Only root can join them.
fn caller_may_be_in_hundreds_of_groups(lab: &Lab) {
    if geteuid().is_root() {
        set_thread_groups(&Vec::from_iter((1_500_000_000..1_500_000_500).map(Gid::from_raw)))
            .unwrap();
    }
    assert_eq!(lab.start(workspace()).ok("umask 027; touch a; stat -c %a a"), "640\n");
}

fn cargo_leaves_the_same_tree(lab: &Lab) {
    // The rest of `target` holds times.
    let script = "cargo init -q --vcs none --name demo; cargo run -q --offline; mv target/debug/demo .; \
                  rm -r target";
    let [outside, inside] = on_both_sides(lab, &format!("export CARGO_INCREMENTAL=0; {script}"));
    assert_same(&outside, &inside);
}

/// They work in a temporary directory, which must be in the workspace for the broker to serve it.
fn cpython_file_tests_give_the_same_results(lab: &Lab) {
    let script = "mkdir tmp; TMPDIR=$PWD/tmp /usr/bin/python3 -m test --junit-xml $PWD/results.xml \
                  test_os test_shutil test_tempfile test_pathlib >/dev/null 2>&1 || true; \
                  /usr/bin/python3 -c \"import xml.etree.ElementTree as t\n\
                  for case in t.parse('results.xml').iter('testcase'):\n \
                  ends = {it.tag for it in case} - {'system-out', 'system-err'}\n \
                  print('ended', case.get('name'), '+'.join(sorted(ends)) or 'ok')\"; rm results.xml";
    let sides = on_both_sides(lab, script);
    let [outside, inside] = sides.each_ref().map(|output| {
        let lines = output.lines().filter_map(|line| line.strip_prefix("ended "));
        lines.filter_map(|line| line.rsplit_once(' ')).collect::<BTreeMap<_, _>>()
    });
    assert!(outside.values().filter(|end| **end == "ok").count() > 700, "{outside:?}");
    let is_listed = |name: &str| CPYTHON_DIFFERENCES.contains(&(backend(), name));
    let unlisted = outside.iter().filter(|(name, end)| inside.get(*name) != Some(end));
    let unlisted: Vec<_> = unlisted
        .filter(|(name, _)| !is_listed(name))
        .map(|(name, end)| format!("{name}: {end} outside, {:?} inside", inside.get(name)))
        .collect();
    assert!(unlisted.is_empty(), "{unlisted:#?}");
}

/// What a script prints and the tree that it leaves, at the same path, outside and then inside.
fn on_both_sides(lab: &Lab, script: &str) -> [String; 2] {
    let outside = lab.host(script) + &lab.host(TREE);
    lab.host("chmod -R u+rwx .; find . -mindepth 1 -delete");
    let inside = lab.start(workspace()).ok(script) + &lab.host(TREE);
    [outside, inside]
}

#[track_caller]
fn assert_same(outside: &str, inside: &str) {
    let pairs = outside.lines().zip(inside.lines()).filter(|(outside, inside)| outside != inside);
    let first: Vec<_> = pairs.take(20).collect();
    assert!(outside == inside, "outside, then inside: {first:#?}");
}
