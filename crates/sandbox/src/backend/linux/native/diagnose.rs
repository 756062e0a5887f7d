//! Says why the child failed.

use std::io;

use rustix::io::Errno;
use rustix::process::{DumpableBehavior, dumpable_behavior};

use crate::backend::linux::kernel::diagnosis;
use crate::backend::linux::pre_exec::{Failure, Layers, Mount, REPLACED, Source, Step};
use crate::error::StartError;

pub(super) fn diagnose(failure: Failure<'_>) -> StartError {
    let errno = failure.errno();
    let is_refusal = matches!(errno, Errno::PERM | Errno::ACCESS);
    let because =
        |cause: String| StartError::Setup { step: failure.step(), cause: io::Error::other(cause) };
    match failure {
        Failure::Clone(
            Errno::PERM | Errno::ACCESS | Errno::NOSPC | Errno::INVAL | Errno::NOSYS,
        ) => diagnosis::namespaces_blocked("create them", errno),
        // The child shares the caller's memory, and with it this flag, which gives its `/proc` to root.
        Failure::At(Step::MapIds { .. }, Errno::ACCESS)
            if dumpable_behavior() != Ok(DumpableBehavior::Dumpable) =>
        {
            StartError::NotDumpable
        }
        // Ubuntu lets the namespaces be made, and then withholds the capabilities to use them.
        Failure::At(
            Step::MapIds { .. } | Step::SetHostName(_) | Step::BringUpLoopback | Step::NewRoot(_),
            _,
        ) if is_refusal => diagnosis::namespaces_blocked(&failure.step(), errno),
        Failure::At(Step::Mount(Mount { source: Source::Proc, .. }), Errno::PERM)
            if diagnosis::proc_is_masked() =>
        {
            StartError::MaskedProc
        }
        Failure::At(Step::Mount(_), Errno::STALE) => because(REPLACED.into()),
        Failure::At(Step::Mount(_) | Step::Make(..), Errno::LOOP) => {
            because("a symlink is in the way; remove it".into())
        }
        Failure::At(
            Step::Mount(Mount {
                source: Source::Overlay { layers: Layers::Writable(_), .. }, ..
            }),
            _,
        ) => because(format!(
            "{errno}; it takes overlayfs in a user namespace, a directory with no mounts in it, and a \
             local file system to keep the changes on"
        )),
        _ => StartError::Setup { step: failure.step(), cause: errno.into() },
    }
}
