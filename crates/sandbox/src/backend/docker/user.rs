//! Who commands run as in a container.

use rustix::process::{getegid, geteuid};

/// Who commands run as in place of root. Distroless images call it `nonroot`.
const STAND_IN_FOR_ROOT: u32 = 65532;

/// Who commands run as: the caller, unless that is root.
#[derive(Clone, Copy)]
pub(super) struct User {
    pub uid: u32,
    pub gid: u32,
    pub stands_in_for_root: bool,
}

impl User {
    pub fn current() -> Self {
        let stands_in_for_root = geteuid().is_root();
        let id = |own: u32| if stands_in_for_root { STAND_IN_FOR_ROOT } else { own };
        Self { uid: id(geteuid().as_raw()), gid: id(getegid().as_raw()), stands_in_for_root }
    }
}
