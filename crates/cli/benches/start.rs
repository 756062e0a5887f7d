//! What a start costs, beside bubblewrap and beside no sandbox. Name parts to run only those:
//! `cargo bench --profile release -p fumehood-cli --bench start -- run docker large library`.

#[cfg(target_os = "linux")]
mod timing;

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
    use std::time::Instant;
    use std::{env, fs};

    use fumehood::{Hood, Policy};

    use crate::timing::{FUMEHOOD, command, compare, medians, succeed};

    const BUBBLEWRAP: &str = "--ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all";

    pub fn main() {
        let named: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
        let parts: [(_, fn(&Path)); 4] =
            [("run", run), ("docker", docker), ("large", large), ("library", library)];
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
            command(repository, "rg", "--files -uu"),
            command(repository, FUMEHOOD, "run -- /bin/true"),
        ];
        let [peer, ours] = medians(20, |at| succeed(commands[at].stdout(Stdio::null())));
        compare("run among 100,000 files, beside `rg --files -uu`", ours, peer);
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
}
