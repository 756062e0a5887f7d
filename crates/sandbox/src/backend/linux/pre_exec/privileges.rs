//! Giving up capabilities, between `clone` and `exec`.

use rustix::io::{Errno, Result};
use rustix::thread;

use crate::sys;

/// With an empty bounding set, not even root regains a capability at `exec`.
pub(crate) fn empty_bounding_set() -> Result<()> {
    for capability in 0.. {
        match sys::drop_from_bounding_set(capability) {
            Err(Errno::INVAL) if capability > 0 => break,
            dropped => dropped?,
        }
    }
    Ok(())
}

pub(crate) fn drop_all() -> Result<()> {
    let none = thread::CapabilitySet::empty();
    let sets = thread::CapabilitySets { effective: none, permitted: none, inheritable: none };
    thread::set_capabilities(None, sets)?;
    thread::set_no_new_privs(true)
}
