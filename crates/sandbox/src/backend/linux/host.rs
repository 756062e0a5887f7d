//! Answers a plan's questions about this host.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, accessat};
use rustix::process::{getegid, geteuid};

use super::broker;
use super::kernel::landlock::Abi;
use super::kernel::mountinfo;
use super::pre_exec::identify;
use crate::error::PlanError;
use crate::guard::Brokering;
use crate::plan::{Host, Identity, Intent};
use crate::spec::{Capabilities, Container};

struct Linux;

pub(crate) fn host() -> Result<&'static dyn Host, PlanError> {
    Ok(&Linux)
}

/// The caller's effective ids, which commands get.
pub(crate) fn user_and_group() -> (u32, u32) {
    (geteuid().as_raw(), getegid().as_raw())
}

impl Host for Linux {
    fn identify(&self, path: &Path) -> io::Result<Identity> {
        Ok(identify(path)?)
    }

    fn permits(&self, intent: Intent, path: &Path) -> bool {
        let nearest = path.ancestors().find_map(|at| Some((at, at.metadata().ok()?)));
        let Some((existing, metadata)) = nearest else { return true };
        let wanted = if intent == Intent::Write { Access::WRITE_OK } else { Access::READ_OK };
        if !geteuid().is_root() {
            return accessat(CWD, existing, wanted, AtFlags::EACCESS).is_ok();
        }
        // Root's command has no capabilities, so the mode applies to it as to anyone.
        let permissions = if metadata.uid() == 0 {
            metadata.mode() >> 6
        } else if metadata.gid() == getegid().as_raw() {
            metadata.mode() >> 3
        } else {
            metadata.mode()
        };
        permissions & wanted.bits() != 0
    }

    fn mount_points(&self) -> io::Result<Vec<PathBuf>> {
        Ok(mountinfo::list()?.into_iter().map(|mount| mount.at).collect())
    }

    fn confines_sockets(&self, cap: Option<u32>) -> bool {
        Abi::detect(cap).is_ok_and(Abi::confines_sockets_by_path)
    }

    fn brokering(&self, capabilities: Capabilities, container: Option<&Container>) -> Brokering {
        broker::brokering(capabilities, container)
    }
}
