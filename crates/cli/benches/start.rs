//! What the sandbox costs, beside bubblewrap and beside no sandbox. Name parts to run only those:
//! `cargo bench --profile release -p fumehood-cli --bench start -- run docker large library build`.

#[cfg(target_os = "linux")]
fn main() {
    linux::main();
}

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::Read;
    use std::path::Path;
    use std::process::{Command, Stdio};
    use std::time::{Duration, Instant};
    use std::{env, fs, thread};

    use fumehood::{Hood, Policy};

    const FUMEHOOD: &str = env!("CARGO_BIN_EXE_fumehood");
    const BUBBLEWRAP: &str = "--ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all";

    pub fn main() {
        let named: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
        let parts: [(_, fn(&Path)); 5] = [
            ("run", run),
            ("docker", docker),
            ("large", large),
            ("library", library),
            ("build", build),
        ];
        for (name, part) in parts {
            if named.is_empty() || named.iter().any(|wanted| wanted == name) {
                let repository = tempfile::tempdir().unwrap();
                let script = "git init -q; mkdir src; touch README src/a; git add -A";
                succeed(command(repository.path(), "sh", "-c").arg(script));
                part(repository.path());
            }
        }
    }

    fn run(repository: &Path) {
        let mut commands = [
            command(repository, "bwrap", &format!("{BUBBLEWRAP} /bin/true")),
            command(repository, FUMEHOOD, "run -- /bin/true"),
            command(repository, FUMEHOOD, "run --allow a.test --secret KEY@a.test -- /bin/true"),
            command(repository, FUMEHOOD, "run -q --backend landlock -- /bin/true"),
            command(repository, FUMEHOOD, "run -q --backend auto -- /bin/true"),
        ];
        let [peer, plain, keyed, landlock, auto] = medians(300, |at| succeed(&mut commands[at]));
        compare("run, beside bubblewrap", plain, peer);
        compare("run with a host and a key, beside bubblewrap", keyed, peer);
        compare("run with Landlock alone, beside bubblewrap", landlock, peer);
        compare("run with `--backend auto`, beside bubblewrap", auto, peer);

        let mut waiting = command(repository, FUMEHOOD, "run -- sh -c");
        waiting.arg("echo; exec cat").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = waiting.spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        println!("peak resident memory: {}", peak.trim());
        child.wait().unwrap();
    }

    /// With an image that holds only `true` and its libraries.
    fn docker(repository: &Path) {
        let (image, root) =
            (format!("fumehood-bench:{}", std::process::id()), tempfile::tempdir().unwrap());
        let import = "cp --parents -L $(ldd /bin/true | grep -o '/[^ ]*') /bin/true . && chmod 755 . && tar -c . | docker import - $0";
        succeed(command(root.path(), "sh", "-c").args([import, &image]).stdout(Stdio::null()));
        let controls = format!(
            "run --rm --read-only --cap-drop ALL --security-opt no-new-privileges --user 65532:65532 \
             --network none --log-driver none --tmpfs /tmp --tmpfs /home/user -v {0}:{0} -w {0} {image} /bin/true",
            repository.display()
        );
        let mut commands = [
            command(repository, "docker", &controls),
            command(
                repository,
                FUMEHOOD,
                &format!("run --backend docker --image {image} -- /bin/true"),
            ),
        ];
        let [peer, ours] = medians(31, |at| succeed(&mut commands[at]));
        succeed(command(repository, "docker", "image rm").arg(&image).stdout(Stdio::null()));
        compare("run in Docker, beside `docker run --rm`", ours, peer);
    }

    /// 10,000 directories of ten files each, in a tree that is six levels deep.
    fn large(repository: &Path) {
        const DIRECTORIES_AT_EACH_LEVEL: [usize; 6] = [5, 21, 95, 425, 1_850, 7_604];
        let mut level = vec![repository.to_owned()];
        for count in DIRECTORIES_AT_EACH_LEVEL {
            level = (0..count).map(|at| level[at % level.len()].join(format!("d{at}"))).collect();
            for directory in &level {
                fs::create_dir(directory).unwrap();
                (0..10).for_each(|at| fs::write(directory.join(format!("f{at}.rs")), "").unwrap());
            }
        }
        let mut commands = [
            command(repository, "find", ". -name absent"),
            command(repository, FUMEHOOD, "run -- /bin/true"),
        ];
        let [peer, ours] = medians(20, |at| succeed(&mut commands[at]));
        compare("run among 100,000 files, beside one `find`", ours, peer);
    }

    fn library(repository: &Path) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let start = || runtime.block_on(Hood::start(Policy::workspace(repository))).unwrap();
        let start_time = || {
            let mut times = [(); 100].map(|()| {
                let (began, hood) = (Instant::now(), start());
                let time = began.elapsed();
                drop(hood);
                time
            });
            *times.select_nth_unstable(50).1
        };
        let small = start_time();
        let heap = std::hint::black_box(vec![1_u8; 2 << 30]);
        compare("library start with 2 GiB of heap, beside a small process", start_time(), small);
        drop(heap);

        let hood = start();
        let [plain, inside] = medians(1000, |at| match at {
            0 => succeed(Command::new("/bin/true").env_clear()),
            _ => assert!(runtime.block_on(hood.command("/bin/true").status()).unwrap().success()),
        });
        compare("a further command, beside std::process::Command", inside, plain);
    }

    /// This repository's `contain` crate and its dependencies, from nothing.
    fn build(scratch: &Path) {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
        let (target, cargo) = (scratch.join("target"), "build -q --offline -p fumehood-contain");
        let mut inside = command(checkout, FUMEHOOD, "run --write");
        inside.arg(scratch).args(["--", "cargo"]).args(cargo.split(' '));
        let mut commands = [command(checkout, "cargo", cargo), inside];
        for command in &mut commands {
            command.arg("--target-dir").arg(&target);
        }
        let rounds = env::var("BUILD_ROUNDS").map_or(15, |rounds| rounds.parse().unwrap());
        let [outside, inside] = medians(rounds, |at| {
            succeed(&mut commands[at]);
            fs::remove_dir_all(&target).unwrap();
        });
        compare("cargo build inside, beside outside", inside, outside);
    }

    fn command(directory: &Path, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(directory).stdin(Stdio::null());
        // Cargo sets the loader's path for a benchmark, which slows every program that inherits it.
        command.env("KEY", "a-dummy-key-for-timing").env_remove("LD_LIBRARY_PATH");
        command
    }

    fn succeed(command: &mut Command) {
        assert!(command.status().unwrap().success(), "{command:?}");
    }

    /// The candidates take turns, with a pause so that none pays for the last one's clean-up.
    fn medians<const N: usize>(rounds: usize, mut run: impl FnMut(usize)) -> [Duration; N] {
        let mut times = [(); N].map(|()| Vec::new());
        for (round, turn) in (0..rounds).flat_map(|round| (0..N).map(move |turn| (round, turn))) {
            let (at, began) = ((round + turn) % N, Instant::now());
            run(at);
            let time = began.elapsed();
            times[at].push(time);
            thread::sleep(time.min(Duration::from_millis(10)));
        }
        times.map(|mut times| *times.select_nth_unstable(rounds / 2).1)
    }

    fn compare(what: &str, ours: Duration, theirs: Duration) {
        println!("{what}: {ours:.2?} / {theirs:.2?} = {:.2}x", ours.div_duration_f64(theirs));
    }
}
