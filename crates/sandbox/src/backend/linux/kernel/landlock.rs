//! Landlock's rights, and a ruleset for the ABI in use.
//!
//! The `landlock` crate would drop what the kernel lacks without a word. Here the ABI is found first,
//! only its rights are asked for, and anything less is an error.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope, make_bitflags,
};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;

use super::sys;
use crate::error::StartError;

pub(crate) type Rights = BitFlags<AccessFs>;

pub(crate) const READ: Rights = make_bitflags!(AccessFs::{Execute | ReadFile | ReadDir});
pub(crate) const READ_DEVICE: Rights = make_bitflags!(AccessFs::{ReadFile | IoctlDev});
pub(crate) const WRITE_ONE_FILE: Rights =
    make_bitflags!(AccessFs::{WriteFile | Truncate | IoctlDev});
/// All but making devices, and connecting to the host's sockets.
pub(crate) const WRITE_TREE: Rights = make_bitflags!(AccessFs::{
    Execute | ReadFile | ReadDir | WriteFile | Truncate | IoctlDev | RemoveDir | RemoveFile | MakeDir
        | MakeReg | MakeSock | MakeFifo | MakeSym | Refer
});
/// Needed only for a server outside the sandbox.
pub(crate) const CONNECT: Rights = make_bitflags!(AccessFs::{ResolveUnix});

/// The newest ABI whose rights have all been given a place above.
const NEWEST_KNOWN: u32 = 9;

/// A Landlock version that this kernel has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Abi(u32);

pub(crate) struct Ruleset {
    created: RulesetCreated,
    handled: Rights,
}

impl Abi {
    pub fn detect(cap: Option<u32>) -> Result<Self, StartError> {
        let (cause, fix) = match sys::landlock_abi().map(|abi| abi.min(cap.unwrap_or(abi))) {
            Ok(abi @ 1..) => return Ok(Self(abi.min(NEWEST_KNOWN))),
            Err(Errno::OPNOTSUPP) => (
                "this kernel has it, but it is switched off",
                "Add `landlock` to the `lsm=` list on the kernel's command line, and reboot.",
            ),
            Err(Errno::PERM) => (
                "a seccomp profile refuses it",
                "Use a container runtime whose profile allows the `landlock_*` calls (Docker 23 or later).",
            ),
            Ok(0) | Err(_) => (
                "this kernel lacks it, or a sandbox around this process hides it",
                "Use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK=y. No sandbox starts \
                 inside one that has a file broker.",
            ),
        };
        Err(StartError::NoLandlock { cause, fix })
    }

    pub fn number(self) -> u32 {
        self.0
    }

    /// Every file right that this ABI can withhold.
    pub fn rights(self) -> Rights {
        AccessFs::from_all(self.for_the_crate())
    }

    pub fn confines_sockets_by_path(self) -> bool {
        self.rights().contains(AccessFs::ResolveUnix)
    }

    pub fn confines_truncation(self) -> bool {
        self.rights().contains(AccessFs::Truncate)
    }

    pub fn confines_device_ioctls(self) -> bool {
        self.rights().contains(AccessFs::IoctlDev)
    }

    pub fn allows_moves_between_directories(self) -> bool {
        self.rights().contains(AccessFs::Refer)
    }

    pub fn confines_signals(self) -> bool {
        self.scopes().contains(Scope::Signal)
    }

    fn scopes(self) -> BitFlags<Scope> {
        Scope::from_all(self.for_the_crate())
    }

    fn for_the_crate(self) -> ABI {
        ABI::from(self.0 as i32)
    }
}

impl Ruleset {
    /// Allows no file access yet, and keeps signals and abstract sockets inside if the ABI can.
    pub fn denying_everything(abi: Abi) -> io::Result<Self> {
        Self::new(abi.rights(), abi.scopes())
    }

    /// The same, and if the ABI can, allows no TCP socket to be bound or connected.
    pub fn denying_tcp_too(abi: Abi) -> io::Result<Self> {
        Self::create(abi.rights(), abi.scopes(), AccessNet::from_all(abi.for_the_crate()))
    }

    /// Withholds only the `handled` rights.
    pub fn new(handled: Rights, scopes: BitFlags<Scope>) -> io::Result<Self> {
        Self::create(handled, scopes, BitFlags::EMPTY)
    }

    fn create(
        handled: Rights,
        scopes: BitFlags<Scope>,
        tcp: BitFlags<AccessNet>,
    ) -> io::Result<Self> {
        let create = || {
            let mut ruleset = landlock::Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(handled)?;
            if !scopes.is_empty() {
                ruleset = ruleset.scope(scopes)?;
            }
            if !tcp.is_empty() {
                ruleset = ruleset.handle_access(tcp)?;
            }
            ruleset.create()
        };
        Ok(Self { created: create().map_err(io::Error::other)?, handled })
    }

    /// Grants those of `rights` that the ruleset withholds and that a file of this type can have.
    pub fn allow(&mut self, file: BorrowedFd<'_>, rights: Rights) -> io::Result<()> {
        let mut rights = rights & self.handled;
        if !FileType::from_raw_mode(fstat(file)?.st_mode).is_dir() {
            rights &= AccessFs::from_file(Abi(NEWEST_KNOWN).for_the_crate());
        }
        (&mut self.created).add_rule(PathBeneath::new(file, rights)).map_err(io::Error::other)?;
        Ok(())
    }

    /// It is another process that restricts itself with it.
    pub fn into_descriptor(self) -> io::Result<OwnedFd> {
        Option::<OwnedFd>::from(self.created).ok_or_else(|| Errno::NOSYS.into())
    }
}
