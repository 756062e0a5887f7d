//! Makes a trial of each case in each mode.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Arc, OnceLock};
use std::{env, fs, process};

use fumehood::Backend;
use libtest_mimic::{Arguments, Failed, Trial};
use tempfile::TempDir;

use crate::cases::{self, Case, Need};
use crate::differences;
use crate::image::Image;
use crate::modes::{Host, Mode};

/// What the trials share. It is in the temporary directory, because another user may not be able to
/// reach the checkout or the toolchain.
struct Bench {
    directory: TempDir,
    tools: OnceLock<PathBuf>,
    toolchain: OnceLock<PathBuf>,
    image: OnceLock<Image>,
}

pub fn run() -> ExitCode {
    let (host, is_strict) = (Host::examine(), env::var_os("FUMEHOOD_TEST_STRICT").is_some());
    let directory =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap();
    let bench = Arc::new(Bench {
        directory,
        tools: OnceLock::new(),
        toolchain: OnceLock::new(),
        image: OnceLock::new(),
    });
    let mut trials = vec![Trial::test("docs_show_every_difference_between_the_backends", || {
        let docs = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/backends.md"))?;
        let table = differences::table();
        if docs.contains(&format!("\n{table}\n")) {
            Ok(())
        } else {
            Err(format!("docs/backends.md needs:\n{table}").into())
        }
    })];
    trials.push(Trial::test("difference_excuses_only_its_own_failure", || {
        assert!(differences::explains("why", "panicked at x:\nwhy"));
        assert!(!differences::explains("why", "why\npanicked at x:\nsomething else"));
        Ok(())
    }));
    for (case, mode) in
        cases::all().flat_map(|case| Mode::all_for(case).map(move |mode| (case, mode)))
    {
        let (ignored, reason) = match (host.lacks(case, mode), case.needs) {
            _ if mode.backend == Backend::Docker => (true, "needs Docker".to_owned()),
            (Some(reason), _) => (!is_strict, reason),
            (None, Need::Programs(programs) | Need::SlowPrograms(programs)) => {
                (true, format!("needs {programs}"))
            }
            (None, _) => (false, String::new()),
        };
        let bench = Arc::clone(&bench);
        let trial = Trial::test(format!("{mode}::{}", case.name), move || {
            match (bench.try_case(case, mode)?, differences::of(mode.backend, case)) {
                (None, None) => Ok(()),
                (None, Some(_)) => Err("it holds now; take it out of differences.rs".into()),
                (Some(log), Some(refusal)) if differences::explains(refusal, &log) => Ok(()),
                (Some(log), _) => Err(log.into()),
            }
        });
        trials.push(trial.with_ignored_flag(ignored).with_kind(reason));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

impl Bench {
    /// The case's log, if it failed.
    fn try_case(&self, case: &Case, mode: Mode) -> Result<Option<String>, Failed> {
        let user = mode.user_to_become()?;
        let image = (mode.backend == Backend::Docker)
            .then(|| self.image.get_or_init(|| Image::import(self.directory.path())));
        let group = user.map(|user| image.map_or(user, |image| image.group));
        let scratch = tempfile::tempdir_in(&self.directory)?;
        let top = scratch.path().canonicalize()?;
        chown(&top, user, group)?;
        let tools = self.tools.get_or_init(|| self.make_tools());
        let mut path = vec![tools.clone()];
        if case.needs == Need::Toolchain {
            path.push(self.toolchain.get_or_init(|| self.copy_toolchain()).join("bin"));
        }
        path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));

        let mut command = Command::new(tools.join("conformance"));
        if !mode.has_broker {
            command = Command::new(tools.join("probe"));
            command.arg("intercept").arg(tools.join("conformance"));
        }
        command.args(["--case", case.name]).current_dir(&top).env_clear();
        command
            .env("HOME", top.join("home"))
            .env("PATH", env::join_paths(path)?)
            .env("CANARY", crate::lab::CANARY);
        for name in [crate::lab::SLOWDOWN, crate::lab::RACE_CALLS] {
            command.envs(env::var_os(name).map(|value| (name, value)));
        }
        command.envs(mode.landlock_cap.map(|abi| ("LANDLOCK_CAP", abi.to_string())));
        command
            .env("BACKEND", mode.backend.to_string())
            .envs(image.map(|image| ("IMAGE", &image.name)));
        command.envs(env::var_os("DOCKER_HOST").map(|daemon| ("DOCKER_HOST", daemon)));
        // What a killed caller leaves there goes with the trial.
        command.env("TMPDIR", top.join("temporary"));
        let mut groups = Vec::new();
        if let Some((user, group)) = user.zip(group) {
            command.uid(user).gid(group);
            if case.needs == Need::Cgroups && image.is_none() {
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
        // Overlays leave directories that their owner cannot enter.
        Command::new("chmod").args(["-R", "u+rwX"]).arg(&top).output()?;
        Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into()))
    }

    fn make_tools(&self) -> PathBuf {
        let tools = self.directory.path().canonicalize().unwrap().join("tools");
        fs::create_dir(&tools).unwrap();
        link_or_copy(&env::current_exe().unwrap(), &tools.join("conformance"));
        for name in ["probe", "race"] {
            let mut compiler = Command::new("cc");
            compiler.arg(format!("{}/conformance/{name}.c", env!("CARGO_MANIFEST_DIR")));
            assert!(
                compiler.args(["-pthread", "-o"]).arg(tools.join(name)).status().unwrap().success()
            );
        }
        tools
    }

    /// The compiler, and one downloaded crate that has not been unpacked.
    fn copy_toolchain(&self) -> PathBuf {
        let copy = self.directory.path().join("toolchain");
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
pub fn own_groups() -> Vec<PathBuf> {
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
