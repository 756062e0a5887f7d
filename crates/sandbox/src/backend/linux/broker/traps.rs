//! Which calls of a command go to the broker.

use libc::*;
use seccompiler::BpfProgram;

use crate::backend::linux::kernel::landlock::Abi;
use crate::backend::linux::kernel::seccomp::Action::{
    Allow, Fail, FailIfAny, SkipIf, Trap, TrapIf, TrapIfAny, TrapUnless,
};
use crate::backend::linux::kernel::seccomp::{self, OPENS, SIGNALS_BY_ID, SYS_FCHMODAT2};
use crate::guard::Brokering;
use crate::plan::Plan;

/// arm64 has it too, where libc leaves it unnamed.
pub(super) const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

#[rustfmt::skip]
const CHANGES: &[c_long] = &[
    SYS_truncate, SYS_mkdirat, SYS_mknodat, SYS_symlinkat, SYS_linkat, SYS_bind, SYS_unlinkat,
    SYS_RENAMEAT, SYS_renameat2, SYS_fchmod, SYS_fchmodat, SYS_FCHMODAT2, SYS_fchown, SYS_fchownat,
    SYS_utimensat, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr,
    SYS_fremovexattr,
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_FORMS: &[c_long] = &[
    SYS_creat, SYS_mkdir, SYS_mknod, SYS_symlink, SYS_link, SYS_unlink, SYS_rmdir, SYS_rename,
    SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
];
#[cfg(target_arch = "aarch64")]
const OLDER_FORMS: &[c_long] = &[];

/// Each call that asks whether a file can be written, and which argument says so.
const ASKS: &[(c_long, u8)] = &[
    (SYS_faccessat, 2),
    (SYS_faccessat2, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_access, 1),
];

/// What each command loads. `close`, `fork` and `execve` must never be here: shells would hang.
pub(crate) fn filter(plan: &Plan) -> BpfProgram {
    let mut table: Vec<_> = CHANGES.iter().chain(OLDER_FORMS).map(|&call| (call, Trap)).collect();
    for &(call, flags) in OPENS {
        table.push(match plan.brokering {
            Brokering::ChangesAndReads => (call, TrapUnless(flags, O_PATH)),
            _ => (call, TrapIfAny(flags, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)),
        });
    }
    // A read-only mount would answer that nothing can be written.
    table.extend(ASKS.iter().map(|&(call, mode)| (call, TrapIfAny(mode, W_OK))));
    table.extend([
        // Its flags are out of a filter's sight. Programs fall back to `openat`.
        (SYS_openat2, Fail(ENOSYS)),
        // The broker would not obey a command's own Landlock rules, so it must know that it has none.
        (SYS_landlock_create_ruleset, Fail(ENOSYS)),
        // The broker could not read such a process. It hides nothing from the user who runs the caller.
        (SYS_prctl, SkipIf(0, PR_SET_DUMPABLE)),
        // If the caller died, a newer listener could let these calls go on.
        (SYS_seccomp, FailIfAny(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int, EBUSY)),
    ]);
    if !plan.capabilities.mounts {
        table.extend(
            [SYS_socket, SYS_listen, SYS_connect, SYS_getsockname].map(|call| (call, Trap)),
        );
        if !Abi::detect(plan.landlock_cap).is_ok_and(Abi::confines_signals) {
            table.extend(SIGNALS_BY_ID.map(|call| (call, Trap)));
            table.push((SYS_fcntl, TrapIf(1, F_SETOWN)));
        }
    }
    seccomp::compile_table(table.into_iter(), Allow)
}
