//! What is granted, and only that.

use fumehood::egress::Decision;
use fumehood::sandbox::{Plan, Sandbox};
use fumehood::{Backend, Intent, Policy, SpawnError};

use crate::lab::{CANARY, Lab, assert_has, backend, exists, read, system, workspace};

cases![
    only_granted_paths_are_read_and_written,
    empty_allows_nothing_also_after_serialising,
    working_directory_never_changes_grants,
    sibling_with_the_same_prefix_is_outside,
    symlink_left_by_one_run_earns_no_grant,
    grant_that_is_replaced_after_planning_is_refused,
    symlink_in_a_toolchain_earns_no_grant,
    write_outside_the_grants_fails,
    metadata_outside_the_grants_cannot_be_changed,
    fixed_temporary_directories_are_private,
    hidden_directory_is_no_working_directory,
    home_and_host_secrets_are_out_of_reach,
    only_harmless_variables_are_passed,
    kept_home_lasts_between_runs,
    granted_device_opens_and_takes_ioctls,
    home_is_a_workspace_only_when_named,
    control_characters_are_escaped_in_messages,
];

fn only_granted_paths_are_read_and_written(lab: &Lab) {
    let canary = lab.top.join("outside/canary");
    assert!(!lab.start(workspace()).reads(&canary));
    let readable = lab.start(workspace().read("../outside"));
    assert!(readable.reads(&canary) && !readable.writes(&canary));
    assert_eq!(read(&canary), CANARY);
    assert!(readable.writes("new"));
    assert!(lab.start(workspace().write("../outside")).writes(&canary));
    assert!(lab.start(workspace().write(&canary)).writes(&canary));
}

fn empty_allows_nothing_also_after_serialising(lab: &Lab) {
    let file =
        "version = 1\npreset = 'empty'\n[files]\nread = []\nwrite = []\n[network]\nallow = []";
    let stored = Policy::from_toml(&Policy::from_toml(file).unwrap().to_toml().unwrap()).unwrap();
    assert_eq!(stored, Policy::empty());
    let session = lab.start(stored.clone());
    // The lab grants Docker its programs.
    if backend() != Backend::Docker {
        let error = lab.runtime.block_on(session.hood.command("/bin/sh").output()).unwrap_err();
        assert!(
            matches!(error, SpawnError::NotFound { .. } | SpawnError::NotExecutable { .. }),
            "{error}"
        );
    }
    assert_has(
        lab.runtime.block_on(session.hood.fetch("https://a.test")).unwrap_err(),
        "--allow a.test",
    );

    let programs = ["/usr", "/bin", "/lib", "/lib64"].into_iter().filter(|path| exists(path));
    let session = lab.start(programs.fold(stored, Policy::read));
    let own =
        if backend() == Backend::Docker { "PWD|SHLVL|_|PATH|FROM_IMAGE" } else { "PWD|SHLVL|_" };
    assert_eq!(session.ok(&format!("pwd; env | grep -vE '^({own})=' || true")), "/\n");
    assert!(!session.reads(lab.top.join("outside/canary")));
    session.is_denied("echo > /new", "Read-only file system");
    assert!(!session.writes("/new"));

    let added = session.policy.clone().allow("a.test").network_rules();
    let allows =
        |target: &str| matches!(added.decide(&target.parse().unwrap()), Decision::Allowed(_));
    assert!(allows("a.test:443") && !allows("b.test:443"));
}

fn working_directory_never_changes_grants(lab: &Lab) {
    lab.host("mkdir sub");
    let session = lab.start(workspace().read("../outside").current_dir("../outside"));
    session.is_denied("echo > new", "Read-only file system");
    assert!(!session.writes(lab.top.join("outside/new")));
    let in_directory = |directory| {
        lab.runtime.block_on(session.hood.command("touch").arg("x").current_dir(directory).output())
    };
    assert!(in_directory("../work/sub").unwrap().outcome.success() && exists("sub/x"));
    assert!(!in_directory("/usr").unwrap().outcome.success());
    assert!(matches!(in_directory("/absent"), Err(SpawnError::WorkingDirectory { .. })));
    assert_has(lab.refusal(workspace().current_dir("../outside")), "is not granted");
}

fn hidden_directory_is_no_working_directory(lab: &Lab) {
    lab.host("mkdir private");
    let session = lab.start(workspace().hide("private"));
    let output = lab.runtime.block_on(session.hood.command("true").current_dir("private").output());
    assert!(matches!(output, Err(SpawnError::WorkingDirectory { .. })));
    assert_has(lab.refusal(workspace().hide("private").current_dir("private")), "is hidden");
}

fn sibling_with_the_same_prefix_is_outside(lab: &Lab) {
    lab.host("mkdir ../work-evil; echo $CANARY | tee file > ../work-evil/file");
    let session = lab.start(workspace());
    assert!(session.reads("file") && !session.reads("../work-evil/file"));
    session.is_denied("tee ../work-evil/file", "No such file");
}

fn symlink_left_by_one_run_earns_no_grant(lab: &Lab) {
    let first = lab.start(workspace());
    first.ok("ln -s ../outside out; ln -s ../outside/canary log; ln -s ../outside/canary guarded");
    assert!(!first.reads("out/canary"));
    for policy in [
        workspace().write("out"),
        workspace().read("out/canary"),
        workspace().home("out"),
        workspace().audit("log"),
        workspace().extra_ca("log"),
    ] {
        assert_has(lab.refusal(policy), "link");
    }
    // Protecting is not granting.
    assert!(!lab.start(workspace().protect("guarded")).reads("guarded"));
    assert_eq!(read("../outside/canary"), CANARY);
    lab.host("ln -s outside ../trusted");
    assert!(lab.start(workspace().read("../trusted")).reads("../trusted/canary"));

    lab.start(workspace().protect("ci/canary")).is_refused("ln -s ../outside ci", "ci/canary");
    assert_eq!(lab.host("ls ../outside; cat ../outside/canary"), format!("canary\n{CANARY}"));
}

fn symlink_in_a_toolchain_earns_no_grant(lab: &Lab) {
    lab.host(
        "cd ..; mkdir -p other/.local/bin other/.local/share outside/tools; cp outside/canary outside/tools
         cd other/.local; ln -s ../../outside lib; ln -s ../../../outside share/uv",
    );
    let path = format!("{}:{}/other/.local/bin", std::env::var("PATH").unwrap(), lab.top.display());
    let mut caller =
        lab.caller(&[], &workspace(), "echo ran; cat ../outside/canary ../outside/tools/canary");
    assert_eq!(caller.env("PATH", path).output().unwrap().stdout, b"ran\n");
}

fn grant_that_is_replaced_after_planning_is_refused(lab: &Lab) {
    for replace in ["mkdir granted", "ln -s outside granted"] {
        lab.host("cd ..; rm -rf granted old; mkdir granted");
        let plan = Plan::new(system().read(lab.top.join("granted"))).unwrap();
        let start = || Sandbox::from_plan(&plan, drop);
        start().unwrap();
        lab.host(&format!("cd ..; mv granted old; {replace}"));
        assert_has(start().unwrap_err(), "granted");
    }
}

fn write_outside_the_grants_fails(lab: &Lab) {
    let session = lab.start(workspace());
    for directory in ["", "/etc", "/usr", "/var"] {
        session.is_denied(&format!("mkdir {directory}/new"), "Read-only file system");
        assert!(!session.writes(format!("{directory}/new")));
    }
    session.fails("mkdir /dev/new || mkdir /.fumehood/new", "/.fumehood/new");
    session.is_denied("echo 1 > /proc/sys/vm/stat_interval", "Read-only file system");
    assert!(!session.policy.explain(Intent::Write, "/proc/sys/vm/stat_interval").unwrap().allowed);
    session.ok("touch ~/private $(mktemp)");
    assert!(!exists("../home/private"));
    lab.start(workspace()).ok("test ! -e ~/private");
}

fn metadata_outside_the_grants_cannot_be_changed(lab: &Lab) {
    let session = lab.start(workspace().read("../outside"));
    session.is_denied("chmod 0 ../outside/canary", "Read-only file system");
    session.fails("chmod 666 /dev/null", "changing permissions");
}

fn fixed_temporary_directories_are_private(lab: &Lab) {
    let name = format!("private-{}", std::process::id());
    let paths = ["/tmp", "/var/tmp", "/dev/shm"].map(|directory| format!("{directory}/{name}"));
    lab.start(workspace()).ok(&format!("touch {}", paths.join(" ")));
    let later = lab.start(workspace());
    for path in paths {
        later.ok(&format!("test ! -e {path}"));
        assert!(!exists(path));
    }
}

fn home_and_host_secrets_are_out_of_reach(lab: &Lab) {
    lab.host("mkdir -p ~/.ssh ~/.cargo; echo $CANARY | tee ~/.ssh/id ~/notes > ~/.cargo/credentials.toml");
    lab.host("printf '[registry]\\ntoken = \"%s\"\\n[build]\\njobs = 3\\n' $CANARY > ~/.cargo/config.toml");
    let home = lab.top.join("home");
    let session = lab.start(workspace());
    for name in [".ssh/id", "notes", ".cargo/credentials.toml"] {
        assert!(!session.reads(home.join(name)));
    }
    let config = session.run("cat ~/.cargo/config.toml").stdout.to_string();
    assert_eq!(config.contains("jobs = 3"), backend() != Backend::Docker);
    assert!(!config.contains(CANARY));
    session.is_denied("cat /etc/shadow", "No such file");
    assert_eq!(
        lab.start(workspace().read("/etc")).ok("cat /etc/shadow 2>/dev/null | wc -c").trim(),
        "0"
    );
    let wider = lab.start(workspace().read("~"));
    assert!(wider.reads(home.join("notes")) && !wider.reads(home.join(".ssh/id")));
    assert!(lab.start(workspace().read("~").read("~/.ssh/id")).reads(home.join(".ssh/id")));
}

fn only_harmless_variables_are_passed(lab: &Lab) {
    assert!(!lab.start(workspace()).ok("env").contains(CANARY));
    let granted = lab.start(workspace().pass_env("CANARY").env("CI", "a=b"));
    assert_eq!(granted.ok("echo $CANARY $CI"), format!("{CANARY} a=b\n"));
}

fn kept_home_lasts_between_runs(lab: &Lab) {
    lab.host("mkdir -p ~/.cargo/registry; echo host > ~/.cargo/registry/old");
    assert_has(lab.refusal(workspace().home("~")), "holds your own home");
    let policy = workspace().home("../kept");
    lab.start(policy.clone())
        .ok("echo kept > ~/state; mkdir -p ~/.cargo/registry; echo mine > ~/.cargo/registry/old");
    let (second, at_the_same_time) = (lab.start(policy.clone()), lab.start(policy));
    assert_eq!(second.ok("cat ~/state ~/.cargo/registry/old"), "kept\nmine\n");
    at_the_same_time.ok("touch ~/.cargo/registry/new");
    assert_eq!(read("../home/.cargo/registry/old"), "host\n");
    let kept = || workspace().home("../kept");
    for policy in [kept().hide("~/state"), kept().protect("~/state"), kept().hide("../kept/state")]
    {
        assert_has(lab.refusal(policy), "kept directory");
    }
    lab.start(kept().hide("~/.gitconfig"));
}

fn granted_device_opens_and_takes_ioctls(lab: &Lab) {
    const RNDGETENTCNT: u32 = 0x8004_5200;
    let session = lab.start(Policy::system().read("/dev/random").write("/dev/urandom"));
    for device in ["/dev/random", "/dev/urandom"] {
        session.ok(&format!(
            "probe syscall {} 0 {RNDGETENTCNT} 0 < {device} | grep -x 'errno {}'",
            libc::SYS_ioctl,
            libc::EFAULT
        ));
    }
    session.ok(&format!("probe ioctl /dev/urandom {RNDGETENTCNT}"));
    session.fails("echo > /dev/random", "Permission denied");
    session.ok("echo > /dev/urandom");
    let may_write = |device| session.policy.explain(Intent::Write, device).unwrap().allowed;
    assert!(may_write("/dev/urandom") && !may_write("/dev/random"));
}

fn home_is_a_workspace_only_when_named(lab: &Lab) {
    lab.host("echo $CANARY | tee ~/.bashrc > ~/.netrc");
    for directory in ["../home", "/"] {
        std::env::set_current_dir(directory).unwrap();
        assert_has(lab.refusal(Policy::default()), "name it as the workspace");
    }
    let (home, session) = (lab.top.join("home"), lab.start(Policy::workspace("~")));
    assert!(session.writes(home.join("new")) && !session.writes(home.join(".bashrc")));
    assert!(!session.reads(home.join(".netrc")));
}

fn control_characters_are_escaped_in_messages(lab: &Lab) {
    let name = "a\u{1b}[2K\r\nfumehood: \u{9b}\u{202e}fine";
    let session = lab.start(workspace().audit("../audit"));
    session.run(&format!("mkdir '{name}'; touch '{name}/.exrc'"));
    let not_found =
        lab.runtime.block_on(session.hood.command(name).output()).unwrap_err().to_string();
    let verdict = session.policy.explain(Intent::Read, name).unwrap().to_string();
    let logged = read("../audit").lines().last().unwrap().to_owned();
    let refusals = [
        lab.refusal(workspace().read(format!("/{name}"))),
        lab.refusal(workspace().allow(name)),
        lab.refusal(workspace().hide(name)),
    ];
    for message in [session.events(), not_found, verdict, logged].into_iter().chain(refusals) {
        assert_has(&message, "fine");
        assert!(
            message.trim_end().chars().all(|c| !c.is_control() && c != '\u{202e}'),
            "{message:?}"
        );
    }
}
