//! The mounts of a container, and the files on the host that they need.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, mknodat};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::user::User;
use crate::backend::linux::own_files::{EMPTY_DIRECTORY, EMPTY_FILE, INIT_PROGRAM, SCRATCH};
use crate::backend::linux::pre_exec::{identify, make_without_symlinks};
use crate::backend::linux::scratch::Scratch;
use crate::backend::linux::wire::CONTROL_SOCKET;
use crate::plan::{Entry, Identity, Kind, Plan};
use crate::spec::Spec;

pub(super) struct Layout {
    pub scratch: Scratch,
    /// By their paths inside. The order puts a directory before what is in it.
    pub mounts: BTreeMap<PathBuf, Source>,
    /// Binds that no command can reach. A name with a mount on it cannot be renamed or removed
    /// through any mount of its tree, and these do that without putting EXDEV in a command's way.
    pub pins: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Clone)]
pub(super) enum Source {
    Private,
    /// A file or directory of the sandbox's own, read-only.
    Own(PathBuf, Identity),
    Host {
        from: PathBuf,
        identity: Identity,
        writable: bool,
        /// Whether only the broker writes it, so that its mount is read-only.
        is_brokered: bool,
    },
}

impl Layout {
    pub fn make(plan: &Plan, user: User) -> io::Result<Self> {
        let mut this = Self {
            scratch: Scratch::create(None)?,
            mounts: private_directories(plan),
            pins: BTreeMap::new(),
        };
        let own = this.directory(Spec::OWN_DIRECTORY.as_ref())?;
        this.mounts.insert(Spec::OWN_DIRECTORY.into(), own);
        this.file(Spec::OWN_PROGRAM.as_ref(), INIT_PROGRAM, 0o555)?;
        let empty_file = this.file(EMPTY_FILE.as_ref(), &[], 0o444)?;
        let empty_directory = this.directory(EMPTY_DIRECTORY.as_ref())?;

        for (number, (path, entry @ Entry { kind, .. })) in plan.entries.iter().enumerate() {
            if plan.is_left_to_the_broker(path, entry) {
                continue;
            }
            let host = |from: &Path, identity: &Identity, writable| Source::Host {
                from: from.to_owned(),
                identity: *identity,
                writable,
                is_brokered: plan.trees.contains_key(path),
            };
            let apart = Path::new("/").join(number.to_string());
            let source = match kind {
                Kind::Generated(contents) if path.starts_with(Spec::OWN_DIRECTORY) => {
                    this.file(path, contents, 0o444)?;
                    continue;
                }
                Kind::Generated(contents) => {
                    this.file(&apart, &with_user(path, contents, user), 0o444)?
                }
                Kind::Read(identity) | Kind::Protect(identity) | Kind::Socket(identity) => {
                    host(path, identity, false)
                }
                Kind::Write(identity) => host(path, identity, true),
                Kind::Mapped { from, identity } => host(from, identity, true),
                Kind::Hide(_) if plan.entries.has_any_beneath(path) => this.directory(&apart)?,
                Kind::Hide(identity) if identity.is_directory() => empty_directory.clone(),
                Kind::Hide(_) => empty_file.clone(),
                _ => Source::Private,
            };
            this.make_mount_point(plan, path, kind.is_directory())?;
            this.mounts.insert(path.clone(), source);
        }
        for (path, file) in &plan.masks {
            let file = this.on_host(file);
            this.mounts.insert(path.clone(), Source::Own(file.clone(), identify(&file)?));
        }
        this.hide_scratch(&empty_directory);
        this.pin(plan)?;
        Ok(this)
    }

    /// The socket that the init connects to.
    pub fn listen(&self) -> io::Result<OwnedFd> {
        let path = self.on_host(CONTROL_SOCKET.as_ref());
        // A socket's address is far shorter than a path can be.
        let directory = File::open(self.on_host(Spec::OWN_DIRECTORY.as_ref()))?;
        let short = Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string());
        let address = SocketAddrUnix::new(short.join(path.file_name().unwrap_or_default()))?;
        let socket = net::socket_with(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        net::bind(&socket, &address)?;
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        net::listen(&socket, 1)?;
        Ok(socket)
    }

    /// Whether a message of the daemon's names one of these files.
    pub fn holds(&self, message: &str) -> bool {
        self.scratch.path().to_str().is_some_and(|directory| message.contains(directory))
    }

    /// Through a grant of `TMPDIR`, a command could change the masks and open the way to the pins.
    fn hide_scratch(&mut self, empty_directory: &Source) {
        let shown = self.mounts.iter().filter_map(|(at, source)| match source {
            Source::Host { from, writable: true, .. } => {
                Some(at.join(self.scratch.path().strip_prefix(from).ok()?))
            }
            _ => None,
        });
        let masks: Vec<_> = shown.map(|at| (at, empty_directory.clone())).collect();
        self.mounts.extend(masks);
    }

    fn pin(&mut self, plan: &Plan) -> io::Result<()> {
        for (number, (tree, pins)) in plan.pins().into_iter().enumerate() {
            let copy = Path::new(SCRATCH).join(number.to_string());
            self.directory(&copy)?;
            let directories = pins.into_iter().filter(|pin| !plan.pinned_symlinks.contains(*pin));
            for pin in directories.chain([tree]) {
                let at = copy.join(pin.strip_prefix(tree).unwrap_or(pin)).components().collect();
                self.pins.insert(at, pin.to_owned());
            }
        }
        self.directory(SCRATCH.as_ref())?;
        fs::set_permissions(self.on_host(SCRATCH.as_ref()), Permissions::from_mode(0o0))
    }

    /// The runtime would make it as root, or could not make it at all.
    fn make_mount_point(&self, plan: &Plan, path: &Path, is_directory: bool) -> io::Result<()> {
        let Some((outer, _)) = plan.entries.above(path) else { return Ok(()) };
        let rest = path.strip_prefix(outer).unwrap_or(path);
        match self.mounts.get(outer) {
            Some(Source::Own(empty, _)) if is_directory => {
                make_public_directory(empty, &empty.join(rest))
            }
            Some(Source::Own(empty, _)) => {
                make_public_directory(empty, empty.join(rest).parent().unwrap_or(empty))?;
                File::create(empty.join(rest)).map(drop)
            }
            Some(Source::Host { from, .. }) if from != outer => {
                let point = from.join(rest);
                let (Some(parent), Some(name), false) =
                    (point.parent(), point.file_name(), is_directory)
                else {
                    return Ok(make_without_symlinks(&point).map(drop)?);
                };
                let regular = rustix::fs::FileType::RegularFile;
                match mknodat(make_without_symlinks(parent)?, name, regular, Mode::RUSR, 0) {
                    Ok(()) | Err(Errno::EXIST) => Ok(()),
                    Err(errno) => Err(errno.into()),
                }
            }
            _ => Ok(()),
        }
    }

    fn file(&self, path: &Path, contents: &[u8], mode: u32) -> io::Result<Source> {
        if let Some(parent) = path.parent() {
            self.directory(parent)?;
        }
        let path = self.on_host(path);
        fs::write(&path, contents)?;
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
        Ok(Source::Own(path.clone(), identify(&path)?))
    }

    fn directory(&self, path: &Path) -> io::Result<Source> {
        let path = self.on_host(path);
        make_public_directory(self.scratch.path(), &path)?;
        Ok(Source::Own(path.clone(), identify(&path)?))
    }

    fn on_host(&self, path: &Path) -> PathBuf {
        self.scratch.path().components().chain(path.components().skip(1)).collect()
    }
}

/// Those of the plan, and the directories on the way to a mount inside one, which would be root's.
pub(super) fn private_directories(plan: &Plan) -> BTreeMap<PathBuf, Source> {
    let mut directories = BTreeSet::new();
    for (path, Entry { kind, .. }) in plan.entries.iter() {
        if *kind == Kind::Private {
            directories.insert(path.as_path());
        }
        if let Some((outer, Entry { kind: Kind::Private, .. })) = plan.entries.above(path) {
            directories.extend(path.ancestors().skip(1).take_while(|above| *above != outer));
        }
    }
    directories.into_iter().map(|directory| (directory.to_owned(), Source::Private)).collect()
}

/// Whatever the caller's umask, since commands may run as another user.
fn make_public_directory(beneath: &Path, path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    let mut made = path.ancestors().take_while(|directory| *directory != beneath);
    made.try_for_each(|directory| fs::set_permissions(directory, Permissions::from_mode(0o755)))
}

/// Gives root's stand-in a name, and root's home.
fn with_user(path: &Path, contents: &[u8], User { uid, gid, stands_in_for_root }: User) -> Vec<u8> {
    let text = String::from_utf8_lossy(contents);
    let line = match path.to_str().filter(|_| stands_in_for_root) {
        Some("/etc/passwd") => {
            format!("nonroot:x:{uid}:{gid}::{}:/bin/sh\n", text.split(':').nth(5).unwrap_or("/"))
        }
        Some("/etc/group") => format!("nonroot:x:{gid}:\n"),
        _ => String::new(),
    };
    [contents, line.as_bytes()].concat()
}
