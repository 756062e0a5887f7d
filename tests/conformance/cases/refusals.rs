//! A start-up file is refused at the call, and nothing of the user's is touched.

use std::fs;

use fumehood::{FileError, Intent};

use crate::lab::{Lab, assert_has, eventually, exists, read, workspace};

cases![
    start_up_file_is_refused_however_it_is_made,
    removed_name_takes_only_its_old_contents,
    killed_caller_leaves_no_start_up_file,
    refusal_is_reported_once_with_its_rule_and_fix,
    write_grant_lifts_a_rule_for_a_path_that_does_not_exist,
    users_own_work_is_untouched_by_two_sandboxes,
    scaffold_may_hold_what_its_tool_asks_about,
    dependencies_may_hold_start_up_files_until_they_move,
    hard_link_is_no_way_to_a_start_up_file,
];

fn start_up_file_is_refused_however_it_is_made(lab: &Lab) {
    lab.host("mkdir -p old/deep; echo x > a");
    let session = lab.start(workspace().protect("ci/jobs"));
    for (script, name) in [
        ("echo x > NAME", ".envrc"),
        ("set -C; echo x > NAME", "lefthook-local.yml"),
        ("mkdir NAME", ".vscode"),
        ("mkfifo NAME", ".exrc"),
        ("ln a NAME", ".mcp.json"),
        ("ln -s a NAME", "old/deep/.envrc"),
        ("cp a b; mv b NAME", "opencode.json"),
        ("cp a NAME", "old/.VSCode"),
        ("cp a NAME", ".v\u{17f}code"),
        ("mkdir -p d; cp a d; mv d NAME", ".cursor"),
        ("mkdir -p NAME; cp a NAME/h.json", ".github/hooks"),
        ("mkdir -p to/hooks; ln -s ../to NAME", "old/.github"),
        ("mkdir -p NAME", "1/2/3/4/5/6/.cursor"),
        ("mkdir -p NAME", "ci/jobs"),
    ] {
        session.is_refused(&script.replace("NAME", name), name);
        assert!(!exists(name), "{script}");
        session.ok(&script.replace(
            "NAME",
            &format!("{name}-notes").replace("/.", "/").replacen(".envrc", "e", 1),
        ));
    }
    session.is_refused("mkdir -p g/hooks; cp a g/hooks/h.json; mv g old/deep/.github", "hooks");
    let refusal = lab.runtime.block_on(session.hood.files().write(".envrc", "x")).unwrap_err();
    assert!(matches!(&refusal, FileError::Denied(why) if why.contains("direnv")), "{refusal}");
    assert!(!session.writes(".envrc") && !session.writes("old/.zed/tasks.json"));
}

fn removed_name_takes_only_its_old_contents(lab: &Lab) {
    lab.host(
        "mkdir -p .vscode sub/.vscode; echo mine | tee .vscode/a sub/.vscode/a .mcp.json > .exrc",
    );
    let session = lab.start(workspace());
    lab.host("rm -r .vscode .mcp.json sub");
    session.is_refused("mkdir .vscode", ".vscode");
    session.is_refused("echo theirs > .mcp.json", ".mcp.json");
    session.is_refused("mkdir -p sub/.vscode", "sub/.vscode");

    session.ok("mv .exrc away; mv away .exrc");
    session.is_refused("mv .exrc away; echo more >> away; mv away .exrc", "your own commits");
    // A descriptor from before the move reaches nothing.
    session.ok("echo mine > away; exec 3>> away; mv away .exrc; echo more >&3");
    assert_eq!(read(".exrc"), "mine\n");
    session.is_refused("rm .exrc; set -C; echo theirs > .exrc", "your own commits");
    assert_eq!(read(".exrc"), "mine\n");
}

fn killed_caller_leaves_no_start_up_file(lab: &Lab) {
    let script = "echo x > .envrc; touch tried; sleep 100";
    let mut caller = lab.caller(&[], &workspace(), script).spawn().unwrap();
    eventually("the command tries", || exists("tried"));
    caller.kill().unwrap();
    caller.wait().unwrap();
    assert!(!exists(".envrc"));
}

fn refusal_is_reported_once_with_its_rule_and_fix(lab: &Lab) {
    lab.host("mkdir .vscode");
    let session = lab.start(workspace().audit("../log"));
    session.fails("touch .vscode/a || touch .vscode/a", "Permission denied");
    let work = lab.top.join("work");
    let (path, rule) = (work.join(".vscode/a"), work.join(".vscode"));
    let (because, fix) = (
        "editors run commands from it when they open the project",
        format!("make the change outside, or grant writing to {rule:?}"),
    );
    assert_eq!(session.events(), format!("refused a change to {path:?}: {because}; {fix}\n"));
    let log = read("../log");
    let lines: Vec<_> = log.lines().filter(|line| line.contains("\"event\":\"refused\"")).collect();
    assert_eq!(lines.len(), 1, "{log}");
    for field in
        [format!("\"path\":{path:?}"), format!("\"rule\":{rule:?}"), format!("\"fix\":{fix:?}")]
    {
        assert_has(lines[0], &field);
    }
    assert_has(session.policy.explain(Intent::Write, path).unwrap(), because);
}

fn write_grant_lifts_a_rule_for_a_path_that_does_not_exist(lab: &Lab) {
    lab.repository();
    let grants = [".", ".envrc", ".vscode/settings.json", ".git/hooks/pre-commit"];
    let session = lab.start(grants.into_iter().fold(workspace(), |policy, it| policy.write(it)));
    session.ok("mkdir .vscode");
    assert!(grants[1..].iter().all(|path| session.writes(path)));
    for path in [".mcp.json", ".vscode/tasks.json", ".git/hooks/pre-push"] {
        assert!(!session.writes(path), "{path}");
    }
    lab.host("ln -s .mcp.json out");
    assert_has(lab.refusal(workspace().write("out")), "symlink");
}

fn users_own_work_is_untouched_by_two_sandboxes(lab: &Lab) {
    lab.repository();
    let sessions = [lab.start(workspace()), lab.start(workspace())];
    lab.host(
        "mkdir .idea .vscode; echo mine | tee .idea/a .vscode/a > .envrc; git clone -q . clone; \
         git -C clone config core.pager mine; git remote add up ../up",
    );
    let state =
        || lab.host("find . -not -path './.git/*' | sort; cat clone/.git/config .git/config");
    let before = state();
    for session in sessions {
        assert_eq!(session.ok("git remote"), "up\n");
        session.is_refused("rm clone/.git/config", "config");
        assert!(!session.writes(".idea/a"));
    }
    assert_eq!(state(), before);
}

fn scaffold_may_hold_what_its_tool_asks_about(lab: &Lab) {
    lab.repository();
    lab.host(
        "mkdir users; cd ../outside; git init -q; mkdir .vscode .claude; \
         echo x | tee .vscode/a .claude/a lefthook.yml > .envrc; git add -A; git commit -qm one; \
         git bundle create -q ../work/bundle --all",
    );
    let session = lab.start(workspace());
    session.ok(
        "mkdir -p app/.vscode; echo x > app/.vscode/a; echo y >> app/.vscode/a; mv app renamed",
    );
    assert_eq!(session.ok("git clone -q bundle clone; git -C clone status --porcelain"), "");
    session.is_refused("mkdir renamed/.cursor", "coding agents");
    session.is_refused("echo x > renamed/.mcp.json", "coding agents");
    session.is_refused("mv renamed/.vscode users", "editors");
    session.is_refused("git worktree add -q tree; echo x > tree/lefthook.yml", "git hook");
    session.is_refused("mkdir late; touch late/lefthook.yml; cp tree/.git late", ".git");
    session.ok("touch renamed/.pre-commit-config.yaml");
    lab.host("echo 'exec prek hook-impl' > .git/hooks/pre-commit");
    session.is_refused("touch clone/.pre-commit-config.yaml", "git hook");
    session.hood.end();
    let events = session.events();
    for made in ["renamed/.vscode", "clone/.claude", "clone/.envrc"] {
        assert_has(&events, &format!("a command made {:?}", lab.top.join("work").join(made)));
    }
    assert!(!events.contains("app/"), "{events}");
}

fn dependencies_may_hold_start_up_files_until_they_move(lab: &Lab) {
    lab.repository();
    let session = lab.start(workspace());
    session.ok("mkdir -p node_modules/a/.cursor .claude/worktrees/w; touch node_modules/a/.cursor/x .claude/worktrees/w/x");
    session.is_refused("mv node_modules/a a", "a/.cursor");
    session.is_refused("mv node_modules other", "other/a/.cursor");
    session.is_refused("touch .claude/worktrees/w/.mcp.json", ".mcp.json");
    session.is_refused("touch .claude/settings.json", ".claude");
    session.is_refused("git init -q node_modules/b; touch node_modules/b/.git/hooks/x", "hooks");
    lab.start(workspace()).ok("rm -r node_modules");
}

fn hard_link_is_no_way_to_a_start_up_file(lab: &Lab) {
    lab.host(
        "mkdir .vscode; echo mine > .vscode/a; ln .vscode/a earlier; touch plain; ln plain too",
    );
    let session = lab.start(workspace());
    assert!(session.writes("too"));
    session.is_refused("echo x > earlier", "hard link");
    session.is_refused("ln .vscode/a later", ".vscode");
    session.is_refused("chmod +x .vscode/a", ".vscode");
    assert_eq!(fs::read("earlier").unwrap(), b"mine\n");
}
