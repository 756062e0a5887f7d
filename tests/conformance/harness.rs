//! Makes a trial of each case in each mode.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Arc, OnceLock};
use std::{env, fs, process};

use fumehood::sandbox::{Limits, Sandbox, Spec};
use libtest_mimic::{Arguments, Failed, Trial};
use tempfile::TempDir;

use crate::cases::{self, Case, Need};

const NOBODY: u32 = 65534;
const LANDLOCK_CAPS: [Option<u32>; 4] = [None, Some(2), Some(4), Some(6)];

/// What the trials share. It is in the temporary folder, because another user may not be able to
/// reach the checkout or the toolchain.
struct Bench {
    folder: TempDir,
    tools: OnceLock<PathBuf>,
    toolchain: OnceLock<PathBuf>,
}

#[derive(Clone, Copy)]
struct Mode {
    /// The user to become, if not the harness's own.
    user: Option<u32>,
    landlock_cap: Option<u32>,
}

pub fn run() -> ExitCode {
    let is_root = rustix::process::geteuid().is_root();
    let start = |limits| Sandbox::start(Spec::new().limits(limits)).err();
    let blocked =
        start(Limits::default()).map(|error| error.to_string().lines().next().unwrap().to_owned());
    let mut limits = Limits::default();
    (limits.memory, limits.pids, limits.cpus) = (Some(64 << 20), Some(64), Some(1.0));
    let has_cgroups = start(limits).is_none();
    let others_blocked =
        fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
            .is_ok_and(|value| value.trim() == "1");
    let is_strict = env::var_os("FUMEHOOD_TEST_STRICT").is_some();

    let folder =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap();
    let bench = Arc::new(Bench { folder, tools: OnceLock::new(), toolchain: OnceLock::new() });
    let mut trials = Vec::new();
    for (case, as_root, landlock_cap) in cases::all().flat_map(|case| {
        [true, false]
            .into_iter()
            .flat_map(move |as_root| LANDLOCK_CAPS.map(|cap| (case, as_root, cap)))
    }) {
        let mode = Mode { user: (is_root && !as_root).then_some(NOBODY), landlock_cap };
        let lacking = match case.needs {
            _ if blocked.is_some() => blocked.clone(),
            _ if as_root && !is_root => Some("needs root".to_owned()),
            _ if mode.user.is_some() && others_blocked => {
                Some("needs user namespaces for all users".to_owned())
            }
            Need::Cgroups if !has_cgroups || (mode.user.is_some() && own_groups().is_empty()) => {
                Some("needs a delegated cgroup".to_owned())
            }
            _ => None,
        };
        let (ignored, reason) = match (lacking, case.needs) {
            (Some(reason), _) => (!is_strict, reason),
            (None, Need::Programs(programs)) => (true, format!("needs {programs}")),
            (None, _) => (false, String::new()),
        };
        let user = if as_root { "root" } else { "user" };
        let landlock = landlock_cap.map_or("newest".to_owned(), |abi| abi.to_string());
        let name = format!("native::{user}::landlock_{landlock}::{}", case.name);
        let bench = Arc::clone(&bench);
        let trial = Trial::test(name, move || {
            if as_root && !is_root { Err("needs root".into()) } else { bench.try_case(case, mode) }
        });
        trials.push(trial.with_ignored_flag(ignored).with_kind(reason));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

impl Bench {
    fn try_case(&self, case: &Case, mode: Mode) -> Result<(), Failed> {
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let top = scratch.path().canonicalize()?;
        chown(&top, mode.user, mode.user)?;
        let tools = self.tools.get_or_init(|| self.make_tools());
        let mut path = vec![tools.clone()];
        if case.needs == Need::Toolchain {
            path.push(self.toolchain.get_or_init(|| self.copy_toolchain()).join("bin"));
        }
        path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));

        let mut command = Command::new(tools.join("conformance"));
        command.args(["--case", case.name]).current_dir(&top).env_clear();
        command
            .env("HOME", top.join("home"))
            .env("PATH", env::join_paths(path)?)
            .env("CANARY", crate::lab::CANARY);
        command.envs(env::var_os(crate::lab::SLOWDOWN).map(|by| (crate::lab::SLOWDOWN, by)));
        command.envs(mode.landlock_cap.map(|abi| ("LANDLOCK_CAP", abi.to_string())));
        let mut groups = Vec::new();
        if let Some(user) = mode.user {
            command.uid(user).gid(user);
            if case.needs == Need::Cgroups {
                groups = delegate_groups(&top, user)?;
            }
        }
        let case =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        // Under cgroup v2 only root can do this. The case waits for the end of its input.
        for group in &groups {
            fs::write(group.join("cgroup.procs"), case.id().to_string())?;
        }
        let output = case.wait_with_output()?;
        for group in groups {
            let _ = fs::remove_dir(group.join("caller"));
            fs::remove_dir(group)?;
        }
        // Overlays leave folders that their owner cannot enter.
        Command::new("chmod").args(["-R", "u+rwX"]).arg(&top).output()?;
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into())
        }
    }

    fn make_tools(&self) -> PathBuf {
        let tools = self.folder.path().canonicalize().unwrap().join("tools");
        fs::create_dir(&tools).unwrap();
        link_or_copy(&env::current_exe().unwrap(), &tools.join("conformance"));
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/conformance/probe.c");
        let mut compiler = Command::new("cc");
        assert!(
            compiler.arg(source).arg("-o").arg(tools.join("probe")).status().unwrap().success()
        );
        tools
    }

    /// The compiler, and one downloaded crate that has not been unpacked.
    fn copy_toolchain(&self) -> PathBuf {
        let copy = self.folder.path().join("toolchain");
        fs::create_dir(&copy).unwrap();
        let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
        let sysroot = PathBuf::from(String::from_utf8(sysroot).unwrap().trim());
        if sysroot != Path::new("/usr") {
            ["bin", "lib"]
                .iter()
                .for_each(|part| link_or_copy(&sysroot.join(part), &copy.join(part)));
        }
        let cargo = env::var_os("CARGO_HOME")
            .map_or_else(|| env::home_dir().unwrap().join(".cargo"), PathBuf::from);
        let script = "cp --parents registry/cache/*/itoa-1* registry/index/*/config.json \
                      registry/index/*/.cache/it/oa/itoa \"$0\" && chmod -R a+rX \"$0/registry\"";
        assert!(
            Command::new("sh")
                .args(["-c", script])
                .arg(&copy)
                .current_dir(cargo)
                .status()
                .unwrap()
                .success()
        );
        copy
    }
}

fn link_or_copy(from: &Path, to: &Path) {
    let copy =
        |flags| Command::new("cp").arg(flags).arg(from).arg(to).output().unwrap().status.success();
    assert!(copy("-alT") || copy("-aT"), "cannot copy {from:?}");
}

/// One under cgroup v2, and one a controller under v1.
fn own_groups() -> Vec<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
    if let Some(group) = memberships.trim_end().strip_prefix("0::") {
        return vec![format!("/sys/fs/cgroup{group}").into()];
    }
    let groups = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let wanted = groups.filter(|(names, _)| {
        names.split(',').any(|name| ["memory", "pids", "cpu"].contains(&name))
    });
    wanted.map(|(names, group)| format!("/sys/fs/cgroup/{names}{group}").into()).collect()
}

/// Children of the harness's own groups, as the refusal's message tells a user to make.
fn delegate_groups(scratch: &Path, user: u32) -> std::io::Result<Vec<PathBuf>> {
    let name = format!("conformance-{}{}", process::id(), scratch.file_name().unwrap().display());
    let delegate = |own: PathBuf| {
        let group = own.join(&name);
        fs::create_dir(&group)?;
        let files = ["", "cgroup.procs", "cgroup.subtree_control"].map(|name| group.join(name));
        let mut present = files.iter().filter(|path| path.exists());
        present.try_for_each(|path| chown(path, Some(user), None))?;
        Ok(group)
    };
    own_groups().into_iter().map(delegate).collect()
}
