//! Makes a seeded sequence of file calls beneath the working directory, and prints each result.

use std::fmt::Debug;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::{env, fs as std_fs};

use fastrand::Rng;
use rustix::fs::{self, Access, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, XattrFlags};
use rustix::io::Result;
use rustix::process::{getegid, geteuid, umask};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

const NAMES: [&str; 3] = ["a", "b", "c"];
/// Their owner can list and search every directory, which the broker and the guard need.
const MODES: [u32; 6] = [0o777, 0o777, 0o755, 0o750, 0o700, 0o500];
const CALLS: usize = 150;

struct Sequence {
    random: Rng,
    base: String,
    /// Those that were opened to write.
    files: Vec<OwnedFd>,
    /// Those that relative paths may start from.
    directories: Vec<OwnedFd>,
}

/// A path, and which of the directories it starts from.
#[derive(Debug)]
struct Name(Option<usize>, String);

/// Each seed gets a directory. A path has one `..` at most and a symlink none, so no call leaves it.
pub fn run(seeds: u64) {
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .unwrap();
    let top = env::current_dir().unwrap();
    for seed in 0..seeds {
        umask(Mode::from_raw_mode(0o022));
        let base = top.join(format!("{seed}/base"));
        std_fs::create_dir_all(&base).unwrap();
        env::set_current_dir(&base).unwrap();
        let (random, base) = (Rng::with_seed(seed), base.display().to_string());
        let mut sequence = Sequence { random, base, files: Vec::new(), directories: Vec::new() };
        for step in 0..CALLS {
            println!("{seed}.{step} {}", sequence.call());
        }
    }
}

impl Sequence {
    fn call(&mut self) -> String {
        let (name, other) = (self.name(), self.name());
        let mode = Mode::from_raw_mode(self.one_of(&MODES));
        let follows = self.one_of(&[AtFlags::empty(), AtFlags::SYMLINK_NOFOLLOW]);
        let file = self.files.len().checked_sub(1).map(|last| self.random.usize(..=last));
        let mut random = self.random.fork();
        let text = self.symlink_text();
        let (at, path, other_at) = (self.start(&name), name.1.as_str(), self.start(&other));
        let show = |call: &str, detail: &dyn Debug, result: Result<()>| {
            let result = result.map_err(|errno| errno.to_string());
            format!("{call} {name:?} {detail:?} {mode:?}: {result:?}")
        };
        match (random.u8(..22), file.map(|at| &self.files[at])) {
            (0..=3, _) => {
                let flags = open_flags(&mut random);
                let opened = fs::openat(at, path, flags, mode);
                let result = opened.map(|file| self.keep(file, flags, !path.contains("..")));
                show("open", &flags, result)
            }
            (4..=6, _) => show("mkdir", &(), fs::mkdirat(at, path, mode)),
            (7, _) => show("unlink", &(), fs::unlinkat(at, path, AtFlags::empty())),
            (8, _) => show("rmdir", &(), fs::unlinkat(at, path, AtFlags::REMOVEDIR)),
            (9..=10, _) => {
                let all = [RenameFlags::empty(), RenameFlags::NOREPLACE, RenameFlags::EXCHANGE];
                let flags = all[random.usize(..3)];
                let result = fs::renameat_with(at, path, other_at, &other.1, flags);
                show("rename", &(&other, flags), result)
            }
            (11, _) => {
                let flags = if random.bool() { AtFlags::SYMLINK_FOLLOW } else { AtFlags::empty() };
                show("link", &(&other, flags), fs::linkat(at, path, other_at, &other.1, flags))
            }
            (12, _) => show("symlink", &text, fs::symlinkat(&text, at, path)),
            (13, _) => show("chmod", &(), fs::chmodat(at, path, mode, AtFlags::empty())),
            (14, _) => {
                let time = fs::Timespec { tv_sec: random.i64(1..1000), tv_nsec: 5 };
                let times = fs::Timestamps { last_access: time, last_modification: time };
                show("utimensat", &follows, fs::utimensat(at, path, &times, follows))
            }
            (15, _) => show("mkfifo", &(), fs::mknodat(at, path, FileType::Fifo, mode, 0)),
            (16, _) => {
                show("access", &(), fs::accessat(at, path, Access::WRITE_OK, AtFlags::empty()))
            }
            (17, _) => {
                let result = fs::chownat(at, path, Some(geteuid()), Some(getegid()), follows);
                show("chown", &follows, result)
            }
            (18, _) => {
                show("setxattr", &(), fs::setxattr(path, "user.k", b"v", XattrFlags::CREATE))
            }
            (19, Some(file)) => show("fchmod", &(), fs::fchmod(file, mode)),
            (20, _) => {
                let linked = fs::openat(at, path, OFlags::TMPFILE | OFlags::WRONLY, mode);
                let linked = linked.and_then(|file| {
                    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
                    fs::linkat(CWD, own, other_at, &other.1, AtFlags::SYMLINK_FOLLOW)
                });
                show("tmpfile", &other, linked)
            }
            _ => {
                let mask = [0, 0o002, 0o027, 0o077][random.usize(..4)];
                format!("umask {:?}", umask(Mode::from_raw_mode(mask)))
            }
        }
    }

    fn keep(&mut self, file: OwnedFd, flags: OFlags, may_start_paths: bool) {
        let kind = FileType::from_raw_mode(fs::fstat(&file).unwrap().st_mode);
        if kind.is_file() && flags & OFlags::RWMODE != OFlags::RDONLY {
            rustix::io::write(&file, &vec![b'x'; self.random.usize(1..9)]).unwrap();
            self.files.push(file);
            return;
        }
        // Only now: once its name is gone, the broker cannot judge a file that was opened to read.
        fs::fchmod(&file, Mode::from_raw_mode(self.one_of(&MODES))).unwrap();
        if kind.is_dir() && may_start_paths {
            self.directories.push(file);
        }
    }

    fn name(&mut self) -> Name {
        let (first, second) = (self.one_of(&NAMES), self.one_of(&NAMES));
        let path = match self.random.u8(..16) {
            0..=6 => first.to_owned(),
            7..=10 => format!("{first}/{second}"),
            11 => format!("{first}/"),
            12 => format!("./{first}//{second}/"),
            13 => format!("{first}/../{second}"),
            14 => format!("{first}/."),
            _ => format!("{}/{first}", self.base),
        };
        let directory = self.random.usize(..self.directories.len() * 3 + 1);
        // One that was removed has no path, so the broker's errors for it differ.
        let exists = |directory| fs::fstat(directory).unwrap().st_nlink > 0;
        Name(self.directories.get(directory).is_some_and(exists).then_some(directory), path)
    }

    fn symlink_text(&mut self) -> String {
        let (first, second) = (self.one_of(&NAMES), self.one_of(&NAMES));
        match self.random.u8(..5) {
            0 | 1 => first.to_owned(),
            2 => format!("{first}/{second}"),
            3 => format!("{first}/"),
            _ => format!("{}/{first}", self.base),
        }
    }

    fn start(&self, name: &Name) -> BorrowedFd<'_> {
        name.0.map_or(CWD, |at| self.directories[at].as_fd())
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }
}

/// A named pipe must not make it wait.
fn open_flags(random: &mut Rng) -> OFlags {
    let mut flags = [OFlags::RDONLY, OFlags::WRONLY, OFlags::RDWR][random.usize(..3)];
    let one_in = [
        (2, OFlags::CREATE),
        (5, OFlags::EXCL),
        (4, OFlags::TRUNC),
        (4, OFlags::APPEND),
        (6, OFlags::NOFOLLOW),
        (10, OFlags::DIRECTORY),
    ];
    for (odds, flag) in one_in {
        flags.set(flag, random.u8(..odds) == 0);
    }
    // What both together do depends on the kernel's version.
    flags.set(OFlags::CREATE, flags.contains(OFlags::CREATE) && !flags.contains(OFlags::DIRECTORY));
    flags | OFlags::NONBLOCK
}
