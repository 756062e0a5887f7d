//! What work costs inside, beside the same work outside, each less an empty run. Name parts to run only
//! those: `cargo bench --profile release -p fumehood-cli --bench work -- cargo c grep unpack tunnel`.

mod timing;

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::{env, fs, thread};

use self::timing::{FUMEHOOD, command, compare, medians, medians_tidying, succeed};

const BACKENDS: [&str; 2] = ["native", "landlock"];

/// A script that works in a repository, and leaves what it makes in `target`.
struct Work {
    name: &'static str,
    lay_out: fn(&Path),
    /// If it names `$SERVER`, that is allowed.
    script: &'static str,
    rounds: usize,
}

const WORK: [Work; 5] = [
    Work {
        name: "cargo",
        lay_out: copy_this_repository,
        script: "cargo build -q --offline -p fumehood-contain --target-dir target",
        rounds: 7,
    },
    Work {
        name: "c",
        lay_out: write_c_files,
        script: "mkdir target; cd target; for file in ../*.c; do cc -O2 -c $file; done; cc *.o",
        rounds: 21,
    },
    Work { name: "grep", lay_out: write_small_files, script: "! grep -r absent files", rounds: 41 },
    Work {
        name: "unpack",
        lay_out: pack_small_files,
        script: "mkdir target; tar -xf files.tar --no-same-owner -C target",
        rounds: 11,
    },
    Work {
        name: "tunnel",
        lay_out: |_| {},
        script: "curl -sSf -o /dev/null --noproxy '' --proxytunnel --proxy \"$http_proxy\" $SERVER",
        rounds: 11,
    },
];

fn main() {
    let named: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for work in WORK.iter().filter(|work| named.is_empty() || named.contains(&work.name.into())) {
        let repository = tempfile::tempdir().unwrap();
        succeed(&mut command(repository.path(), "git", "init -q"));
        (work.lay_out)(repository.path());
        measure(work, repository.path());
    }
}

fn measure(work: &Work, repository: &Path) {
    let server = work.script.contains("$SERVER").then(start_server);
    let grant = server.map(|at| format!("--allow {at} --env SERVER")).unwrap_or_default();
    let everywhere = |script| {
        let inside = |backend| format!("run -q --backend {backend} {grant} -- sh -c");
        let [native, landlock] = BACKENDS.map(|it| command(repository, FUMEHOOD, &inside(it)));
        let mut commands = [command(repository, "sh", "-c"), native, landlock];
        for command in &mut commands {
            command.arg(script).env_remove("http_proxy");
            command.envs(server.map(|at| ("SERVER", at.to_string())));
        }
        commands
    };
    let (mut idle, mut busy) = (everywhere("true"), everywhere(work.script));
    let empty: [_; 3] = medians(41, |at| succeed(&mut idle[at]));
    let tidy = || succeed(&mut command(repository, "rm", "-rf target"));
    let whole: [_; 3] = medians_tidying(work.rounds, |at| succeed(&mut busy[at]), tidy);
    let time = |at: usize| whole[at].saturating_sub(empty[at]);
    for (at, backend) in BACKENDS.iter().enumerate() {
        compare(&format!("{} on {backend}, beside outside", work.name), time(at + 1), time(0));
    }
}

/// It answers each request with 1 GiB.
fn start_server() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, mebibyte) = (listener.local_addr().unwrap(), vec![b'x'; 1 << 20]);
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 1 << 30).unwrap();
            (0..1024).for_each(|_| client.write_all(&mebibyte).unwrap());
        }
    });
    address
}

fn copy_this_repository(to: &Path) {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    succeed(command(checkout, "sh", "-c").arg("git archive HEAD | tar -x -C \"$0\"").arg(to));
}

/// Ten, each of which does little but include headers.
fn write_c_files(to: &Path) {
    for at in 0..10 {
        let name = if at == 0 { "main".to_owned() } else { format!("f{at}") };
        let text = format!(
            "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n\
             int {name}(int n, char **words) {{ return printf(\"%zu\", strlen(words[abs(n)])); }}\n"
        );
        fs::write(to.join(format!("{name}.c")), text).unwrap();
    }
}

/// 10,000 of 2 kB, in 500 directories.
fn write_small_files(to: &Path) {
    for at in 0..10_000 {
        let directory = to.join(format!("files/{}/{}", at % 20, at % 500));
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join(format!("{at}.txt")), "a line of some text\n".repeat(100))
            .unwrap();
    }
}

fn pack_small_files(to: &Path) {
    write_small_files(to);
    succeed(&mut command(to, "tar", "-cf files.tar --remove-files files"));
}
