//! Finding and ending descendants. The process that calls these adopts orphans, so killing its
//! children again and again reaches every descendant, whatever session or group it moved to.

use crate::sys::{self, Result, Wait, WaitStatus};

pub fn for_each_child(mut visit: impl FnMut(i32)) -> Result<()> {
    let list = sys::open(c"/proc/thread-self/children", sys::O_RDONLY, 0)?;
    let (mut buffer, mut pid) = ([0; 1024], 0);
    loop {
        let length = list.read(&mut buffer)?;
        if length == 0 {
            return Ok(());
        }
        for &byte in &buffer[..length] {
            if byte.is_ascii_digit() {
                pid = pid * 10 + i32::from(byte - b'0');
            } else if pid != 0 {
                visit(core::mem::take(&mut pid));
            }
        }
    }
}

/// Kills and reaps every descendant, telling `ended` of each.
pub fn kill_descendants(mut ended: impl FnMut(i32, WaitStatus)) -> Result<()> {
    loop {
        let mut killed = 0;
        for_each_child(|pid| {
            sys::kill(pid, sys::SIGKILL);
            killed += 1;
        })?;
        // The list can miss a child that arrives while it is read, so only `wait` can say that none
        // is left; and only a child that was killed is sure to end.
        let mut how = if killed == 0 { Wait::Check } else { Wait::ForEnd };
        loop {
            match sys::wait(how) {
                Ok(Some((pid, status))) if !status.is_suspended() => ended(pid, status),
                Ok(_) => break,
                Err(sys::ECHILD) => return Ok(()),
                Err(errno) => return Err(errno),
            }
            how = Wait::Check;
        }
    }
}

/// For the init alone.
pub fn kill_everything() -> Result<()> {
    if sys::own_id() != 1 {
        return kill_descendants(|_, _| ());
    }
    sys::kill(-1, sys::SIGKILL);
    while sys::wait(Wait::ForEnd).is_ok() {}
    Ok(())
}
